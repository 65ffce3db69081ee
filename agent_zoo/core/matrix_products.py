"""Matrix products in float32 that use AVX-512 on AMD's processors.

torch leaves such products to Intel's MKL, which uses only AVX2 on another maker's processor. torch also contains
oneDNN, which uses AVX-512 on any, and is twice as quick there. Everywhere else, these functions are torch's own.
"""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.core.steady_weights import derived_from

# A product with fewer multiplications than this does not win back the time that oneDNN takes to start.
_MIN_MULTIPLICATIONS = 2_000_000


@functools.cache
def cpu_prefers_onednn() -> bool:
    """Return whether the processor is one of AMD's with AVX-512. An older torch cannot say, and keeps to MKL."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return False
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return "AMD" in capabilities.get("cpu_name", "")


def suits_onednn(tensor: Tensor) -> bool:
    """Return whether large products with this tensor are oneDNN's. Under autocast, torch gives them to it anyway."""
    is_float32 = tensor.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return tensor.is_cpu and is_float32 and cpu_prefers_onednn()


def _casts_to_bf16(tensor: Tensor) -> bool:
    return tensor.is_cpu and torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Do what `torch.nn.functional.linear` does."""
    if _casts_to_bf16(inputs) and weight.dtype == torch.float32:
        # Autocast would make these copies too, but anew on every tick.
        bias = None if bias is None else derived_from(bias, Tensor.bfloat16)
        return functional.linear(inputs, derived_from(weight, Tensor.bfloat16), bias)
    if not suits_onednn(inputs) or inputs.ndim != 2 or len(inputs) * weight.numel() < _MIN_MULTIPLICATIONS:
        return functional.linear(inputs, weight, bias)

    # oneDNN is a hundred times slower on a matrix that has gaps between its rows or its columns.
    inputs = inputs.contiguous()
    if not weight.T.is_contiguous():
        weight = weight.contiguous()
    if torch.is_grad_enabled():
        return _OneDNNLinear.apply(inputs, weight, bias)
    return _onednn_linear(inputs, weight, bias)


class Linear(nn.Linear):
    """A dense layer that is computed by `linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    # This is the operator that torch.compile uses. Its other arguments describe an activation, and here there is none.
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


class _OneDNNLinear(torch.autograd.Function):
    """oneDNN's dense layer, with the gradient that torch does not define for it."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _onednn_linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (output_grad,) = grads
        inputs, weight = context.saved_tensors
        needs_input_grad, needs_weight_grad, needs_bias_grad = context.needs_input_grad
        return (
            linear(output_grad, weight.T) if needs_input_grad else None,
            linear(output_grad.T, inputs.T) if needs_weight_grad else None,
            output_grad.sum(0) if needs_bias_grad else None,
        )
