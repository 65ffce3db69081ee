"""What the machine's GPU can do with the installed torch."""

import re

import torch

from nmmo_common.errors import UserError

_LARGE_GPU_BYTES = 40e9


def gpu_emulates_bf16() -> bool:
    """Return whether there is a GPU that only emulates bfloat16, as a T4 or a V100 does."""
    return torch.cuda.is_available() and not torch.cuda.is_bf16_supported(including_emulation=False)


def gpu_is_large() -> bool:
    """Return whether there is a GPU with 40 GB of memory or more, as an A100 or an H100 has."""
    return torch.cuda.is_available() and torch.cuda.get_device_properties(None).total_memory >= _LARGE_GPU_BYTES


def require_torch_built_for_gpu() -> None:
    """Refuse a GPU for which this build of torch has no code, since its first operation would fail obscurely."""
    major, minor = torch.cuda.get_device_capability()
    # AMD's architectures have other names, such as gfx942, and are not checked.
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not builds:
        return

    for kind, built_major, built_minor in builds:
        is_new_enough = (major, minor) >= (int(built_major), int(built_minor))
        # Machine code (sm) runs only within its major version. PTX (compute) is compiled for any later GPU.
        if is_new_enough and (kind == "compute" or int(built_major) == major):
            return
    raise UserError(
        f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name()}, whose compute capability is "
        f"{major}.{minor}. Install a build of torch that has (docs/guide/gpu.md), or pass --train.device cpu."
    )
