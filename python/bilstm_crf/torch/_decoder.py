"""Viterbi in plain tensor operations, so that it can be exported with its length free.

One more tag stands for the start of the sentence. A path stays in it up to the first position that
is not masked, and can never go back to it. So a mask may have any pattern.
"""

import math

import torch
from torch import Tensor, nn
from torch._higher_order_ops.scan import scan
from torch.nn.functional import pad

from ._scores import MASKED, constrained, legal_steps_of, parameters_of


class Decoder(nn.Module):
    """Gives the best tag at each position, and -100 where masked. It exports to ONNX.

    It shares the parameters and the layout of `crf`, which may also be a `torchcrf.CRF`. It checks
    no input: a sentence with no legal path gets meaningless tags.
    """

    legal: Tensor | None

    def __init__(self, crf: nn.Module) -> None:
        super().__init__()
        self.batch_first = bool(crf.batch_first)
        self.transitions, self.start_transitions, self.end_transitions = parameters_of(crf)
        self.register_buffer("legal", legal_steps_of(crf), persistent=False)

    def forward(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        on = torch.ones_like(emissions[:, :, 0], dtype=torch.bool) if mask is None else mask.bool()
        if self.batch_first:
            emissions = emissions.transpose(0, 1)
            on = on.transpose(0, 1)

        precision = torch.promote_types(emissions.dtype, torch.float32)
        chain = [scores.detach().to(precision) for scores in parameters_of(self)]
        transitions, start, end = constrained(chain, self.legal)
        steps = pad(torch.cat([transitions, start[None]]), (0, 1), value=-math.inf)
        emissions = pad(emissions.detach().to(precision), (0, 1))
        first = pad(torch.full_like(emissions[0, :, :-1], -math.inf), (0, 1))

        viterbi = _viterbi_by_scan if torch.compiler.is_compiling() else _viterbi_by_loop
        tags = viterbi(first, steps, pad(end, (0, 1)), emissions, on)
        tags = torch.where(on, tags, MASKED)
        return tags.transpose(0, 1).contiguous() if self.batch_first else tags


def _advance(best: Tensor, steps: Tensor, emissions: Tensor, on: Tensor) -> tuple[Tensor, Tensor]:
    """δₜ(j) = maxᵢ (δₜ₋₁(i) + steps[i, j]) + emissions[j], and the i that gives it."""
    arrivals, pointers = (best[:, :, None] + steps).max(dim=1)
    scores = arrivals + emissions
    # Only differences count, and they keep their precision if the scores stay near 0.
    scores = scores - scores.amax(dim=1, keepdim=True)
    same_tag = torch.ones_like(pointers).cumsum(dim=1) - 1
    return torch.where(on[:, None], scores, best), torch.where(on[:, None], pointers, same_tag)


def _tags_before(tags: Tensor, pointers: Tensor) -> Tensor:
    return pointers.gather(1, tags[:, None])[:, 0]


@torch.jit.script_if_tracing  # type: ignore[untyped-decorator]
def _viterbi_by_loop(
    best: Tensor, steps: Tensor, end: Tensor, emissions: Tensor, on: Tensor
) -> Tensor:
    """For eager mode, and for the TorchScript exporter, which makes ONNX's `Loop` of it."""
    length = emissions.shape[0]
    back_pointers: list[Tensor] = []
    for t in range(length):
        best, pointers = _advance(best, steps, emissions[t], on[t])
        back_pointers.append(pointers)

    tags = (best + end).argmax(dim=1)
    path: list[Tensor] = []
    for t in range(length):
        path.append(tags)
        tags = _tags_before(tags, back_pointers[length - 1 - t])
    return torch.stack(path).flip(0)


def _viterbi_by_scan(
    first: Tensor, steps: Tensor, end: Tensor, emissions: Tensor, on: Tensor
) -> Tensor:
    """For `torch.export`, which would unroll a loop. It becomes ONNX's `Scan`."""

    def forward(best: Tensor, position: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return _advance(best, steps, *position)

    def back(tags: Tensor, pointers: Tensor) -> tuple[Tensor, Tensor]:
        # The results of a scan may share no memory with its inputs.
        return _tags_before(tags, pointers).clone(), tags.clone()

    best, back_pointers = scan(forward, first, (emissions, on))
    path: Tensor = scan(back, (best + end).argmax(dim=1), back_pointers, reverse=True)[1]
    return path
