"""The CRF layer: pytorch-crf's interface, over the operators of `_operators`."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, overload

import torch
from torch import Tensor, nn

from .._arguments import checked, checked_count, wrong_type
from .._crf import legal_steps
from . import _cpu, _operators
from ._decoder import Decoder
from ._scores import constrained, legal_steps_of, parameters_of

_REDUCTIONS = ("none", "sum", "mean", "token_mean")


class CRF(nn.Module):
    """A linear-chain CRF with the constructor, parameters and methods of `torchcrf.CRF`.

    Emissions are `[position, sentence, tag]`, or `[sentence, position, tag]` with `batch_first`.
    A mask may have any pattern: a sentence is the positions that it has on. On the CPU it works on
    as many threads as PyTorch uses, and on a CUDA card on PyTorch's current stream.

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
        self.num_tags = num_tags
        self.batch_first = batch_first
        # It is no buffer, as loaders that build a model on the meta device would leave it unset.
        self._legal = legal_steps(num_tags, labels, scheme)
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws every score uniformly from -0.1 to 0.1."""
        for scores in self.parameters(recurse=False):
            nn.init.uniform_(scores, -0.1, 0.1)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """The log likelihood of `tags`; negate it for a loss.

        For partial labels, `tags` is a boolean tensor shaped like the emissions, which says what is
        allowed. `reduction` is `none`, `sum`, `mean` (over sentences) or `token_mean`.
        """
        self._check(emissions, mask, _tensor("tags", tags))
        return self._loss(emissions, mask, tags, [], 1.0, reduction, sign=-1.0)

    def distillation_loss(
        self,
        emissions: Tensor,
        teacher: nn.Module,
        teacher_emissions: Tensor,
        mask: Tensor | None = None,
        *,
        temperature: float = 1.0,
        tags: Tensor | None = None,
        reduction: str = "sum",
    ) -> Tensor:
        """The cross-entropy from a teacher's distribution over whole paths to this layer's.

        The teacher gets no gradient, and keeps to the paths that this layer's scheme allows.

        Args:
            teacher: Another `CRF` with the same tags, or a `torchcrf.CRF`.
            teacher_emissions: Shaped like `emissions`.
            temperature: What the teacher's scores are divided by.
            tags: Gold labels, whole or partial, as for `forward`. They overrule the teacher.
        """
        self._check(emissions, mask, tags)
        if not hasattr(teacher, "num_tags"):
            raise wrong_type("teacher", "a CRF", teacher)
        _tensor("teacher_emissions", teacher_emissions)
        checked("temperature", temperature, Real)
        if teacher_emissions.shape != emissions.shape or teacher.num_tags != self.num_tags:
            raise ValueError(
                f"expected a teacher of {self.num_tags} tags with emissions of shape "
                f"{tuple(emissions.shape)}, got {teacher.num_tags} and "
                f"{tuple(teacher_emissions.shape)}"
            )
        chain = [scores.detach() for scores in parameters_of(teacher)]
        chain = constrained(chain, legal_steps_of(teacher))
        chain = constrained(chain, legal_steps_of(self))
        taught = [self._by_sentence(teacher_emissions.detach()), *chain]
        return self._loss(emissions, mask, tags, taught, temperature, reduction)

    @overload
    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, padded: Literal[False] = False
    ) -> list[list[int]]: ...
    @overload
    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, padded: Literal[True]
    ) -> Tensor: ...
    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, padded: bool = False
    ) -> list[list[int]] | Tensor:
        """The best path of each sentence; if `padded`, as a tensor with -100 where masked."""
        self._check(emissions, mask)
        if not padded:
            paths: list[list[int]] = self._paths(emissions, mask)
            return paths
        tags = _operators.decode(*self._batch(emissions, mask))
        return self._by_sentence(tags).contiguous()

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """The probability of each tag at each position, and 0 where masked. It has no gradient."""
        self._check(emissions, mask)
        marginals = _operators.marginals(*self._batch(emissions, mask))
        return self._by_sentence(marginals).contiguous()

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def nbest(
        self, emissions: Tensor, count: int, mask: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """The best paths of each sentence, each with its probability among all paths."""
        self._check(emissions, mask)
        return _cpu.native_batch(*self._batch(emissions, mask)).nbest(checked_count("count", count))

    def decoder(self) -> Decoder:
        """A module that does `decode(padded=True)` in plain tensor operations, to be exported."""
        return Decoder(self)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _paths(self, emissions: Tensor, mask: Tensor | None) -> list[list[int]]:
        return _operators.paths(*self._batch(emissions, mask))

    def _loss(
        self,
        emissions: Tensor,
        mask: Tensor | None,
        tags: Tensor | None,
        teacher: list[Tensor],
        temperature: float,
        reduction: str,
        sign: float = 1.0,
    ) -> Tensor:
        if reduction not in _REDUCTIONS:
            raise ValueError(f"invalid reduction: {reduction}")
        scores = self._scores(emissions)
        on = self._mask(emissions, mask)
        gold = None if tags is None else self._by_sentence(tags if tags.ndim == 3 else tags.long())
        teacher = [tensor.to(scores[0].dtype) for tensor in teacher]
        arguments = (on, legal_steps_of(self), gold, teacher, temperature)

        if not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in scores)):
            losses = _operators.losses(scores, *arguments)
            loss = sign * (losses if reduction == "none" else losses.sum())
        elif reduction == "none":
            loss = sign * _Losses.apply(*scores, *arguments)
        else:
            loss = _SummedLoss.apply(sign, *scores, *arguments)

        if reduction == "mean":
            return loss / max(on.shape[0], 1)
        if reduction == "token_mean":
            return loss / on.count_nonzero().clamp(min=1)
        return loss

    def _check(self, emissions: Tensor, mask: Tensor | None, tags: Tensor | None = None) -> None:
        """The messages about shapes are pytorch-crf's, as callers may match them."""
        if _is_exporting():
            raise RuntimeError(
                "bilstm_crf.torch.CRF cannot be traced or exported to ONNX; "
                "export the module that its decoder() gives"
            )
        shape = tuple(_tensor("emissions", emissions).shape)
        for name, given in (("tags", tags), ("mask", mask)):
            if given is not None:
                _tensor(name, given)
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
        if tags is not None and tags.is_floating_point():
            raise TypeError(f"tags must be whole numbers, not {tags.dtype}")

    def _by_sentence(self, tensor: Tensor) -> Tensor:
        """From the caller's layout to one with sentences first, or back."""
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _mask(self, emissions: Tensor, mask: Tensor | None) -> Tensor:
        if mask is None:
            mask = emissions.new_ones(emissions.shape[:2], dtype=torch.bool)
        return self._by_sentence(mask.to(emissions.device, torch.bool))

    def _scores(self, emissions: Tensor) -> list[Tensor]:
        """The emissions and the parameters, in one precision and on one device."""
        scores = [self._by_sentence(emissions), *parameters_of(self)]
        if all(tensor.dtype is torch.float32 and tensor.is_cpu for tensor in scores):
            return scores
        is_double = any(tensor.dtype == torch.float64 for tensor in scores)
        precision = torch.float64 if is_double else torch.float32
        return [tensor.to(emissions.device, precision) for tensor in scores]

    def _batch(
        self, emissions: Tensor, mask: Tensor | None
    ) -> tuple[list[Tensor], Tensor, Tensor | None]:
        """The arguments of an operator that has no gradient."""
        scores = [tensor.detach() for tensor in self._scores(emissions)]
        return scores, self._mask(emissions, mask), legal_steps_of(self)


