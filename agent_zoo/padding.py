"""Rounding a batch's sizes up, so that they repeat. Libraries plan anew for each shape, and a CUDA graph has one."""

import torch
from torch import Tensor


def bucket(size: int, device: torch.device) -> int:
    """For a number of agents."""
    steps_per_doubling, smallest_step = (16, 4) if device.type == "cpu" else (8, 128)
    step = max(smallest_step, (1 << size.bit_length()) // (2 * steps_per_doubling))
    return max(1, -(-size // step)) * step


def list_bucket(length: int, agents: int, device: torch.device) -> int:
    """For a list of rows or pointers. A GPU gets 1, 2, 4, ... for each agent, since a batch has many such lists."""
    return bucket(length, device) if device.type == "cpu" else agents << (max(length - 1, 0) // agents).bit_length()


def slots_bucket(slots: int, device: torch.device) -> int:
    return -(-slots // 8) * 8 if device.type == "cpu" else max(16, 1 << (slots - 1).bit_length())


def pad_rows(tensor: Tensor, rows: int, fill: int = 0) -> Tensor:
    if len(tensor) == rows:
        return tensor.contiguous()
    padded = tensor.new_empty((rows, *tensor.shape[1:]))
    padded[: len(tensor)], padded[len(tensor) :] = tensor, fill
    return padded
