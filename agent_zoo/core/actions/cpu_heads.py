"""Sampling and evaluating a block of categorical heads on the CPU.

Few slots are legal, and these kernels visit only those. heads.py has the plain versions, which a GPU runs.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU, launch_kernel

ILLEGAL = -1e9  # The logit of an illegal slot.
_LEGAL_ABOVE = np.float32(ILLEGAL / 2)
# A logit so far below the highest has a probability of 1e-13, which counts as none. The gradients of far smaller
# probabilities are subnormal floats, which are very slow.
_NEGLIGIBLE_GAP = 30
_GRAIN = 256

# What `evaluate` writes for each head. The last two are for the backward pass.
_LOG_PROB, _ENTROPY, _LOG_NORMALIZER, _NUM_FILLED = range(4)
_NUM_RESULTS = 4


@device_function
def _exponentiate(logits: np.ndarray, weights: np.ndarray) -> tuple[int, float, float]:
    """Fill `weights` with exp(logit - highest logit), up to the last legal slot.

    Returns:
        The number of weights that were filled, the highest logit, and the sum of the weights.
    """
    end = len(logits)
    while end > 1 and logits[end - 1] < _LEGAL_ABOVE:
        end -= 1
    highest = logits[0]
    for slot in range(1, end):
        highest = max(highest, logits[slot])

    total = 0.0
    for slot in range(end):
        gap = logits[slot] - highest
        if gap == 0:
            weights[slot] = 1
        elif gap < -_NEGLIGIBLE_GAP:
            weights[slot] = 0
        else:
            weights[slot] = math.exp(gap)
        total += weights[slot]
    return end, highest, total


@device_function
def _log_total(total: float) -> float:
    """Return the logarithm of a sum of weights, quickly for the many heads that have one legal slot."""
    return 0.0 if total == 1 else math.log(total)


@device_function
def sample(
    index: int, logits: np.ndarray, draws: np.ndarray, weights: np.ndarray, slots: np.ndarray, log_prob: np.ndarray
) -> None:
    """Draw a slot for each of an agent's heads by inverting its cumulative distribution. `weights` is working space."""
    for head in range(logits.shape[1]):
        head_logits = logits[index, head]
        head_weights = weights[index, head]
        end, highest, total = _exponentiate(head_logits, head_weights)

        # Take the last slot that has any weight and starts at or below the draw, so rounding cannot make it illegal.
        draw = draws[index, head] * total
        chosen = 0
        weight_below = 0.0
        for slot in range(end):
            if head_weights[slot] > 0 and weight_below <= draw:
                chosen = slot
            weight_below += head_weights[slot]
        slots[index, head] = chosen
        log_prob[index] += head_logits[chosen] - highest - _log_total(total)


@device_function
def evaluate(index: int, logits: np.ndarray, slots: np.ndarray, probs: np.ndarray, results: np.ndarray) -> None:
    """Write the probabilities of an agent's slots, and each head's log-probability and entropy."""
    for head in range(logits.shape[1]):
        head_logits = logits[index, head]
        head_probs = probs[index, head]
        end, highest, total = _exponentiate(head_logits, head_probs)
        log_normalizer = highest + _log_total(total)

        scale = 1 / total
        entropy = 0.0
        for slot in range(end):
            head_probs[slot] *= scale
            entropy -= head_probs[slot] * (head_logits[slot] - log_normalizer)

        result = results[index, head]
        result[_LOG_PROB] = head_logits[slots[index, head]] - log_normalizer
        result[_ENTROPY] = entropy
        result[_LOG_NORMALIZER] = log_normalizer
        result[_NUM_FILLED] = end


@device_function
def differentiate(
    index: int,
    logits: np.ndarray,
    slots: np.ndarray,
    probs: np.ndarray,
    results: np.ndarray,
    grads: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the gradient of an agent's logits, given `grads`, those of its log-probability and its entropy.

    With p the probabilities and H the entropy, d log p[a] / d logit[i] is (i == a) - p[i], and d H / d logit[i] is
    -p[i] * (log p[i] + H).
    """
    log_prob_grad = grads[index, _LOG_PROB]
    entropy_grad = grads[index, _ENTROPY]
    for head in range(logits.shape[1]):
        head_logits = logits[index, head]
        head_probs = probs[index, head]
        head_grad = out[index, head]
        result = results[index, head]
        shift = result[_ENTROPY] - result[_LOG_NORMALIZER]  # A logit plus this is log p + H.
        end = int(result[_NUM_FILLED])

        for slot in range(end):
            head_grad[slot] = -head_probs[slot] * (log_prob_grad + entropy_grad * (head_logits[slot] + shift))
        for slot in range(end, len(head_grad)):
            head_grad[slot] = 0
        head_grad[slots[index, head]] += log_prob_grad


_SAMPLE = Kernel(sample, _GRAIN)
_EVALUATE = Kernel(evaluate, _GRAIN)
_DIFFERENTIATE = Kernel(differentiate, _GRAIN)


def sample_block(logits: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Return slots [N, heads] and their joint log-probability [N], from logits and uniform draws [N, heads]."""
    logits = logits.detach().contiguous()
    slots = torch.empty_like(draws, dtype=torch.int64)
    log_prob = torch.zeros(len(draws))
    launch_kernel(_SAMPLE, CPU, len(logits), logits, draws, torch.empty_like(logits), slots, log_prob)
    return slots, log_prob


class EvaluateBlock(torch.autograd.Function):
    """The joint log-probability and the entropy as [N, 2], from logits [N, heads, slots] and slots [N, heads]."""

    @staticmethod
    def forward(context: Any, logits: Tensor, slots: Tensor) -> Tensor:
        logits = logits.detach().contiguous()
        slots = slots.detach().contiguous()
        probs = torch.empty_like(logits)
        results = logits.new_empty(*slots.shape, _NUM_RESULTS)
        launch_kernel(_EVALUATE, CPU, len(logits), logits, slots, probs, results)
        context.kept = (logits, slots, probs, results)
        return results.sum(1)[:, : _ENTROPY + 1]

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor, None]:
        logits, slots, probs, results = context.kept
        out = torch.empty_like(logits)
        launch_kernel(_DIFFERENTIATE, CPU, len(out), logits, slots, probs, results, grads[0].contiguous(), out)
        return out, None
