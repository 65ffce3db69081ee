"""A barrier in shared memory, at which processes wait for each other without going to sleep.

Local ranks meet two or three times for each minibatch, and mostly within a millisecond of each other. Waking a core
that has gone idle takes a good part of that, so a rank first keeps looking, and sleeps only if the wait is long.
"""

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from nmmo_common.compute.compile_cache import cached_njit

BYTES_PER_PROCESS = 128  # Each process's counter has a cache line to itself.

_SECONDS_AWAKE = 0.01
_SECONDS_OF_EACH_SLEEP = 0.0005
# This lets another process run if the machine has more of them than cores. Windows lacks it.
_offer_core = getattr(os, "sched_yield", lambda: time.sleep(0))


@intrinsic
def _fence(_context: Any) -> Any:
    """Keep the processor and the compiler from moving any read or write of memory past this point."""

    def generate(_context: Any, builder: Any, _signature: Any, _arguments: list[Any]) -> None:
        builder.fence("seq_cst")

    return types.void(), generate


@cached_njit
def _arrive(arrivals: np.ndarray, process: int) -> int:
    """Count one more arrival of a process, after all that it has written so far, and return its new count."""
    _fence()
    arrivals[process] += 1
    return arrivals[process]


@cached_njit
def _fewest_arrivals(arrivals: np.ndarray) -> int:
    """Return the lowest count. Later reads see all that each process wrote before it arrived so many times."""
    fewest = arrivals[0]
    for process in range(1, len(arrivals)):
        fewest = min(fewest, arrivals[process])
    _fence()
    return fewest


class SharedBarrier:
    """One process's view of a barrier. Each process counts its own arrivals, and waits until all have as many.

    Args:
        memory: Zeroed bytes that the processes share, `BYTES_PER_PROCESS` for each.
        process: This process's number, from 0.
    """

    def __init__(self, memory: np.ndarray, process: int) -> None:
        self._arrivals = memory.view(np.int64).reshape(-1, BYTES_PER_PROCESS // 8)[:, 0]
        self._process = process

    def wait(self, while_waiting: Callable[[], None]) -> None:
        """Wait until every process has come this far. A long wait calls `while_waiting` often, which may raise."""
        count = _arrive(self._arrivals, self._process)
        awake_until = time.perf_counter() + _SECONDS_AWAKE
        while _fewest_arrivals(self._arrivals) < count:
            if time.perf_counter() < awake_until:
                _offer_core()
            else:
                while_waiting()
                time.sleep(_SECONDS_OF_EACH_SLEEP)

    def is_waiting_for(self, process: int) -> bool:
        """Return whether another process has yet to come as far as this one."""
        return bool(self._arrivals[process] < self._arrivals[self._process])
