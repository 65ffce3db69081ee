"""Finding the distinct rows among some, so that a network encodes each once."""

import numpy as np

from nmmo_common.compute.compile_cache import cached_njit


@cached_njit
def distinct(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows after an empty one, and where each row of `table` is among them."""
    columns = table.shape[1]
    rows, inverse = np.zeros((len(table) + 1, columns), table.dtype), np.empty(len(table), np.int64)
    size = 2 ** int(np.log2(len(table) + 1) + 2)
    places = np.full(size, -1, np.int32)
    places[0], count = 0, 1  # the empty row hashes to 0
    for index in range(len(table)):
        key = 0
        for column in range(columns):
            key = (key + table[index, column]) * 0x2545F4914F6CDD1D
        slot = (key >> 32) & (size - 1)
        while places[slot] >= 0:
            differences = 0
            for column in range(columns):
                differences += rows[places[slot], column] != table[index, column]
            if not differences:
                break
            slot = (slot + 1) & (size - 1)
        if places[slot] < 0:
            places[slot] = count
            for column in range(columns):
                rows[count, column] = table[index, column]
            count += 1
        inverse[index] = places[slot]
    return rows[:count], inverse
