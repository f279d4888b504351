"""The operators on CUDA tensors where they lie, on PyTorch's current stream.

Each gives `None` for what it leaves to the CPU: distillation, and input that the card marks as
faulty. Looking for that mark is the one time that a call waits for the card.
"""

import warnings
from functools import cache

import torch
from torch import Tensor

from .. import _native
from ._scores import constrained

_MAX_TAGS = 1024


def takes(emissions: Tensor) -> bool:
    """Whether the card can work on these emissions."""
    if not emissions.is_cuda or emissions.dtype != torch.float32:
        return False
    if emissions.numel() == 0 or emissions.shape[2] > _MAX_TAGS:
        return False
    return _has_kernels(emissions.device)


@cache
def _has_kernels(device: torch.device) -> bool:
    if torch.version.hip is not None:
        return False
    shapes = [(1, 1, 1), (1, 1), (1,), (1,)]
    scores = [torch.zeros(shape, dtype=torch.float32, device=device) for shape in shapes]
    try:
        decode(scores, torch.ones(1, 1, dtype=torch.bool, device=device), None)
    except RuntimeError as error:
        warnings.warn(f"the CRF layer will work on the CPU, since {error}", stacklevel=1)
        return False
    return True


def _card_and_stream(device: torch.device) -> tuple[int, int]:
    return device.index, torch.cuda.current_stream(device).cuda_stream


class _Batch:
    """Holds the tensors whose addresses the native batch has."""

    def __init__(self, scores: list[Tensor], mask: Tensor, legal: Tensor | None) -> None:
        transitions, start, end = constrained(scores[1:], legal)
        self.emissions = scores[0].contiguous()
        self.mask = mask.contiguous()
        self.chain = torch.cat([transitions, start[None], end[None]])
        self.native = _native.CudaBatch(
            *_card_and_stream(self.emissions.device),
            tuple(self.emissions.shape),
            self.emissions.data_ptr(),
            self.mask.data_ptr(),
            self.chain.data_ptr(),
        )
        # A loss, log Z or a path's score for each sentence.
        self.totals = self.emissions.new_empty(len(mask), dtype=torch.float64)


def losses(
    scores: list[Tensor],
    mask: Tensor,
    legal: Tensor | None,
    gold: Tensor | None,
    teacher: list[Tensor],
    temperature: float,
) -> Tensor | None:
    if teacher or gold is None:
        return None
    batch = _Batch(scores, mask, legal)
    gold = gold.to(mask.device).contiguous()
    batch.native.losses(gold.data_ptr(), gold.ndim == 3, batch.totals.data_ptr())
    return None if batch.totals.isnan().any() else batch.totals.float()


def gradients(
    scores: list[Tensor],
    mask: Tensor,
    legal: Tensor | None,
    gold: Tensor | None,
    teacher: list[Tensor],
    temperature: float,
    weights: Tensor,
) -> tuple[Tensor, ...] | None:
    if teacher or gold is None:
        return None
    batch = _Batch(scores, mask, legal)
    gold = gold.to(mask.device).contiguous()
    weights = weights.to(mask.device, torch.float32).contiguous()
    d_emissions = torch.empty_like(batch.emissions)
    d_chain = torch.empty_like(batch.chain)
    batch.native.gradients(
        gold.data_ptr(),
        gold.ndim == 3,
        weights.data_ptr(),
        batch.totals.data_ptr(),
        d_emissions.data_ptr(),
        d_chain.data_ptr(),
    )
    # An operator's results may not share memory.
    found = (
        batch.totals.float(),
        d_emissions,
        d_chain[:-2],
        d_chain[-2].clone(),
        d_chain[-1].clone(),
    )
    return None if batch.totals.isnan().any() else found


def decode(scores: list[Tensor], mask: Tensor, legal: Tensor | None) -> Tensor | None:
    batch = _Batch(scores, mask, legal)
    tags = batch.mask.new_empty(mask.shape, dtype=torch.int64)
    batch.native.decode(tags.data_ptr(), batch.totals.data_ptr())
    return tags if batch.totals.isfinite().all() else None


def marginals(scores: list[Tensor], mask: Tensor, legal: Tensor | None) -> Tensor | None:
    batch = _Batch(scores, mask, legal)
    found = torch.empty_like(batch.emissions)
    batch.native.marginals(found.data_ptr(), batch.totals.data_ptr())
    return found if batch.totals.isfinite().all() else None
