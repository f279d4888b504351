"""A spaCy component: `nlp.add_pipe("bilstm_crf", config={"model": "news.model"})`.

spaCy finds it by its entry point, so it need not be imported.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from spacy.language import Language
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example

from . import _native
from ._results import Entity, Tagged
from ._tagger import Tagger

__all__ = ["Component"]

_MODEL_FILE = "tagger.model"
_T = TypeVar("_T")


class Component:
    """Tags the text of each `Doc`, and widens what it finds to whole tokens of spaCy's.

    The spans go to `doc.spans[name]`, with their probabilities in its `attrs["scores"]`. The
    outermost entities also join `doc.ents`, where those that were there first stay. Labels become
    `token.tag_`.

    Args:
        model: The model file. It is read on first use, and a saved pipeline has a copy of its own.
        min_score: As for `Tagger.tag`.
        recall: As for `Tagger.tag`.
    """

    def __init__(
        self,
        name: str,
        model: str | None,
        *,
        min_score: float = 0.0,
        recall: float | dict[str, float] | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.name = name
        self._model = model
        self._min_score = min_score
        self._recall = recall
        self._threads = threads
        self._device = device
        self._tagger: Tagger | None = None

    @property
    def tagger(self) -> Tagger:
        """The tagger. Set it to use one that is in memory."""
        if self._tagger is None:
            if self._model is None:
                raise ValueError(f'{self.name} has no model; give config={{"model": PATH}}')
            self._tagger = Tagger.load(self._model, threads=self._threads, device=self._device)
        return self._tagger

    @tagger.setter
    def tagger(self, tagger: Tagger) -> None:
        self._tagger = tagger

    @property
    def labels(self) -> tuple[str, ...]:
        # spaCy asks for them before it loads a saved pipeline's files.
        if self._tagger is None and not (self._model and Path(self._model).exists()):
            return ()
        return tuple(self.tagger.types)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        remaining = iter(docs)
        while batch := list(islice(remaining, batch_size)):
            texts = [doc.text for doc in batch]
            results = self.tagger.tag(texts, min_score=self._min_score, recall=self._recall)
            for doc, tagged in zip(batch, results, strict=True):
                self._annotate(doc, tagged)
                yield doc

    def score(self, examples: Iterable[Example], **_: Any) -> dict[str, Any]:
        """For `nlp.evaluate`: `ents_f` and its like for entities, or `tag_acc` for labels."""
        if self.tagger.task == "labels":
            return Scorer.score_token_attr(examples, "tag")
        return get_ner_prf(examples) if self.tagger.task == "spans" else {}

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return self.tagger._native.to_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> "Component":
        native = _native.Tagger.from_bytes(data, self._device)
        self._tagger = Tagger(native, self._threads, self._device)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        self.tagger.save(Path(path) / _MODEL_FILE)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> "Component":
        file = Path(path) / _MODEL_FILE
        self._tagger = Tagger.load(file, threads=self._threads, device=self._device)
        return self

    def _annotate(self, doc: Doc, tagged: Tagged) -> None:
        found = []
        for entity in tagged:
            span = doc.char_span(entity.start, entity.end, entity.label, alignment_mode="expand")
            if span is not None:
                found.append((entity, span))
        spans = [span for _, span in found]
        scores = [entity.score for entity, _ in found]
        doc.spans[self.name] = SpanGroup(doc, name=self.name, spans=spans, attrs={"scores": scores})

        if self.tagger.task == "spans":
            ents = [*doc.ents, *_outermost(found)]
            doc.set_ents(_first_at_each_token(ents, _tokens), default="outside")
        elif self.tagger.task == "labels":
            for span in _first_at_each_token(spans, _tokens):
                for token in span:
                    token.tag_ = span.label_


def _outermost(found: list[tuple[Entity, Span]]) -> list[Span]:
    """In order, the spans of the entities that overlap no longer one in the model's tokens."""

    def tokens(i: int) -> range:
        return range(found[i][0].start_token, found[i][0].end_token)

    longest_first = sorted(range(len(found)), key=lambda i: -len(tokens(i)))
    return [found[i][1] for i in sorted(_first_at_each_token(longest_first, tokens))]


def _tokens(span: Span) -> range:
    return range(span.start, span.end)


def _first_at_each_token(items: list[_T], tokens: Callable[[_T], range]) -> list[_T]:
    """Without the items that share a token with an earlier one."""
    kept = []
    taken: set[int] = set()
    for item in items:
        if taken.isdisjoint(tokens(item)):
            kept.append(item)
            taken.update(tokens(item))
    return kept


@Language.factory(
    "bilstm_crf",
    default_config={
        "model": None,
        "min_score": 0.0,
        "recall": None,
        "threads": None,
        "device": "cpu",
    },
    assigns=["doc.spans", "doc.ents", "token.ent_iob", "token.ent_type", "token.tag"],
)
def make_component(
    nlp: Language,
    name: str,
    model: str | None,
    min_score: float,
    recall: float | dict[str, float] | None,
    threads: int | None,
    device: str,
) -> Component:
    return Component(
        name, model, min_score=min_score, recall=recall, threads=threads, device=device
    )
