"""A drop-in for pytorch-crf's layer: `from bilstm_crf.torch import CRF`."""

from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from . import _native
from ._crf import legal_steps

__all__ = ["CRF"]

_MASKED = -100
_REDUCTIONS = ("none", "sum", "mean", "token_mean")


class CRF(nn.Module):
    """A linear-chain CRF with the constructor, parameters and methods of `torchcrf.CRF`.

    Emissions are `[position, sentence, tag]`, or `[sentence, position, tag]` with `batch_first`.
    A mask may have any pattern: a sentence is the positions that it has on. The work is done on
    the CPU, on as many threads as PyTorch uses; CUDA tensors are copied there and back.

    Args:
        labels: The name of each tag, such as `B-PER`. What `scheme` forbids is then impossible.
        scheme: `bio`, `iob1`, `bioes`, `bmes` or `bilou`.
    """

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        labels: Sequence[str] | None = None,
        scheme: str = "bio",
    ) -> None:
        if num_tags <= 0:
            raise ValueError(f"invalid number of tags: {num_tags}")
        super().__init__()
        self.num_tags, self.batch_first = num_tags, batch_first
        self._legal = legal_steps(num_tags, labels, scheme)
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws every score evenly from -0.1 to 0.1."""
        for scores in self.parameters(recurse=False):
            nn.init.uniform_(scores, -0.1, 0.1)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """The log likelihood of `tags`; negate it for a loss.

        For partial labels, `tags` is a boolean tensor shaped like the emissions, which says what is
        allowed. `reduction` is `none`, `sum`, `mean` (over sentences) or `token_mean`.
        """
        self._check(emissions, mask, tags)
        if reduction not in _REDUCTIONS:
            raise ValueError(f"invalid reduction: {reduction}")
        gold, on = self._by_sentence(tags.numpy(force=True)), self._mask(emissions, mask)
        gold = gold if gold.ndim == 3 else gold.astype(np.int64, casting="same_kind")
        count = {"none": None, "sum": 1, "mean": len(on), "token_mean": np.count_nonzero(on)}[
            reduction
        ]
        scale = None if count is None else 1 / max(count, 1)
        scores = (emissions, self.transitions, self.start_transitions, self.end_transitions)
        eager = torch.is_grad_enabled() and scale is not None
        likelihood: Tensor = _Likelihood.apply(self, gold, on, scale, eager, *scores)
        return likelihood

    @overload
    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, padded: Literal[False] = False
    ) -> list[list[int]]: ...
    @overload
    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, padded: Literal[True]
    ) -> Tensor: ...
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, padded: bool = False
    ) -> list[list[int]] | Tensor:
        """The best path of each sentence; if `padded`, as a tensor with -100 where masked."""
        self._check(emissions, mask)
        on = self._mask(emissions, mask)
        paths = self._batch(emissions, on).decode()
        if not padded:
            return paths
        tags = np.full(on.shape, _MASKED, np.int64)
        tags[on] = [tag for path in paths for tag in path]
        return torch.from_numpy(self._by_sentence(tags)).to(emissions.device).contiguous()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """The probability of each tag at each position, and 0 where masked. It has no gradient."""
        self._check(emissions, mask)
        marginals = self._batch(emissions, self._mask(emissions, mask)).marginals()
        return torch.from_numpy(self._by_sentence(marginals)).to(emissions.device).contiguous()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def nbest(
        self, emissions: Tensor, count: int, mask: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """The best paths of each sentence, each with its probability among all paths."""
        self._check(emissions, mask)
        return self._batch(emissions, self._mask(emissions, mask)).nbest(max(count, 0))

    def _check(self, emissions: Tensor, mask: Tensor | None, tags: Tensor | None = None) -> None:
        """The messages are pytorch-crf's, as callers may match them."""
        if torch.jit.is_tracing() or torch.compiler.is_exporting():  # type: ignore[attr-defined, no-untyped-call]
            raise RuntimeError(
                "bilstm_crf.torch.CRF cannot be traced or exported to ONNX; export the network up "
                "to its emissions, and decode them with bilstm_crf.Crf"
            )
        shape = tuple(emissions.shape)
        if len(shape) != 3:
            raise ValueError(f"emissions must have dimension of 3, got {len(shape)}")
        if shape[2] != self.num_tags:
            raise ValueError(
                f"expected last dimension of emissions is {self.num_tags}, got {shape[2]}"
            )
        is_partial = tags is not None and tags.dtype == torch.bool and tags.shape == shape
        for name, other in (("tags", None if is_partial else tags), ("mask", mask)):
            if other is not None and other.shape != shape[:2]:
                raise ValueError(
                    f"the first two dimensions of emissions and {name} must match, "
                    f"got {shape[:2]} and {tuple(other.shape)}"
                )

    def _by_sentence(self, array: NDArray[Any]) -> NDArray[Any]:
        """From the caller's layout to one with sentences first, or back."""
        return array if self.batch_first else array.swapaxes(0, 1)

    def _mask(self, emissions: Tensor, mask: Tensor | None) -> NDArray[np.bool_]:
        on = np.ones(emissions.shape[:2], bool) if mask is None else mask.bool().numpy(force=True)
        return self._by_sentence(on)

    def _arrays(self, *scores: Tensor) -> tuple[NDArray[Any], ...]:
        is_double = any(tensor.dtype == torch.float64 for tensor in scores)
        precision = torch.float64 if is_double else torch.float32
        emissions, *rest = (tensor.detach().to("cpu", precision).numpy() for tensor in scores)
        return self._by_sentence(emissions), *rest

    def _batch(self, emissions: Tensor, on: NDArray[np.bool_]) -> _native.Batch:
        arrays = self._arrays(
            emissions, self.transitions, self.start_transitions, self.end_transitions
        )
        return _native.Batch(arrays, on, self._legal, torch.get_num_threads())


