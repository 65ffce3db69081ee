"""Dot products of chosen queries with chosen rows. Gathering the pairs first would cost more than the network."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nmmo_common.compute.compile_cache import cached_njit

_MAX_PADDING_PER_BAG = 64


@functools.partial(cached_njit, fastmath=True)
def _products(left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    result = np.empty(len(left_rows), np.float32)
    for pair in range(len(left_rows)):
        left_row = left_rows[pair]
        right_row = right_rows[pair]
        total = np.float32(0)
        for column in range(left.shape[1]):
            total += left[left_row, column] * right[right_row, column]
        result[pair] = total
    return result


@functools.partial(cached_njit, fastmath=True)
def _gradient_of_side(
    grad: np.ndarray, other: np.ndarray, own_rows: np.ndarray, other_rows: np.ndarray, num_rows: int
) -> np.ndarray:
    """Return the gradient of one table of `_products`, which has `num_rows` rows. `other` is the other table."""
    result = np.zeros((num_rows, other.shape[1]), np.float32)
    for pair in range(len(grad)):
        own_row = own_rows[pair]
        other_row = other_rows[pair]
        weight = grad[pair]
        for column in range(other.shape[1]):
            result[own_row, column] += weight * other[other_row, column]
    return result


class PairProducts(torch.autograd.Function):
    """`(left[left_rows] * right[right_rows]).sum(-1)`, for float32 tensors on the CPU."""

    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor, left_rows: Tensor, right_rows: Tensor) -> Tensor:
        context.arrays = [tensor.detach().contiguous().numpy() for tensor in (left, right, left_rows, right_rows)]
        return torch.from_numpy(_products(*context.arrays))

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        left, right, left_rows, right_rows = context.arrays
        grad = grads[0].contiguous().numpy()
        left_grad = None
        right_grad = None
        if context.needs_input_grad[0]:
            left_grad = torch.from_numpy(_gradient_of_side(grad, right, left_rows, right_rows, len(left)))
        if context.needs_input_grad[1]:
            right_grad = torch.from_numpy(_gradient_of_side(grad, left, right_rows, left_rows, len(right)))
        return left_grad, right_grad, None, None


def bag_sums(table: Tensor, rows: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
    """Return the sums of `table[rows]` from each offset to the next. The rows after the last offset are padding."""
    num_bags = len(offsets) - 1
    if table.device.type != "cpu":
        # A GPU sums each bag on one thread, so the padding is cut into many short ones.
        cuts = torch.arange(0, len(rows), _MAX_PADDING_PER_BAG, device=rows.device)
        offsets = torch.cat([offsets, (cuts + offsets[-1]).clamp_(max=len(rows))])
    return functional.embedding_bag(rows, table, offsets, mode="sum", per_sample_weights=weights)[:num_bags]


def _offsets_of(sorted_keys: Tensor, num_keys: int) -> Tensor:
    """Return where the run of each key from 0 to `num_keys` starts."""
    keys = torch.arange(num_keys + 1, device=sorted_keys.device, dtype=sorted_keys.dtype)
    return torch.searchsorted(sorted_keys, keys)


class BagProducts(torch.autograd.Function):
    """What `PairProducts` computes, on any device, with the kernels of `embedding_bag`. They add in a fixed order.

    The pairs that are real come first, sorted by their left row. The others are padding, and get no gradient.
    """

    @staticmethod
    def forward(
        context: Any, left: Tensor, right: Tensor, left_rows: Tensor, right_rows: Tensor, is_real: Tensor
    ) -> Tensor:
        context.save_for_backward(left, right, left_rows, right_rows, is_real)
        # The gradient of a bag's weights is just this product of paired rows. The last argument is the mode "sum".
        return torch.ops.aten._embedding_bag_per_sample_weights_backward(
            left, right, right_rows, left_rows, left_rows, 0
        )

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        left, right, left_rows, right_rows, is_real = context.saved_tensors
        grad = grads[0]

        # A row's gradient is the weighted sum of its partners. Padding gets a key past the last row.
        left_keys = left_rows.where(is_real, len(left))
        left_grad = bag_sums(right, right_rows, _offsets_of(left_keys, len(left)), grad)
        right_grad = None
        if context.needs_input_grad[1]:
            right_keys, order = right_rows.int().where(is_real, len(right)).sort(stable=True)
            right_grad = bag_sums(left, left_rows[order], _offsets_of(right_keys, len(right)), grad[order])
        return left_grad, right_grad, None, None, None
