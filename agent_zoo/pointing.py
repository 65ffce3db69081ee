"""Products of chosen queries with chosen rows. On a CPU, gathering them first would cost more than the network."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor


@numba.njit(cache=True, nogil=True, fastmath=True)
def _products(left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    result = np.empty(len(left_rows), np.float32)
    for pair in range(len(left_rows)):
        a, b, total = left_rows[pair], right_rows[pair], np.float32(0)
        for column in range(left.shape[1]):
            total += left[a, column] * right[b, column]
        result[pair] = total
    return result


@numba.njit(cache=True, nogil=True, fastmath=True)
def _spread(
    grad: np.ndarray, other: np.ndarray, own_rows: np.ndarray, other_rows: np.ndarray, count: int
) -> np.ndarray:
    result = np.zeros((count, other.shape[1]), np.float32)
    for pair in range(len(grad)):
        a, b, weight = own_rows[pair], other_rows[pair], grad[pair]
        for column in range(other.shape[1]):
            result[a, column] += weight * other[b, column]
    return result


class PairProducts(torch.autograd.Function):
    """`(left[left_rows] * right[right_rows]).sum(-1)`, for float32 tensors on the CPU."""

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        context.arrays = [tensor.detach().contiguous().numpy() for tensor in tensors]
        return torch.from_numpy(_products(*context.arrays))

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        left, right, left_rows, right_rows = context.arrays
        grad = grads[0].contiguous().numpy()
        sides = ((right, left_rows, right_rows, len(left)), (left, right_rows, left_rows, len(right)))
        needed = zip(context.needs_input_grad, sides, strict=False)
        return *(torch.from_numpy(_spread(grad, *side)) if need else None for need, side in needed), None, None
