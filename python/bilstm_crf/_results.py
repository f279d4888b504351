"""What tagging, evaluation and training give."""

import heapq
import html
import warnings
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, overload

from typing_extensions import Self

Interval = tuple[float, float]


@dataclass(slots=True)
class _Result:
    def to_dict(self) -> dict[str, Any]:
        """Its fields as plain dicts, lists, strings and numbers, as `json.dumps` takes them."""
        return {name: value for name, value in asdict(self).items() if not name.startswith("_")}

    @classmethod
    def _of(cls, report: Mapping[str, Any], **converted: Any) -> Self:
        """From those fields of a native report that it has."""
        names = [own.name for own in fields(cls) if own.name in report]
        plain = {name: report[name] for name in names}
        intervals = {name: tuple(plain[name]) for name in names if name.endswith("interval")}
        return cls(**plain | intervals | converted)


@dataclass(slots=True)
class Entity(_Result):
    """An entity, a word, or a token with its label. It is `text[start:end]` of its result."""

    start: int
    end: int
    label: str
    text: str
    score: float
    """The probability of just this span with this label."""
    start_token: int
    end_token: int


@dataclass(slots=True)
class Token(_Result):
    """A token, with its tag as the training data would spell it."""

    start: int
    end: int
    text: str
    tag: str
    marginals: dict[str, float]
    """The probability of each of `Tagger.tags` here, if that was asked for."""


@dataclass(slots=True)
class Reading(_Result):
    """One way to tag a whole text, and its probability among all ways."""

    probability: float
    entities: list[Entity]


@dataclass(slots=True)
class Tagged(_Result):
    """The result for one text. It acts as a list of its entities, but is true even if empty."""

    text: str
    entities: list[Entity]
    nbest: list[Reading] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    entropy: float | None = None
    _hidden: list[tuple[int, int, str]] = field(default_factory=list, repr=False, compare=False)
    _leak_warning: str | None = field(default=None, repr=False, compare=False)
    fallback_share: float | None = None
    """The share of its tokens that went to the tagger's fallback, if that has one."""

    def __iter__(self) -> Iterator[Entity]:
        return iter(self.entities)

    def __len__(self) -> int:
        return len(self.entities)

    @overload
    def __getitem__(self, index: int) -> Entity: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entity]: ...
    def __getitem__(self, index: int | slice) -> Entity | list[Entity]:
        return self.entities[index]

    def __bool__(self) -> bool:
        return True

    @property
    def tags(self) -> list[str]:
        """The tag of each of `tokens`."""
        return [token.tag for token in self.tokens]

    def masked(self) -> str:
        """The text with a type in place of all that may be an entity, as in `[PER] left [LOC].`

        It hides the tokens that are likely enough to be in an entity, the other places of each
        name, e-mail addresses, phone numbers and long numbers, by the `leak_rate`, `labels` and
        `recall` of `Tagger.tag`. It warns if that rate is not promised.
        """
        if self._leak_warning is not None:
            warnings.warn(self._leak_warning, stacklevel=2)
        # The caller may have added to the entities.
        spans = [*self._hidden, *((e.start, e.end, e.label) for e in self.entities)]
        parts = []
        done = 0
        for start, end, label in sorted(spans, key=lambda span: span[0]):
            if start >= done:
                parts += [self.text[done:start], f"[{label}]"]
            done = max(done, end)
        return "".join(parts) + self.text[done:]

    def _repr_html_(self) -> str:
        body = "".join(_marked(self.text, self.entities))
        # The classes keep a notebook from reading `$...$` as a formula.
        style = (
            'class="tex2jax_ignore mathjax_ignore" style="line-height: 2; white-space: pre-wrap"'
        )
        return f"<div {style}>{body}</div>"


def _marked(text: str, entities: list[Entity]) -> Iterator[str]:
    """The text as HTML. An entity that crosses the end of an earlier one is marked in two parts."""
    waiting = [(entity.start, -entity.end, i) for i, entity in enumerate(entities)]
    heapq.heapify(waiting)
    opened: list[tuple[int, str]] = []  # The end and the label of each open mark.
    done = 0
    while waiting or opened:
        if opened and (not waiting or opened[-1][0] <= waiting[0][0]):
            end, label = opened.pop()
            yield f"{_escape(text[done:end])} <small><b>{_escape(label)}</b></small></mark>"
            done = end
            continue
        start, _, i = heapq.heappop(waiting)
        entity = entities[i]
        end = min(entity.end, opened[-1][0]) if opened else entity.end
        if end < entity.end:
            heapq.heappush(waiting, (end, -entity.end, i))
        opened.append((end, "…" * (start > entity.start) + entity.label + "…" * (end < entity.end)))
        colour = f"hsl({zlib.crc32(entity.label.encode()) % 360} 70% 88%)"
        yield _escape(text[done:start])
        yield f'<mark title="probability {entity.score:.3f}" style="background: {colour}; '
        yield 'color: #111; border-radius: .25em; padding: .1em .25em; margin: 0 .08em">'
        done = start
    yield _escape(text[done:])


