"""Running each kernel that a GPU is given on the CPU too, from the same arguments, and comparing what the two write."""

import numpy as np
import torch

from nmmo_common.compute import tensors
from nmmo_common.compute.tensors import CPU, RecordTensor


def _copy_on_cpu(argument):
    if isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(_copy_on_cpu, argument))
    if isinstance(argument, RecordTensor):
        return RecordTensor(_copy_on_cpu(argument.raw), argument.dtype)
    if isinstance(argument, torch.Tensor):
        return argument.to(CPU, copy=True)
    return argument


def differences(name, on_cpu, on_gpu):
    """Yield a line for each array or field in which two kernels' arguments differ."""
    if isinstance(on_cpu, tuple):
        part_names = getattr(on_cpu, "_fields", range(len(on_cpu)))
        for part_name, *parts in zip(part_names, on_cpu, on_gpu, strict=True):
            yield from differences(f"{name}.{part_name}", *parts)
    elif not isinstance(on_cpu, np.ndarray) or on_cpu.tobytes() == on_gpu.tobytes():
        return
    elif on_cpu.dtype.names:
        for field in on_cpu.dtype.names:
            yield from differences(f"{name}.{field}", on_cpu[field], on_gpu[field])
    else:
        # Memory that a kernel has not written may hold NaNs, which are alike but not equal.
        both_nan = np.isnan(on_cpu) & np.isnan(on_gpu)
        places = np.argwhere((on_cpu != on_gpu) & ~both_nan).tolist()
        if places:
            first = tuple(places[0])
            yield f"{name}{places[0]}: CPU {on_cpu[first]}, GPU {on_gpu[first]}, and {len(places) - 1} more"


def check_launches(monkeypatch):
    """Check each later launch on a GPU. Return a dict that gets each kernel's name, and its first differences.

    The engine's kernels are left out. Their working space may differ, and `compare_cpu_and_gpu` checks the rest.
    """
    found = {}
    launch = tensors._launch_on_gpu

    def checked_launch(kernel, device, count, arguments):
        if kernel.name.startswith("nmmo_sim.") or found.get(kernel.name):
            launch(kernel, device, count, arguments)
            return
        expected = tensors.as_numpy_view(_copy_on_cpu(arguments))
        kernel(count, *expected)
        launch(kernel, device, count, arguments)
        got = tensors.as_numpy_view(_copy_on_cpu(arguments))
        found[kernel.name] = list(differences("arguments", expected, got))

    monkeypatch.setattr(tensors, "_launch_on_gpu", checked_launch)
    return found
