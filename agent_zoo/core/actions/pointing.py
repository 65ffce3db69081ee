"""Products of chosen queries with chosen rows. Gathering them first would cost more than the network."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nmmo_common.compute.compile_cache import cached_njit

_LONGEST_PADDING = 64


@functools.partial(cached_njit, fastmath=True)
def _products(left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    result = np.empty(len(left_rows), np.float32)
    for pair in range(len(left_rows)):
        a, b, total = left_rows[pair], right_rows[pair], np.float32(0)
        for column in range(left.shape[1]):
            total += left[a, column] * right[b, column]
        result[pair] = total
    return result


@functools.partial(cached_njit, fastmath=True)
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


def bag_sums(table: Tensor, rows: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
    """Sums of `table[rows]`, from each offset to the next. What follows the last is padding."""
    count = len(offsets) - 1
    if table.device.type != "cpu":  # a GPU sums each list on one thread, so the padding is cut into many
        cuts = torch.arange(0, len(rows), _LONGEST_PADDING, device=rows.device)
        offsets = torch.cat([offsets, (cuts + offsets[-1]).clamp_(max=len(rows))])
    return functional.embedding_bag(rows, table, offsets, mode="sum", per_sample_weights=weights)[:count]


class BagProducts(torch.autograd.Function):
    """The same on any device, from the kernels of `embedding_bag`, which add in a fixed order.

    The `real` pairs come first, sorted by their left row. The others get no gradient.
    """

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        context.save_for_backward(*tensors)
        left, right, left_rows, right_rows, _ = tensors
        return torch.ops.aten._embedding_bag_per_sample_weights_backward(
            left, right, right_rows, left_rows, left_rows, 0
        )

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        left, right, left_rows, right_rows, real = context.saved_tensors

        def offsets(keys: Tensor, count: int) -> Tensor:
            return torch.searchsorted(keys, torch.arange(count + 1, device=keys.device, dtype=keys.dtype))

        for_left = bag_sums(right, right_rows, offsets(left_rows.where(real, len(left)), len(left)), grads[0])
        if not context.needs_input_grad[1]:
            return for_left, None, None, None, None
        keys, order = right_rows.int().where(real, len(right)).sort(stable=True)
        return for_left, bag_sums(left, left_rows[order], offsets(keys, len(right)), grads[0][order]), None, None, None
