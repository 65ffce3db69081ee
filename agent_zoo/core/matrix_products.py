"""Dense layers that take the quickest way to their matrix products on a CPU.

torch leaves products in float32 to Intel's MKL, and there are two quicker ways:

- MKL uses only AVX2 on another maker's processor. torch also contains oneDNN, which uses AVX-512 on AMD's too.
- Where multiplying is slow and most of the inputs are zero, it pays to skip those, as sparse_products.py does.

In bfloat16 on AMD's processors, the products of bf16_products.py spare the casts that torch would make around each one.

Everywhere else, these functions are torch's own.
"""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from agent_zoo.core.sparse_products import density_of, sparse_product
from agent_zoo.core.steady_weights import derived_from
from nmmo_common.compute import bf16_products
from nmmo_common.compute.simd import has_pair_products

# A product with fewer multiplications than this does not win back the time that either way takes to start.
_MIN_MULTIPLICATIONS = 2_000_000
_MAX_SPARSE_DENSITY = 0.55  # With a larger share of nonzero inputs, skipping the others gains nothing.


def _cpu_capabilities() -> dict[str, Any]:
    """Return the processor's name and its instruction sets. An older torch cannot say."""
    return getattr(torch.cpu, "get_capabilities", dict)()


@functools.cache
def cpu_prefers_onednn() -> bool:
    """Return whether the processor is one of AMD's with AVX-512."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return False
    return "AMD" in _cpu_capabilities().get("cpu_name", "")


@functools.cache
def cpu_has_narrow_vectors() -> bool:
    """Return whether the processor multiplies 256 bits at a time, so that it pays to spare it some multiplications.

    That is one with AVX2 alone, or AMD's Zen 4, which takes each AVX-512 instruction in two halves. Zen 5 takes them
    whole, and is told from Zen 4 by having AVX-VNNI.
    """
    if cpu_prefers_onednn():
        return not _cpu_capabilities().get("avx_vnni", False)
    return torch.backends.cpu.get_cpu_capability() == "AVX2"


def cpu_suits_bf16_products() -> bool:
    """Return whether the products of bf16_products.py can be compiled here, and are quicker than torch's.

    That is so on AMD's processors from Zen 4. Intel's have matrix units for bfloat16, which only torch's products use.
    """
    return cpu_prefers_onednn() and has_pair_products()


def _is_float32_on_cpu(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def suits_onednn(tensor: Tensor) -> bool:
    """Return whether large products with this tensor are oneDNN's. Under autocast, torch gives them to it anyway."""
    return _is_float32_on_cpu(tensor) and cpu_prefers_onednn()


def _may_skip_zeros() -> bool:
    """Return whether a sparse product can be the quicker. It has one thread, so it cannot compete with several."""
    return cpu_has_narrow_vectors() and torch.get_num_threads() == 1


def _casts_to_bf16(tensor: Tensor) -> bool:
    return tensor.is_cpu and torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16


def _suits_bf16_products(inputs: Tensor) -> bool:
    """Return whether bf16_products.py is the quicker for these inputs. It has one thread, so it cannot beat several."""
    is_float32_matrix = inputs.ndim == 2 and inputs.dtype == torch.float32
    return is_float32_matrix and cpu_suits_bf16_products() and torch.get_num_threads() == 1


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Do what `torch.nn.functional.linear` does. Under autocast, the result may be float32 or bfloat16."""
    if _casts_to_bf16(inputs) and weight.dtype == torch.float32:
        if _suits_bf16_products(inputs):
            return _quick_linear_with_grad(inputs, weight, bias)
        # Autocast would make these copies too, but anew on every tick.
        bias = None if bias is None else derived_from(bias, Tensor.bfloat16)
        return functional.linear(inputs, derived_from(weight, Tensor.bfloat16), bias)

    is_large = inputs.ndim == 2 and len(inputs) * weight.numel() >= _MIN_MULTIPLICATIONS
    if is_large and _is_float32_on_cpu(inputs) and (cpu_prefers_onednn() or _may_skip_zeros()):
        return _quick_linear_with_grad(_without_gaps(inputs), _without_gaps(weight), bias)
    return functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    """A dense layer that is computed by `linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def _without_gaps(matrix: Tensor) -> Tensor:
    """Return a matrix that lies in memory by rows or by columns. oneDNN is a hundred times slower on any other."""
    return matrix if matrix.is_contiguous() or matrix.T.is_contiguous() else matrix.contiguous()


def transposed(weight: Tensor) -> Tensor:
    """Return a matrix's transpose, laid out in memory by rows, as our kernels read it."""
    return weight.T.contiguous()


def _quick_linear_with_grad(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if torch.is_grad_enabled():
        return _QuickLinear.apply(inputs, weight, bias)
    return _quick_linear(inputs, weight, bias)


def _quick_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if _casts_to_bf16(inputs):
        return _bf16_linear(inputs, weight, bias)
    if _may_skip_zeros() and density_of(inputs) <= _MAX_SPARSE_DENSITY:
        return sparse_product(inputs, derived_from(weight, transposed), bias)
    if cpu_prefers_onednn():
        return _onednn_linear(inputs.contiguous(), weight, bias)
    return functional.linear(inputs, weight, bias)


def _as_right_factor(weight: Tensor) -> bf16_products.RightFactor:
    return bf16_products.right_factor(weight.numpy(force=True).T)


def _bf16_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    factor = derived_from(weight, _as_right_factor)
    bias_array = None if bias is None else bias.contiguous().numpy(force=True)
    return torch.from_numpy(bf16_products.product(inputs.numpy(force=True), factor, bias_array))


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    # This is the operator that torch.compile uses. Its other arguments describe an activation, and here there is none.
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


def _weight_grad(inputs: Tensor, output_grad: Tensor) -> Tensor:
    """Return `output_grad.T @ inputs`, with the factor that has more zeros where they can be skipped."""
    may_skip_zeros = _is_float32_on_cpu(inputs) and _may_skip_zeros()
    if may_skip_zeros and density_of(inputs) < min(density_of(output_grad), _MAX_SPARSE_DENSITY):
        return linear(inputs.T, output_grad.T).T
    return linear(output_grad.T, inputs.T)


class _QuickLinear(torch.autograd.Function):
    """`_quick_linear`, with the gradient that torch does not define for it."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _quick_linear(inputs, weight, bias)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")  # This turns autocast on again if it was on for `forward`.
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (output_grad,) = grads
        inputs, weight = context.saved_tensors
        needs_input_grad, needs_weight_grad, needs_bias_grad = context.needs_input_grad
        return (
            linear(output_grad, weight.T) if needs_input_grad else None,
            _weight_grad(inputs, output_grad) if needs_weight_grad else None,
            output_grad.sum(0) if needs_bias_grad else None,
        )
