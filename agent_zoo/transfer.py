"""Moving arrays to the device in one copy, at sizes that repeat."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

_ALIGNMENT = 64


def bucket(size: int, device: torch.device) -> int:
    """`size` rounded up, since libraries plan anew for each new shape. Spare rows are nearly free on a GPU."""
    steps_per_doubling, smallest_step = (16, 4) if device.type == "cpu" else (2, 64)
    step = max(smallest_step, (1 << size.bit_length()) // (2 * steps_per_doubling))
    return max(1, -(-size // step)) * step


def pad_rows(array: np.ndarray, rows: int, fill: int = 0) -> np.ndarray:
    if len(array) == rows and array.flags.c_contiguous:
        return array
    padded = np.full((rows, *array.shape[1:]), fill, array.dtype)
    padded[: len(array)] = array
    return padded


def upload(arrays: Mapping[str, np.ndarray], device: torch.device) -> dict[str, Tensor]:
    """Through one pinned buffer, without waiting for the device."""
    tensors = {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}
    if device.type == "cpu":
        return tensors
    starts = np.cumsum([0] + [-(-t.nbytes // _ALIGNMENT) * _ALIGNMENT for t in tensors.values()]).tolist()
    staging = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
    host = staging.numpy()
    for start, tensor in zip(starts, tensors.values(), strict=False):
        host[start : start + tensor.nbytes] = tensor.numpy().reshape(-1).view(np.uint8)
    packed = staging.to(device, non_blocking=True)
    return {
        name: packed[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)
        for start, (name, tensor) in zip(starts, tensors.items(), strict=False)
    }
