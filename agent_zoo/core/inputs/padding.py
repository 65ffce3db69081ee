"""Rounding a batch's sizes up, so that they repeat. Libraries plan anew for each shape, and a CUDA graph has one."""

import torch
from torch import Tensor

from nmmo_sim.game import MARKET_SIZE


def bucket(size: int, device: torch.device) -> int:
    """For a number of agents."""
    steps_per_doubling, smallest_step = (16, 4) if device.type == "cpu" else (8, 128)
    step = max(smallest_step, (1 << size.bit_length()) // (2 * steps_per_doubling))
    return max(1, -(-size // step)) * step


def list_bucket(length: int, agents: int, device: torch.device, factor: int = 2) -> int:
    """For a list of rows. A batch has several, so a GPU gets only multiples of `agents` by powers of `factor`."""
    if device.type == "cpu":
        return bucket(length, device)
    while agents < length:
        agents *= factor
    return agents


def slots_bucket(slots: int, device: torch.device) -> int:
    if device.type == "cpu":
        return -(-slots // 8) * 8
    return next(width for width in (16, 128, MARKET_SIZE + 8) if width >= slots)


def pad_rows(tensor: Tensor, rows: int) -> Tensor:
    if len(tensor) == rows:
        return tensor.contiguous()
    padded = tensor.new_empty((rows, *tensor.shape[1:]))
    padded[: len(tensor)], padded[len(tensor) :] = tensor, 0
    return padded
