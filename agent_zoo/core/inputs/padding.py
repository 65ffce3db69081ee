"""Rounding a batch's sizes up into buckets, so that they repeat.

The numerical libraries plan anew for each shape, and a CUDA graph has just one.
"""

import torch
from torch import Tensor

from nmmo_sim.game import MARKET_SIZE

_CPU_SLOTS_STEP = 8
_LARGE_GPU_BATCH = 8192  # agents
_GPU_SLOT_WIDTHS = (16, 128, MARKET_SIZE + 8)


def round_up(number: int, step: int) -> int:
    """Return the least multiple of `step` that is at least `number`."""
    return (number + step - 1) // step * step


def bucket(size: int, device: torch.device) -> int:
    """Round a number of agents up to one of a few sizes between each power of two and the next."""
    if device.type == "cpu":
        sizes_per_doubling = 16
        min_step = 4
    else:
        sizes_per_doubling = 8
        min_step = 128
    power_below = (1 << size.bit_length()) // 2
    step = max(min_step, power_below // sizes_per_doubling)
    return max(step, round_up(size, step))


def list_bucket(length: int, agents: int, device: torch.device, factor: int = 2) -> int:
    """Round up the length of a list of rows, in a batch of so many `agents`.

    A batch has several such lists, and a GPU needs a graph for each combination of their lengths. So there, a length
    is `agents` times a power of `factor`. The rows for each agent vary little between large batches, so those can
    afford finer steps: 1, 1.5, 2, 3, 4, 6 and so on.
    """
    if device.type == "cpu":
        return bucket(length, device)
    is_large = agents >= _LARGE_GPU_BATCH
    rounded = agents
    while rounded < length:
        rounded *= 2 if is_large else factor
    step_below = rounded * 3 // 4
    return step_below if is_large and step_below >= max(length, agents) else rounded


def slots_bucket(slots: int, device: torch.device) -> int:
    """Round up the number of slots of a head."""
    if device.type == "cpu":
        return round_up(slots, _CPU_SLOTS_STEP)
    return next(width for width in _GPU_SLOT_WIDTHS if width >= slots)


def pad_rows(tensor: Tensor, rows: int) -> Tensor:
    """Return the tensor, contiguous, with rows of zeros added until it has so many `rows`."""
    if len(tensor) == rows:
        return tensor.contiguous()
    padded = tensor.new_empty((rows, *tensor.shape[1:]))
    padded[: len(tensor)] = tensor
    padded[len(tensor) :] = 0
    return padded
