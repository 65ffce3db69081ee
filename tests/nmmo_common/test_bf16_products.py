"""The products in bfloat16, against float64 products of factors that torch has rounded."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nmmo_common.compute.bf16_products import gram, product, right_factor
from nmmo_common.compute.simd import has_pair_products

pytestmark = pytest.mark.skipif(not has_pair_products(), reason="This processor has no instructions for bfloat16.")

sides = st.integers(0, 70) | st.sampled_from([128, 137, 260])
layouts = st.sampled_from(["by rows", "by columns", "with gaps", "cut from wider rows"])


def random_matrix(rng, rows, columns, layout):
    matrix = rng.standard_normal((rows, columns), np.float32)
    matrix.view(np.uint32)[:] |= 1  # So none lies halfway between two bfloat16 numbers, where torch rounds to even.
    if layout == "with gaps":
        return matrix.repeat(2, axis=1)[:, ::2]
    if layout == "cut from wider rows":
        return np.pad(matrix, [(0, 0), (0, 3)], constant_values=7)[:, :columns]
    return np.asfortranarray(matrix) if layout == "by columns" else matrix


def rounded(matrix):
    return torch.tensor(matrix.copy()).bfloat16().double().numpy()


@given(rows=sides, depth=sides, columns=sides, left_layout=layouts, right_layout=layouts, has_bias=st.booleans())
def test_a_product_is_that_of_the_rounded_factors(rows, depth, columns, left_layout, right_layout, has_bias):
    rng = np.random.default_rng([rows, depth, columns])
    left = random_matrix(rng, rows, depth, left_layout)
    right = random_matrix(rng, depth, columns, right_layout)
    bias = rng.standard_normal(columns, np.float32) if has_bias else None
    expected = rounded(left) @ rounded(right) + (bias if has_bias else 0)
    np.testing.assert_allclose(product(left, right_factor(right), bias), expected, atol=1e-4)


@given(rows=sides, depth=sides, layout=layouts, density=st.sampled_from([0, 0.01, 0.1, 0.5]))
def test_skipping_the_zeros_of_a_left_factor_loses_none_of_its_other_entries(rows, depth, layout, density):
    rng = np.random.default_rng([rows, depth])
    left = random_matrix(rng, rows, depth, layout)
    left *= rng.random(left.shape) < density  # This leaves zeros of both signs.
    right = random_matrix(rng, depth, 70, "by rows")
    np.testing.assert_allclose(product(left, right_factor(right)), rounded(left) @ rounded(right), atol=1e-4)
    np.testing.assert_allclose(gram(left), rounded(left).T @ rounded(left), atol=1e-3)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_term_in_which_the_left_factor_is_zero_is_skipped(order):
    left = np.ones((9, 140), np.float32, order)
    left[:, 130:132] = [-0.0, 0.0]
    right = np.ones((140, 3), np.float32)
    right[130:132] = np.nan
    assert (product(left, right_factor(right)) == 138).all()


@given(rows=sides, columns=sides, layout=layouts)
def test_a_gram_matrix_is_exactly_the_whole_product(rows, columns, layout):
    matrix = random_matrix(np.random.default_rng([rows, columns]), rows, columns, layout)
    np.testing.assert_array_equal(gram(matrix), product(matrix.T, right_factor(matrix)))


def test_a_nan_reaches_its_own_row_of_the_result_and_no_other():
    left = np.ones((9, 5), np.float32)
    left[3, 4] = np.nan
    result = product(left, right_factor(np.ones((5, 40), np.float32)))
    assert np.isnan(result[3]).all()
    assert (np.delete(result, 3, axis=0) == 5).all()


def test_factors_that_do_not_fit_are_refused():
    right = right_factor(np.ones((5, 3), np.float32))
    with pytest.raises(ValueError, match="does not fit"):
        product(np.ones((2, 6), np.float32), right)
    with pytest.raises(ValueError, match="does not fit"):
        product(np.ones((2, 5), np.float32), right, bias=np.ones(4, np.float32))
    with pytest.raises(TypeError, match="float32"):
        product(np.ones((2, 5)), right)
