"""Making worlds: the choice of engine and of vectorization.

An engine is imported only when it is chosen, because one loads Numba and the other needs the nmmo package.
"""

import functools
import importlib
import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from nmmo_common.compute.cores import usable_cores
from nmmo_common.errors import UserError
from nmmo_sim.game import EntityColumn
from nmmo_sim.games.checks import engine_problems
from nmmo_sim.games.definition import Winners
from nmmo_sim.own_games.checks import require_nmmo_can_play
from nmmo_sim.settings import Engine, HostVectorization
from nmmo_sim.tasks.custom_tasks import CustomTaskWorlds, without_array_predicates
from nmmo_sim.tasks.definition import ArrayPredicate, NmmoSpec
from nmmo_sim.vector.process_workers import ProcessWorker
from nmmo_sim.vector.workers import ANSWER_SECONDS, DistributedWorlds, Worker
from nmmo_sim.worlds import Camera, WorldConfig, WorldOverview, Worlds

# The end of a sentence about a task that the native engine cannot run.
NMMO_ONLY = (
    "runs only in the real nmmo. Pass --engine nmmo, or write it as a composite or as a predicate over arrays "
    "(docs/guide/curriculum.md)."
)


def make_worlds(
    world_config: WorldConfig,
    count: int,
    engine: Engine = "native",
    vectorization: HostVectorization | None = None,
    worlds_per_worker: int = 1,
    timeout: float = ANSWER_SECONDS,
) -> Worlds:
    """Return worlds on the CPU, each of which stands idle until a step starts it.

    Args:
        world_config: The tasks and the settings.
        count: How many worlds to make.
        engine: "native", or "nmmo" for the real nmmo package.
        vectorization: Where the worlds are: in this process ("serial"), in others ("multiprocessing") or in Ray actors
            ("ray"). By default the native engine runs on threads of this process, and nmmo in a process for each core.
        worlds_per_worker: How many worlds a worker holds. It holds more if there would be more workers than cores.
        timeout: The seconds after which a worker that has not answered is replaced.
    """
    require_playable(world_config, engine)
    if engine == "native":
        _refuse_nmmo_specs(world_config)

    if any(isinstance(task.goal, ArrayPredicate) for task in world_config.tasks):
        plain_config = replace(world_config, tasks=without_array_predicates(world_config.tasks))
        plain_worlds = make_worlds(plain_config, count, engine, vectorization, worlds_per_worker, timeout)
        return CustomTaskWorlds(plain_worlds, world_config.tasks, count, world_config.env.seats)

    if vectorization == "serial" or (vectorization is None and engine == "native"):
        return _make_local_worlds(engine, world_config, range(count), threads=usable_cores())

    make_worker, cores = _prepare_workers(engine, world_config, on_ray=vectorization == "ray")
    num_workers = min(math.ceil(count / worlds_per_worker), cores)
    bounds = [count * worker // num_workers for worker in range(num_workers + 1)]
    return DistributedWorlds(make_worker, [range(first, end) for first, end in pairwise(bounds)], timeout)


def require_playable(world_config: WorldConfig, engine: Engine) -> None:
    """Raise a UserError if an engine cannot play these worlds."""
    problem = next(engine_problems(world_config.env, native=engine == "native"), None)
    if problem:
        raise UserError(problem)
    world_config.require_tasks()
    if engine == "nmmo":
        require_own_games_fit_nmmo(world_config)
    if any(isinstance(task.goal, ArrayPredicate) for task in world_config.tasks):
        _refuse_winners_by_progress(world_config)


def require_own_games_fit_nmmo(world_config: WorldConfig) -> None:
    """Raise a UserError if the real nmmo would not play one of the user's own games as it is written."""
    own_names = {own.game.name for own in world_config.env.own_games.values()}
    for setup in world_config.setups:
        if setup.game.name in own_names:
            require_nmmo_can_play(setup.game)


def _refuse_winners_by_progress(world_config: WorldConfig) -> None:
    """Refuse a game whose winners may depend on drawn tasks, since an engine does not see those that are in Python."""
    for setup in world_config.setups:
        game = setup.game
        if game.goal is None and not game.teams and game.winners not in (Winners.NONE, Winners.SURVIVORS):
            raise UserError(
                f"{game.name} judges its winners before the tasks whose predicates are in Python, and would see no "
                "progress on those. Choose other tasks."
            )


def _refuse_nmmo_specs(world_config: WorldConfig) -> None:
    """Raise a UserError if there are tasks that only the real nmmo can run."""
    nmmo_only = [task for task in world_config.tasks if isinstance(task.goal, NmmoSpec)]
    if nmmo_only:
        labels = ", ".join(dict.fromkeys(task.label for task in nmmo_only))
        raise UserError(f"The predicate of {nmmo_only[0].name} (and of any task with {labels}) {NMMO_ONLY}")


def _make_local_worlds(engine: Engine, world_config: WorldConfig, numbers: range, threads: int = 1) -> Worlds:
    """Return the worlds with these numbers, in the calling process."""
    if engine == "nmmo":
        from nmmo_sim.reference.worlds import NmmoWorlds

        return NmmoWorlds(world_config, numbers)

    from nmmo_sim.native.worlds import NativeWorlds

    return NativeWorlds(world_config, numbers, threads)


def _prepare_workers(engine: Engine, world_config: WorldConfig, on_ray: bool) -> tuple[Callable[[range], Worker], int]:
    """Return a function that starts a worker for some worlds, and how many cores the workers have in all."""
    # Compile once, or find that nmmo is missing, before there are workers that would each do so.
    if engine == "nmmo":
        importlib.import_module("nmmo_sim.reference.package")
    else:
        from nmmo_sim.native.kernels import load_kernels

        load_kernels()

    make_own_worlds = functools.partial(_make_local_worlds, engine, world_config)
    if not on_ray:
        return functools.partial(ProcessWorker, make_own_worlds), usable_cores()

    from nmmo_sim.vector.ray_workers import RayWorker, connect_to_ray

    cluster_cores = connect_to_ray(local_cores=usable_cores())
    return functools.partial(RayWorker, make_own_worlds), cluster_cores


def overviews_of(worlds: Any) -> list[WorldOverview]:
    """Return the whole of each of some worlds from `make_worlds`, with its entities in the order of their ids."""
    if isinstance(worlds, CustomTaskWorlds):
        return overviews_of(worlds.worlds)
    return [
        overview._replace(entities=overview.entities[overview.entities[:, EntityColumn.ID].argsort()])
        for overview in worlds.overviews()
    ]


def camera_of(worlds: Any) -> Camera:
    """Return a camera on the first of some worlds, which must have been made with serial vectorization."""
    if isinstance(worlds, CustomTaskWorlds):
        return camera_of(worlds.worlds)

    from nmmo_sim.native.worlds import NativeWorlds

    if isinstance(worlds, NativeWorlds):
        from nmmo_sim.native.output.packets import NativeCamera

        return NativeCamera(worlds)

    from nmmo_sim.reference.packets import NmmoCamera

    return NmmoCamera(worlds)
