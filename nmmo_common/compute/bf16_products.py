"""Matrix products in bfloat16, on one core of a processor that has AVX-512's instructions for them.

torch has such products too, and they multiply as quickly. But these take and give float32, so they need no casts before
and after. They also take no time to start, and leave out two kinds of work: half of a symmetric result, and the terms
in which the left factor is zero. Such zeros are common: most of swift's features are zero, and so is the gradient of a
head that had no choice.

bf16_pairs.py says how the factors are rounded and laid out.
"""

import math
from typing import NamedTuple

import numpy as np

from nmmo_common.compute.bf16_pairs import PANEL_WIDTH, paired_panels, paired_panels_by_rows
from nmmo_common.compute.compile_cache import cached_njit
from nmmo_common.compute.device_functions import as_index, device_function, inlined_device_function, trailing_zeros
from nmmo_common.compute.simd import VECTOR_SIZE, Vector, add_pair_products, load, nonzero_pair_bits, store

# The result is worked out a tile at a time. A tile is as wide as a panel, and its sums fill 16 of the processor's 32
# vector registers. It skips a term only if the left factor is zero there in all of its rows.
_TILE_ROWS = 4
_TILES_IN_PANEL = PANEL_WIDTH // _TILE_ROWS
_WORD_BITS = 64  # Sets of terms are kept as bits in integers of this size. One also holds all the rows of a panel.

_NO_BIAS = np.zeros(0, np.float32)

_TileRow = tuple[Vector, Vector, Vector, Vector]


class RightFactor(NamedTuple):
    """A matrix that is ready to be the right factor of any number of products."""

    panels: np.ndarray
    shape: tuple[int, ...]


def right_factor(matrix: np.ndarray) -> RightFactor:
    return RightFactor(paired_panels_by_rows(matrix), matrix.shape)


def product(left: np.ndarray, right: RightFactor, bias: np.ndarray | None = None) -> np.ndarray:
    """Return `left @ right + bias`. The bias is not rounded, and a zero of `left` may cancel even a NaN of `right`."""
    right_rows, columns = right.shape
    if left.shape[1] != right_rows or (bias is not None and bias.shape != (columns,)):
        raise ValueError(f"The shape {left.shape} or that of the bias does not fit a factor of {right.shape}.")
    result = np.empty((len(left), columns), np.float32)
    left_panels = paired_panels(left.T)
    _write_product(left_panels, right.panels, _needed_terms(left_panels), _NO_BIAS if bias is None else bias, result)
    return result


def gram(matrix: np.ndarray) -> np.ndarray:
    """Return `matrix.T @ matrix`."""
    side = matrix.shape[1]
    result = np.empty((side, side), np.float32)
    panels = paired_panels_by_rows(matrix)
    _write_gram(panels, _needed_terms(panels), _NO_BIAS, result)
    return result


# One tile


@inlined_device_function
def _load_row(row: np.ndarray, column: int) -> _TileRow:
    return (
        load(row, column),
        load(row, column + VECTOR_SIZE),
        load(row, column + 2 * VECTOR_SIZE),
        load(row, column + 3 * VECTOR_SIZE),
    )


@inlined_device_function
def _add_products(sums: _TileRow, left_pair: float, right_pairs: _TileRow) -> _TileRow:
    return (
        add_pair_products(sums[0], left_pair, right_pairs[0]),
        add_pair_products(sums[1], left_pair, right_pairs[1]),
        add_pair_products(sums[2], left_pair, right_pairs[2]),
        add_pair_products(sums[3], left_pair, right_pairs[3]),
    )


@device_function
def _store_row(out: np.ndarray, row: int, column: int, sums: _TileRow) -> None:
    """Write one row of a tile, unless the tile reaches past the result's last row and this one is beyond it."""
    if row < len(out):
        store(out[row], column, sums[0])
        store(out[row], column + VECTOR_SIZE, sums[1])
        store(out[row], column + 2 * VECTOR_SIZE, sums[2])
        store(out[row], column + 3 * VECTOR_SIZE, sums[3])


