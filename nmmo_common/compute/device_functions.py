"""Rules: plain Python over arrays and records, compiled from one source for CPUs and for CUDA.

On a GPU, the threads of a warp can share one piece of work, such as a world. They are its lanes. A CPU has one lane.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numba.cpython.unsafe import numbers
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Record: TypeAlias = Any  # one element of a structured array; rules read its fields as attributes

MAX_LANES = 32

# In compiled code `int` keeps an integer's type. This makes it a signed 64-bit one.
as_int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def device_function(function: Function) -> Function:
    """Compile a function into the kernels that call it. It cannot allocate, so counts no references."""
    return register_jitable(_nrt=False, error_model="numpy")(function)


def _differs_on_cuda(function: Function) -> Function:
    """This is the CPU's version. cuda_kernels.py has the other."""
    overload(function, target="cpu", strict=False, jit_options={"_nrt": False})(lambda *arguments: function)
    return function


@_differs_on_cuda
def lane_index() -> int:
    """Work whose order matters is left to lane 0."""
    return 0


@_differs_on_cuda
def lane_range(count: int) -> range:
    """This lane's share of `range(count)`."""
    return range(count)


@_differs_on_cuda
def sync_lanes() -> None:
    """Wait for the other lanes, and see what they wrote. Every lane must call it."""


@_differs_on_cuda
def trailing_zeros(word: Any) -> int:
    return numbers.trailing_zeros(word)
