"""A matrix product for one core of a CPU, which skips the zeros of its left factor.

Most of swift's features are zero, and so are most outputs of its ReLUs, and the gradient of every head that had no
choice. The zeros differ from row to row, and building one of torch's sparse tensors for each product would take longer
than the product. So this kernel finds them as it goes.

The right factor is taken a panel at a time, which is a piece that stays in the processor's nearest cache. Each row of
the result then gains the panel's rows, weighted by those of the left factor's values that are not zero.
"""

import math

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.device_functions import (
    Record,
    as_index,
    device_function,
    inlined_device_function,
    trailing_zeros,
)
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.simd import VECTOR_SIZE, load, nonzero_bits, store

_BLOCK_ROWS = 256  # So many rows of the result share each copy of a panel.
_PANEL_ROWS = 64  # One integer has a bit for each.
_PANEL_COLUMNS = 6 * VECTOR_SIZE  # With AVX2, the sums of more would not fit in the registers.
_SAMPLED_ROWS = 16

_SCRATCH = np.dtype(
    [
        ("panel", np.float32, (_PANEL_ROWS, _PANEL_COLUMNS)),
        ("coefficients", np.float32, (_BLOCK_ROWS, _PANEL_ROWS)),  # The left factor's values that multiply the panel.
        ("nonzero", np.uint64, (_BLOCK_ROWS,)),  # For each row of coefficients, a bit for each that is not zero.
    ]
)


@inlined_device_function
def _copy_coefficients(left: np.ndarray, rows: range, terms: range, scratch: Record) -> None:
    """Copy some rows and columns of the left factor, and note which of those values are not zero."""
    for row in range(len(rows)):
        coefficients = scratch.coefficients[row]
        for term in range(len(terms)):
            coefficients[term] = left[as_index(rows.start + row), as_index(terms.start + term)]
        coefficients[len(terms) :] = 0

    for row in range(len(rows)):
        bits = np.uint64(0)
        for start in range(0, _PANEL_ROWS, VECTOR_SIZE):
            bits |= nonzero_bits(load(scratch.coefficients[row], start)) << np.uint64(start)
        scratch.nonzero[row] = bits


@inlined_device_function
def _copy_panel(right: np.ndarray, terms: range, first_column: int, scratch: Record) -> None:
    for term in range(len(terms)):
        for start in range(0, _PANEL_COLUMNS, VECTOR_SIZE):
            store(scratch.panel[term], start, load(right[terms.start + term], first_column + start))


@inlined_device_function
def _add_panel(out: np.ndarray, first_column: int, row: int, scratch: Record) -> None:
    """Add the panel's rows, each times its coefficient, to one row of the result. The sums stay in registers."""
    starts = (0, VECTOR_SIZE, 2 * VECTOR_SIZE, 3 * VECTOR_SIZE, 4 * VECTOR_SIZE, 5 * VECTOR_SIZE)
    sum_0 = load(out, first_column + starts[0])
    sum_1 = load(out, first_column + starts[1])
    sum_2 = load(out, first_column + starts[2])
    sum_3 = load(out, first_column + starts[3])
    sum_4 = load(out, first_column + starts[4])
    sum_5 = load(out, first_column + starts[5])

    remaining = scratch.nonzero[row]
    while remaining:
        term = as_index(trailing_zeros(remaining))
        remaining &= remaining - np.uint64(1)  # This clears the lowest bit that is set.
        coefficient = scratch.coefficients[row, term]
        panel_row = scratch.panel[term]
        sum_0 += coefficient * load(panel_row, starts[0])
        sum_1 += coefficient * load(panel_row, starts[1])
        sum_2 += coefficient * load(panel_row, starts[2])
        sum_3 += coefficient * load(panel_row, starts[3])
        sum_4 += coefficient * load(panel_row, starts[4])
        sum_5 += coefficient * load(panel_row, starts[5])

    store(out, first_column + starts[0], sum_0)
    store(out, first_column + starts[1], sum_1)
    store(out, first_column + starts[2], sum_2)
    store(out, first_column + starts[3], sum_3)
    store(out, first_column + starts[4], sum_4)
    store(out, first_column + starts[5], sum_5)


@device_function
def add_product(block: int, scratches: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """Do `out += left @ right` for one block of rows."""
    scratch = scratches[0]
    rows = range(block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, len(out)))
    for first_term in range(0, len(right), _PANEL_ROWS):
        terms = range(first_term, min(first_term + _PANEL_ROWS, len(right)))
        _copy_coefficients(left, rows, terms, scratch)
        for first_column in range(0, out.shape[1], _PANEL_COLUMNS):
            _copy_panel(right, terms, first_column, scratch)
            for row in range(len(rows)):
                if scratch.nonzero[row]:
                    _add_panel(out[rows.start + row], first_column, row, scratch)


_ADD_PRODUCT = Kernel(add_product)


def sparse_product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `left @ right + bias` in float32, with no gradient. A zero of `left` cancels even a NaN of `right`."""
    if left.shape[1] != len(right):  # The kernel checks no bounds.
        raise ValueError(f"Matrices of shapes {tuple(left.shape)} and {tuple(right.shape)} cannot be multiplied.")

    out = torch.empty(len(left), right.shape[1], dtype=torch.float32)
    out_values = out.numpy()
    out_values[:] = 0 if bias is None else bias.numpy(force=True)

    # The scratch is torch's memory, which starts on a cache line, so that no load from the panel straddles two.
    scratch = torch.empty(_SCRATCH.itemsize, dtype=torch.uint8).numpy().view(_SCRATCH)
    factors = (left.numpy(force=True), right.contiguous().numpy(force=True))
    _ADD_PRODUCT(math.ceil(len(left) / _BLOCK_ROWS), scratch, *factors, out_values, threads=1)
    return out


def density_of(matrix: Tensor) -> float:
    """Estimate the share of a matrix's values that are not zero, from a few of its rows as they lie in memory."""
    values = matrix.numpy(force=True)
    if values.flags.f_contiguous:
        values = values.T
    sample = values[:: math.ceil(len(values) / _SAMPLED_ROWS)]
    return np.count_nonzero(sample != 0) / sample.size
