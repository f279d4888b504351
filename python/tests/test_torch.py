import copy
import io
import math
import re

import onnxruntime
import pytest
import torch
import torchcrf
from torch.testing import assert_close

from bilstm_crf import Crf
from bilstm_crf.torch import CRF, Decoder

REDUCTIONS = ["none", "sum", "mean", "token_mean"]
LABELS = ["O", "B-X", "I-X", "B-Y", "I-Y"]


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
def test_gradients_equal_finite_differences(reduction, partial):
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


def random_layer(batch_first=True, **arguments):
    layer = CRF(len(LABELS), batch_first, **arguments)
    for scores in layer.parameters():
        torch.nn.init.normal_(scores)
    return layer


def random_batch(*shape):
    """Emissions that are NaN where masked, tags that are legal in any order, and a mask."""
    mask = torch.rand(shape) < 0.7
    emissions = torch.randn(*shape, len(LABELS)).masked_fill(~mask[..., None], math.nan)
    return emissions, torch.tensor([0, 1, 3])[torch.randint(3, shape)], mask


def test_any_byte_but_zero_is_true():
    layer = random_layer()
    emissions, tags, mask = random_batch(3, 6)
    allowed = torch.nn.functional.one_hot(tags, len(LABELS)).bool()
    odd = [(tensor.to(torch.uint8) * 2).view(torch.bool) for tensor in (allowed, mask)]
    assert_close(layer(emissions, *odd, "token_mean"), layer(emissions, tags, mask, "token_mean"))
    assert_close(*(layer.decode(emissions, on, padded=True) for on in (odd[1], mask)))


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_the_distillation_loss_has_the_right_gradients(reduction):
    student, teacher = random_layer(labels=LABELS).double(), torchcrf.CRF(len(LABELS), True)
    emissions, taught = torch.randn(2, 2, 4, len(LABELS), dtype=torch.float64, requires_grad=True)
    mask = torch.tensor([[1, 1, 1, 1], [0, 1, 0, 1]])

    def loss(emissions, *_):
        return student.distillation_loss(
            emissions, teacher, taught, mask, temperature=2, reduction=reduction
        )

    def on_numpy(layer, **arguments):
        scores = (layer.transitions, layer.start_transitions, layer.end_transitions)
        return Crf(*(tensor.detach().numpy() for tensor in scores), **arguments)

    expected = on_numpy(student, labels=LABELS).distillation_losses(
        emissions.detach().numpy(), on_numpy(teacher), taught.detach().numpy(), mask, temperature=2
    )
    assert loss(emissions).mean().item() == pytest.approx(expected.mean())
    own = emissions.detach().requires_grad_()
    assert torch.autograd.gradcheck(loss, (own, *student.parameters()))
    loss(own).sum().backward()
    assert teacher.transitions.grad is None


def test_it_compiles_as_one_graph_for_any_length():
    layer, teacher = random_layer(False, labels=LABELS), random_layer(False)

    def step(emissions, tags, mask):
        each = layer(emissions, tags, mask, "none")
        loss = layer(emissions, tags, mask, "token_mean") + (each * each).sum()
        loss = loss + layer.distillation_loss(emissions, teacher, 2 * emissions, mask)
        return loss, layer.decode(emissions, mask, padded=True), layer.marginals(emissions, mask)

    def results(function, emissions, *rest):
        emissions = emissions.clone().requires_grad_()
        found = function(emissions, *rest)
        return *found, *torch.autograd.grad(found[0], [emissions, *layer.parameters()])

    compiled = torch.compile(step, fullgraph=True, dynamic=True)
    for shape in [(7, 3), (12, 4)]:
        batch = random_batch(*shape)
        assert_close(results(compiled, *batch), results(step, *batch))


@pytest.mark.parametrize("batch_first", [False, True])
def test_the_decoder_equals_decode(batch_first):
    layer = random_layer(batch_first, labels=LABELS)
    for shape in [(1, 1), (30, 2), (2, 30)]:
        emissions, _, mask = random_batch(*shape)
        assert_close(layer.decoder()(emissions, mask), layer.decode(emissions, mask, padded=True))

    theirs = torchcrf.CRF(3, batch_first=True)
    emissions = torch.randn(4, 9, 3)
    assert Decoder(theirs)(emissions).tolist() == theirs.decode(emissions)


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.crf = random_layer(labels=LABELS)
        self.decoder = self.crf.decoder()

    def forward(self, emissions, mask):
        return self.decoder(2 * emissions, mask)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [True, False])
def test_the_decoder_runs_in_onnx_runtime_at_any_length(dynamo, tmp_path):
    network = Network().eval()
    axes = {name: {0: "sentences", 1: "positions"} for name in ("emissions", "mask")}
    free = {"dynamic_shapes": axes} if dynamo else {"dynamic_axes": axes, "input_names": [*axes]}
    emissions, _, mask = random_batch(3, 7)
    torch.onnx.export(network, (emissions, mask), tmp_path / "a.onnx", dynamo=dynamo, **free)

    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    for shape in [(1, 1), (4, 50), (9, 2)]:
        emissions, _, mask = random_batch(*shape)
        (tags,) = session.run(None, {"emissions": emissions.numpy(), "mask": mask.numpy()})
        assert tags.tolist() == network.crf.decode(2 * emissions, mask, padded=True).tolist()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")
@pytest.mark.filterwarnings("error:the CRF layer will work on the CPU")
@pytest.mark.parametrize("reduction", ["none", "token_mean"])
@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("partial", [False, True])
def test_cuda_tensors_give_what_the_cpu_gives(reduction, batch_first, partial, monkeypatch):
    layer = random_layer(batch_first, labels=LABELS)
    emissions, tags, mask = random_batch(8, 12)
    if partial:
        tags = torch.nn.functional.one_hot(tags, 5).bool() | (torch.rand(8, 12, 5) < 0.3)

    def results(device):
        own = copy.deepcopy(layer).to(device)
        scores, gold, on = (tensor.to(device) for tensor in (emissions, tags, mask))
        found = [*likelihood_and_gradients(own, scores, gold, on, reduction)]
        found += [own.marginals(scores, on), own.decode(scores, on, padded=True)]
        assert all(tensor.device.type == device for tensor in found)
        return [tensor.cpu() for tensor in found], own.decode(scores, on)

    expected, paths = results("cpu")
    monkeypatch.delattr("bilstm_crf._native.Batch")  # So nothing can fall back on the CPU.
    with torch.cuda.stream(torch.cuda.Stream()):
        found, own_paths = results("cuda")
    assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert own_paths == paths


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")
def test_a_tag_out_of_range_is_named_on_cuda_too():
    emissions, tags = torch.zeros(1, 3, 2).cuda(), torch.tensor([[0, 1, -100]]).cuda()
    with pytest.raises(ValueError, match="position 2 of sentence 0 is -100"):
        CRF(2, batch_first=True).cuda()(emissions, tags)
