"""The PyTorch layer. These tests need no package but PyTorch, and those on CUDA need a card."""

import copy
import math

import pytest
import torch
from layers import LABELS, REDUCTIONS, likelihood_and_gradients, random_batch, random_layer
from layers import seed as seed
from torch.testing import assert_close

from bilstm_crf import Crf
from bilstm_crf.torch import CRF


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


def test_second_derivatives_are_refused():
    layer, gold = CRF(3), torch.zeros(2, 1).long()
    emissions = torch.randn(2, 1, 3, requires_grad=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        torch.autograd.grad(layer(emissions, gold), emissions, create_graph=True)


def test_any_byte_but_zero_is_true():
    layer = random_layer()
    emissions, tags, mask = random_batch(3, 6)
    allowed = torch.nn.functional.one_hot(tags, len(LABELS)).bool()
    odd = [(tensor.to(torch.uint8) * 2).view(torch.bool) for tensor in (allowed, mask)]
    assert_close(layer(emissions, *odd, "token_mean"), layer(emissions, tags, mask, "token_mean"))
    assert_close(*(layer.decode(emissions, on, padded=True) for on in (odd[1], mask)))


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_the_distillation_loss_has_the_right_gradients(reduction):
    student, teacher = random_layer(labels=LABELS).double(), random_layer()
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


def test_an_argument_of_the_wrong_type_is_named():
    layer, emissions = CRF(2), torch.zeros(1, 1, 2)
    with pytest.raises(TypeError, match="tags must be a tensor"):
        layer(emissions, None)
    with pytest.raises(TypeError, match="emissions must be a tensor"):
        layer.decode(None)
    with pytest.raises(TypeError, match="teacher must be a CRF"):
        layer.distillation_loss(emissions, emissions, layer)
    with pytest.raises(TypeError, match="teacher_emissions must be a tensor"):
        layer.distillation_loss(emissions, layer, emissions.numpy())
    with pytest.raises(TypeError, match="temperature must be a number"):
        layer.distillation_loss(emissions, layer, emissions, temperature="2")


def check_compiled(device):
    layer, teacher = random_layer(False, labels=LABELS).to(device), random_layer(False).to(device)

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
        batch = [tensor.to(device) for tensor in random_batch(*shape)]
        assert_close(results(compiled, *batch), results(step, *batch))


def test_it_compiles_as_one_graph_for_any_length():
    check_compiled("cpu")


@pytest.mark.skipif(not hasattr(torch.Tag, "cudagraph_unsafe"), reason="needs PyTorch 2.8")
@pytest.mark.parametrize("name", ["losses", "gradients", "decode", "marginals"])
def test_no_operator_is_recorded_in_a_cuda_graph(name: str) -> None:
    assert torch.Tag.cudagraph_unsafe in getattr(torch.ops.bilstm_crf, name).default.tags


@pytest.mark.parametrize("batch_first", [False, True])
def test_the_decoder_equals_decode(batch_first):
    layer = random_layer(batch_first, labels=LABELS)
    for shape in [(1, 1), (30, 2), (2, 30)]:
        emissions, _, mask = random_batch(*shape)
        assert_close(layer.decoder()(emissions, mask), layer.decode(emissions, mask, padded=True))


def all_results(layer, device, emissions, tags, mask, reduction="none"):
    """Everything that the layer computes on `device`, brought back to the CPU."""
    layer = copy.deepcopy(layer).to(device)
    emissions, tags, mask = (tensor.to(device) for tensor in (emissions, tags, mask))
    found = [*likelihood_and_gradients(layer, emissions, tags, mask, reduction)]
    with torch.no_grad():
        found.append(layer(emissions, tags, mask, reduction))
    found += [layer.marginals(emissions, mask), layer.decode(emissions, mask, padded=True)]
    assert all(tensor.device.type == device for tensor in found)
    lists = layer.decode(emissions, mask)
    return [*(tensor.cpu() for tensor in found), *map(torch.tensor, lists)]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA card")
@pytest.mark.filterwarnings("error:the CRF layer will work on the CPU")
class TestOnCuda:
    @pytest.fixture
    def compare(self, monkeypatch):
        """Holds the card's own kernels to the CPU, on a stream that is not the default."""

        def run(layer, *arguments):
            expected = all_results(layer, "cpu", *arguments)
            monkeypatch.delattr("bilstm_crf._native.Batch")  # So nothing can fall back on the CPU.
            with torch.cuda.stream(torch.cuda.Stream()):
                found = all_results(layer, "cuda", *arguments)
            assert_close(found, expected, rtol=1e-4, atol=1e-4)

        return run

    @pytest.mark.parametrize("reduction", ["none", "token_mean"])
    @pytest.mark.parametrize("batch_first", [False, True])
    @pytest.mark.parametrize("partial", [False, True])
    def test_it_gives_what_the_cpu_gives(self, compare, reduction, batch_first, partial):
        emissions, tags, mask = random_batch(8, 12)
        mask[0], mask[:, 0] = False, False
        if partial:
            tags = torch.nn.functional.one_hot(tags, 5).bool() | (torch.rand(8, 12, 5) < 0.3)
        compare(random_layer(batch_first, labels=LABELS), emissions, tags, mask, reduction)

    @pytest.mark.parametrize("shape", [(1, 1, 1), (300, 3, 32), (2, 400, 33), (3, 5, 1024)])
    def test_any_shape(self, compare, shape):
        tags, mask = torch.randint(shape[2], shape[:2]), torch.ones(shape[:2], dtype=torch.bool)
        compare(CRF(shape[2], batch_first=True), torch.randn(shape), tags, mask)

    def test_any_byte_but_zero_is_true(self, compare):
        emissions, tags, mask = random_batch(3, 6)
        allowed = torch.nn.functional.one_hot(tags, len(LABELS)).bool()
        odd = [(tensor.to(torch.uint8) * 2).view(torch.bool) for tensor in (allowed, mask)]
        compare(random_layer(), emissions, *odd)

    def test_it_waits_for_earlier_work_on_its_stream(self):
        layer = random_layer().cuda()
        source = torch.randn(4, 9, len(LABELS), device="cuda")
        expected = layer.marginals(source)
        emissions = torch.zeros_like(source)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)
            emissions.copy_(source)
            assert_close(layer.marginals(emissions), expected)

    def test_half_precision_is_computed_in_single(self):
        layer = random_layer().cuda()
        emissions, *rest = (tensor.cuda() for tensor in random_batch(4, 9))
        with torch.autocast("cuda"):
            found, d_emissions, *_ = likelihood_and_gradients(layer, emissions.half(), *rest)
        expected, d_expected, *_ = likelihood_and_gradients(layer, emissions.half().float(), *rest)
        assert_close((found, d_emissions), (expected, d_expected.half()))

    @pytest.mark.parametrize(("count", "dtype"), [(5, torch.float64), (1025, torch.float32)])
    def test_what_has_no_kernel_goes_through_the_cpu(self, count, dtype):
        layer = CRF(count).to(dtype)
        emissions, tags = torch.randn(3, 2, count, dtype=dtype), torch.randint(count, (3, 2))
        batch = (emissions, tags, torch.ones(3, 2))
        assert_close(all_results(layer, "cuda", *batch), all_results(layer, "cpu", *batch))

    def test_distillation_and_nbest_go_through_the_cpu(self):
        student, teacher = random_layer(labels=LABELS), random_layer()
        emissions, _, mask = random_batch(3, 6)

        def results(device):
            scores, on = emissions.to(device).clone().requires_grad_(), mask.to(device)
            loss = student.to(device).distillation_loss(scores, teacher.to(device), -scores, on)
            loss.backward()
            return loss.cpu(), scores.grad.cpu(), student.nbest(scores, 2, on)

        assert_close(results("cuda"), results("cpu"))

    def test_it_compiles_as_one_graph(self):
        check_compiled("cuda")

    def test_an_overflow_gives_nan(self):
        emissions, tags = torch.tensor([[[math.inf, 0.0]]]).cuda(), torch.tensor([[0]]).cuda()
        found = likelihood_and_gradients(CRF(2).cuda(), emissions, tags)
        assert all(tensor.isnan().all() for tensor in found)

    def test_gold_that_the_scheme_forbids_is_impossible(self):
        layer = random_layer(labels=LABELS).cuda()
        emissions, tags = torch.zeros(1, 2, len(LABELS)).cuda(), torch.tensor([[0, 2]]).cuda()
        with torch.no_grad():
            assert layer(emissions, tags).item() == -math.inf

    def test_a_tag_out_of_range_is_named(self):
        emissions, tags = torch.zeros(1, 3, 2).cuda(), torch.tensor([[0, 1, -100]]).cuda()
        with pytest.raises(ValueError, match="position 2 of sentence 0 is -100"):
            CRF(2, batch_first=True).cuda()(emissions, tags)
