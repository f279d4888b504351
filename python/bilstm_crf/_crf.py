"""The CRF on NumPy arrays."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import checked, checked_count, checked_strings, thread_count, wrong_type

Floats = NDArray[np.floating[Any]]


@dataclass
class Gradients:
    """The loss of each sentence, and the gradients of their sum."""

    losses: Floats
    emissions: Floats
    transitions: Floats
    start: Floats
    end: Floats


class Crf:
    """A linear-chain CRF for anybody's emissions. Minus infinity forbids.

    Emissions are `[sentence, position, tag]`, and a sentence is the positions that its row of
    `mask` has on. `float64` emissions are computed as such, and all others in `float32`. Gold
    `tags` are whole numbers `[sentence, position]`; or, as partial labels, booleans shaped like
    the emissions that say which tags are allowed.

    Args:
        transitions: The score of each step, `[from, to]`.
        start: The score of each tag at the first token; 0 by default.
        end: The same at the last.
        labels: The name of each tag, such as `B-PER`. What `scheme` forbids is then impossible.
        scheme: `bio`, `iob1`, `bioes`, `bmes` or `bilou`.
    """

    def __init__(
        self,
        transitions: ArrayLike,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        *,
        labels: Sequence[str] | None = None,
        scheme: str = "bio",
        threads: int | None = None,
    ) -> None:
        self.transitions = np.array(transitions, dtype=np.float64, ndmin=1)
        tags = len(self.transitions)
        self.start = np.zeros(tags) if start is None else np.array(start, dtype=np.float64)
        self.end = np.zeros(tags) if end is None else np.array(end, dtype=np.float64)
        self.threads = threads
        self._legal = legal_steps(tags, labels, scheme)
        self._batch(np.zeros((0, 0, tags)), None)

    def log_partitions(self, emissions: ArrayLike, mask: ArrayLike | None = None) -> Floats:
        """log Z of each sentence."""
        return self._batch(emissions, mask).log_partitions()

    def losses(
        self, emissions: ArrayLike, tags: ArrayLike, mask: ArrayLike | None = None
    ) -> Floats:
        """Minus the log probability of each sentence's gold; infinite if no legal path meets it."""
        return self._batch(emissions, mask).losses(_gold(tags, np.shape(emissions)))

    def gradients(
        self, emissions: ArrayLike, tags: ArrayLike, mask: ArrayLike | None = None
    ) -> Gradients:
        """The losses, and the gradients of their sum. They are 0 at masked positions."""
        batch = self._batch(emissions, mask)
        shape = np.shape(emissions)
        return Gradients(*batch.gradients([1.0] * shape[0], _gold(tags, shape)))

    def distillation_losses(
        self,
        emissions: ArrayLike,
        teacher: "Crf",
        teacher_emissions: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        temperature: float = 1.0,
        tags: ArrayLike | None = None,
    ) -> Floats:
        """The cross-entropy from the teacher's distribution over whole paths to this CRF's.

        The teacher's scores are divided by `temperature`. It keeps to the paths that this CRF's
        scheme allows, and that agree with `tags`, if those are given.
        """
        batch = self._batch(emissions, mask)
        return batch.losses(
            *self._taught(emissions, teacher, teacher_emissions, mask, temperature, tags)
        )

    def distillation_gradients(
        self,
        emissions: ArrayLike,
        teacher: "Crf",
        teacher_emissions: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        temperature: float = 1.0,
        tags: ArrayLike | None = None,
    ) -> Gradients:
        """The distillation losses, and the gradients of their sum by this CRF's scores."""
        batch = self._batch(emissions, mask)
        target = self._taught(emissions, teacher, teacher_emissions, mask, temperature, tags)
        return Gradients(*batch.gradients([1.0] * np.shape(emissions)[0], *target))

    def decode(self, emissions: ArrayLike, mask: ArrayLike | None = None) -> list[list[int]]:
        """The best path of each sentence."""
        return self._batch(emissions, mask).decode()

    def marginals(self, emissions: ArrayLike, mask: ArrayLike | None = None) -> Floats:
        """The probability of each tag at each position, and 0 at masked ones."""
        return self._batch(emissions, mask).marginals()

    def nbest(
        self, emissions: ArrayLike, count: int, mask: ArrayLike | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """The best paths of each sentence, each with its probability among all paths."""
        return self._batch(emissions, mask).nbest(checked_count("count", count))

    def entropies(self, emissions: ArrayLike, mask: ArrayLike | None = None) -> Floats:
        """The entropy of each sentence's distribution over paths, in nats."""
        return self._batch(emissions, mask).entropies()

    def _taught(
        self,
        emissions: ArrayLike,
        teacher: "Crf",
        teacher_emissions: ArrayLike,
        mask: ArrayLike | None,
        temperature: float,
        tags: ArrayLike | None,
    ) -> tuple[NDArray[Any] | None, _native.Batch, float]:
        if not isinstance(teacher, Crf):
            raise wrong_type("teacher", "a Crf", teacher)
        emissions = np.asarray(emissions)
        teacher_emissions = np.asarray(teacher_emissions, _precision(emissions))
        _check("the teacher's emissions", teacher_emissions.shape, emissions.shape)
        _check("the teacher's transitions", teacher.transitions.shape, self.transitions.shape)
        narrowed = copy.copy(teacher)
        if self._legal is not None:
            own = teacher._legal
            narrowed._legal = self._legal if own is None else self._legal & own
        gold = None if tags is None else _gold(tags, emissions.shape)
        batch = narrowed._batch(teacher_emissions, mask)
        return gold, batch, checked("temperature", temperature, Real)

    def _batch(self, emissions: ArrayLike, mask: ArrayLike | None) -> _native.Batch:
        emissions = np.asarray(emissions)
        tags = len(self.transitions)
        _check("transitions", self.transitions.shape, (tags, tags))
        _check("start", self.start.shape, (tags,))
        _check("end", self.end.shape, (tags,))
        if emissions.ndim != 3 or emissions.shape[2] != tags:
            raise ValueError(
                f"expected emissions of shape (sentences, positions, {tags}), got {emissions.shape}"
            )
        on = np.ones(emissions.shape[:2], bool) if mask is None else np.asarray(mask, bool)
        _check("mask", on.shape, emissions.shape[:2])
        scores = (emissions, self.transitions, self.start, self.end)
        aligned = tuple(np.require(array, _precision(emissions), "A") for array in scores)
        legal = None if self._legal is None else _bytes(self._legal)
        return _native.Batch(aligned, _bytes(on), legal, thread_count(self.threads))


def legal_steps(tags: int, labels: Sequence[str] | None, scheme: str) -> NDArray[np.bool_] | None:
    if labels is None:
        return None
    names = checked_strings("labels", labels)
    if len(names) != tags:
        raise ValueError(f"expected {tags} labels, got {len(names)}")
    return _native.legal_steps(names, checked("scheme", scheme, str))


def _precision(emissions: NDArray[Any]) -> type[np.floating[Any]]:
    return np.float64 if emissions.dtype == np.float64 else np.float32


def _bytes(booleans: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """To NumPy any byte but 0 is true, while Rust's booleans must be 0 or 1."""
    return booleans.view(np.uint8)


def _gold(tags: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    gold = np.asarray(tags)
    if gold.dtype == bool:
        _check("allowed tags", gold.shape, shape)
        return _bytes(gold)
    _check("tags", gold.shape, shape[:2])
    if gold.size and not np.issubdtype(gold.dtype, np.integer):
        raise TypeError(f"tags must be whole numbers, not {gold.dtype}")
    return gold.astype(np.int64)


def _check(name: str, found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if found != expected:
        raise ValueError(f"expected {name} of shape {expected}, got {found}")
