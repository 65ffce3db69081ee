"""The dense layer in bfloat16 that AMD's processors take."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from agent_zoo.core import matrix_products
from agent_zoo.core.cpu_lstm import run_lstm
from agent_zoo.core.matrix_products import Linear, linear
from agent_zoo.core.steady_weights import steady_weights
from nmmo_common.compute import bf16_products
from nmmo_common.compute.simd import has_pair_products

pytestmark = pytest.mark.skipif(not has_pair_products(), reason="This processor has no instructions for bfloat16.")


@pytest.fixture
def as_on_amd(monkeypatch):
    monkeypatch.setattr(matrix_products, "cpu_suits_bf16_products", lambda: True)
    torch.manual_seed(0)


def bf16_linear(*arguments):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        outputs = linear(*arguments)
    assert outputs.dtype == torch.float32  # torch's own product would give bfloat16.
    return outputs


def relative_error(got, expected):
    return float((got - expected).detach().norm() / expected.detach().norm())


@pytest.mark.parametrize("has_bias", [False, True])
def test_outputs_and_two_orders_of_gradient_are_torchs_but_for_rounding(as_on_amd, has_bias):
    shapes = [(37, 21), (45, 21), (45,)] if has_bias else [(37, 21), (45, 21)]
    arguments = [torch.randn(shape, requires_grad=True) for shape in shapes]
    results = []
    for function in (bf16_linear, functional.linear):
        outputs = function(*arguments)
        first = torch.autograd.grad(outputs.square().sum(), arguments, create_graph=True)
        second = torch.autograd.grad(first[0].square().sum(), arguments)
        results.append([outputs, *first, *second])
    for got, expected in zip(*results, strict=True):
        assert 0 < relative_error(got, expected) < 0.01


def test_a_layer_under_autocast_gives_a_row_the_same_bits_in_acting_and_in_learning(as_on_amd):
    layer = Linear(21, 45)
    inputs = torch.randn(37, 21)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        in_learning = layer(inputs)
        with torch.no_grad(), steady_weights(layer):
            in_acting = torch.cat([layer(inputs[:5]), layer(inputs[5:])])
    assert torch.equal(in_acting, in_learning)
    assert 0 < relative_error(in_learning, layer(inputs)) < 0.01


def test_the_lstms_large_products_follow_the_precision_of_its_forward_pass(as_on_amd, monkeypatch):
    products = []
    product = bf16_products.product
    monkeypatch.setattr(bf16_products, "product", lambda *arguments: products.append(1) or product(*arguments))
    lstm = nn.LSTM(24, 16)
    inputs = torch.randn(4 * 6, 24)
    state = torch.randn(6, 32)

    gradients = []
    for is_bf16 in (False, True):
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=is_bf16):
            outputs, _ = run_lstm(lstm, inputs, state)
        gradients.append(torch.autograd.grad(outputs.square().sum(), list(lstm.parameters())))
        assert len(products) == (3 if is_bf16 else 0)  # the layer for the inputs, and the two weights' gradients
    for expected, got in zip(*gradients, strict=True):
        assert relative_error(got, expected) < 0.02