def _tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
    return value


def _is_exporting() -> bool:
    # Some versions of PyTorch answer `is_exporting` with yes under `torch.compile`.
    if torch.compiler.is_dynamo_compiling():
        return False
    return torch.jit.is_tracing() or torch.compiler.is_exporting()  # type: ignore[attr-defined, no-untyped-call]


class _SummedLoss(torch.autograd.Function):
    """One pass gives the sum of the losses and its gradients, so `backward` only scales them."""

    @staticmethod
    def forward(
        ctx: Any,
        sign: float,
        emissions: Tensor,
        transitions: Tensor,
        start: Tensor,
        end: Tensor,
        *rest: Any,
    ) -> Tensor:
        weights = emissions.new_full([emissions.shape[0]], sign)
        scores = [emissions, transitions, start, end]
        losses, *gradients = _operators.gradients(scores, *rest, weights)
        ctx.save_for_backward(*gradients)
        total: Tensor = sign * losses.sum()
        return total

    @staticmethod
    def backward(ctx: Any, d_total: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_derivatives()
        gradients = [d_total * gradient for gradient in ctx.saved_tensors]
        return None, *gradients, None, None, None, None, None


class _Losses(torch.autograd.Function):
    """A loss for each sentence. Their weights are known only in `backward`, which is a new pass."""

    @staticmethod
    def forward(
        ctx: Any,
        emissions: Tensor,
        transitions: Tensor,
        start: Tensor,
        end: Tensor,
        mask: Tensor,
        legal: Tensor | None,
        gold: Tensor | None,
        teacher: list[Tensor],
        temperature: float,
    ) -> Tensor:
        scores = [emissions, transitions, start, end]
        # Copies, since callers may overwrite their tensors before `backward`.
        ctx.scores = [tensor.clone() for tensor in scores]
        ctx.mask = mask.clone()
        ctx.gold = None if gold is None else gold.clone()
        ctx.teacher = [tensor.clone() for tensor in teacher]
        ctx.legal = legal
        ctx.temperature = temperature
        return _operators.losses(scores, mask, legal, gold, teacher, temperature)

    @staticmethod
    def backward(ctx: Any, d_losses: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_derivatives()
        _, *gradients = _operators.gradients(
            ctx.scores, ctx.mask, ctx.legal, ctx.gold, ctx.teacher, ctx.temperature, d_losses
        )
        return *gradients, None, None, None, None, None


def _refuse_second_derivatives() -> None:
    if torch.is_grad_enabled():
        raise RuntimeError("bilstm_crf.torch.CRF has no second derivatives (create_graph=True)")
