"""Choosing the device that the network runs on, and setting torch up for it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from nmmo_common.compute.cores import at_most_cores
from nmmo_common.errors import UserError
from nmmo_common.global_generators import seeded_generators
from reinforcement_learning.hardware.gpu_support import require_torch_built_for_gpu
from reinforcement_learning.settings import Device

# oneDNN compiles a kernel of about 200 KB for each shape of product, and would keep 1,024. Batches vary in size, so a
# run's memory would creep up. With this many, swift and adept compile about five again in an update, which takes 3 ms.
_MAX_ONEDNN_KERNELS = 256


def choose_device(wanted: Device, deterministic: bool = True, bf16: bool = False) -> torch.device:
    """Return the device that `train.device` asks for. For a GPU, this also sets cuDNN's global flags."""
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError("train.device is cuda, but torch finds no CUDA GPU. Pass --train.device cpu, or auto.")
    require_torch_built_for_gpu()
    torch.backends.cudnn.deterministic = deterministic
    # TF32 keeps only ten bits of a mantissa, so with it acting and learning would disagree on an action's probability.
    # A run in bfloat16, which keeps seven, has accepted that already.
    torch.backends.cudnn.allow_tf32 = bf16
    return torch.device("cuda")


def cpu_has_bf16() -> bool:
    """Return whether the processor has AVX-512's instructions for bfloat16, and torch will use them.

    Other processors emulate it, which is slower than float32. torch's matrix products in bfloat16 are oneDNN's, and
    oneDNN can be held to older instructions with ONEDNN_MAX_CPU_ISA.
    """
    return torch.cpu._is_avx512_bf16_supported() and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


@contextmanager
def own_torch_settings() -> Iterator[None]:
    """Turn gradients on, make floats 32 bits wide and seed the global generators, and afterwards undo all that."""
    # oneDNN reads this at its first product, and keeps the limit for the life of the process.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", str(_MAX_ONEDNN_KERNELS))
    with ExitStack() as stack, seeded_generators(0), torch.enable_grad():
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        if torch.cuda.is_available():
            for flag in ("deterministic", "allow_tf32"):  # `choose_device` sets these.
                stack.callback(setattr, torch.backends.cudnn, flag, getattr(torch.backends.cudnn, flag))
        yield


@contextmanager
def using_cores(cores: int, torch_threads: int) -> Iterator[None]:
    """Hold this process to its share of the machine while the block runs."""
    earlier_threads = torch.get_num_threads()
    torch.set_num_threads(torch_threads)
    try:
        with at_most_cores(cores):
            yield
    finally:
        torch.set_num_threads(earlier_threads)