def _escape(text: str) -> str:
    return html.escape(text).encode(errors="replace").decode()


@dataclass
class TypeScores(_Result):
    """Rates as fractions, and the counts that they come from."""

    precision: float
    recall: float
    f1: float
    accuracy: float
    gold: int
    predicted: int
    correct: int


@dataclass
class InnerRecall(_Result):
    """The share of the gold entities within a longer one that was found, and their counts."""

    recall: float
    gold: int
    correct: int


@dataclass
class Difference(_Result):
    """One model's scores less another's. It may be chance if its 95% interval takes in 0."""

    f1: float
    accuracy: float
    f1_interval: Interval
    accuracy_interval: Interval


@dataclass
class TypeLeaks(_Result):
    """How many of some entities masking does not wholly hide."""

    entities: int
    leaked: float
    """The share of them."""
    leaked_interval: Interval


@dataclass
class Leaks(TypeLeaks):
    """What masking does at one leak rate, in all and by type."""

    leak_rate: float
    promised: bool
    over_masked: float
    """The share of the tokens outside of all entities that are hidden."""
    over_masked_interval: Interval
    types: dict[str, TypeLeaks]
    rates: list["Leaks"]
    """For the rate that was asked for, the same at a few rates, from the highest."""

    @classmethod
    def _of(cls, report: Mapping[str, Any], **converted: Any) -> Self:
        types = {name: TypeLeaks._of(own) for name, own in report["types"].items()}
        rates = [cls._of(own) for own in report.get("rates", [])]
        return super()._of(report, types=types, rates=rates, **converted)


@dataclass
class MatchScores(TypeScores):
    """How well predictions match the gold tags, in all and by type."""

    task: str
    tokens: int
    types: dict[str, TypeScores]
    f1_interval: Interval
    """The 95% interval, by a seeded bootstrap over documents, or over runs of sentences."""
    accuracy_interval: Interval
    inner: InnerRecall | None = field(default=None, kw_only=True)
    """How many of the nested entities were found, if the gold has any."""

    @classmethod
    def _of(cls, report: Mapping[str, Any], **converted: Any) -> Self:
        types = {name: TypeScores._of(own) for name, own in report["types"].items()}
        inner = InnerRecall._of(report["inner"]) if "inner" in report else None
        return super()._of(report, types=types, inner=inner, **converted)


@dataclass
class Scores(MatchScores):
    """How well a model does."""

    calibration_error: float
    loss: float
    errors: dict[str, int]
    """How many spans are of a `wrong_type`, have a `wrong_boundary`, are `missed` or `spurious`."""
    raw_text_f1: float | None = None
    """For a model that segments and labels in one pass, its F1 when the words are not given."""
    difference: Difference | None = None
    """These scores less those of the model given as `against`."""
    redaction: Leaks | None = None
    """What masking leaks, if that was asked for."""
    fallback_share: float | None = None
    """The share of the tokens that went to the tagger's fallback, if that has one."""


@dataclass
class CrossValidation(_Result):
    """The figures are of F1, or of accuracy if the task is labels."""

    folds: list[TypeScores]
    """The scores on each fold, of a model that was trained on the others."""
    mean: float
    deviation: float
    """The standard deviation over the folds."""
    interval: Interval
    """The 95% interval of the mean."""


@dataclass
class Review(_Result):
    """A labelled sentence beside what the model makes of it."""

    line: int
    """Where it starts in its file, or the place of its example, from 1."""
    text: str
    loss: float
    """Minus the log probability of its gold tags."""
    gold: list[Entity]
    predicted: list[Entity]


@dataclass
class Epoch(_Result):
    """One pass over the data. A partly labelled dev set has a loss, and any other a score."""

    number: int
    loss: float
    dev_score: float | None
    dev_loss: float | None
    seconds: float
    best: bool
    """Whether its weights are the ones kept so far."""
    improved: bool = False
    """Whether it beat every earlier epoch on the dev set. A tie does not."""
    agreement: float | None = None
    """For a student with no dev set, its score against its teacher's tags of held-out text."""

    def __str__(self) -> str:
        line = f"epoch {self.number:2}  loss {self.loss:.4f}"
        line += "" if self.dev_score is None else f"  dev {100 * self.dev_score:5.2f}"
        line += "" if self.dev_loss is None else f"  dev loss {self.dev_loss:.4f}"
        line += "" if self.agreement is None else f"  agreement {100 * self.agreement:5.2f}"
        return f"{line}  {self.seconds:.1f} s" + "  best" * self.improved
