"""Making worlds: the choice of engine and of vectorization."""

import functools
import math
import os
from itertools import pairwise

from nmmo_sim.processes import ProcessWorlds
from nmmo_sim.settings import Engine, Vectorization
from nmmo_sim.worlds import Rules, Worlds


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _local_worlds(engine: Engine, rules: Rules, numbers: range, threads: int = 1) -> Worlds:
    if engine == "nmmo":
        from nmmo_sim.reference.worlds import NmmoWorlds

        return NmmoWorlds(rules, numbers)
    from nmmo_sim.native.worlds import NativeWorlds

    return NativeWorlds(rules, numbers, threads)


def make_worlds(
    rules: Rules,
    count: int,
    engine: Engine = "native",
    vectorization: Vectorization | None = None,
    worlds_per_worker: int = 1,
) -> Worlds:
    """By default the native engine runs on threads of this process, and nmmo in a process a core."""
    if vectorization == "serial" or (vectorization is None and engine == "native"):
        return _local_worlds(engine, rules, range(count), usable_cores())
    # Compile once, or find that nmmo is missing, before there are workers.
    _local_worlds(engine, rules, range(1 if engine == "native" else 0)).close()
    workers = min(math.ceil(count / worlds_per_worker), usable_cores())
    bounds = [count * worker // workers for worker in range(workers + 1)]
    shares = [range(low, high) for low, high in pairwise(bounds)]
    return ProcessWorlds(functools.partial(_local_worlds, engine, rules), shares)
