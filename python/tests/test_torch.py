import copy
import io
import math
import re

import pytest
import torch
import torchcrf
from torch.testing import assert_close

from bilstm_crf.torch import CRF

REDUCTIONS = ["none", "sum", "mean", "token_mean"]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(1)


def likelihood_and_gradients(layer, emissions, *arguments):
    emissions = emissions.clone().requires_grad_()
    likelihood = layer(emissions, *arguments)
    weights = torch.linspace(0.5, 2, likelihood.numel()).view_as(likelihood).to(likelihood.dtype)
    inputs = [emissions, *layer.parameters()]
    gradients = torch.autograd.grad(likelihood, inputs, weights, materialize_grads=True)
    return likelihood, *gradients


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_equals_pytorch_crf(reduction, batch_first, dtype):
    for _ in range(10):
        length, batch, tags = (int(torch.randint(1, most, ())) for most in (12, 7, 40))
        theirs, ours = (kind(tags, batch_first).to(dtype) for kind in (torchcrf.CRF, CRF))
        for scores in theirs.parameters():
            torch.nn.init.normal_(scores)
        ours.load_state_dict(theirs.state_dict(), strict=True)
        mask = torch.arange(length)[:, None] < torch.randint(1, length + 1, (batch,))
        mask = mask.T if batch_first else mask
        emissions, gold = (
            torch.randn(*mask.shape, tags, dtype=dtype),
            torch.randint(tags, mask.shape),
        )

        # Ours in either precision is held to theirs in the higher one.
        exact = likelihood_and_gradients(theirs.double(), emissions.double(), gold, mask, reduction)
        found = likelihood_and_gradients(ours, emissions, gold, mask, reduction)
        assert_close(found, tuple(tensor.to(dtype) for tensor in exact))
        assert ours.decode(emissions, mask) == theirs.decode(emissions.double(), mask)


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("partial", [False, True])
def test_gradcheck(reduction, partial):
    layer = CRF(3, labels=["O", "B-X", "I-X"]).double()
    mask = torch.tensor([[1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 0]])
    gold = torch.tensor([[1, 0, 0], [0, 1, 0], [2, 2, 0], [0, 1, 0]])
    if partial:
        gold = torch.nn.functional.one_hot(gold, 3).bool() | (torch.rand(4, 3, 3) < 0.4)
    names = [name for name, _ in layer.named_parameters()]

    def likelihood(emissions, *scores):
        arguments = (emissions, gold, mask, reduction)
        return torch.func.functional_call(layer, dict(zip(names, scores, strict=True)), arguments)

    emissions = torch.randn(4, 3, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(likelihood, (emissions, *layer.parameters()))


@pytest.mark.parametrize("pattern", [[1, 0, 1], [0, 1, 1], [1, 1, 0]])
def test_a_sentence_is_its_unmasked_rows(pattern):
    layer, mask = CRF(2, batch_first=True), torch.tensor([pattern]).bool()
    rows, tags = torch.randn(1, 2, 2), torch.tensor([[0, 1]])
    emissions, gold = torch.full((1, 3, 2), math.nan), torch.full((1, 3), -100)
    emissions[mask], gold[mask] = rows[0], tags[0]

    found, d_emissions, *rest = likelihood_and_gradients(layer, emissions, gold, mask)
    assert_close(
        (found, d_emissions[mask][None], *rest), likelihood_and_gradients(layer, rows, tags)
    )
    assert not d_emissions[~mask].any()
    padded = layer.decode(emissions, mask, padded=True)
    assert [padded[mask].tolist()] == layer.decode(rows)
    assert padded[~mask].tolist() == [-100]
    assert_close(layer.marginals(emissions, mask)[mask], layer.marginals(rows)[0])


def test_an_unmasked_tag_out_of_range_is_named():
    with pytest.raises(ValueError, match="position 2 of sentence 0 is -100"):
        CRF(2, batch_first=True)(torch.zeros(1, 3, 2), torch.tensor([[0, 1, -100]]))


def test_nbest_is_normalised_over_all_paths():
    layer = CRF(2)
    for scores in layer.parameters():
        torch.nn.init.zeros_(scores)
    (paths,) = copy.deepcopy(layer).nbest(torch.tensor([[[3.0, 1.0]], [[2.0, 1.0]]]).log(), 10)
    assert [p for _, p in paths] == pytest.approx([1 / 2, 1 / 4, 1 / 6, 1 / 12])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_single(dtype):
    layer, emissions, gold = CRF(5), torch.randn(9, 2, 5).to(dtype), torch.randint(5, (9, 2))
    found, d_emissions, *_ = likelihood_and_gradients(layer, emissions, gold)
    expected, d_expected, *_ = likelihood_and_gradients(layer, emissions.float(), gold)
    assert_close((found, d_emissions), (expected, d_expected.to(dtype)))


def test_an_overflow_gives_nan_as_gradient_scalers_expect():
    emissions = torch.tensor([[[math.inf, 0.0]]])
    found = likelihood_and_gradients(CRF(2), emissions, torch.tensor([[0]]))
    assert all(tensor.isnan().all() for tensor in found)


@pytest.mark.parametrize(
    "call",
    [
        lambda kind: kind(0),
        lambda kind: kind(3)(torch.zeros(1, 2), torch.zeros(1, 2).long()),
        lambda kind: kind(3)(torch.zeros(1, 2, 4), torch.zeros(1, 2).long()),
        lambda kind: kind(3)(torch.zeros(1, 2, 3), torch.zeros(2, 2).long()),
        lambda kind: kind(3).decode(torch.zeros(1, 2, 3), torch.ones(2, 2).bool()),
        lambda kind: kind(3)(torch.zeros(1, 2, 3), torch.zeros(1, 2).long(), reduction="most"),
    ],
)
def test_errors_are_those_of_pytorch_crf(call):
    with pytest.raises(ValueError) as theirs:
        call(torchcrf.CRF)
    with pytest.raises(ValueError, match=re.escape(str(theirs.value))):
        call(CRF)


@pytest.mark.filterwarnings("ignore")
def test_what_does_not_work_says_so():
    layer, gold = CRF(3), torch.zeros(2, 1).long()
    emissions = torch.randn(2, 1, 3, requires_grad=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        torch.autograd.grad(layer(emissions, gold), emissions, create_graph=True)
    with pytest.raises(RuntimeError, match="exported to ONNX"):
        torch.onnx.export(layer, (emissions, gold), io.BytesIO(), dynamo=False)
    with pytest.raises(Exception, match="exported to ONNX"):
        torch.export.export(layer, (emissions, gold))
