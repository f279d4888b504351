"""The transition, start and end scores of a layer, which may also be pytorch-crf's."""

import math
from typing import Any

import torch
from torch import Tensor

MASKED = -100
"""The tag of a masked position in a padded path, as PyTorch's losses have it."""


def parameters_of(layer: Any) -> list[Tensor]:
    return [layer.transitions, layer.start_transitions, layer.end_transitions]


def legal_steps_of(layer: Any) -> Tensor | None:
    """Whether each step `[from, to]` is legal. The last row and column are the sentence's edges."""
    legal = getattr(layer, "_legal", None)
    return None if legal is None else torch.from_numpy(legal)


def constrained(chain: list[Tensor], legal: Tensor | None) -> list[Tensor]:
    """Transition, start and end scores, with minus infinity for the steps that are not legal."""
    if legal is None:
        return chain
    transitions, start, end = chain
    legal = legal.to(transitions.device, non_blocking=transitions.is_cuda)
    return [
        torch.where(legal[:-1, :-1], transitions, -math.inf),
        torch.where(legal[-1, :-1], start, -math.inf),
        torch.where(legal[:-1, -1], end, -math.inf),
    ]
