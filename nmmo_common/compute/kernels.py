"""A kernel runs a function once for each index of a range: here on the CPU's threads, and in cuda_kernels.py on a GPU."""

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
    """`function(index, *arguments)` must write only what belongs to its index.

    `grain` is the fewest indices that are worth waking a thread for. With `lanes`, a GPU gives each index a warp.
    With `scratch`, the call is `function(index, record, *arguments)`, and the record is working space of that dtype.
    """

    def __init__(
        self, function: Callable[..., None], grain: int = 512, lanes: bool = False, scratch: np.dtype | None = None
    ) -> None:
        self.function, self.grain, self.lanes, self.scratch = function, grain, lanes, scratch
        self.name = f"{function.__module__}.{function.__name__}"

    def __call__(self, count: int, *arguments: Any, threads: int | None = None) -> None:
        """The arguments are numbers, NumPy arrays, and named tuples of arrays."""
        shares = count // self.grain
        if shares < 2 or (shares := min(shares, threads or usable_cores())) < 2:
            return self._loop(0, count, arguments)
        bounds, loop = [count * share // shares for share in range(shares + 1)], self._loop
        in_parallel(lambda share: loop(*share, arguments), list(pairwise(bounds)))

    def specialize(self, *arguments: Any) -> "Kernel":
        """Compiled now, for a caller that always passes these types. They go unchecked, which saves 2 microseconds."""
        typed = copy.copy(self)
        typed._loop = self._loop.compile(tuple(map(numba.typeof, (0, 0, arguments))))
        return typed

    @functools.cached_property
    def _loop(self) -> Any:
        function, scratch = self.function, self.scratch

        def plain(first: int, last: int, arguments: tuple[Any, ...]) -> None:
            for index in range(first, last):
                function(index, *arguments)

        def with_scratch(first: int, last: int, arguments: tuple[Any, ...]) -> None:
            records = np.empty(1, scratch)
            for index in range(first, last):
                function(index, records[0], *arguments)

        loop = plain if scratch is None else with_scratch
        loop.__qualname__ = self.name.replace(".", "_")
        return cached_njit(loop, function.__module__)
