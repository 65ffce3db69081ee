"""Muon, an optimizer for weight matrices whose steps are their momentum made orthogonal.

Jordan et al., 2024, "Muon: An optimizer for hidden layers in neural networks". torch has a version of its own, but that
works in bfloat16, which is very slow on a CPU that lacks it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 5
_MIN_NORM = 1e-12
# An unused unit's momentum fades into subnormal floats, which make a CPU's matrix products five times slower. So
# entries that are smaller than this are set to zero.
_NEGLIGIBLE = 1e-8
# Steps are scaled to the root mean square that Adam's typically have, so that the two can share a learning rate.
_ADAM_RMS = 0.2


def orthogonalized(matrix: Tensor) -> Tensor:
    """Return the matrix with its singular values pushed near 1, by Newton-Schulz iteration."""
    rows, columns = matrix.shape
    if rows > columns:  # The transpose has the smaller Gram matrix.
        return orthogonalized(matrix.T).T

    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    x = functional.hardshrink(matrix / (matrix.norm() + _MIN_NORM), _NEGLIGIBLE)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        # x = a x + (b G + c G^2) x, where G = x x^T.
        gram = x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.addmm(x, polynomial, x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """The Muon optimizer. A weight with more than two dimensions counts as a matrix with a row for each output."""

    def __init__(self, matrices: Iterable[Tensor], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._step_matrix(weight, weight.grad, group["lr"])

    def _step_matrix(self, weight: Tensor, gradient: Tensor, learning_rate: float | Tensor) -> None:
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)

        # Nesterov momentum
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        direction = gradient.lerp(momentum, _MOMENTUM).flatten(1)

        step = orthogonalized(direction).reshape(weight.shape)
        to_unit_rms = max(direction.shape) ** 0.5
        if isinstance(learning_rate, Tensor):  # In a CUDA graph
            weight.addcmul_(step, learning_rate, value=-_ADAM_RMS * to_unit_rms)
        else:
            weight.sub_(step, alpha=learning_rate * _ADAM_RMS * to_unit_rms)
