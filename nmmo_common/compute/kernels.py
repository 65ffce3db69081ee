"""Kernels, which run a device function once for each index of a range.

Calling a `Kernel` runs it on the CPU's threads. cuda_kernels.py runs the same kernel on a GPU.
"""

import copy
import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numba
import numpy as np

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_common.compute.cores import in_parallel, usable_cores


class Kernel:
    """A compiled, parallel loop that calls `function(index, *arguments)` for each index.

    Args:
        function: A device function. It must write only what belongs to its index, since indices run at the same time.
        grain: The fewest indices that are worth waking a CPU thread for.
        lanes: Whether a GPU gives each index a whole warp, instead of one thread.
        scratch: The dtype of a record of working space. With one, the call is `function(index, record, *arguments)`.

    Example:
        >>> @device_function
        ... def square(index, out):
        ...     out[index] = index * index
        >>> out = np.zeros(4, np.int64)
        >>> Kernel(square)(len(out), out)
    """

    def __init__(
        self, function: Callable[..., None], grain: int = 512, lanes: bool = False, scratch: np.dtype | None = None
    ) -> None:
        self.function = function
        self.grain = grain
        self.lanes = lanes
        self.scratch = scratch
        self.name = f"{function.__module__}.{function.__name__}"

    def __call__(self, count: int, *arguments: Any, threads: int | None = None) -> None:
        """Run the function for each index below `count`, on at most `threads` threads, or else on every core.

        The arguments may be numbers, NumPy arrays, and named tuples of arrays.
        """
        loop = self._loop
        num_shards = count // self.grain
        if num_shards > 1:  # Counting the cores takes a system call, which a small kernel is spared.
            num_shards = min(num_shards, threads or usable_cores())
        if num_shards <= 1:
            loop(0, count, arguments)
            return
        bounds = [count * shard // num_shards for shard in range(num_shards + 1)]
        in_parallel(lambda start_and_stop: loop(*start_and_stop, arguments), list(pairwise(bounds)))

    def specialize(self, *arguments: Any) -> "Kernel":
        """Return a copy that is compiled at once for the types of `arguments`, and must always be given those.

        The copy does not check its arguments' types, which saves 2 microseconds on each call.
        """
        signature = tuple(numba.typeof(value) for value in (0, 0, arguments))
        specialized = copy.copy(self)
        specialized._loop = self._loop.compile(signature)
        return specialized

    @functools.cached_property
    def _loop(self) -> Any:
        """The compiled function `loop(start, stop, arguments)`, which one thread runs for its shard of the indices."""
        function = self.function
        scratch = self.scratch

        def plain_loop(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
            for index in range(start, stop):
                function(index, *arguments)

        def loop_with_scratch(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
            records = np.empty(1, scratch)
            for index in range(start, stop):
                function(index, records[0], *arguments)

        loop = plain_loop if scratch is None else loop_with_scratch
        loop.__qualname__ = self.name.replace(".", "_")
        return cached_njit(loop, function.__module__)