@inlined_device_function
def _write_tile(
    left: np.ndarray, right: np.ndarray, needed: np.ndarray, bias: np.ndarray, out: np.ndarray, row: int, column: int
) -> None:
    """Write the tile that begins at this row and column. `needed` has a bit for each term that is to be added."""
    left_panel = left[row // PANEL_WIDTH]
    right_panel = right[column // PANEL_WIDTH]
    first = row % PANEL_WIDTH

    # Each row's sums have a name of their own, because an array of them could not stay in registers.
    sums_0 = sums_1 = sums_2 = sums_3 = _load_row(bias, column)
    for word in range(len(needed)):
        remaining = needed[word]
        while remaining:
            term = as_index(word * _WORD_BITS + as_index(trailing_zeros(remaining)))
            remaining &= remaining - np.uint64(1)  # This clears the lowest bit that is set.
            right_pairs = _load_row(right_panel[term], 0)
            sums_0 = _add_products(sums_0, left_panel[term, as_index(first)], right_pairs)
            sums_1 = _add_products(sums_1, left_panel[term, as_index(first + 1)], right_pairs)
            sums_2 = _add_products(sums_2, left_panel[term, as_index(first + 2)], right_pairs)
            sums_3 = _add_products(sums_3, left_panel[term, as_index(first + 3)], right_pairs)

    _store_row(out, row, column, sums_0)
    _store_row(out, row + 1, column, sums_1)
    _store_row(out, row + 2, column, sums_2)
    _store_row(out, row + 3, column, sums_3)


# Finding the terms that each tile needs


def _needed_terms(left: np.ndarray) -> np.ndarray:
    """Return [tiles, words], with a bit for each term. It is set if any of the tile's rows is not zero in that term."""
    num_panels, num_terms, _ = left.shape
    needed = np.zeros((num_panels * _TILES_IN_PANEL, math.ceil(num_terms / _WORD_BITS)), np.uint64)
    if left.flags.c_contiguous:
        _mark_by_terms(left, needed)
    else:
        _mark_by_rows(left.transpose(0, 2, 1).reshape(-1, num_terms), needed)
    return needed


@inlined_device_function
def _nonzero_word(pairs: np.ndarray, start: int) -> np.uint64:
    """Return a word with a bit for each pair from `start` on, which is set if the pair is not zero."""
    word = np.uint64(0)
    for offset in range(0, _WORD_BITS, VECTOR_SIZE):
        word |= nonzero_pair_bits(load(pairs, start + offset)) << np.uint64(offset)
    return word


@cached_njit
def _mark_by_rows(rows: np.ndarray, needed: np.ndarray) -> None:
    """Fill in `needed` from a left factor in which the terms of a row lie side by side."""
    for row in range(len(rows)):
        for word in range(needed.shape[1]):
            needed[row // _TILE_ROWS, word] |= _nonzero_word(rows[row], word * _WORD_BITS)


@cached_njit
def _mark_by_terms(panels: np.ndarray, needed: np.ndarray) -> None:
    """Fill in `needed` from a left factor in which a panel's rows lie side by side in each term."""
    rows_by_term = np.zeros(needed.shape[1] * _WORD_BITS, np.uint64)  # A word has a bit for each row of a panel.
    for panel in range(len(panels)):
        for term in range(panels.shape[1]):
            rows_by_term[term] = _nonzero_word(panels[panel, term], 0)
        for tile in range(_TILES_IN_PANEL):
            rows_of_tile = np.uint64(2**_TILE_ROWS - 1) << np.uint64(tile * _TILE_ROWS)
            for word in range(needed.shape[1]):
                bits = np.uint64(0)
                for bit in range(_WORD_BITS):
                    is_needed = (rows_by_term[np.uint64(word * _WORD_BITS + bit)] & rows_of_tile) != 0
                    bits |= np.uint64(is_needed) << np.uint64(bit)
                needed[panel * _TILES_IN_PANEL + tile, word] = bits


# A whole product


@cached_njit
def _write_product(left: np.ndarray, right: np.ndarray, needed: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    rows, columns = out.shape
    # One panel of the left factor stays in the cache while all those of the right factor go by.
    for first_row in range(0, rows, PANEL_WIDTH):
        for column in range(0, columns, PANEL_WIDTH):
            for row in range(first_row, min(first_row + PANEL_WIDTH, rows), _TILE_ROWS):
                _write_tile(left, right, needed[row // _TILE_ROWS], bias, out, row, column)


@device_function
def _mirror_tile(matrix: np.ndarray, first_row: int, first_column: int) -> None:
    """Copy a tile from above the diagonal to its place below."""
    for column in range(first_column, min(first_column + PANEL_WIDTH, len(matrix))):
        for offset in range(_TILE_ROWS):
            row = as_index(first_row + offset)
            matrix[as_index(column), row] = matrix[row, as_index(column)]


@cached_njit
def _write_gram(panels: np.ndarray, needed: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    side = len(out)
    for column in range(0, side, PANEL_WIDTH):
        for row in range(0, min(column + PANEL_WIDTH, side), _TILE_ROWS):
            _write_tile(panels, panels, needed[row // _TILE_ROWS], bias, out, row, column)
            if row < column:
                _mirror_tile(out, row, column)
