"""The CRF on NumPy arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._data import thread_count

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
        self.threads, self._legal = threads, legal_steps(tags, labels, scheme)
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
        batch, shape = self._batch(emissions, mask), np.shape(emissions)
        return Gradients(*batch.gradients(_gold(tags, shape), [1.0] * shape[0]))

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
        return self._batch(emissions, mask).nbest(max(count, 0))

    def _batch(self, emissions: ArrayLike, mask: ArrayLike | None) -> _native.Batch:
        emissions, tags = np.asarray(emissions), len(self.transitions)
        _check("transitions", self.transitions.shape, (tags, tags))
        _check("start", self.start.shape, (tags,))
        _check("end", self.end.shape, (tags,))
        if emissions.ndim != 3 or emissions.shape[2] != tags:
            raise ValueError(
                f"expected emissions of shape (sentences, positions, {tags}), got {emissions.shape}"
            )
        on = np.ones(emissions.shape[:2], bool) if mask is None else np.asarray(mask, bool)
        _check("mask", on.shape, emissions.shape[:2])
        precision = np.float64 if emissions.dtype == np.float64 else np.float32
        scores = (emissions, self.transitions, self.start, self.end)
        aligned = tuple(np.require(array, precision, "A") for array in scores)
        return _native.Batch(aligned, on, self._legal, thread_count(self.threads))


def legal_steps(tags: int, labels: Sequence[str] | None, scheme: str) -> NDArray[np.bool_] | None:
    if labels is not None and len(labels) != tags:
        raise ValueError(f"expected {tags} labels, got {len(labels)}")
    return None if labels is None else _native.legal_steps(list(labels), scheme)


def _gold(tags: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    gold = np.asarray(tags)
    if gold.dtype == bool:
        _check("allowed tags", gold.shape, shape)
        return gold
    _check("tags", gold.shape, shape[:2])
    return gold.astype(np.int64, casting="same_kind" if gold.size else "unsafe")


def _check(name: str, found: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if found != expected:
        raise ValueError(f"expected {name} of shape {expected}, got {found}")
