"""Muon, an optimizer for weight matrices whose steps are their momentum made orthogonal.

Jordan et al., 2024, "Muon: An optimizer for hidden layers in neural networks". torch has a version of its own, but that
always works in bfloat16, which is very slow on a CPU that lacks it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from reinforcement_learning.algorithms.newton_schulz import orthogonalized
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks

_MOMENTUM = 0.95
# Steps are scaled to the root mean square that Adam's typically have, so that the two can share a learning rate.
_ADAM_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """The Muon optimizer. A weight with more than two dimensions counts as a matrix with a row for each output.

    Args:
        matrices: The weights.
        lr: The learning rate.
        ranks: Processes that all have the same weights and gradients. They divide the Newton-Schulz iterations, which
            are nearly all of the work. Each keeps every momentum, so that their states stay the same.
        bf16: Whether those iterations run in bfloat16. The momentum and the weights stay in float32.
    """

    def __init__(
        self, matrices: Iterable[Tensor], lr: float, ranks: Ranks = SINGLE_PROCESS, bf16: bool = False
    ) -> None:
        super().__init__(matrices, {"lr": lr})
        self._ranks = ranks
        self._bf16 = bf16

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            directions = [self._nesterov_direction(weight, weight.grad) for weight in weights]
            for weight, step in zip(weights, self._all_orthogonalized(directions), strict=True):
                _take_step(weight, step, group["lr"])

    def _nesterov_direction(self, weight: Tensor, gradient: Tensor) -> Tensor:
        """Add a gradient to the weight's momentum, and return the direction of the step as a matrix."""
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        return gradient.lerp(momentum, _MOMENTUM).flatten(1)

    def _all_orthogonalized(self, matrices: list[Tensor]) -> list[Tensor]:
        """Return each matrix orthogonalized. A rank works out its own, and a sum over the ranks gives it the others."""
        if self._ranks.count == 1 or not matrices:
            return [orthogonalized(matrix, self._bf16) for matrix in matrices]

        sizes = [matrix.numel() for matrix in matrices]
        joined = matrices[0].new_zeros(sum(sizes))
        results = [piece.view_as(matrix) for piece, matrix in zip(joined.split(sizes), matrices, strict=True)]
        owners = divide_work([_cost_of(matrix) for matrix in matrices], self._ranks.count)
        for matrix, result, owner in zip(matrices, results, owners, strict=True):
            if owner == self._ranks.rank:
                result.copy_(orthogonalized(matrix, self._bf16))
        self._ranks.all_reduce_sum(joined)
        return results


def _take_step(weight: Tensor, step: Tensor, learning_rate: float | Tensor) -> None:
    to_unit_rms = max(step.shape) ** 0.5
    step = step.reshape(weight.shape)
    if isinstance(learning_rate, Tensor):  # In a CUDA graph
        weight.addcmul_(step, learning_rate, value=-_ADAM_RMS * to_unit_rms)
    else:
        weight.sub_(step, alpha=learning_rate * _ADAM_RMS * to_unit_rms)


def _cost_of(matrix: Tensor) -> int:
    """Return the multiplications in one Newton-Schulz iteration."""
    short_side, long_side = sorted(matrix.shape)
    return short_side**2 * (2 * long_side + short_side)


def divide_work(costs: list[int], num_ranks: int) -> list[int]:
    """Return a rank for each piece of work. The costliest piece goes first, each to the rank that has the least."""
    owners = [0] * len(costs)
    loads = [0] * num_ranks
    for piece in sorted(range(len(costs)), key=lambda piece: -costs[piece]):
        owners[piece] = loads.index(min(loads))
        loads[owners[piece]] += costs[piece]
    return owners
