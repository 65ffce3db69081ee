"""The forms of the Newton-Schulz iteration, of which a process runs the quickest that suits it."""

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from agent_zoo.core import matrix_products
from nmmo_common.compute.simd import has_pair_products
from reinforcement_learning.algorithms import newton_schulz
from reinforcement_learning.algorithms.newton_schulz import iterate, iterate_on_one_core, orthogonalized


@pytest.mark.parametrize("with_onednn", [False, torch.backends.mkldnn.is_available()])
@pytest.mark.parametrize("seed", range(40))
def test_the_form_for_one_core_gives_the_plain_result_whatever_is_zero(seed, with_onednn, monkeypatch):
    monkeypatch.setattr(matrix_products, "_MIN_MULTIPLICATIONS", 1)
    for module in (matrix_products, newton_schulz):
        monkeypatch.setattr(module, "cpu_prefers_onednn", lambda: with_onednn)
        monkeypatch.setattr(module, "cpu_has_narrow_vectors", lambda: False)
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 70, size=2)
    matrix = rng.standard_normal((rows, columns), np.float32)
    matrix /= np.linalg.norm(matrix)
    matrix[rng.random(rows) < rng.choice([0, 0.3, 1], p=[0.45, 0.45, 0.1])] = 0
    matrix[:, rng.random(columns) < rng.choice([0, 0.3])] = 0

    expected = iterate(torch.from_numpy(matrix).double()).numpy()
    np.testing.assert_allclose(iterate_on_one_core(matrix), expected, atol=2e-4)


@pytest.mark.parametrize("shape", [(24, 40), (40, 24), (32, 32)])
def test_bfloat16_changes_a_step_by_a_few_percent_at_most(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    exact = orthogonalized(matrix)
    rounded = orthogonalized(matrix, bf16=True)
    assert rounded.dtype == torch.float32
    assert 0 < (rounded - exact).norm() / exact.norm() < 0.05


def test_the_form_for_one_core_leaves_the_thread_pools_as_they_were():
    before = threadpool_info()
    iterate_on_one_core(np.eye(4, dtype=np.float32) / 2)
    assert threadpool_info() == before


@pytest.mark.skipif(not has_pair_products(), reason="This processor has no instructions for bfloat16.")
@pytest.mark.parametrize("shape", [(1, 9), (33, 70), (70, 33), (317, 256)])
def test_the_form_for_one_core_is_as_near_in_bfloat16_as_the_plain_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    matrix[1::7] = 0
    matrix[:, 1::5] = 0
    matrix /= matrix.norm()
    exact = iterate(matrix.double())
    error = (torch.from_numpy(iterate_on_one_core(matrix.numpy(), bf16=True)) - exact).norm()
    plain_error = (iterate(matrix.bfloat16()) - exact).norm()
    assert 0 < error < max(1.2 * plain_error, 0.02 * exact.norm())
