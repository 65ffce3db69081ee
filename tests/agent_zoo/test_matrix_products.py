"""The quick dense layers give torch's own results. Each way is forced on here, since any x86 processor can run it."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from agent_zoo.core import matrix_products
from agent_zoo.core.matrix_products import linear
from agent_zoo.network import Model
from agent_zoo.settings import Shape

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="This torch has no oneDNN.")


@pytest.fixture
def onednn_weights(monkeypatch):
    """Give every product to oneDNN, and return a list that collects the weights that it is given."""
    weights = []
    onednn_linear = matrix_products._onednn_linear

    def recording_linear(inputs, weight, bias):
        weights.append(weight)
        return onednn_linear(inputs, weight, bias)

    monkeypatch.setattr(matrix_products, "cpu_prefers_onednn", lambda: True)
    monkeypatch.setattr(matrix_products, "cpu_has_narrow_vectors", lambda: False)
    monkeypatch.setattr(matrix_products, "_MIN_MULTIPLICATIONS", 1)
    monkeypatch.setattr(matrix_products, "_onednn_linear", recording_linear)
    return weights


@pytest.fixture
def sparse_shapes(monkeypatch):
    """Let any product skip zeros, and return a list that collects the shapes of the left factors that do."""
    shapes = []
    sparse_product = matrix_products.sparse_product

    def recording_product(left, right, bias):
        shapes.append(left.shape)
        return sparse_product(left, right, bias)

    monkeypatch.setattr(matrix_products, "_may_skip_zeros", lambda: True)
    monkeypatch.setattr(matrix_products, "_MIN_MULTIPLICATIONS", 1)
    monkeypatch.setattr(matrix_products, "sparse_product", recording_product)
    return shapes


def random_matrix(rng, rows, columns, density=1):
    """Return a matrix that lies in memory by rows, by columns, or with gaps between its rows."""
    wider = torch.from_numpy(rng.standard_normal((rows, columns + 3), np.float32))
    wider *= torch.from_numpy(rng.random(wider.shape) < density)
    with_gaps = wider[:, :columns]
    layouts = [with_gaps.contiguous(), with_gaps.T.contiguous().T, with_gaps]
    return layouts[rng.integers(3)].requires_grad_()


def assert_same_as_torch(arguments, output_grad):
    def result_and_gradients(function):
        result = function(*arguments)
        return result, *torch.autograd.grad(result, arguments, output_grad)

    torch.testing.assert_close(result_and_gradients(linear), result_and_gradients(functional.linear), atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", range(30))
def test_the_result_and_the_gradients_are_torchs_in_any_layout(seed, onednn_weights):
    rng = np.random.default_rng(seed)
    rows, in_width, out_width = rng.integers(1, 50, size=3)
    arguments = [random_matrix(rng, rows, in_width), random_matrix(rng, out_width, in_width)]
    if seed % 2:
        arguments.append(torch.from_numpy(rng.standard_normal(out_width, np.float32)).requires_grad_())
    output_grad = random_matrix(rng, rows, out_width)

    assert_same_as_torch(arguments, output_grad)
    # A weight with gaps would give the same result, but a hundred times more slowly.
    assert len(onednn_weights) == 3
    assert all(weight.is_contiguous() or weight.T.is_contiguous() for weight in onednn_weights)


@pytest.mark.parametrize("with_onednn", [False, True])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("input_density", "grad_density", "expected_shapes"),
    [
        (1, 1, []),
        (0.1, 1, [(70, 40), (40, 70)]),
        (1, 0.1, [(70, 50), (50, 70)]),
        (0.1, 0.4, [(70, 40), (70, 50), (40, 70)]),
        (0.4, 0.1, [(70, 40), (70, 50), (50, 70)]),
    ],
)
def test_each_product_skips_the_zeros_of_its_sparser_factor(
    input_density, grad_density, expected_shapes, seed, with_onednn, sparse_shapes, monkeypatch
):
    monkeypatch.setattr(matrix_products, "cpu_prefers_onednn", lambda: with_onednn)
    rng = np.random.default_rng(seed)
    bias = torch.from_numpy(rng.standard_normal(50, np.float32)).requires_grad_()
    arguments = [random_matrix(rng, 70, 40, input_density), random_matrix(rng, 50, 40), bias]
    assert_same_as_torch(arguments, output_grad=random_matrix(rng, 70, 50, grad_density))
    assert sparse_shapes == expected_shapes


def test_autocast_is_obeyed(onednn_weights):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        outputs = linear(torch.full((4, 3), 1.001), torch.ones(2, 3))
    assert (outputs == 3).all()  # In bfloat16, 1.001 is 1.
    assert not onednn_weights


@pytest.mark.parametrize("layers", [1, 2])
def test_a_tick_of_the_lstm_is_the_same_with_either_library(layers, monkeypatch):
    torch.manual_seed(0)
    network = Model(Shape(task_width=8, width=12, row_width=4, lstm_width=6, lstm_layers=layers))
    trunk = torch.randn(150, 12)
    state = torch.randn(150, network.state_size)
    whole_lstm_calls = []
    network.lstm.register_forward_hook(lambda *_: whole_lstm_calls.append(True))

    def one_tick(prefers_onednn):
        monkeypatch.setattr(matrix_products, "cpu_prefers_onednn", lambda: prefers_onednn)
        return network._recur(trunk, state, None)

    torch.testing.assert_close(one_tick(True), one_tick(False))
    assert len(whole_lstm_calls) == 1
