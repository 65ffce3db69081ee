"""Compiling a kernel for a GPU, which needs none, and launching it on one.

numba-cuda's own launcher is passed over. It fuses multiplications with additions, which rounds otherwise than a CPU,
and it spends longer on typing a world's record than a small kernel runs.
"""

import functools
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from nmmo_common.compute import device_functions
from nmmo_common.compute.compile_cache import source_hash
from nmmo_common.compute.kernels import Kernel
from nmmo_common.files import atomic_write, cache_folder

log = logging.getLogger(__name__)

Capability = tuple[int, int]
_THREADS_IN_BLOCK = 64
_MOST_WORDS = 512  # CUDA takes 4 KB of arguments


def form_of(argument: Any) -> Any:
    """What compiled code depends on: an array's dtype and dimensions, a number's type, or a named tuple of such."""
    if isinstance(argument, np.ndarray):
        return argument.dtype, len(argument.shape)
    if isinstance(argument, tuple):
        return type(argument), tuple(map(form_of, argument))
    return type(argument), None


def _example(form: Any) -> Any:
    kind, detail = form
    if isinstance(kind, np.dtype):
        return np.zeros((0,) * detail, kind)
    return kind() if detail is None else tuple.__new__(kind, map(_example, detail))


@functools.cache
def _numba_cuda() -> Any:
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 still names it, and NumPy 2.5 has dropped it
    from numba import cuda
    from numba.cuda.extending import overload

    def on_cuda(function: Callable[..., Any], version: Callable[..., Any]) -> None:
        overload(function, strict=False)(lambda *arguments: version)

    on_cuda(device_functions.lane_index, lambda: device_functions.as_int64(cuda.threadIdx.x))
    on_cuda(
        device_functions.lane_range,
        lambda count: range(device_functions.as_int64(cuda.threadIdx.x), count, device_functions.MAX_LANES),
    )
    on_cuda(device_functions.sync_lanes, lambda: cuda.syncthreads())
    on_cuda(device_functions.trailing_zeros, lambda word: cuda.ffs(word) - 1)
    return cuda


def _entry_point(kernel: Kernel) -> Callable[..., None]:
    cuda, function, scratch = _numba_cuda(), kernel.function, kernel.scratch

    def in_lanes(count: int, arguments: tuple[Any, ...]) -> None:
        function(device_functions.as_int64(cuda.blockIdx.x), *arguments)

    def plain(count: int, arguments: tuple[Any, ...]) -> None:
        index = cuda.grid(1)
        if index < count:
            function(index, *arguments)

    def with_scratch(count: int, arguments: tuple[Any, ...]) -> None:
        records = cuda.local.array(1, scratch, alignment=8)
        index = cuda.grid(1)
        if index < count:
            function(index, records[0], *arguments)

    entry = in_lanes if kernel.lanes else plain if scratch is None else with_scratch
    entry.__qualname__ = kernel.name.replace(".", "_")  # what profilers show
    return entry


def compile_ptx(kernel: Kernel, form: Any, capability: Capability) -> bytes:
    entry = _entry_point(kernel)
    from numba.cuda import compiler
    from numba.cuda.cudadrv import nvvm
    from numba.cuda.typing.typeof import typeof

    types = typeof(0), typeof(_example(form))
    # It asks the current GPU what to compile each callee for, and there may be none.
    target = SimpleNamespace(compute_capability=capability)
    with compiler.global_compiler_lock, patch("numba.cuda.dispatcher.get_current_device", lambda: target):
        library, _ = compiler._compile_pyfunc_with_fixup(entry, types, device=False, abi="numba", cc=capability)
        return nvvm.compile_ir(library.llvm_strs, arch="compute_{}{}".format(*capability), opt=3, fma=False)


def machine_code(kernel: Kernel, form: Any, capability: Capability) -> bytes:
    """From the cache, where a checksum guards it, or compiled into it."""
    facts = [source_hash(module) for module in (kernel.function.__module__, __name__)] + [
        metadata.version("numba-cuda")
    ]
    key = hashlib.sha256(repr((facts, form, capability)).encode()).hexdigest()[:24]
    path = cache_folder() / "kernels" / f"{kernel.name}-{key}"
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    log.info("Compiling %s for the GPU. This is done once.", kernel.name)
    from cuda.bindings import nvjitlink

    ptx, linker = compile_ptx(kernel, form, capability), nvjitlink.create(1, ["-arch=sm_{}{}".format(*capability)])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), kernel.name)
    nvjitlink.complete(linker)
    code = bytearray(nvjitlink.get_linked_cubin_size(linker))
    nvjitlink.get_linked_cubin(linker, code)
    nvjitlink.destroy(linker)
    with suppress(OSError):  # a cache that cannot be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(hashlib.sha256(code).digest() + code)
    return bytes(code)


def _driver_call(name: str, *arguments: Any) -> Any:
    from cuda.bindings import driver

    status, *results = getattr(driver, name)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"{name} failed with {status.name}")
    return results[0] if results else None


class LoadedKernel:
    """In the CUDA context that is current on this thread."""

    def __init__(self, kernel: Kernel, form: Any, capability: Capability) -> None:
        module = _driver_call("cuModuleLoadData", machine_code(kernel, form, capability))
        [self._function] = _driver_call("cuModuleEnumerateFunctions", 1, module)
        _driver_call("cuFuncLoad", self._function)
        self._per_block, self._threads = (1, device_functions.MAX_LANES) if kernel.lanes else (_THREADS_IN_BLOCK,) * 2
        self._words = np.zeros(_MOST_WORDS, np.int64)
        self._addresses = self._words.ctypes.data + self._words.itemsize * np.arange(_MOST_WORDS)
        self._first_address = self._addresses.ctypes.data

    def launch(self, words: list[int], stream: int) -> None:
        """`words` are the count of indices, and then every part of every argument in eight bytes."""
        self._words[: len(words)] = words
        if blocks := -(-words[0] // self._per_block):
            sizes = blocks, 1, 1, self._threads, 1, 1
            _driver_call("cuLaunchKernel", self._function, *sizes, 0, stream, self._first_address, 0)
