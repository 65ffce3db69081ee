"""Compiling a `Kernel` for a GPU, which can be done without one, and launching it on one.

Numba turns the source into PTX, NVIDIA's portable assembly, and nvJitLink turns that into machine code.

numba-cuda's own launcher is not used. It fuses multiplications with additions, which rounds differently from a CPU,
and it spends longer on finding the type of a world's record than a small kernel takes to run.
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
from nmmo_common.compute.loop_guards import guarding_loops
from nmmo_common.files import atomic_write, cache_folder

log = logging.getLogger(__name__)

Capability = tuple[int, int]  # a GPU's compute capability, such as (9, 0) for an H100

_THREADS_PER_BLOCK = 64  # for a kernel without lanes
# CUDA reserves a kernel's stack for every thread that the GPU could ever run at once, some 270,000 on an H100, and
# keeps it. So a larger record of working space than this goes in an array, which the launcher makes.
MAX_STACK_SCRATCH_BYTES = 4096
MAX_THREADS_WITH_SCRATCH_ARRAY = 65_536  # Each has a record of the array, and takes several indices if there are more.
_ARGUMENT_WORD_CAPACITY = 512  # CUDA takes 4 KB of arguments, and a word is 8 bytes.
# The first two are CUDA 13's packages, and the others CUDA 12's.
_NVIDIA_COMPILERS = ("nvidia-nvvm", "nvidia-nvjitlink", "nvidia-cuda-nvcc-cu12", "nvidia-nvjitlink-cu12")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def form_of(argument: Any) -> Any:
    """Return the form of an argument, which is all that compiled code depends on, as a hashable pair.

    The pair is an array's dtype and number of dimensions, a tuple's type and the forms of its parts, or a number's
    type and None.
    """
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.ndim
    if isinstance(argument, tuple):
        return type(argument), tuple(map(form_of, argument))
    return type(argument), None


def example_of(form: Any) -> Any:
    """Return an empty argument of the given form, from which Numba can tell its type."""
    kind, detail = form
    if isinstance(kind, np.dtype):
        return np.zeros((0,) * detail, kind)
    if detail is None:
        return kind()
    return tuple.__new__(kind, map(example_of, detail))  # This builds named tuples and plain ones alike.


@functools.cache
def _numba_cuda() -> Any:
    """Import `numba.cuda`, and register the GPU's versions of the functions in device_functions.py."""
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 names this, and NumPy 2.5 has dropped it.
    from numba import cuda
    from numba.cuda.extending import overload

    def register(function: Callable[..., Any], gpu_version: Callable[..., Any]) -> None:
        overload(function, strict=False)(lambda *arguments: gpu_version)

    def lane_range(count: int) -> range:
        return range(device_functions.as_int64(cuda.threadIdx.x), count, device_functions.MAX_LANES)

    register(device_functions.lane_index, lambda: device_functions.as_int64(cuda.threadIdx.x))
    register(device_functions.lane_range, lane_range)
    register(device_functions.sync_lanes, lambda: cuda.syncthreads())
    register(device_functions.trailing_zeros, lambda word: cuda.ffs(word) - 1)
    return cuda


def takes_scratch_array(kernel: Kernel) -> bool:
    """Return whether a kernel's working space on a GPU is an array, which follows its other arguments."""
    return kernel.scratch is not None and kernel.scratch.itemsize > MAX_STACK_SCRATCH_BYTES


def _entry_point(kernel: Kernel) -> Callable[..., None]:
    """Return the function that each GPU thread runs. It finds the thread's index and calls the kernel's function."""
    cuda = _numba_cuda()
    function = kernel.function
    scratch = kernel.scratch

    def block_per_index(count: int, arguments: tuple[Any, ...]) -> None:
        function(device_functions.as_int64(cuda.blockIdx.x), *arguments)

    def thread_per_index(count: int, arguments: tuple[Any, ...]) -> None:
        index = cuda.grid(1)
        if index < count:
            function(index, *arguments)

    def thread_per_index_with_scratch(count: int, arguments: tuple[Any, ...]) -> None:
        records = cuda.local.array(1, scratch, alignment=8)
        index = cuda.grid(1)
        if index < count:
            function(index, records[0], *arguments)

    def thread_per_record(count: int, arguments: tuple[Any, ...], records: np.ndarray) -> None:
        thread = device_functions.as_int64(cuda.grid(1))
        if thread < len(records):
            for index in range(thread, count, len(records)):
                function(index, records[thread], *arguments)

    entry: Callable[..., None]
    if kernel.lanes:
        entry = block_per_index
    elif scratch is None:
        entry = thread_per_index
    elif takes_scratch_array(kernel):
        entry = thread_per_record
    else:
        entry = thread_per_index_with_scratch
    entry.__qualname__ = kernel.name.replace(".", "_")  # Profilers show this name.
    return entry


