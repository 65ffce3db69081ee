"""Finding bad tasks: by working out what progress is possible, and by playing each for a few ticks.

limits.py says how much of anything a game's rules allow, bounds.py turns that into bounds on a goal's value, and
trial_play.py plays the tasks.
"""

from collections.abc import Mapping, Sequence

from curriculum_generation.checking.bounds import why_trivial_or_impossible
from curriculum_generation.checking.limits import GameLimits
from curriculum_generation.checking.trial_play import CHECK_TICKS, failures_in_play
from nmmo_sim.settings import Engine, EnvSettings
from nmmo_sim.tasks.definition import NmmoSpec, Task
from nmmo_sim.vector.engines import NMMO_ONLY

__all__ = ["CHECK_TICKS", "GAME_FOR", "check_tasks"]

GAME_FOR = {"agent": "tasks", "team": "team_tasks"}  # the game that draws a task, by the task's `reward_to`


def check_tasks(tasks: Sequence[Task], engine: Engine, env_for: Mapping[str, EnvSettings]) -> dict[str, str]:
    """Return why each bad task is bad, by its name: it is trivial, it is impossible, or its predicate fails.

    `env_for` has the settings under which to check, for each `reward_to` of the tasks.
    """
    problems = {}
    for reward_to, env in env_for.items():
        [setup] = env.setups
        limits = GameLimits(setup)
        to_play = []
        for task in tasks:
            if task.reward_to != reward_to:
                continue
            is_switched_off = task.weight == 0
            reason = None if is_switched_off else why_trivial_or_impossible(task.goal, limits)
            if engine == "native" and isinstance(task.goal, NmmoSpec):
                problems[task.name] = f"it {NMMO_ONLY}"
            elif reason:
                problems[task.name] = reason
            else:
                to_play.append(task)
        problems.update(failures_in_play(to_play, env, engine))
    return problems
