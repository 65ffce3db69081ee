"""Rounding a matrix to bfloat16, and laying it out for the products of bf16_products.py.

AVX-512's instruction takes two bfloat16 numbers in 32 bits, which are called a pair. It multiplies two pairs member by
member, and adds both products to a float32. So a factor's entries are paired along the axis that the product sums over,
and each place along that axis is then called a term. Along its other axis the factor is cut into panels, each of which
is small enough to stay in the processor's cache.

An array of pairs has the dtype float32, so that simd.py can load it.
"""

import numpy as np

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.simd import VECTOR_SIZE

PANEL_WIDTH = 4 * VECTOR_SIZE

# A bfloat16 is the upper half of a float32's bits.
_UPPER_HALF = np.uint32(0xFFFF_0000)
_HALF_OF_LAST_PLACE = np.uint32(0x8000)
_CACHE_LINE_BYTES = 64


def paired_panels(matrix: np.ndarray) -> np.ndarray:
    """Return [panels, rows / 2, PANEL_WIDTH], in which each row is paired with the next.

    An odd last row is paired with zeros, and zeros fill up the last panel. Each panel lies in memory by rows or by
    columns, as the matrix does.
    """
    if matrix.dtype != np.float32:
        raise TypeError(f"A factor must be float32, and not {matrix.dtype}.")
    row_stride, column_stride = matrix.strides
    if column_stride <= row_stride:
        return _pair_rows(np.ascontiguousarray(matrix).view(np.uint32)).view(np.float32)
    return _pair_columns(np.ascontiguousarray(matrix.T).view(np.uint32)).view(np.float32).transpose(0, 2, 1)


def paired_panels_by_rows(matrix: np.ndarray) -> np.ndarray:
    """Do what `paired_panels` does, but have each panel lie in memory by rows, whichever way the matrix does."""
    panels = paired_panels(matrix)
    return panels if panels.flags.c_contiguous else _copy_by_rows(panels.view(np.uint32)).view(np.float32)


@device_function
def _pair(first: int, second: int) -> np.uint32:
    """Return the bits of a pair, from those of two float32 numbers. Each is rounded to the nearest bfloat16."""
    lower_half = np.uint32(first + _HALF_OF_LAST_PLACE) >> np.uint32(16)
    upper_half = np.uint32(second + _HALF_OF_LAST_PLACE) & _UPPER_HALF
    return np.uint32(lower_half | upper_half)


@device_function
def _num_panels(columns: int) -> int:
    return (columns + PANEL_WIDTH - 1) // PANEL_WIDTH


@cached_njit
def _empty_panels(num_panels: int, num_terms: int) -> np.ndarray:
    """Return panels that start on a cache line, so that no load of a vector from them straddles two."""
    size = num_panels * num_terms * PANEL_WIDTH
    memory = np.empty(size + VECTOR_SIZE, np.uint32)
    start = -np.int64(memory.ctypes.data) % _CACHE_LINE_BYTES // memory.itemsize
    return memory[start : start + size].reshape(num_panels, num_terms, PANEL_WIDTH)


@cached_njit
def _pair_rows(bits: np.ndarray) -> np.ndarray:
    """Return [panels of columns, rows / 2, PANEL_WIDTH]."""
    rows, columns = bits.shape
    panels = _empty_panels(_num_panels(columns), (rows + 1) // 2)
    zeros = np.zeros(columns, np.uint32)
    for row in range(0, rows, 2):
        first = bits[row]
        second = bits[row + 1] if row + 1 < rows else zeros
        for panel in range(len(panels)):
            target = panels[panel, row // 2]
            start = panel * PANEL_WIDTH
            width = min(PANEL_WIDTH, columns - start)
            for offset in range(width):
                # The compiler makes vector code only of indices that cannot be negative.
                column = np.uint64(start + offset)
                target[offset] = _pair(first[column], second[column])
            target[width:] = 0
    return panels


@cached_njit
def _pair_columns(bits: np.ndarray) -> np.ndarray:
    """Return [panels of rows, PANEL_WIDTH, columns / 2], in which each column is paired with the next."""
    rows, columns = bits.shape
    num_panels = _num_panels(rows)
    pairs = np.empty((num_panels * PANEL_WIDTH, (columns + 1) // 2), np.uint32)
    for row in range(rows):
        source = bits[row]
        target = pairs[row]
        for term in range(columns // 2):
            target[term] = _pair(source[np.uint64(2 * term)], source[np.uint64(2 * term + 1)])
        if columns % 2:
            target[-1] = _pair(source[-1], 0)
    pairs[rows:] = 0
    return pairs.reshape(num_panels, PANEL_WIDTH, pairs.shape[1])


@cached_njit
def _copy_by_rows(panels: np.ndarray) -> np.ndarray:
    """Return a copy in which each panel lies in memory by rows, and starts on a cache line."""
    num_panels, num_terms, _ = panels.shape
    copy = _empty_panels(num_panels, num_terms)
    for panel in range(num_panels):
        for term in range(num_terms):
            for column in range(PANEL_WIDTH):
                copy[panel, term, column] = panels[panel, term, column]
    return copy
