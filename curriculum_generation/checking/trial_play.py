"""Playing tasks for a few ticks, to find those whose predicates fail."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure
from nmmo_sim.scripted.drivers import forager
from nmmo_sim.settings import Engine, EnvSettings
from nmmo_sim.tasks.custom_tasks import TaskFailed
from nmmo_sim.tasks.definition import NmmoSpec, Task
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig

CHECK_TICKS = 16


def failures_in_play(tasks: Sequence[Task], env: EnvSettings, engine: Engine) -> Iterator[tuple[str, str]]:
    """Yield the name of each task whose predicate fails when it is played, and how it fails."""
    if not tasks:
        return
    try:
        _play(tasks, env, engine)
    except TaskFailed as failure:
        yield failure.task.name, failure.reason
        yield from failures_in_play([task for task in tasks if task.name != failure.task.name], env, engine)
    except UserError:
        raise
    except Exception as error:
        if not any(isinstance(task.goal, NmmoSpec) for task in tasks):
            raise
        # nmmo does not say whose predicate raised the error, so the tasks are halved until that is plain.
        if len(tasks) == 1:
            yield tasks[0].name, f"its predicate raised {describe_failure(error)}."
        else:
            half = len(tasks) // 2
            yield from failures_in_play(tasks[:half], env, engine)
            yield from failures_in_play(tasks[half:], env, engine)


def _play(tasks: Sequence[Task], env: EnvSettings, engine: Engine) -> None:
    """Play each of some tasks for a few ticks. They are all of the kind that the game draws."""
    num_teams = env.setups[0].num_teams
    num_worlds = math.ceil(len(tasks) / num_teams)
    # The tasks are dealt out to the teams, and dealt again until every team has one.
    task_of_team = np.resize(np.arange(len(tasks)), (num_worlds, num_teams))
    task_of_agent = task_of_team.repeat(env.num_agents // num_teams, axis=1)
    starts = {world: EpisodeStart(seed=world, map_id=1, tasks=task_of_agent[world]) for world in range(num_worlds)}

    world_config = WorldConfig([replace(task, weight=1) for task in tasks], env)
    rng = np.random.default_rng(0)
    with closing(make_worlds(world_config, num_worlds, engine, "serial")) as worlds:
        frame = worlds.step(NO_ACTIONS, starts)
        for _ in range(CHECK_TICKS):
            if frame.ended.all():
                break
            frame = worlds.step(forager(frame.select(~frame.ended), rng), {})
            tasks_with_nan = frame.agents["task"][np.isnan(frame.agents["task_reward"])]
            if len(tasks_with_nan) > 0:
                raise TaskFailed(world_config.tasks[tasks_with_nan[0]], "its progress is NaN.")
