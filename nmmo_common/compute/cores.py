"""The cores that this process may use, and threads to use them."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_FIRST_PROCESS = os.getpid()
_TEAM_WORK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))  # torchrun's ranks share them


@functools.cache
def _pool_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), "cores")


def thread_pool() -> ThreadPoolExecutor:
    """For work that releases the GIL. A forked process gets its own, since threads do not survive a fork."""
    return _pool_of(os.getpid())


@functools.cache
def _openmp_of(torch: Any) -> Any:
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def in_parallel(work: Callable[[Any], None], shares: Sequence[Any]) -> None:
    """On torch's OpenMP threads where it has some. They spin between its operations, so others would have to wait."""
    torch = sys.modules.get("torch")
    if not (torch and torch.get_num_threads() > 1 and os.getpid() == _FIRST_PROCESS and (run := _openmp_of(torch))):
        pending = [thread_pool().submit(work, share) for share in shares[1:]]
        work(shares[0])
        for future in pending:
            future.result()
        return
    waiting, failures = iter(shares), []

    def take_shares(_: int) -> None:
        try:
            for share in waiting:
                work(share)
        except BaseException as failure:  # it cannot pass through C
            failures.append(failure)

    run(_TEAM_WORK(take_shares), None, 0, 0)
    if failures:
        raise failures[0]
