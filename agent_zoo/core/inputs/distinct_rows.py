"""Finding the distinct rows of a table, so that a network encodes each once."""

import numpy as np

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_common.compute.device_functions import device_function

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_FREE = -1


@device_function
def _hash_row(table: np.ndarray, row: int) -> int:
    key = 0
    for column in range(table.shape[1]):
        key = (key + table[row, column]) * _HASH_MULTIPLIER
    return key >> 32  # The high bits are the well-mixed ones.


@device_function
def _are_equal(table: np.ndarray, row: int, other_table: np.ndarray, other_row: int) -> bool:
    # Counting instead of stopping early lets the compiler compare many columns at once.
    differences = 0
    for column in range(table.shape[1]):
        differences += table[row, column] != other_table[other_row, column]
    return differences == 0


@cached_njit
def distinct(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows of an integer table, and where each of its rows is among them.

    Row 0 of the result is all zeros, and the others are in order of first appearance. Unlike `np.unique`, this
    sorts nothing: it uses a hash table with linear probing.
    """
    rows = np.zeros((len(table) + 1, table.shape[1]), table.dtype)
    inverse = np.empty(len(table), np.int64)
    num_cells = 2 ** int(np.log2(len(table) + 1) + 2)  # So the hash table is at most half full.
    cells = np.full(num_cells, _FREE, np.int32)  # Each holds an index of `rows`.
    cells[0] = 0  # The row of zeros hashes to 0.
    num_distinct = 1

    for index in range(len(table)):
        cell = _hash_row(table, index) & (num_cells - 1)
        while cells[cell] != _FREE and not _are_equal(rows, cells[cell], table, index):
            cell = (cell + 1) & (num_cells - 1)
        if cells[cell] == _FREE:
            cells[cell] = num_distinct
            for column in range(table.shape[1]):
                rows[num_distinct, column] = table[index, column]
            num_distinct += 1
        inverse[index] = cells[cell]
    return rows[:num_distinct], inverse
