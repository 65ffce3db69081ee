"""Making worlds: the choice of engine and of vectorization."""

import functools
import importlib
import logging
import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

from nmmo_common.compute.cores import usable_cores
from nmmo_common.errors import UserError
from nmmo_sim.games.checks import engine_problems, idle_settings
from nmmo_sim.settings import Engine, HostVectorization
from nmmo_sim.tasks.custom_tasks import CustomTaskWorlds, without_array_predicates
from nmmo_sim.tasks.definition import ArrayPredicate, NmmoSpec
from nmmo_sim.vector.process_workers import ProcessWorker
from nmmo_sim.vector.workers import ANSWER_SECONDS, DistributedWorlds
from nmmo_sim.worlds import Camera, WorldConfig, Worlds

log = logging.getLogger(__name__)

NMMO_ONLY = (
    "runs only in the real nmmo. Pass --engine nmmo, or write it as a composite or as a predicate over arrays "
    "(docs/curriculum.md)."
)


def _local_worlds(engine: Engine, rules: WorldConfig, numbers: range, threads: int = 1) -> Worlds:
    if engine == "nmmo":
        from nmmo_sim.reference.worlds import NmmoWorlds

        return NmmoWorlds(rules, numbers)
    from nmmo_sim.native.worlds import NativeWorlds

    return NativeWorlds(rules, numbers, threads)


def _get_ready(engine: Engine) -> None:
    """Compile once, or find that nmmo is missing, before there are workers."""
    if engine == "nmmo":
        importlib.import_module("nmmo_sim.reference.package")
    else:
        importlib.import_module("nmmo_sim.native.kernels").load_kernels()


@functools.cache
def _note_idle(settings: str, game: str) -> None:
    log.warning("These settings have no effect in %s: %s.", game, settings)


def require_playable(rules: WorldConfig, engine: Engine) -> None:
    if problem := next(engine_problems(rules.env, engine == "native"), None):
        raise UserError(problem)
    rules.require_tasks()
    if idle := idle_settings(rules.env, rules.env.setups):
        _note_idle(", ".join(idle), rules.env.game)


def make_worlds(
    rules: WorldConfig,
    count: int,
    engine: Engine = "native",
    vectorization: HostVectorization | None = None,
    worlds_per_worker: int = 1,
    timeout: float = ANSWER_SECONDS,
) -> Worlds:
    """By default the native engine runs on threads of this process, and nmmo in a process a core."""
    require_playable(rules, engine)
    if engine == "native" and (foreign := [task for task in rules.tasks if isinstance(task.goal, NmmoSpec)]):
        names = ", ".join(dict.fromkeys(task.label for task in foreign))
        raise UserError(f"The predicate of {foreign[0].name} (and of any task with {names}) {NMMO_ONLY}")
    if any(isinstance(task.goal, ArrayPredicate) for task in rules.tasks):
        plain = replace(rules, tasks=without_array_predicates(rules.tasks))
        inner = make_worlds(plain, count, engine, vectorization, worlds_per_worker, timeout)
        return CustomTaskWorlds(inner, rules.tasks, count, rules.env.seats)
    if vectorization == "serial" or (vectorization is None and engine == "native"):
        return _local_worlds(engine, rules, range(count), usable_cores())

    _get_ready(engine)
    cores, local = usable_cores(), functools.partial(_local_worlds, engine, rules)
    make_worker: functools.partial = functools.partial(ProcessWorker, local)
    if vectorization == "ray":
        from nmmo_sim.vector.ray_workers import RayWorker, connect

        cores, make_worker = connect(cores), functools.partial(RayWorker, local)
    workers = min(math.ceil(count / worlds_per_worker), cores)
    bounds = [count * worker // workers for worker in range(workers + 1)]
    return DistributedWorlds(make_worker, [range(low, high) for low, high in pairwise(bounds)], timeout)


def camera_of(worlds: Any) -> Camera:
    """On the first of some worlds that were made with serial vectorization."""
    if isinstance(worlds, CustomTaskWorlds):
        return camera_of(worlds.worlds)
    from nmmo_sim.native.worlds import NativeWorlds

    if isinstance(worlds, NativeWorlds):
        from nmmo_sim.native.output.packets import NativeCamera

        return NativeCamera(worlds)
    from nmmo_sim.reference.packets import NmmoCamera

    return NmmoCamera(worlds)
