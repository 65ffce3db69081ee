"""Finding the distinct rows among some, so that a network encodes each once."""

import numba
import numpy as np
import torch
from torch import Tensor


@numba.njit(cache=True, nogil=True)
def _by_content(table: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = table.shape[1]
    rows, inverse = np.zeros((len(wanted) + 1, columns), table.dtype), np.empty(len(wanted), np.int64)
    size = 2 ** int(np.log2(len(wanted) + 1) + 2)
    places = np.full(size, -1, np.int32)
    places[0], count = 0, 1  # the empty row hashes to 0
    for i, index in enumerate(wanted):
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
        inverse[i] = places[slot]
    return rows[:count], inverse


def distinct(table: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of `table[wanted]` after an empty one, and where each wanted row is among them.

    On a GPU, rows that are alike but have places of their own in `table` stay apart.
    """
    if table.is_cuda:
        kept, inverse = wanted.unique(return_inverse=True)
        return torch.cat([table.new_zeros(1, table.shape[1]), table[kept]]), inverse + 1
    rows, places = _by_content(table.numpy(), wanted.long().numpy())
    return torch.from_numpy(rows), torch.from_numpy(places)
