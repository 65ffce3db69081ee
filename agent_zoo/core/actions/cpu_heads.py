"""Sampling and evaluating the categorical heads on the CPU, in one pass over each agent's logits.

heads.py has the plain versions, which a GPU runs. Here, a slot's gap is its logit less the head's highest, and its
weight is the exponential of that. So its probability is its weight over the head's total.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.inputs.padding import round_up
from nmmo_common.compute import simd
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.simd import Vector, vector_starts

ILLEGAL = -1e9  # The logit of an illegal slot.
# A logit so far below the highest has a probability of 1e-13, which counts as none. The gradients of far smaller
# probabilities are subnormal floats, which are very slow.
_NEGLIGIBLE_GAP = -30
_GRAIN = 256

# What `evaluate` keeps of each head for the backward pass. The mean gap is weighted by the probabilities.
_HIGHEST, _TOTAL, _MEAN_GAP = range(3)
_NUM_KEPT = 3


@device_function
def _find_head(blocks: tuple[np.ndarray, np.ndarray], head: int) -> tuple[int, int]:
    """Return the block that has a head's logits, and the head's number within that block."""
    num_short = blocks[0].shape[1]
    return (0, head) if head < num_short else (1, head - num_short)


@device_function
def _highest_of(logits: np.ndarray) -> float:
    highest = simd.filled(-np.inf)
    for start in vector_starts(len(logits)):
        highest = simd.at_least(highest, simd.load_padded(logits, start, -np.inf))
    return simd.max_of(highest)


@device_function
def _gaps_and_weights(logits: np.ndarray, start: int, highest: float) -> tuple[Vector, Vector]:
    gaps = simd.at_least(simd.load_padded(logits, start, -np.inf) - highest, _NEGLIGIBLE_GAP)
    return gaps, simd.where(gaps <= _NEGLIGIBLE_GAP, 0, simd.exp(gaps))


@device_function
def _draw_slot(logits: np.ndarray, draw: float, highest: float, weights: np.ndarray) -> tuple[int, float]:
    """Return the slot at which the cumulative distribution reaches `draw`, and the total of the weights."""
    totals = simd.filled(0)
    for start in vector_starts(len(logits)):
        _, some_weights = _gaps_and_weights(logits, start, highest)
        simd.store(weights, start, some_weights)
        totals += some_weights
    total = simd.sum_of(totals)

    # Take the last slot that has any weight and starts at or below the draw, so rounding cannot make it illegal.
    chosen = simd.filled(0)
    earlier_weight = np.float32(0)
    for start in vector_starts(len(logits)):
        some_weights = simd.load(weights, start)
        weight_below = earlier_weight + simd.sums_before(some_weights)
        slots_with_weight = simd.where(some_weights > 0, start + simd.positions(), chosen)
        chosen = simd.where(weight_below <= draw * total, slots_with_weight, chosen)
        earlier_weight += simd.sum_of(some_weights)
    return int(simd.max_of(chosen)), total


@device_function
def sample(
    index: int,
    blocks: tuple[np.ndarray, np.ndarray],
    draws: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    log_prob: np.ndarray,
) -> None:
    """Draw a slot for each of an agent's heads, and write their joint log-probability. `weights` is working space."""
    sum_of_gaps = 0.0
    product_of_totals = 1.0
    for head in range(slots.shape[1]):
        block, row = _find_head(blocks, head)
        logits = blocks[block][index, row]
        highest = _highest_of(logits)
        slot, total = _draw_slot(logits, draws[index, head], highest, weights[index])
        slots[index, head] = slot
        sum_of_gaps += logits[slot] - highest
        product_of_totals *= total
    log_prob[index] = sum_of_gaps - math.log(product_of_totals)