def compile_ptx(kernel: Kernel, form: Any, capability: Capability) -> bytes:
    """Compile a kernel to PTX, for a tuple of arguments of the given form, without fused multiply-adds."""
    entry = _entry_point(kernel)  # This comes first, because it makes `numba.cuda` importable.
    from numba.cuda import compiler
    from numba.cuda.cudadrv import nvvm
    from numba.cuda.typing.typeof import typeof

    major, minor = capability
    scratch_arrays = [np.zeros(0, kernel.scratch)] if takes_scratch_array(kernel) else []
    signature = tuple(typeof(example) for example in (0, example_of(form), *scratch_arrays))
    # Numba asks the current GPU what to compile each called function for, and there may be no GPU.
    pretend_gpu = SimpleNamespace(compute_capability=capability)
    with (
        compiler.global_compiler_lock,
        patch("numba.cuda.dispatcher.get_current_device", lambda: pretend_gpu),
        # Numba would copy a global array into constant memory for each use of it. That memory holds only 64 KB, and
        # serves the threads of a warp one by one when they read different entries.
        patch.object(nvvm, "ADDRSPACE_CONSTANT", nvvm.ADDRSPACE_GLOBAL),
        guarding_loops(),
    ):
        library, _ = compiler._compile_pyfunc_with_fixup(entry, signature, device=False, abi="numba", cc=capability)
        return nvvm.compile_ir(library.llvm_strs, arch=f"compute_{major}{minor}", opt=3, fma=False)


@functools.cache
def _compiler_versions() -> dict[str, str]:
    """Return the version of each package that takes part in compiling for a GPU."""
    versions = {package: metadata.version(package) for package in ("numba", "numba-cuda")}
    for package in _NVIDIA_COMPILERS:
        with suppress(metadata.PackageNotFoundError):  # These may come from a system's CUDA toolkit instead.
            versions[package] = metadata.version(package)
    return versions


def cached_gpu_code(kernel: Kernel, form: Any, capability: Capability, kind: str, build: Callable[[], bytes]) -> bytes:
    """Return a kernel's code from the cache, or else call `build` and cache what it returns.

    The key holds the kernel's sources, this module's, the compilers' versions, the arguments' form and the GPU's
    capability. `kind` tells apart different code for the same kernel, such as PTX and machine code. A file begins with
    a checksum, so a damaged one is built again.
    """
    sources = source_hash(kernel.function.__module__), source_hash(__name__)
    dependencies = kind, sources, _compiler_versions(), kernel.lanes, kernel.scratch, form, capability
    key = hashlib.sha256(repr(dependencies).encode()).hexdigest()[:24]
    path = cache_folder() / "kernels" / f"{kernel.name}-{key}"
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            return code

    code = build()
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(hashlib.sha256(code).digest() + code)
    return code


def assemble(ptx: bytes, name: str, capability: Capability) -> bytes:
    """Turn PTX into a cubin, which holds the machine code for one kind of GPU."""
    from cuda.bindings import nvjitlink

    major, minor = capability
    options = [f"-arch=sm_{major}{minor}"]
    linker = nvjitlink.create(len(options), options)
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), name)
    nvjitlink.complete(linker)
    code = bytearray(nvjitlink.get_linked_cubin_size(linker))
    nvjitlink.get_linked_cubin(linker, code)
    nvjitlink.destroy(linker)
    return bytes(code)


def machine_code(kernel: Kernel, form: Any, capability: Capability) -> bytes:
    """Return a kernel as a cubin that a GPU can load, compiling it if it is not in the cache."""

    def build() -> bytes:
        log.info("Compiling %s for the GPU. This is done once.", kernel.name)
        return assemble(compile_ptx(kernel, form, capability), kernel.name, capability)

    return cached_gpu_code(kernel, form, capability, "cubin", build)


def _driver_call(name: str, *arguments: Any) -> Any:
    """Call a function of CUDA's driver API, check its status, and return its result if it has one."""
    from cuda.bindings import driver

    status, *results = getattr(driver, name)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"{name} failed with {status.name}")
    return results[0] if results else None


class LoadedKernel:
    """A kernel's machine code, loaded into the CUDA context that is current on this thread."""

    def __init__(self, kernel: Kernel, form: Any, capability: Capability) -> None:
        module = _driver_call("cuModuleLoadData", machine_code(kernel, form, capability))
        [self._function] = _driver_call("cuModuleEnumerateFunctions", 1, module)
        _driver_call("cuFuncLoad", self._function)

        self.takes_scratch_array = takes_scratch_array(kernel)
        if kernel.lanes:
            self._indices_per_block = 1
            self._threads_per_block = device_functions.MAX_LANES
        else:
            self._indices_per_block = _THREADS_PER_BLOCK
            self._threads_per_block = _THREADS_PER_BLOCK

        # CUDA takes the arguments as an array of pointers to their values. Both arrays are made once.
        self._words = np.zeros(_ARGUMENT_WORD_CAPACITY, np.int64)
        self._pointers = self._words.ctypes.data + self._words.itemsize * np.arange(_ARGUMENT_WORD_CAPACITY)
        self._pointers_address = self._pointers.ctypes.data

    @staticmethod
    def num_scratch_records(num_indices: int) -> int:
        """Return the length of the array of working space, for a kernel that takes one."""
        return min(num_indices, MAX_THREADS_WITH_SCRATCH_ARRAY)

    def launch(self, words: list[int], stream: int) -> None:
        """Queue the kernel on a CUDA stream.

        `words` holds the number of indices, and then every part of every argument as a 64-bit integer.
        """
        self._words[: len(words)] = words
        num_indices = words[0]
        num_blocks = (num_indices + self._indices_per_block - 1) // self._indices_per_block
        if num_blocks == 0:
            return
        grid = num_blocks, 1, 1
        block = self._threads_per_block, 1, 1
        # The zeros ask for no shared memory and no extra options.
        _driver_call("cuLaunchKernel", self._function, *grid, *block, 0, stream, self._pointers_address, 0)
