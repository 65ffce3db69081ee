"""A dense layer in bfloat16 whose inputs, outputs and gradients are float32. bf16_products.py has its products."""

from typing import Any

import torch
from torch import Tensor

from agent_zoo.core.steady_weights import derived_from
from nmmo_common.compute import bf16_products


def bf16_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Do what `torch.nn.functional.linear` does to a matrix, with both factors rounded to bfloat16."""
    if torch.is_grad_enabled():
        return _Bf16Linear.apply(inputs, weight, bias)
    return _outputs(inputs, weight, bias)


def _as_right_factor(weight: Tensor) -> bf16_products.RightFactor:
    return bf16_products.right_factor(weight.numpy(force=True).T)


def _outputs(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    factor = derived_from(weight, _as_right_factor)
    bias_array = None if bias is None else bias.contiguous().numpy(force=True)
    return torch.from_numpy(bf16_products.product(inputs.numpy(force=True), factor, bias_array))


class _Bf16Linear(torch.autograd.Function):
    """`_outputs`, with a gradient whose products are in bfloat16 too."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _outputs(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (output_grad,) = grads
        inputs, weight = context.saved_tensors
        needs_input_grad, needs_weight_grad, needs_bias_grad = context.needs_input_grad
        return (
            bf16_linear(output_grad, weight.T) if needs_input_grad else None,
            bf16_linear(output_grad.T, inputs.T) if needs_weight_grad else None,
            output_grad.sum(0) if needs_bias_grad else None,
        )
