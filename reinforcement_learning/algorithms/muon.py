"""Muon, an optimizer for weight matrices whose steps are their momentum made orthogonal.

Jordan et al., 2024, "Muon: An optimizer for hidden layers in neural networks". torch has a version of its own, but that
always works in bfloat16, which is very slow on a CPU that lacks it.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from reinforcement_learning.algorithms.newton_schulz import orthogonalized
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks

_MOMENTUM = 0.95
# Steps are scaled to the root mean square that Adam's typically have, so that the two can share a learning rate.
_ADAM_RMS = 0.2
# Whatever a matrix's size, starting its products takes a CPU about as long as this many multiplications do.
_FIXED_COST = 14_000_000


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
            for weight in weights:
                self._add_to_momentum(weight)
            for weight, step in zip(weights, self._steps_of(weights), strict=True):
                _take_step(weight, step, group["lr"])

    def _add_to_momentum(self, weight: Tensor) -> None:
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)

    def _step_of(self, weight: Tensor) -> Tensor:
        """Return a weight's Nesterov direction, made orthogonal as a matrix."""
        assert weight.grad is not None
        direction = weight.grad.lerp(self.state[weight]["momentum"], _MOMENTUM)
        return orthogonalized(direction.flatten(1), self._bf16)

    def _steps_of(self, weights: list[Tensor]) -> list[Tensor]:
        """Return each weight's step. A rank works out those of the weights that it owns, and is sent the others."""
        if self._ranks.count == 1 or not weights:
            return [self._step_of(weight) for weight in weights]

        # A rank's steps lie end to end in its row of a table.
        owners = divide_work([_cost_of(weight) for weight in weights], self._ranks.count)
        row_lengths = [0] * self._ranks.count
        spans = []
        for weight, owner in zip(weights, owners, strict=True):
            spans.append(slice(row_lengths[owner], row_lengths[owner] + weight.numel()))
            row_lengths[owner] += weight.numel()

        own_row = weights[0].new_empty(max(row_lengths))
        for weight, owner, span in zip(weights, owners, spans, strict=True):
            if owner == self._ranks.rank:
                own_row[span].view(len(weight), -1).copy_(self._step_of(weight))
        table = self._ranks.exchange(own_row)
        return [table[owner, span] for owner, span in zip(owners, spans, strict=True)]


def _shape_as_matrix(weight: Tensor) -> tuple[int, int]:
    return len(weight), math.prod(weight.shape[1:])


def _take_step(weight: Tensor, step: Tensor, learning_rate: float | Tensor) -> None:
    to_unit_rms = max(_shape_as_matrix(weight)) ** 0.5
    step = step.reshape(weight.shape)
    if isinstance(learning_rate, Tensor):  # In a CUDA graph
        weight.addcmul_(step, learning_rate, value=-_ADAM_RMS * to_unit_rms)
    else:
        weight.sub_(step, alpha=learning_rate * _ADAM_RMS * to_unit_rms)


def _cost_of(weight: Tensor) -> int:
    """Return the time of one Newton-Schulz iteration, counted in multiplications."""
    short_side, long_side = sorted(_shape_as_matrix(weight))
    return short_side**2 * (2 * long_side + short_side) + _FIXED_COST


def divide_work(costs: list[int], num_ranks: int) -> list[int]:
    """Return a rank for each piece of work. The costliest piece goes first, each to the rank that has the least."""
    owners = [0] * len(costs)
    loads = [0] * num_ranks
    for piece in sorted(range(len(costs)), key=lambda piece: -costs[piece]):
        owners[piece] = loads.index(min(loads))
        loads[owners[piece]] += costs[piece]
    return owners
