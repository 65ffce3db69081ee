"""Device functions: plain Python over arrays and records, compiled from one source for CPUs and for GPUs.

On a GPU, the 32 threads of a warp can share one piece of work, such as a world. They are its lanes, and all of them
run the same function. A CPU has a single lane, so the same code runs there as an ordinary loop:

    for i in lane_range(count):    # The lanes divide work whose order does not matter.
        ...
    sync_lanes()
    if lane_index() == 0:          # One lane does the work whose order matters.
        ...
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numba.cpython.unsafe import numbers
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
# One element of a structured array. A device function reads and writes its fields as attributes.
Record: TypeAlias = Any

MAX_LANES = 32

# In compiled code, `int` leaves an integer's type as it is. This makes it a signed 64-bit one. Numba compiles a
# function once for each set of argument types, so widening an argument also spares it a compilation.
as_int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
# This makes an integer unsigned, so that indexing with it skips Numba's test for counting from the end.
as_index: Callable[[Any], int] = np.uint32  # type: ignore[assignment]


def device_function(function: Function) -> Function:
    """Mark a function to be compiled into the kernels that call it.

    It is compiled without reference counting, so it cannot allocate an array. Division by zero does not raise.
    """
    return register_jitable(_nrt=False, error_model="numpy")(function)


def inlined_device_function(function: Function) -> Function:
    """Mark a device function to be compiled into each of its callers, so that no call is made.

    A call copies seven words or more for each array, so passing a whole frame can take longer than a small function's
    own work. Inlining lengthens the compilation, so it is for functions that a profile has picked out.
    """
    return register_jitable(_nrt=False, error_model="numpy", forceinline=True)(function)


def _cpu_version(function: Function) -> Function:
    """Register a function as the CPU's version of itself. cuda_kernels.py registers the GPU's."""
    overload(function, target="cpu", strict=False, jit_options={"_nrt": False})(lambda *arguments: function)
    return function


@_cpu_version
def lane_index() -> int:
    """Return this lane's number, counted from 0."""
    return 0


@_cpu_version
def lane_range(count: int) -> range:
    """Return the part of `range(count)` that falls to this lane, in ascending order."""
    return range(count)


@_cpu_version
def sync_lanes() -> None:
    """Wait for the other lanes, after which this one sees what they wrote. Every lane must make the call."""


@_cpu_version
def trailing_zeros(word: Any) -> int:
    """Return the position of the lowest bit that is set in a nonzero integer."""
    return numbers.trailing_zeros(word)