class _Likelihood(torch.autograd.Function):
    """One pass gives the loss and its gradients, so if `eager`, `backward` only scales them."""

    @staticmethod
    def forward(
        ctx: Any,
        layer: CRF,
        gold: NDArray[Any],
        on: NDArray[np.bool_],
        scale: float | None,
        eager: bool,
        *scores: Tensor,
    ) -> Tensor:
        arrays = layer._arrays(*scores)
        ctx.layer, ctx.gold, ctx.gradients, ctx.devices = (
            layer,
            gold.copy(),
            None,
            [s.device for s in scores],
        )
        try:
            ctx.batch = _native.Batch(arrays, on, layer._legal, torch.get_num_threads())
            if eager and scale is not None:
                losses, *ctx.gradients = ctx.batch.gradients(gold, [-scale] * len(on))
            else:
                losses = ctx.batch.losses(gold)
        except ValueError:
            if all((array < np.inf).all() for array in (arrays[0][on], *arrays[1:])):
                raise
            # Mixed precision overflows now and then, and expects a NaN that tells it so.
            losses = np.full(len(on), np.nan)
            ctx.gradients = [np.full_like(array, np.nan) for array in arrays]
        likelihood = -losses if scale is None else -scale * losses.sum()
        return torch.from_numpy(np.asarray(likelihood, arrays[0].dtype)).to(scores[0].device)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("bilstm_crf.torch.CRF has no second derivatives (create_graph=True)")
        (d_output,) = d_outputs
        if ctx.gradients is None:
            _, *arrays = ctx.batch.gradients(ctx.gold, (-d_output).tolist())
        else:
            factor = d_output.item() if d_output.ndim == 0 else 1.0
            arrays = [factor * array for array in ctx.gradients]
        arrays[0] = ctx.layer._by_sentence(arrays[0])
        gradients = (
            torch.from_numpy(a).to(device) for a, device in zip(arrays, ctx.devices, strict=True)
        )
        return None, None, None, None, None, *gradients
