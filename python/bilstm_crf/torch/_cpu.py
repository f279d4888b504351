"""The operators on the CPU. Tensors of another device are copied here, and the results back."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _native
from ._scores import MASKED


def native_batch(scores: list[Tensor], mask: Tensor, legal: Tensor | None) -> _native.Batch:
    arrays = tuple(_array(tensor) for tensor in scores)
    steps = None if legal is None else _array(legal)
    return _native.Batch(arrays, _array(mask), steps, torch.get_num_threads())


def losses(
    scores: list[Tensor],
    mask: Tensor,
    legal: Tensor | None,
    gold: Tensor | None,
    teacher: list[Tensor],
    temperature: float,
) -> Tensor:
    try:
        found = native_batch(scores, mask, legal).losses(*_target(mask, gold, teacher, temperature))
    except ValueError:
        if not _overflowed(scores, mask):
            raise
        return scores[0].new_full([len(mask)], math.nan)
    return _tensor(found, scores[0])


def gradients(
    scores: list[Tensor],
    mask: Tensor,
    legal: Tensor | None,
    gold: Tensor | None,
    teacher: list[Tensor],
    temperature: float,
    weights: Tensor,
) -> tuple[Tensor, ...]:
    """The losses, and the gradient of their weighted sum by each of `scores`."""
    try:
        target = _target(mask, gold, teacher, temperature)
        found = native_batch(scores, mask, legal).gradients(weights.tolist(), *target)
    except ValueError:
        if not _overflowed(scores, mask):
            raise
        shapes = [weights.shape, *(tensor.shape for tensor in scores)]
        return tuple(scores[0].new_full(shape, math.nan) for shape in shapes)
    return tuple(_tensor(array, scores[0]) for array in found)


def decode(scores: list[Tensor], mask: Tensor, legal: Tensor | None) -> Tensor:
    paths = native_batch(scores, mask, legal).decode()
    tags = np.full(mask.shape, MASKED, np.int64)
    tags[_array(mask) != 0] = [tag for path in paths for tag in path]
    return torch.from_numpy(tags).to(scores[0].device)


def marginals(scores: list[Tensor], mask: Tensor, legal: Tensor | None) -> Tensor:
    return _tensor(native_batch(scores, mask, legal).marginals(), scores[0])


def _target(
    mask: Tensor, gold: Tensor | None, teacher: list[Tensor], temperature: float
) -> tuple[NDArray[Any] | None, _native.Batch | None, float]:
    labels = None if gold is None else _array(gold)
    return labels, native_batch(teacher, mask, None) if teacher else None, temperature


def _overflowed(scores: list[Tensor], mask: Tensor) -> bool:
    """Mixed precision overflows now and then, and expects a NaN that tells it so."""
    emissions, *chain = scores
    return not all(bool((tensor < math.inf).all()) for tensor in (emissions[mask], *chain))


def _array(tensor: Tensor) -> NDArray[Any]:
    """Booleans come as bytes, since a tensor's may be other than 0 and 1."""
    array = tensor.numpy(force=True)
    return array.view(np.uint8) if tensor.dtype == torch.bool else array


def _tensor(array: NDArray[Any], like: Tensor) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if like.is_cpu and like.dtype == tensor.dtype else tensor.to(like)
