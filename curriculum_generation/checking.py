"""Finding bad tasks: by working out what progress is possible, and by playing each for a few ticks."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure
from nmmo_sim.game import INVENTORY_SIZE, ITEM_GROUPS, MAP_MIDDLE, MAX_AGENTS, MAX_LEVEL, Item
from nmmo_sim.scripted.drivers import forager
from nmmo_sim.settings import Engine, EnvSettings
from nmmo_sim.tasks.custom_tasks import TaskFailed
from nmmo_sim.tasks.definition import (
    ArrayPredicate,
    Clip,
    Goal,
    NmmoSpec,
    Predicate,
    Product,
    Sum,
    Task,
    Threshold,
    walk_goal,
)
from nmmo_sim.vector.engines import NMMO_ONLY, make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig

CHECK_TICKS = 16

# The game in which tasks are checked, by whom they are for.
_ENV_FOR = {"agent": EnvSettings(num_maps=1), "team": EnvSettings(game="team_tasks", team_size=8, num_maps=1)}

# The groups of items to which a predicate's event can happen.
_ITEM_GROUPS_FOR = {
    "HarvestItem": ("weapon", "ammo", "consumable"),
    "ConsumeItem": ("consumable",),
    "FireAmmo": ("ammo",),
    "EquipItem": ("armor", "weapon", "tool", "ammo"),
}


def check_tasks(tasks: Sequence[Task], engine: Engine) -> dict[str, str]:
    """Return why each bad task is bad, by its name: it is trivial, it is impossible, or its predicate fails."""
    problems = {}
    for task in tasks:
        reason = _why_trivial_or_impossible(task, _ENV_FOR[task.reward_to])
        if reason:
            problems[task.name] = reason
    if engine == "native":
        problems |= {task.name: f"it {NMMO_ONLY}" for task in tasks if isinstance(task.goal, NmmoSpec)}
    for reward_to in _ENV_FOR:
        to_play = [task for task in tasks if task.name not in problems and task.reward_to == reward_to]
        problems.update(_failures_in_play(to_play, engine))
    return problems


def _why_trivial_or_impossible(task: Task, env: EnvSettings) -> str | None:
    low, high = progress_range(task.goal, env)
    if low >= 1:
        return "it is complete whatever the agent does."
    if high >= 1:
        return None
    ceilings = [_ceiling(term, env) for term in walk_goal(task.goal) if isinstance(term, Predicate)]
    reasons = list(dict.fromkeys(ceiling.reason for ceiling in ceilings if ceiling))
    if not reasons:
        reasons = [f"its terms come to {high!r} at most"]
    return f"it can never be completed: {'; '.join(reasons)}."


def progress_range(goal: Goal, env: EnvSettings) -> tuple[float, float]:
    """Return bounds on a goal's value by interval arithmetic, which takes its predicates to be independent."""
    match goal:
        case Predicate():
            ceiling = _ceiling(goal, env)
            low = 1.0 if _is_always_complete(goal) else 0.0
            high = ceiling.progress if ceiling else 1.0
            return low, high
        case Sum(parts):
            return _combined_range(parts, env, operator.add, identity=0.0)
        case Product(parts):
            return _combined_range(parts, env, operator.mul, identity=1.0)
        case Threshold(part, level):
            low, high = progress_range(part, env)
            return float(low >= level), float(high >= level)
        case Clip(part, clip_low, clip_high):
            low, high = progress_range(part, env)
            return max(min(low, clip_high), clip_low), max(min(high, clip_high), clip_low)
        case ArrayPredicate() | NmmoSpec():
            return 0.0, 1.0
    return goal, goal  # Any other goal is a number.


def _combined_range(
    parts: Sequence[Goal], env: EnvSettings, combine: Callable[[float, float], float], identity: float
) -> tuple[float, float]:
    """Return bounds on the sum or the product of some goals. A factor may be negative, so all four ends are tried."""
    bounds = (identity, identity)
    for part in parts:
        ends = [combine(a, b) for a, b in product(bounds, progress_range(part, env))]
        bounds = (min(ends), max(ends))
    return bounds


def _is_always_complete(predicate: Predicate) -> bool:
    if predicate.name == "AttainSkill":
        return predicate.args["level"] <= 1
    if predicate.name == "InventorySpaceGE":
        return predicate.args["space"] <= 0
    return predicate.name == "Success"


class _Ceiling(NamedTuple):
    """The most progress that a predicate can reach, and why it can reach no more."""

    progress: float
    reason: str


def _ceiling(predicate: Predicate, env: EnvSettings) -> _Ceiling | None:
    """Return what keeps a predicate from completion, if anything does. In a game of teams, a whole team counts."""
    team_size = env.team_size or 1
    return _level_or_item_ceiling(predicate, team_size) or _time_or_map_ceiling(predicate, team_size, env)


