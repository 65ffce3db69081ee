"""Matrix products in bfloat16, on one core of a processor that has AVX-512's instructions for them.

torch has such products too, and they multiply as quickly. But these take and give float32, so they need no casts before
and after. They also take no time to start, and can leave out half of a symmetric result.

The instruction takes two bfloat16 numbers in 32 bits, which are called a pair. It multiplies two pairs member by
member, and adds both products to a float32. So the factors are first rounded, and their entries are paired along the
axis that the product sums over. An array of pairs has the dtype float32, so that simd.py can load it.
"""

from typing import NamedTuple

import numpy as np

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_common.compute.device_functions import as_index, device_function, inlined_device_function
from nmmo_common.compute.simd import VECTOR_SIZE, Vector, add_pair_products, load, store

# The result is worked out a tile at a time. A tile's sums fill 16 of the processor's 32 vector registers.
_TILE_ROWS = 8
_TILE_COLUMNS = 2 * VECTOR_SIZE
_ROWS_AT_ONCE = 128  # So many rows of the left factor stay in the cache while all the columns go by.

# A bfloat16 is the upper half of a float32's bits.
_UPPER_HALF = np.uint32(0xFFFF_0000)
_HALF_OF_LAST_PLACE = np.uint32(0x8000)

_NO_BIAS = np.zeros(0, np.float32)

_TileRow = tuple[Vector, Vector]


class RightFactor(NamedTuple):
    """A matrix that is ready to be the right factor of any number of products."""

    pairs: np.ndarray  # [rows / 2, columns]
    rows: int


def right_factor(matrix: np.ndarray) -> RightFactor:
    return RightFactor(np.ascontiguousarray(_pairs_of_rows(matrix)), len(matrix))


def product(left: np.ndarray, right: RightFactor, bias: np.ndarray | None = None) -> np.ndarray:
    """Return `left @ right + bias`. The bias is not rounded."""
    columns = right.pairs.shape[1]
    if left.shape[1] != right.rows or (bias is not None and bias.shape != (columns,)):
        raise ValueError(f"The shape {left.shape} or that of the bias does not fit a factor of {right.rows, columns}.")
    result = np.empty((len(left), columns), np.float32)
    _write_product(_pairs_of_rows(left.T).T, right.pairs, _NO_BIAS if bias is None else bias, result)
    return result