@device_function
def evaluate(
    index: int,
    blocks: tuple[np.ndarray, np.ndarray],
    slots: np.ndarray,
    log_prob: np.ndarray,
    entropy: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Write the joint log-probability of an agent's slots, and the summed entropy of its heads.

    A slot's log-probability is its gap less the logarithm of the total. So a head's entropy is that logarithm less
    the mean gap.
    """
    sum_of_gaps = 0.0
    sum_of_mean_gaps = 0.0
    product_of_totals = 1.0
    for head in range(slots.shape[1]):
        block, row = _find_head(blocks, head)
        logits = blocks[block][index, row]
        highest = _highest_of(logits)
        totals = simd.filled(0)
        weighted_gaps = simd.filled(0)
        for start in vector_starts(len(logits)):
            gaps, weights = _gaps_and_weights(logits, start, highest)
            totals += weights
            weighted_gaps += weights * gaps
        total = simd.sum_of(totals)
        mean_gap = simd.sum_of(weighted_gaps) / total

        kept[index, head, _HIGHEST] = highest
        kept[index, head, _TOTAL] = total
        kept[index, head, _MEAN_GAP] = mean_gap
        sum_of_gaps += logits[slots[index, head]] - highest
        sum_of_mean_gaps += mean_gap
        product_of_totals *= total

    log_of_totals = math.log(product_of_totals)
    log_prob[index] = sum_of_gaps - log_of_totals
    entropy[index] = log_of_totals - sum_of_mean_gaps


@device_function
def differentiate(
    index: int,
    blocks: tuple[np.ndarray, np.ndarray],
    slots: np.ndarray,
    kept: np.ndarray,
    log_prob_grad: np.ndarray,
    entropy_grad: np.ndarray,
    block_grads: tuple[np.ndarray, np.ndarray],
) -> None:
    """Write the gradient of an agent's logits, given those of its log-probability and its entropy.

    With p the probabilities and H the entropy, d log p[a] / d logit[i] is (i == a) - p[i], and d H / d logit[i] is
    -p[i] * (gap[i] - mean gap).
    """
    for head in range(slots.shape[1]):
        block, row = _find_head(blocks, head)
        logits = blocks[block][index, row]
        logit_grads = block_grads[block][index, row]
        scale = np.float32(-1) / kept[index, head, _TOTAL]
        for start in vector_starts(len(logits)):
            gaps, weights = _gaps_and_weights(logits, start, kept[index, head, _HIGHEST])
            per_prob = log_prob_grad[index] + entropy_grad[index] * (gaps - kept[index, head, _MEAN_GAP])
            simd.store(logit_grads, start, scale * weights * per_prob)
        logit_grads[slots[index, head]] += log_prob_grad[index]


_SAMPLE = Kernel(sample, _GRAIN)
_EVALUATE = Kernel(evaluate, _GRAIN)
_DIFFERENTIATE = Kernel(differentiate, _GRAIN)


def _as_floats(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True), np.float32)


def sample_heads(short: Tensor, prices: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Return slots [N, heads] and their joint log-probability [N], from the logits and uniform draws [N, heads]."""
    blocks = (_as_floats(short), _as_floats(prices))
    num_agents = len(draws)
    widest = max(short.shape[2], prices.shape[2])
    weights = np.empty((num_agents, round_up(widest, simd.VECTOR_SIZE)), np.float32)
    slots = np.empty(draws.shape, np.int64)
    log_prob = np.empty(num_agents, np.float32)
    _SAMPLE(num_agents, blocks, _as_floats(draws), weights, slots, log_prob)
    return torch.from_numpy(slots), torch.from_numpy(log_prob)


class EvaluateHeads(torch.autograd.Function):
    """The joint log-probability and the summed entropy, each [N], from the logits and from slots [N, heads]."""

    @staticmethod
    def forward(context: Any, short: Tensor, prices: Tensor, slots: Tensor) -> tuple[Tensor, Tensor]:
        blocks = (_as_floats(short), _as_floats(prices))
        chosen = slots.contiguous().numpy()
        log_prob = np.empty(len(chosen), np.float32)
        entropy = np.empty(len(chosen), np.float32)
        kept = np.empty((*chosen.shape, _NUM_KEPT), np.float32)
        _EVALUATE(len(chosen), blocks, chosen, log_prob, entropy, kept)
        context.kept = (blocks, chosen, kept)
        return torch.from_numpy(log_prob), torch.from_numpy(entropy)

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        blocks, chosen, kept = context.kept
        log_prob_grad, entropy_grad = map(_as_floats, grads)
        block_grads = tuple(map(np.empty_like, blocks))
        _DIFFERENTIATE(len(chosen), blocks, chosen, kept, log_prob_grad, entropy_grad, block_grads)
        return *map(torch.from_numpy, block_grads), None
