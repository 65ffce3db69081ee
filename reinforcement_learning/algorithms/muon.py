"""Muon (Jordan et al., 2024): momentum made orthogonal, for weight matrices.

torch's own works in bfloat16, which is very slow on a CPU that lacks it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_MOMENTUM = 0.95
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
# An unused unit's momentum fades into subnormal floats, which make a CPU's matrix products five times slower.
_NEGLIGIBLE = 1e-8
_ADAM_RMS = 0.2  # steps are scaled to the size of Adam's, so that the two share a learning rate


def orthogonalized(matrix: Tensor) -> Tensor:
    """The matrix with its singular values pushed near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    a, b, c = _POLYNOMIAL
    x = functional.hardshrink(matrix / (matrix.norm() + 1e-12), _NEGLIGIBLE)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                momentum = state["momentum"]
                direction = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                step = orthogonalized(direction).reshape(weight.shape)
                if isinstance(rate := group["lr"], Tensor):
                    weight.addcmul_(step, rate, value=-_ADAM_RMS * max(direction.shape) ** 0.5)
                else:
                    weight.sub_(step, alpha=rate * _ADAM_RMS * max(direction.shape) ** 0.5)