def gram(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix.T @ matrix`."""
    side = matrix.shape[1]
    result = np.empty((side, side), np.float32)
    _write_gram(right_factor(matrix).pairs, _NO_BIAS, result)
    return result


# Rounding and pairing


def _pairs_of_rows(matrix: np.ndarray) -> np.ndarray:
    """Return [rows / 2, columns], in which each row is paired with the next. An odd last row is paired with zeros.

    The result lies in memory by rows or by columns, as the matrix does.
    """
    if matrix.dtype != np.float32:
        raise TypeError(f"A factor must be float32, and not {matrix.dtype}.")
    if matrix.flags.c_contiguous or not matrix.flags.f_contiguous:
        return _pair_rows(np.ascontiguousarray(matrix).view(np.uint32)).view(np.float32)
    return _pair_columns(matrix.T.view(np.uint32)).view(np.float32).T


@device_function
def _pair(first: int, second: int) -> np.uint32:
    """Return the bits of a pair, from those of two float32 numbers. Each is rounded to the nearest bfloat16."""
    lower_half = np.uint32(first + _HALF_OF_LAST_PLACE) >> np.uint32(16)
    upper_half = np.uint32(second + _HALF_OF_LAST_PLACE) & _UPPER_HALF
    return np.uint32(lower_half | upper_half)


@cached_njit
def _pair_rows(bits: np.ndarray) -> np.ndarray:
    rows, columns = bits.shape
    pairs = np.empty(((rows + 1) // 2, columns), np.uint32)
    zeros = np.zeros(columns, np.uint32)
    for row in range(0, rows, 2):
        first = bits[row]
        second = bits[row + 1] if row + 1 < rows else zeros
        target = pairs[row // 2]
        for column in range(columns):
            target[column] = _pair(first[column], second[column])
    return pairs


@cached_njit
def _pair_columns(bits: np.ndarray) -> np.ndarray:
    rows, columns = bits.shape
    pairs = np.empty((rows, (columns + 1) // 2), np.uint32)
    for row in range(rows):
        source = bits[row]
        target = pairs[row]
        for index in range(columns // 2):
            # The compiler makes vector code only of indices that cannot be negative.
            target[index] = _pair(source[np.uint64(2 * index)], source[np.uint64(2 * index + 1)])
        if columns % 2:
            target[-1] = _pair(source[-1], 0)
    return pairs


# Multiplying


@inlined_device_function
def _load_row(row: np.ndarray, column: int) -> _TileRow:
    return load(row, column), load(row, column + VECTOR_SIZE)


@inlined_device_function
def _add_products(sums: _TileRow, left_pair: float, right_pairs: _TileRow) -> _TileRow:
    return add_pair_products(sums[0], left_pair, right_pairs[0]), add_pair_products(sums[1], left_pair, right_pairs[1])


@inlined_device_function
def _store_row(row: np.ndarray, column: int, sums: _TileRow) -> None:
    store(row, column, sums[0])
    store(row, column + VECTOR_SIZE, sums[1])


@inlined_device_function
def _write_tile(left: np.ndarray, right: np.ndarray, bias: np.ndarray, out: np.ndarray, row: int, column: int) -> None:
    """Write the tile of the product that begins at this row and column. Both factors are pairs."""
    # A tile that reaches past the last row works that row out several times.
    last = len(out) - 1
    row_0, row_1 = as_index(row), as_index(min(row + 1, last))
    row_2, row_3 = as_index(min(row + 2, last)), as_index(min(row + 3, last))
    row_4, row_5 = as_index(min(row + 4, last)), as_index(min(row + 5, last))
    row_6, row_7 = as_index(min(row + 6, last)), as_index(min(row + 7, last))

    # Each row's sums have a name of their own, because an array of them could not stay in registers.
    sums_0 = sums_1 = sums_2 = sums_3 = sums_4 = sums_5 = sums_6 = sums_7 = _load_row(bias, column)
    for depth in range(len(right)):
        right_pairs = _load_row(right[depth], column)
        sums_0 = _add_products(sums_0, left[row_0, depth], right_pairs)
        sums_1 = _add_products(sums_1, left[row_1, depth], right_pairs)
        sums_2 = _add_products(sums_2, left[row_2, depth], right_pairs)
        sums_3 = _add_products(sums_3, left[row_3, depth], right_pairs)
        sums_4 = _add_products(sums_4, left[row_4, depth], right_pairs)
        sums_5 = _add_products(sums_5, left[row_5, depth], right_pairs)
        sums_6 = _add_products(sums_6, left[row_6, depth], right_pairs)
        sums_7 = _add_products(sums_7, left[row_7, depth], right_pairs)

    _store_row(out[row_0], column, sums_0)
    _store_row(out[row_1], column, sums_1)
    _store_row(out[row_2], column, sums_2)
    _store_row(out[row_3], column, sums_3)
    _store_row(out[row_4], column, sums_4)
    _store_row(out[row_5], column, sums_5)
    _store_row(out[row_6], column, sums_6)
    _store_row(out[row_7], column, sums_7)


@cached_njit
def _write_product(left: np.ndarray, right: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    rows, columns = out.shape
    for first_row in range(0, rows, _ROWS_AT_ONCE):
        for column in range(0, columns, _TILE_COLUMNS):
            for row in range(first_row, min(first_row + _ROWS_AT_ONCE, rows), _TILE_ROWS):
                _write_tile(left, right, bias, out, row, column)


@device_function
def _mirror_tile(matrix: np.ndarray, first_row: int, first_column: int) -> None:
    """Copy a tile from above the diagonal to its place below."""
    for column in range(first_column, min(first_column + _TILE_COLUMNS, len(matrix))):
        for offset in range(_TILE_ROWS):
            row = as_index(first_row + offset)
            matrix[as_index(column), row] = matrix[row, as_index(column)]


@cached_njit
def _write_gram(pairs: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    side = len(out)
    for column in range(0, side, _TILE_COLUMNS):
        for row in range(0, min(column + _TILE_COLUMNS, side), _TILE_ROWS):
            _write_tile(pairs.T, pairs, bias, out, row, column)
            if row < column:
                _mirror_tile(out, row, column)
