"""The two forms of the Newton-Schulz iteration, of which a process with one thread runs the quicker."""

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from reinforcement_learning.algorithms.newton_schulz import iterate, iterate_on_one_core


@pytest.mark.parametrize("seed", range(40))
def test_the_form_for_one_core_gives_the_plain_result_whatever_is_zero(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 70, size=2)
    matrix = rng.standard_normal((rows, columns), np.float32)
    matrix /= np.linalg.norm(matrix)
    matrix[rng.random(rows) < rng.choice([0, 0.3, 1], p=[0.45, 0.45, 0.1])] = 0
    matrix[:, rng.random(columns) < rng.choice([0, 0.3])] = 0

    expected = iterate(torch.from_numpy(matrix).double()).numpy()
    np.testing.assert_allclose(iterate_on_one_core(matrix), expected, atol=2e-4)


def test_the_form_for_one_core_leaves_the_thread_pools_as_they_were():
    before = threadpool_info()
    iterate_on_one_core(np.eye(4, dtype=np.float32) / 2)
    assert threadpool_info() == before
