"""What tagging, evaluation and training give."""

import html
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(slots=True)
class Entity:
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
class Token:
    """A token, with its tag as the training data would spell it."""

    start: int
    end: int
    text: str
    tag: str
    marginals: dict[str, float]
    """The probability of each of `Tagger.tags` here, if that was asked for."""


@dataclass(slots=True)
class Reading:
    """One way to tag a whole text, and its probability among all ways."""

    probability: float
    entities: list[Entity]


@dataclass(slots=True)
class Tagged:
    """The result for one text. Iterating over it gives its entities."""

    text: str
    entities: list[Entity]
    nbest: list[Reading] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    entropy: float | None = None

    def __iter__(self) -> Iterator[Entity]:
        return iter(self.entities)

    @property
    def tags(self) -> list[str]:
        """The tag of each of `tokens`."""
        return [token.tag for token in self.tokens]

    def _repr_html_(self) -> str:
        parts, done = [], 0
        for entity in self.entities:
            colour = f"hsl({zlib.crc32(entity.label.encode()) % 360} 70% 88%)"
            parts += [
                _escape(self.text[done : entity.start]),
                f'<mark title="probability {entity.score:.3f}" style="background: {colour}; ',
                'color: #111; border-radius: .25em; padding: .1em .25em; margin: 0 .08em">',
                f"{_escape(entity.text)} <small><b>{_escape(entity.label)}</b></small></mark>",
            ]
            done = entity.end
        body = "".join(parts) + _escape(self.text[done:])
        # The classes keep a notebook from reading `$...$` as a formula.
        style = (
            'class="tex2jax_ignore mathjax_ignore" style="line-height: 2; white-space: pre-wrap"'
        )
        return f"<div {style}>{body}</div>"


def _escape(text: str) -> str:
    return html.escape(text).encode(errors="replace").decode()


@dataclass
class TypeScores:
    """Rates as fractions, and the counts that they come from."""

    precision: float
    recall: float
    f1: float
    accuracy: float
    gold: int
    predicted: int
    correct: int


@dataclass
class Scores(TypeScores):
    """How well a model does, in all and by type."""

    task: str
    tokens: int
    types: dict[str, TypeScores]
    calibration_error: float
    loss: float


@dataclass
class Epoch:
    """One pass over the data. A partly labelled dev set has a loss, and any other a score."""

    number: int
    loss: float
    dev_score: float | None
    dev_loss: float | None
    seconds: float
    best: bool

    def __str__(self) -> str:
        line = f"epoch {self.number:2}  loss {self.loss:.4f}"
        line += "" if self.dev_score is None else f"  dev {100 * self.dev_score:5.2f}"
        line += "" if self.dev_loss is None else f"  dev loss {self.dev_loss:.4f}"
        return f"{line}  {self.seconds:.1f} s" + "  best" * self.best
