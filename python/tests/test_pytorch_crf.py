"""The PyTorch layer beside the one that it stands in for."""

import re

import pytest
import torch
import torchcrf
from layers import LABELS, REDUCTIONS, likelihood_and_gradients, random_batch, random_layer
from layers import seed as seed
from torch.testing import assert_close

from bilstm_crf.torch import CRF, Decoder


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


def test_the_decoder_takes_their_layer():
    theirs = torchcrf.CRF(3, batch_first=True)
    emissions = torch.randn(4, 9, 3)
    assert Decoder(theirs)(emissions).tolist() == theirs.decode(emissions)


def test_their_layer_can_teach():
    student, ours = random_layer(labels=LABELS), random_layer()
    theirs = torchcrf.CRF(len(LABELS), batch_first=True)
    theirs.load_state_dict(ours.state_dict())
    emissions, _, mask = random_batch(3, 6)
    losses = [student.distillation_loss(emissions, crf, -emissions, mask) for crf in (ours, theirs)]
    assert_close(*losses)
