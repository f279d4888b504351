"""A trained model, ready to tag."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, TypedDict, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from . import _inputs, _native
from ._arguments import (
    Path,
    check_keywords,
    checked,
    checked_count,
    checked_path,
    checked_strings,
    is_path,
    thread_count,
    warn,
    wrong_type,
)
from ._crf import Crf
from ._data import Data, ReadOptions, source
from ._inputs import Pin, Recall, Text, Tokens
from ._results import Difference, Entity, Leaks, Reading, Review, Scores, Tagged, Token
from ._tables import is_table

Entry = str | tuple[str, str] | tuple[str, str, float | None]
Entries = Path | Mapping[str, str] | Iterable[Entry]

# Many texts are tagged in parts of about so many characters a thread, which bounds the memory.
_CHARACTERS_A_CALL = 250_000


class TagOptions(TypedDict, total=False):
    """The keyword arguments of `Tagger.tag`."""

    nbest: int
    min_score: float
    recall: Recall | None
    labels: Sequence[str] | None
    leak_rate: float | None
    split: bool
    same_document: bool
    tokens: bool
    marginals: bool
    entropy: bool


class Tagger:
    """Tags text. Get one from `load` or `train`. Threads may share it, and it can be pickled."""

    task: str
    """`spans`, `labels` or `segmentation`."""
    types: list[str]
    """The entity types, with those that only its rules give; or the labels."""
    tags: list[str]
    """The model's own tags. A nested model has them for each level, as `1:B-PER` and `2:B-PER`."""
    levels: int
    """How many entities it can find on one token; 1 unless it is nested."""
    config: str
    """The settings that it was trained with, in TOML. `train` takes them as `config`."""
    threads: int | None
    """How many threads it works on; `None` for one a core."""

    def __init__(
        self,
        model: Path | _native.Tagger,
        threads: int | None = None,
        device: str = "cpu",
        _dictionary: "_native._Dictionary | None" = None,
        _fallback: "tuple[Tagger, float] | None" = None,
    ) -> None:
        """The same as `load`."""
        thread_count(threads)
        if not isinstance(model, _native.Tagger):
            path = checked_path("the model", model)
            model = _native.Tagger.load(path, checked("device", device, str))
        self._without_dictionary = model
        self._native = model if _dictionary is None else model.with_dictionary(_dictionary)
        if _fallback is not None:
            self._native = self._native.with_fallback(_fallback[0]._native, _fallback[1])
        self.threads = threads
        self._device = device
        self._dictionary = _dictionary
        self._fallback = _fallback
        self.task = model.task
        self.types = model.types
        self.tags = model.tags
        self.levels = model.levels
        self.config = model.config

    @classmethod
    def load(cls, path: Path, *, threads: int | None = None, device: str = "cpu") -> "Tagger":
        """Reads a model file, as `save` or the command line wrote it.

        `device` is `cpu`, `cuda`, or `cuda:N` for another card than the first.
        """
        return cls(path, threads, device)

    def save(self, path: Path, force: bool = False) -> None:
        """Writes the model, with its rules and any dictionary, whole or not at all.

        It replaces only a model or an empty file, unless `force` is set.
        """
        self._native.save(checked_path("path", path), bool(force))

    def quantize(self) -> "Tagger":
        """A smaller and faster tagger, with 8-bit weights."""
        smaller = self._without_dictionary.quantize(self._device, thread_count(self.threads))
        return self._like(smaller, self._dictionary)

    def with_dictionary(self, entries: Entries, *, encoding: str | None = None) -> "Tagger":
        """A new tagger that forces these phrases, or favours those that have a weight.

        They replace any dictionary that this method gave it, and the model's rules stay.
        Give a file, a mapping from phrase to label, or `(phrase, label[, weight])` tuples.
        """
        return self._like(self._without_dictionary, _dictionary(entries, encoding))

    def with_fallback(self, slow: "Tagger | Path", share: float = 0.1) -> "Tagger":
        """A new tagger that gives the sentences it is least sure of to a slower, better model.

        About that `share` of the tokens go there, and more of unfamiliar text. `save` writes only
        this tagger's own model.
        """
        fallback = as_tagger("slow", slow, self._device), float(checked("share", share, Real))
        model = self._without_dictionary
        return Tagger(model, self.threads, self._device, self._dictionary, fallback)

    def with_rules(
        self,
        dictionary: Entries | None = None,
        *,
        patterns: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        ignore_case: bool = False,
        encoding: str | None = None,
    ) -> "Tagger":
        """A new tagger with more rules, which may have labels that the model lacks.

        Args:
            dictionary: As for `with_dictionary`.
            patterns: Pairs of a label and a regular expression, in the syntax of Rust's `regex`.
            ignore_case: Whether these match in any case.
        """
        pairs = patterns.items() if isinstance(patterns, Mapping) else patterns
        native = self._native.with_rules(
            None if dictionary is None else _dictionary(dictionary, encoding),
            [_pattern(pair) for pair in pairs],
            bool(ignore_case),
        )
        return self._like(native, None)

    @overload
    def tag(  # type: ignore[overload-overlap]
        self, text: str, *, pinned: Iterable[Pin] | None = None, **options: Unpack[TagOptions]
    ) -> Tagged: ...
    @overload
    def tag(
        self,
        text: Iterable[str | Tokens],
        *,
        pinned: Iterable[Iterable[Pin]] | None = None,
        **options: Unpack[TagOptions],
    ) -> list[Tagged]: ...
    def tag(
        self,
        text: str | Iterable[str | Tokens],
        *,
        pinned: Iterable[Any] | None = None,
        **options: Unpack[TagOptions],
    ) -> Any:
        """Tags a string, or gives a list of results for many strings or many lists of tokens.

        A list of strings is many texts; `tag_tokens` takes it as the tokens of one. In a pandas or
        Arrow column, a null gives `None`. A token may be a tuple, with the extra columns that the
        model needs after it.

        Args:
            pinned: `(start, end, label)` spans that are forced; for many texts, a list for each.
                They count characters of a string, and tokens of a list.
            nbest: How many of the most probable readings to give.
            min_score: Drops the entities whose score is lower.
            recall: A bonus on every token inside an entity, such as 2, which finds more entities
                and more wrong ones; or a dict with a bonus for each of some types. A nested model
                gives it once for each entity.
            labels: The only types to give and to hide. `EMAIL`, `PHONE` and `ID` are among them.
            leak_rate: The share of entities that `Tagged.masked` may leave not wholly hidden, on
                text like the model's dev set; 0.02 by default.
            split: Whether a string is cut into sentences, as it is by default.
            same_document: Whether the lists of tokens are the sentences of one document, which a
                model with a transformer may then read together. A name in one is hidden in all.
            tokens: Gives each token with its tag, as is the default for lists of tokens.
            marginals: Gives each token with the probability of every tag there.
            entropy: Gives the entropy over all readings, in nats.
        """
        if isinstance(text, str):
            return self._tag_one(text, pinned, options)

        texts = _inputs.many_texts(text)
        pins = [] if pinned is None else _pins_of_each(pinned, texts)
        settings = self._settings(options, texts)
        size = settings["threads"] * _CHARACTERS_A_CALL
        results: list[Tagged | None] = [None] * len(texts)
        for part in _parts(texts, None if settings["same_document"] else size):
            valid = [_inputs.valid_text(text) for text in part.values()]
            own_pins = [pins[place] for place in part] if pins else []
            outcomes, warning = self._native.tag(valid, own_pins, list(part), settings)
            for (place, given), outcome in zip(part.items(), outcomes, strict=True):
                results[place] = self._result(given, outcome, warning)
        return results

    def tag_tokens(
        self,
        sentence: Tokens,
        *,
        pinned: Iterable[Pin] | None = None,
        **options: Unpack[TagOptions],
    ) -> Tagged:
        """Tags one sentence of ready tokens, with the options of `tag`."""
        if isinstance(sentence, str):
            raise wrong_type("the tokens", "a list of strings", sentence)
        return self._tag_one(_inputs.one_text(sentence), pinned, options)

    def emissions(self, text: str | Tokens) -> NDArray[np.float32]:
        """The network's scores for one text or one list of tokens, before the CRF.

        There is a row for each of the model's tokens, and a column for each of `tags`.
        """
        valid = _inputs.valid_text(_inputs.one_text(text))
        return self._native.emissions(valid, thread_count(self.threads))

    def crf(self) -> Crf:
        """The model's CRF, which takes its `emissions`."""
        if self.levels > 1:
            raise ValueError(f"a nested model has no one CRF: this has {self.levels} levels")
        return Crf(*self._native.crf_scores(), threads=self.threads)

    def evaluate(
        self,
        data: Data,
        *,
        min_score: float = 0.0,
        recall: Recall | None = None,
        against: "Tagger | Path | None" = None,
        redaction: bool = False,
        leak_rate: float | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Scores:
        """Scores the tagger as it tags, with any dictionary, on data that is given as for `train`.

        Args:
            min_score: As for `tag`. The model given as `against` gets it too.
            recall: Likewise.
            against: Another model, to be compared with this one on the same sentences.
            redaction: Also measures what `Tagged.masked` leaks and hides.
            leak_rate: As for `tag`. It implies `redaction`.
        """
        check_keywords("evaluate", reading, ReadOptions.__annotations__)
        other = None if against is None else as_tagger("against", against, self._device)._native
        decoding = _decoding({"min_score": min_score, "recall": recall, "leak_rate": leak_rate})
        redaction = bool(redaction) or leak_rate is not None
        report, messages = self._native.evaluate(
            source(data, reading), other, decoding, redaction, thread_count(self.threads)
        )
        warn(messages)
        difference = None if other is None else Difference._of(report["difference"])
        leaks = Leaks._of(report["redaction"]) if redaction else None
        return Scores._of(report, difference=difference, redaction=leaks)

    def rank_by_loss(self, data: Data, **reading: Unpack[ReadOptions]) -> list[Review]:
        """Every labelled sentence, from the one whose tags the model finds least likely.

        Mistakes in the labels gather at the top.
        """
        check_keywords("rank_by_loss", reading, ReadOptions.__annotations__)
        found = self._native.rank_by_loss(source(data, reading), thread_count(self.threads))
        reviews, messages = found
        warn(messages)
        for fields in reviews:
            for name in ("gold", "predicted"):
                fields[name] = _entities(fields["text"], fields[name])
        return [Review(**fields) for fields in reviews]

    def _like(self, model: _native.Tagger, dictionary: "_native._Dictionary | None") -> "Tagger":
        return Tagger(model, self.threads, self._device, dictionary, self._fallback)

    def _tag_one(self, text: Text, pinned: Any, options: Mapping[str, Any]) -> Tagged:
        pins = [] if pinned is None else [_inputs.pins(pinned)]
        settings = self._settings(options, [text])
        (outcome,), warning = self._native.tag([_inputs.valid_text(text)], pins, None, settings)
        return self._result(text, outcome, warning)

    def _settings(self, options: Mapping[str, Any], texts: Sequence[Text | None]) -> dict[str, Any]:
        check_keywords("tag", options, TagOptions.__annotations__)
        has_tokens = any(type(text) is tuple for text in texts)
        return {
            "nbest": checked_count("nbest", options.get("nbest", 0)),
            "decoding": _decoding(options),
            "split": bool(options.get("split", True)),
            "same_document": bool(options.get("same_document")),
            "tokens": bool(options.get("tokens", has_tokens)),
            "marginals": bool(options.get("marginals")),
            "entropy": bool(options.get("entropy")),
            "threads": thread_count(self.threads),
        }

    def _result(self, given: Text, outcome: "_native._Outcome", leak_warning: str | None) -> Tagged:
        text = given if isinstance(given, str) else outcome["joined"]
        nbest = [
            Reading(probability, _entities(text, own)) for probability, own in outcome["nbest"]
        ]
        tokens = [
            Token(start, end, text[start:end], tag, dict(zip(self.tags, marginals, strict=False)))
            for start, end, tag, marginals in outcome["tokens"]
        ]
        entities, hidden = _entities(text, outcome["spans"]), outcome["hidden"]
        sent = None if self._fallback is None else outcome["fallback_share"]
        return Tagged(text, entities, nbest, tokens, outcome["entropy"], hidden, leak_warning, sent)

    def __reduce__(self) -> tuple[Any, ...]:
        model = self._without_dictionary.to_bytes()
        return _unpickle, (model, self.threads, self._device, self._dictionary, self._fallback)

    def __repr__(self) -> str:
        return f"<bilstm_crf.Tagger\n{self._native.outline}>"


def as_tagger(name: str, model: Tagger | Path, device: str = "cpu") -> Tagger:
    if isinstance(model, Tagger):
        return model
    if not is_path(model):
        raise wrong_type(name, "a Tagger or the path of a model", model)
    return Tagger.load(model, device=device)


def _unpickle(model: bytes, threads: int | None, device: str, *extras: Any) -> Tagger:
    return Tagger(_native.Tagger.from_bytes(model, device), threads, device, *extras)


def _decoding(options: Mapping[str, Any]) -> dict[str, Any]:
    labels, leak_rate = options.get("labels"), options.get("leak_rate")
    return {
        "min_score": checked("min_score", options.get("min_score", 0.0), Real),
        "recall": _inputs.recall_bonuses(options.get("recall")),
        "labels": None if labels is None else checked_strings("labels", labels),
        "leak_rate": None if leak_rate is None else checked("leak_rate", leak_rate, Real),
    }


def _dictionary(entries: Entries, encoding: str | None) -> "_native._Dictionary":
    if isinstance(entries, str | os.PathLike):
        if encoding is not None:
            checked("encoding", encoding, str)
        with open(entries, "rb") as file:
            return os.fspath(entries), file.read(), encoding
    if not isinstance(entries, Iterable) or is_table(entries):
        raise wrong_type("a dictionary", "a path, a dict or a list of entries", entries)
    listed = entries.items() if isinstance(entries, Mapping) else entries
    return [_entry(entry) for entry in listed]


def _pattern(pair: Any) -> tuple[str, str]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise wrong_type("a pattern", "(label, regex)", pair)
    return checked("a label", pair[0], str), checked("a regex", pair[1], str)


def _entry(entry: Any) -> tuple[str, str, float | None]:
    if isinstance(entry, str):
        return entry, "", None
    fields = list(entry) if isinstance(entry, Iterable) else []
    if len(fields) not in (2, 3):
        raise wrong_type("an entry", "(phrase, label) or (phrase, label, weight)", entry)
    weight = fields[2] if len(fields) == 3 else None
    if weight is not None:
        checked("a weight", weight, Real)
    return checked("a phrase", fields[0], str), checked("a label", fields[1], str), weight


def _entities(text: str, spans: list["_native._Span"]) -> list[Entity]:
    return [
        Entity(start, end, label, text[start:end], score, start_token, end_token)
        for start, end, label, score, start_token, end_token in spans
    ]


def _pins_of_each(pinned: Any, texts: Sequence[Text | None]) -> list[list[Pin]]:
    if not isinstance(pinned, Iterable):
        raise wrong_type("pinned", "a list of spans for each text", pinned)
    lists = list(pinned)
    if len(lists) != len(texts):
        raise ValueError(f"expected pinned spans for {len(texts)} texts, not for {len(lists)}")
    pairs = zip(texts, lists, strict=True)
    return [[] if text is None else _inputs.pins(spans) for text, spans in pairs]


def _parts(texts: Sequence[Text | None], size: int | None) -> Iterator[dict[int, Text]]:
    """The texts that are not null, by their places, in parts of about `size` characters."""
    part: dict[int, Text] = {}
    filled = 0
    for place, text in enumerate(texts):
        if text is None:
            continue
        part[place] = text
        filled += 1 + len(text if isinstance(text, str) else text[0])
        if size is not None and filled >= size:
            yield part
            part = {}
            filled = 0
    if part:
        yield part
