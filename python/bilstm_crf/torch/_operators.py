"""The CRF as custom operators, which `torch.compile` puts in its graph without looking inside.

`scores` are the emissions `[sentence, position, tag]` and the transition, start and end scores.
`teacher` is the same of a teacher, or is empty. An operator runs on the card if it can, and
otherwise on the CPU, which is also where a faulty input gets its message.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _cpu, _cuda
from ._scores import MASKED

_BATCH = "Tensor[] scores, Tensor mask, Tensor? legal"
_TARGET = "Tensor? gold, Tensor[] teacher, float temperature"
# An operator waits for the card, which a CUDA graph cannot record. PyTorch 2.7 has no tag for that.
_TAGS = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []


def _define(
    name: str,
    schema: str,
    on_cpu: Callable[..., Any],
    on_cuda: Callable[..., Any],
    empty_result: Callable[..., Any],
) -> Any:
    def run(scores: list[Tensor], *rest: Any) -> Any:
        result = on_cuda(scores, *rest) if _cuda.takes(scores[0]) else None
        return on_cpu(scores, *rest) if result is None else result

    torch.library.define(f"bilstm_crf::{name}", schema, tags=_TAGS)
    torch.library.impl(f"bilstm_crf::{name}", "default", run)
    torch.library.register_fake(f"bilstm_crf::{name}", empty_result)
    operator = getattr(torch.ops.bilstm_crf, name).default

    def call(scores: list[Tensor], *rest: Any) -> Any:
        # The dispatcher takes a tenth of a small batch's time, and is needed only to trace.
        is_plain = not torch.compiler.is_compiling() and type(scores[0]) is Tensor
        return (run if is_plain and scores[0].is_cpu else operator)(scores, *rest)

    return call


def _empty_losses(scores: list[Tensor], *_: Any) -> Tensor:
    return scores[0].new_empty(scores[0].shape[0])


def _empty_gradients(scores: list[Tensor], *_: Any) -> tuple[Tensor, ...]:
    return _empty_losses(scores), *(tensor.new_empty(tensor.shape) for tensor in scores)


def _empty_tags(scores: list[Tensor], *_: Any) -> Tensor:
    return scores[0].new_empty(scores[0].shape[:2], dtype=torch.int64)


def _empty_marginals(scores: list[Tensor], *_: Any) -> Tensor:
    return scores[0].new_empty(scores[0].shape)


losses: Callable[..., Tensor] = _define(
    "losses", f"({_BATCH}, {_TARGET}) -> Tensor", _cpu.losses, _cuda.losses, _empty_losses
)
gradients: Callable[..., tuple[Tensor, ...]] = _define(
    "gradients",
    f"({_BATCH}, {_TARGET}, Tensor weights) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    _cpu.gradients,
    _cuda.gradients,
    _empty_gradients,
)
decode: Callable[..., Tensor] = _define(
    "decode", f"({_BATCH}) -> Tensor", _cpu.decode, _cuda.decode, _empty_tags
)
marginals: Callable[..., Tensor] = _define(
    "marginals", f"({_BATCH}) -> Tensor", _cpu.marginals, _cuda.marginals, _empty_marginals
)


def paths(scores: list[Tensor], mask: Tensor, legal: Tensor | None) -> list[list[int]]:
    """`decode` as lists, which no graph can hold."""
    if not _cuda.takes(scores[0]):
        return _cpu.native_batch(scores, mask, legal).decode()
    return [row[row != MASKED].tolist() for row in decode(scores, mask, legal).numpy(force=True)]
