"""What the tests of the PyTorch layer share."""

import math

import pytest
import torch

from bilstm_crf.torch import CRF

REDUCTIONS = ["none", "sum", "mean", "token_mean"]
LABELS = ["O", "B-X", "I-X", "B-Y", "I-Y"]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(1)


def likelihood_and_gradients(layer, emissions, *arguments):
    emissions = emissions.clone().requires_grad_()
    likelihood = layer(emissions, *arguments)
    weights = torch.linspace(0.5, 2, likelihood.numel()).view_as(likelihood).to(likelihood.dtype)
    inputs = [emissions, *layer.parameters()]
    gradients = torch.autograd.grad(likelihood, inputs, weights, materialize_grads=True)
    return likelihood, *gradients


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
