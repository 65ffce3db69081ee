"""How much of the machine's memory this process may use: the least of what it has, and what any limit allows."""

import os

import psutil

from nmmo_common.compute import cgroups

BYTES_PER_PROCESS = 1_000_000_000  # This is for Python, torch and the compiled engine, before any worlds or rollouts.

_BYTES_PER_MEGABYTE = 2**20
# Slurm gives a job's memory in one of these variables, in megabytes. The second of a pair says how many it counts for.
_SLURM_LIMITS = {
    "SLURM_MEM_PER_NODE": None,
    "SLURM_MEM_PER_CPU": "SLURM_CPUS_ON_NODE",
    "SLURM_MEM_PER_GPU": "SLURM_GPUS_ON_NODE",
}


def total_memory() -> int:
    """Return the bytes that the machine has, or those of its container or its Slurm job if they are fewer."""
    of_groups = [group.limit for group in cgroups.memory_limits()]
    return min([psutil.virtual_memory().total, *of_groups, *_slurm_limits()])


def is_memory_limited() -> bool:
    """Return whether a container or a Slurm job allows less memory than the machine has."""
    return total_memory() < psutil.virtual_memory().total


def free_memory() -> int:
    """Return the bytes of `total_memory` that are still to be had."""
    in_groups = [group.limit - group.used for group in cgroups.memory_limits()]
    in_job = [limit - psutil.Process().memory_info().rss for limit in _slurm_limits()]
    return max(0, min([psutil.virtual_memory().available, *in_groups, *in_job]))


def _slurm_limits() -> list[int]:
    """Return the bytes that Slurm has given this job on this node. Some clusters enforce that without a cgroup."""
    limits = []
    for size_variable, count_variable in _SLURM_LIMITS.items():
        megabytes = _number_in(size_variable) * (_number_in(count_variable) if count_variable else 1)
        if megabytes:  # `--mem 0` asks for the whole node.
            limits.append(megabytes * _BYTES_PER_MEGABYTE)
    return limits


def _number_in(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0
