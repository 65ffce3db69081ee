"""The cores that this process may use, and the threads that use them."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from nmmo_common.compute import cgroups

_IMPORTING_PROCESS = os.getpid()
_OPENMP_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

_own_limits: list[int] = []  # one for each `at_most_cores` block that is running


def usable_cores() -> int:
    """Return how many cores this process may use."""
    if 1 in _own_limits:  # This spares a local rank a system call at each launch of a kernel.
        return 1
    return min([_cores_of_rank(), *_own_limits])


def _cores_of_rank() -> int:
    """Return this process's share of the machine's cores, which the ranks that torchrun starts on it divide."""
    num_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([num_cores, *_core_limits()]) // ranks_on_machine())


@contextmanager
def at_most_cores(count: int) -> Iterator[None]:
    """Hold `usable_cores` down while the block runs, to leave the rest of the machine to other processes."""
    _own_limits.append(count)
    try:
        yield
    finally:
        _own_limits.remove(count)


def ranks_on_machine() -> int:
    """Return how many ranks torchrun has started on this machine, or 1 without torchrun."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@functools.cache  # Every launch of a kernel asks.
def _core_limits() -> list[int]:
    """Return the numbers of cores that a container or a Slurm job allows, which need not bind a process to any."""
    of_slurm = os.environ.get("SLURM_CPUS_ON_NODE", "")
    return cgroups.core_limits() + ([int(of_slurm)] if of_slurm.isdecimal() else [])


@functools.cache
def _pool_of(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores_of_rank(), thread_name_prefix="cores")


def thread_pool() -> ThreadPoolExecutor:
    """Return this process's pool of threads, one for each core, for work that releases the GIL.

    A forked process gets a pool of its own, since threads do not survive a fork.
    """
    return _pool_of(os.getpid())


@functools.cache
def _gomp_parallel_of(torch: Any) -> Any:
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def _torch_openmp() -> Any:
    """Return the C function that runs a callback on each of torch's OpenMP threads, or None if it has none here."""
    torch = sys.modules.get("torch")
    if torch is None or torch.get_num_threads() <= 1:
        return None
    if os.getpid() != _IMPORTING_PROCESS:  # OpenMP's threads do not survive a fork either.
        return None
    return _gomp_parallel_of(torch)


def _run_on_openmp(gomp_parallel: Any, work: Callable[[Any], None], shards: Sequence[Any]) -> None:
    waiting = iter(shards)
    failures = []

    def take_shards(_data: int) -> None:
        try:
            for shard in waiting:
                work(shard)
        except BaseException as failure:  # An exception cannot pass through C, so it is raised afterwards.
            failures.append(failure)

    # The other arguments are the callback's data, the number of threads (0 is all of them) and flags.
    gomp_parallel(_OPENMP_CALLBACK(take_shards), None, 0, 0)
    if failures:
        raise failures[0]


def _run_on_pool(work: Callable[[Any], None], shards: Sequence[Any]) -> None:
    futures = [thread_pool().submit(work, shard) for shard in shards[1:]]
    work(shards[0])
    for future in futures:
        future.result()


def in_parallel(work: Callable[[Any], None], shards: Sequence[Any]) -> None:
    """Call `work` on each shard, on several threads, and wait for them all.

    Where torch has OpenMP threads, those are used. They spin between torch's operations, so the threads of a second
    pool would have to wait for a core.
    """
    gomp_parallel = _torch_openmp()
    if gomp_parallel:
        _run_on_openmp(gomp_parallel, work, shards)
    else:
        _run_on_pool(work, shards)
