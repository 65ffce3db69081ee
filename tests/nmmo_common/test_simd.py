"""Vectors of floats in kernels, against NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nmmo_common.compute import simd
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel

EXP, SIGMOID, TANH, MASKED, SUMS_BEFORE = range(5)
UNTOUCHED = 7.0


@device_function
def go_along_row(_index, row, flags, out, folds):
    sums = simd.filled(0)
    highest = simd.filled(-np.inf)
    for start in simd.vector_starts(len(row)):
        values = simd.load(row, start)
        simd.store(out[EXP][: len(row)], start, simd.exp(values))
        simd.store(out[SIGMOID][: len(row)], start, simd.sigmoid(values))
        simd.store(out[TANH][: len(row)], start, simd.tanh(values))
        masked = simd.where(simd.load_flags(flags, start), values, start + simd.positions())
        simd.store(out[MASKED][: len(row)], start, masked)
        simd.store(out[SUMS_BEFORE][: len(row)], start, simd.sum_of(sums) + simd.sums_before(values))
        sums += values
        highest = simd.at_least(highest, simd.load_padded(row, start, -np.inf))
    folds[0] = simd.sum_of(sums)
    folds[1] = simd.max_of(highest)


GO_ALONG_ROW = Kernel(go_along_row)


def results_of(values, flags=None):
    # The row is followed by NaNs, which would show in the results if they were read.
    row = np.append(values, np.full(simd.VECTOR_SIZE, np.nan)).astype(np.float32)[: len(values)]
    out = np.full((5, len(row) + simd.VECTOR_SIZE), UNTOUCHED, np.float32)
    folds = np.zeros(2, np.float32)
    GO_ALONG_ROW(1, row, np.ones(len(row), bool) if flags is None else flags, out, folds)
    assert (out[:, len(row) :] == UNTOUCHED).all()
    return out[:, : len(row)], folds


@given(st.integers(0, 2**32), st.integers(1, 50))
def test_a_row_of_any_length_is_read_and_written_to_its_end_and_no_further(seed, length):
    rng = np.random.default_rng(seed)
    values = rng.integers(-100, 20, length).astype(np.float32)  # Sums of whole numbers are exact in any order.
    flags = rng.random(length) < 0.5

    out, (total, highest) = results_of(values, flags)

    np.testing.assert_array_equal(out[MASKED], np.where(flags, values, np.arange(length)))
    np.testing.assert_array_equal(out[SUMS_BEFORE], values.cumsum() - values)
    assert (total, highest) == (values.sum(), values.max())


def test_the_functions_are_as_exact_as_float32():
    values = np.linspace(-87, 87, 200_001, dtype=np.float32).astype(float)

    out, _ = results_of(values)

    np.testing.assert_allclose(out[EXP], np.exp(values), rtol=3e-7)
    np.testing.assert_allclose(out[SIGMOID], 1 / (1 + np.exp(-values)), rtol=4e-7, atol=1e-13)
    np.testing.assert_allclose(out[TANH], np.tanh(values), rtol=0, atol=3e-7)


def test_the_functions_at_the_extremes():
    out, _ = results_of([0, -np.inf, np.inf, np.nan])

    assert out[EXP, 0] == 1
    np.testing.assert_allclose(out[SIGMOID], [0.5, 0, 1, np.nan], atol=1e-12)
    np.testing.assert_array_equal(out[TANH], [0, -1, 1, np.nan])
    assert np.isnan(out[EXP, 3])
