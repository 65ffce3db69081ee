"""Sampling and evaluating a block of heads on the CPU. Few slots are legal, and these kernels visit only those."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU, launch_kernel

ILLEGAL = -1e9
_LEGAL_ABOVE = np.float32(ILLEGAL / 2)
# A chance of 1e-13 counts as none. The gradients of far smaller ones are subnormal floats, which are very slow.
_NEGLIGIBLE_GAP = 30
_GRAIN = 256


@device_function
def _exponentiate(logits: np.ndarray, weights: np.ndarray) -> tuple[int, float, float]:
    """Fills `weights` up to the last legal slot. Returns their number, the highest logit, and their sum."""
    end = len(logits)
    while end > 1 and logits[end - 1] < _LEGAL_ABOVE:
        end -= 1
    top, total = logits[0], 0.0
    for slot in range(1, end):
        top = max(top, logits[slot])
    for slot in range(end):
        gap = logits[slot] - top
        weights[slot] = 1 if gap == 0 else 0 if gap < -_NEGLIGIBLE_GAP else math.exp(gap)
        total += weights[slot]
    return end, top, total


@device_function
def sample(
    index: int, logits: np.ndarray, draws: np.ndarray, weights: np.ndarray, slots: np.ndarray, log_prob: np.ndarray
) -> None:
    for head in range(logits.shape[1]):
        own, weight = logits[index, head], weights[index, head]
        end, top, total = _exponentiate(own, weight)
        # The last slot that has a chance and starts at or below the draw: rounding cannot make it illegal.
        chosen, below, draw = 0, 0.0, draws[index, head] * total
        for slot in range(end):
            if weight[slot] > 0 and below <= draw:
                chosen = slot
            below += weight[slot]
        slots[index, head] = chosen
        log_prob[index] += own[chosen] - top - (0.0 if total == 1 else math.log(total))


@device_function
def evaluate(index: int, logits: np.ndarray, slots: np.ndarray, chances: np.ndarray, heads: np.ndarray) -> None:
    """`heads` gets each one's log-probability, entropy, log-normalizer, and number of slots that were filled."""
    for head in range(logits.shape[1]):
        own, chance, out = logits[index, head], chances[index, head], heads[index, head]
        end, top, total = _exponentiate(own, chance)
        normalizer, scale, entropy = top + (0.0 if total == 1 else math.log(total)), 1 / total, 0.0
        for slot in range(end):
            chance[slot] *= scale
            entropy -= chance[slot] * (own[slot] - normalizer)
        out[0], out[1], out[2], out[3] = own[slots[index, head]] - normalizer, entropy, normalizer, end


@device_function
def differentiate(
    index: int,
    logits: np.ndarray,
    slots: np.ndarray,
    chances: np.ndarray,
    heads: np.ndarray,
    grads: np.ndarray,
    out: np.ndarray,
) -> None:
    """`grads` are those of each agent's log-probability and entropy."""
    of_log_prob, of_entropy = grads[index, 0], grads[index, 1]
    for head in range(logits.shape[1]):
        own, chance, grad = logits[index, head], chances[index, head], out[index, head]
        shift, end = heads[index, head, 1] - heads[index, head, 2], int(heads[index, head, 3])
        for slot in range(end):
            grad[slot] = -chance[slot] * (of_log_prob + of_entropy * (own[slot] + shift))
        for slot in range(end, len(grad)):
            grad[slot] = 0
        grad[slots[index, head]] += of_log_prob


_SAMPLE, _EVALUATE, _DIFFERENTIATE = (Kernel(each, _GRAIN) for each in (sample, evaluate, differentiate))


def sample_block(logits: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
    """Slots [N, heads] and their joint log-probability [N]."""
    logits, slots, log_prob = (
        logits.detach().contiguous(),
        torch.empty_like(draws, dtype=torch.int64),
        torch.zeros(len(draws)),
    )
    launch_kernel(_SAMPLE, CPU, len(logits), logits, draws, torch.empty_like(logits), slots, log_prob)
    return slots, log_prob


class EvaluateBlock(torch.autograd.Function):
    """From logits [N, heads, slots] and slots [N, heads] to [N, 2]: the joint log-probability, and the entropy."""

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        logits, slots = (tensor.detach().contiguous() for tensor in tensors)
        context.kept = logits, slots, torch.empty_like(logits), (heads := logits.new_empty(*slots.shape, 4))
        launch_kernel(_EVALUATE, CPU, len(logits), *context.kept)
        return heads.sum(1)[:, :2]

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor, None]:
        out = torch.empty_like(context.kept[0])
        launch_kernel(_DIFFERENTIATE, CPU, len(out), *context.kept, grads[0].contiguous(), out)
        return out, None
