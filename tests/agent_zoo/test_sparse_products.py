"""The product that skips zeros, against torch's in float64."""

import numpy as np
import pytest
import torch

from agent_zoo.core.sparse_products import density_of, sparse_product

# These lie on either side of the sizes of a vector, a panel and a block.
SIZES = [1, 15, 16, 17, 63, 64, 65, 95, 96, 97, 200, 255, 256, 257, 600]


def sparse_matrix(rng, rows, columns, density):
    values = rng.standard_normal((rows, columns), np.float32)
    return torch.from_numpy(values * (rng.random((rows, columns)) < density))


@pytest.mark.parametrize("seed", range(60))
def test_the_product_is_torchs_at_any_size_density_and_layout(seed):
    rng = np.random.default_rng(seed)
    rows, terms, columns = rng.choice(SIZES, size=3)
    left = sparse_matrix(rng, rows, terms, density=rng.choice([0, 0.02, 0.3, 1]))
    right = sparse_matrix(rng, terms, columns, density=1)
    bias = sparse_matrix(rng, 1, columns, density=1)[0] if rng.integers(2) else None
    expected = left.double() @ right.double() + (0 if bias is None else bias)

    left, right = (matrix.T.contiguous().T if rng.integers(2) else matrix for matrix in (left, right))
    torch.testing.assert_close(sparse_product(left, right, bias), expected.float(), atol=2e-4, rtol=0)


def test_a_nan_of_the_left_factor_reaches_its_own_row_and_no_other():
    left = torch.zeros(3, 70)
    left[1, 69] = torch.nan
    product = sparse_product(left, torch.ones(70, 5))
    assert product.isnan().tolist() == [[False] * 5, [True] * 5, [False] * 5]


@pytest.mark.parametrize("terms", [69, 71])
def test_factors_that_do_not_fit_are_refused(terms):
    with pytest.raises(ValueError, match="cannot be multiplied"):
        sparse_product(torch.zeros(3, 70), torch.ones(terms, 5))


@pytest.mark.parametrize("density", [0, 0.15, 0.5, 1])
def test_the_density_of_a_matrix_and_of_its_transpose_is_near_the_true_one(density):
    matrix = sparse_matrix(np.random.default_rng(0), 1000, 192, density)
    assert density_of(matrix) == density_of(matrix.T) == pytest.approx(density, abs=0.03)
