"""A trained model, ready to tag."""

import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict, overload

from typing_extensions import Unpack

from . import _native
from ._data import Data, Path, source, thread_count
from ._results import Entity, Reading, Scores, Tagged, Token, TypeScores

Tokens = Sequence[str] | Sequence[Sequence[str]]
Pin = tuple[int, int, str]
Entry = str | tuple[str, str] | tuple[str, str, float | None]
# The name of a native method, and its arguments.
_Dictionary = tuple[str, tuple[Any, ...]]

# Ctrl-C is noticed between two calls, each for about so many characters a thread.
_CHARACTERS_A_CALL = 250_000
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Options(TypedDict, total=False):
    nbest: int
    min_score: float
    split: bool
    tokens: bool
    marginals: bool
    entropy: bool


class Tagger:
    """Tags text. Get one from `load` or `train`. Threads may share it, and it can be pickled."""

    task: str
    """`spans`, `labels` or `segmentation`."""
    types: list[str]
    """The entity types, or the labels."""
    tags: list[str]
    """The model's own tags."""
    config: str
    """The settings that it was trained with, in TOML."""
    threads: int | None
    """How many threads it works on; `None` for one a core."""

    def __init__(
        self,
        native: _native.Tagger,
        threads: int | None,
        device: str,
        dictionary: _Dictionary | None = None,
    ) -> None:
        thread_count(threads)
        self._native = getattr(native, dictionary[0])(*dictionary[1]) if dictionary else native
        self.threads, self._device, self._dictionary = threads, device, dictionary
        self.task, self.types, self.tags, self.config, self._outline = native.describe()

    @classmethod
    def load(cls, path: Path, *, threads: int | None = None, device: str = "cpu") -> "Tagger":
        """Reads a model file, as `save` or the command line wrote it."""
        return cls(_native.Tagger.load(path, device), threads, device)

    def save(self, path: Path) -> None:
        """Writes the model, whole or not at all. A dictionary is no part of it."""
        self._native.save(path)

    def with_dictionary(
        self, entries: Path | Mapping[str, str] | Iterable[Entry], *, encoding: str | None = None
    ) -> "Tagger":
        """A tagger that forces these phrases, or favours those that have a weight.

        Give a file, a mapping from phrase to label, or `(phrase, label[, weight])` tuples.
        """
        if isinstance(entries, str | os.PathLike):
            with open(entries, "rb") as file:
                dictionary: _Dictionary = ("with_file", (os.fspath(entries), file.read(), encoding))
        else:
            pairs = entries.items() if isinstance(entries, Mapping) else entries
            fields = ((entry, "") if isinstance(entry, str) else entry for entry in pairs)
            dictionary = (
                "with_entries",
                ([(*f, None) if len(f) == 2 else tuple(f) for f in fields],),
            )
        return Tagger(self._native, self.threads, self._device, dictionary)

    @overload
    def tag(  # type: ignore[overload-overlap]
        self, text: str, *, pinned: Iterable[Pin] | None = None, **options: Unpack[_Options]
    ) -> Tagged: ...
    @overload
    def tag(
        self,
        text: Iterable[str | Tokens],
        *,
        pinned: Iterable[Iterable[Pin]] | None = None,
        **options: Unpack[_Options],
    ) -> list[Tagged]: ...
    def tag(
        self,
        text: str | Iterable[str | Tokens],
        *,
        pinned: Iterable[Any] | None = None,
        **options: Unpack[_Options],
    ) -> Tagged | list[Tagged]:
        """Tags a string, or gives a list of results for many strings or many lists of tokens.

        A token may be a tuple, with the extra columns that the model needs after it.

        Args:
            pinned: `(start, end, label)` spans that are forced; for many texts, a list for each.
                They count characters of a string, and tokens of a list.
            nbest: How many of the most probable readings to give.
            min_score: Drops the entities whose score is lower.
            split: Whether a string is cut into sentences, as it is by default.
            tokens: Gives each token with its tag, as is the default for lists of tokens.
            marginals: Gives each token with the probability of every tag there.
            entropy: Gives the entropy over all readings, in nats.
        """
        if unknown := options.keys() - _Options.__annotations__.keys():
            raise TypeError(f"tag() got an unexpected keyword argument {unknown.pop()!r}")
        if options.get("nbest", 0) < 0:
            raise ValueError("nbest must not be negative")
        single = isinstance(text, str)
        texts = [_text(each) for each in ([text] if isinstance(text, str) else text)]
        lists = [] if pinned is None else [pinned] if single else pinned
        pins = [[_pin(span) for span in spans] for spans in lists]
        if pinned is not None and len(pins) != len(texts):
            raise ValueError(f"expected pinned spans for {len(texts)} texts, not for {len(pins)}")

        threads, results = thread_count(self.threads), list[Tagged]()
        settings = {"nbest": 0, "min_score": 0.0, "split": True, "marginals": False}
        settings |= {"entropy": False, "tokens": any(type(each) is tuple for each in texts)}
        for part in _parts(texts, threads * _CHARACTERS_A_CALL):
            own = {
                **settings,
                **options,
                "threads": threads,
                "first": None if single else part.start,
            }
            results += map(self._result, texts[part], self._tag(texts[part], pins[part], own))
        return results[0] if single else results

    def _tag(self, texts: list[Any], pins: list[list[Pin]], options: dict[str, Any]) -> Any:
        # Half of a surrogate pair is no character, but a Python string may hold one.
        valid = [_SURROGATE.sub("\ufffd", t) if isinstance(t, str) else t for t in texts]
        return self._native.tag(valid, pins, options)

    def _result(self, given: Any, outcome: Any) -> Tagged:
        joined, spans, nbest, tokens, entropy = outcome
        text = given if joined is None else joined
        return Tagged(
            text,
            _entities(text, spans),
            [Reading(probability, _entities(text, own)) for probability, own in nbest],
            [
                Token(a, b, text[a:b], tag, dict(zip(self.tags, p, strict=False)))
                for a, b, tag, p in tokens
            ],
            entropy,
        )

    def evaluate(self, data: Data, **reading: Any) -> Scores:
        """Scores the model on labelled data, which is given as for `train`."""
        found = self._native.evaluate(source(data, reading), thread_count(self.threads))
        counts, calibration_error, loss, messages = found
        scores = json.loads(counts)
        for message in messages:
            warnings.warn(message, stacklevel=2)
        scores["types"] = {name: TypeScores(**own) for name, own in scores["types"].items()}
        return Scores(**scores, calibration_error=calibration_error, loss=loss)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._native.to_bytes(), self.threads, self._device, self._dictionary)

    def __repr__(self) -> str:
        return f"<bilstm_crf.Tagger\n{self._outline}>"


