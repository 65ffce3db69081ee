"""The cores that this process may use, and threads to use them."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))  # torchrun's ranks share them


@functools.cache
def _pool_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), "cores")


def thread_pool() -> ThreadPoolExecutor:
    """For work that releases the GIL. A forked process gets its own, since threads do not survive a fork."""
    return _pool_of(os.getpid())