def _level_or_item_ceiling(predicate: Predicate, team_size: int) -> _Ceiling | None:
    name = predicate.name
    args = predicate.args
    level = args.get("level", 0)
    num_agents = args.get("num_agent", 1)

    if name == "AttainSkill" and level > 1:
        levels_needed = num_agents * (level - 1)
        levels_possible = team_size * (MAX_LEVEL - 1)
        if levels_needed > levels_possible:
            return _Ceiling(levels_possible / levels_needed, f"one agent's skill stops at level {MAX_LEVEL}")
    if level > MAX_LEVEL:
        return _Ceiling(0, f"the highest level is {MAX_LEVEL}")
    if name in _ITEM_GROUPS_FOR:
        item = Item[args["item"].upper()]
        if not any(item in ITEM_GROUPS[group] for group in _ITEM_GROUPS_FOR[name]):
            return _Ceiling(0, f"{name} never happens to a {args['item']}")
    if name in ("EquipItem", "FullyArmed") and num_agents > team_size:
        limit = "a team has no more" if team_size > 1 else "an agent plays alone"
        return _Ceiling(team_size / num_agents, f"num_agent is above {team_size}, and {limit}")
    if name == "InventorySpaceGE" and args["space"] > INVENTORY_SIZE:
        return _Ceiling(0, f"an inventory has {INVENTORY_SIZE} places")
    return None


def _time_or_map_ceiling(predicate: Predicate, team_size: int, env: EnvSettings) -> _Ceiling | None:
    name = predicate.name
    args = predicate.args
    horizon = env.max_episode_length

    if name == "TickGE" and args.get("num_tick", 0) > horizon:
        return _Ceiling(horizon / args["num_tick"], f"an episode has {horizon} ticks")
    if name == "OccupyTile":
        first = MAP_MIDDLE - env.map_size // 2
        last = MAP_MIDDLE + env.map_size // 2
        if not all(value == int(value) and first <= value <= last for value in args.values()):
            return _Ceiling(0, f"rows and columns run from {first} to {last}")
    if name == "DistanceTraveled" and args["dist"] > team_size * env.map_size:
        return _Ceiling(team_size * env.map_size / args["dist"], f"the map is {env.map_size} tiles across")

    no_hill = "a game that draws its tasks has no tile to seize"
    if args.get("event") == "SEIZE_TILE":
        return _Ceiling(0, no_hill)
    if name.startswith("Seize"):
        # Only the bonus for coming near can be earned. These are nmmo's defaults for it.
        default_bonus = 0.4 if name == "SeizeTile" else 0.3
        return _Ceiling(min(args.get("progress_bonus", default_bonus), 1), no_hill)
    return None


def _failures_in_play(tasks: Sequence[Task], engine: Engine) -> Iterator[tuple[str, str]]:
    """Yield the name of each task whose predicate fails when it is played, and how it fails."""
    if not tasks:
        return
    try:
        _play(tasks, engine)
    except TaskFailed as failure:
        yield failure.task.name, failure.reason
        yield from _failures_in_play([task for task in tasks if task.name != failure.task.name], engine)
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
            yield from _failures_in_play(tasks[:half], engine)
            yield from _failures_in_play(tasks[half:], engine)


def _play(tasks: Sequence[Task], engine: Engine) -> None:
    """Play each of some tasks for a few ticks. They are all for agents, or all for teams."""
    env = _ENV_FOR[tasks[0].reward_to]
    num_teams = env.setups[0].num_teams
    num_worlds = math.ceil(len(tasks) / num_teams)
    # The tasks are dealt out to the teams, and dealt again until every team has one.
    task_of_team = np.resize(np.arange(len(tasks)), (num_worlds, num_teams))
    task_of_agent = task_of_team.repeat(MAX_AGENTS // num_teams, axis=1)
    starts = {world: EpisodeStart(seed=world, map_id=1, tasks=task_of_agent[world]) for world in range(num_worlds)}

    world_config = WorldConfig([replace(task, weight=1) for task in tasks], env)
    rng = np.random.default_rng(0)
    with closing(make_worlds(world_config, num_worlds, engine, "serial")) as worlds:
        frame = worlds.step(NO_ACTIONS, starts)
        for _ in range(CHECK_TICKS):
            frame = worlds.step(forager(frame.select(~frame.ended), rng), {})
            tasks_with_nan = frame.agents["task"][np.isnan(frame.agents["task_reward"])]
            if len(tasks_with_nan) > 0:
                raise TaskFailed(world_config.tasks[tasks_with_nan[0]], "its progress is NaN.")