def _unpickle(
    model: bytes, threads: int | None, device: str, dictionary: _Dictionary | None
) -> Tagger:
    return Tagger(_native.Tagger.from_bytes(model, device), threads, device, dictionary)


def _entities(text: str, spans: list[tuple[int, int, str, float, int, int]]) -> list[Entity]:
    return [Entity(a, b, label, text[a:b], score, i, j) for a, b, label, score, i, j in spans]


def _text(text: str | Tokens) -> str | tuple[list[str], list[str]]:
    """A string, or tokens and the values of their extra columns."""
    if isinstance(text, str):
        return text
    if not isinstance(text, Iterable) or isinstance(text, bytes):
        raise TypeError(f"expected a string or a list of tokens, not {text!r:.60}")
    rows = [row if isinstance(row, tuple | list) else (row,) for row in text]
    if not all(isinstance(value, str) for row in rows for value in row):
        raise TypeError(f"a token must be a string, or a tuple of strings: {text!r:.60}")
    if not all(row and row[0] and len(row) == len(rows[0]) for row in rows):
        raise ValueError(f"a token is empty, or has more columns than another: {text!r:.60}")
    return [row[0] for row in rows], [value for row in rows for value in row[1:]]


def _pin(span: Pin | Entity | Mapping[str, Any]) -> Pin:
    if isinstance(span, Entity):
        span = span.start, span.end, span.label
    start, end, label = (
        (span["start"], span["end"], span["label"]) if isinstance(span, Mapping) else span
    )
    if min(start, end) < 0:
        raise ValueError(f"the pinned span {start}..{end} has a negative offset")
    return start, end, label


def _parts(texts: Sequence[Any], size: int) -> Iterator[slice]:
    start = filled = 0
    for end, text in enumerate(texts, 1):
        filled += 1 + len(text if isinstance(text, str) else text[0])
        if filled >= size or end == len(texts):
            yield slice(start, end)
            start, filled = end, 0
