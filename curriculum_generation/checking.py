"""Finding bad tasks: by working out what progress is possible, and by playing each for a few ticks."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product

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
_GAME_FOR = {"agent": EnvSettings(num_maps=1), "team": EnvSettings(game="team_tasks", team_size=8, num_maps=1)}
_GROUPS_FOR = {
    "HarvestItem": ("weapon", "ammo", "consumable"),
    "ConsumeItem": ("consumable",),
    "FireAmmo": ("ammo",),
    "EquipItem": ("armor", "weapon", "tool", "ammo"),
}


def _obstacle(predicate: Predicate, env: EnvSettings) -> tuple[float, str] | None:
    """The most that a predicate can reach, and why, if that is less than 1. With a `team_size`, it is a team's."""
    name, args, members = predicate.name, predicate.args, env.team_size or 1
    level, agents, horizon = args.get("level", 0), args.get("num_agent", 1), env.max_episode_length
    if name == "AttainSkill" and level > 1 and agents * (level - 1) > members * (MAX_LEVEL - 1):
        return members * (MAX_LEVEL - 1) / (agents * (level - 1)), f"one agent's skill stops at level {MAX_LEVEL}"
    if level > MAX_LEVEL:
        return 0, f"the highest level is {MAX_LEVEL}"
    if name in _GROUPS_FOR and not any(Item[args["item"].upper()] in ITEM_GROUPS[g] for g in _GROUPS_FOR[name]):
        return 0, f"{name} never happens to a {args['item']}"
    if name in ("EquipItem", "FullyArmed") and agents > members:
        limit = "a team has no more" if members > 1 else "an agent plays alone"
        return (
            members / agents,
            f"num_agent is above {members}, and {limit}",
        )
    if name == "TickGE" and args.get("num_tick", 0) > horizon:
        return horizon / args["num_tick"], f"an episode has {horizon} ticks"
    if name == "OccupyTile" and any(v != int(v) or abs(v - MAP_MIDDLE) > env.map_size // 2 for v in args.values()):
        return 0, f"rows and columns run from {MAP_MIDDLE - env.map_size // 2} to {MAP_MIDDLE + env.map_size // 2}"
    if name == "DistanceTraveled" and args["dist"] > members * env.map_size:
        return members * env.map_size / args["dist"], f"the map is {env.map_size} tiles across"
    if name == "InventorySpaceGE" and args["space"] > INVENTORY_SIZE:
        return 0, f"an inventory has {INVENTORY_SIZE} places"
    if name.startswith("Seize") or args.get("event") == "SEIZE_TILE":
        bonus = 0 if name == "CountEvent" else args.get("progress_bonus", 0.4 if name == "SeizeTile" else 0.3)
        return min(bonus, 1), "a game that draws its tasks has no tile to seize"
    return None


def progress_range(goal: Goal, env: EnvSettings) -> tuple[float, float]:
    """Bounds on a goal's value, taking its predicates as independent."""
    match goal:
        case Predicate(name, args):
            given = name == "Success" or (name == "AttainSkill" and args["level"] <= 1)
            given |= name == "InventorySpaceGE" and args["space"] <= 0
            return float(given), (_obstacle(goal, env) or (1.0,))[0]
        case Sum(parts) | Product(parts):
            low = high = float(isinstance(goal, Product))
            for part in parts:
                pairs = product((low, high), progress_range(part, env))
                ends = [a + b if isinstance(goal, Sum) else a * b for a, b in pairs]
                low, high = min(ends), max(ends)
            return low, high
        case Threshold(part, level):
            low, high = progress_range(part, env)
            return float(low >= level), float(high >= level)
        case Clip(part, least, most):
            low, high = progress_range(part, env)
            return max(min(low, most), least), max(min(high, most), least)
        case ArrayPredicate() | NmmoSpec():
            return 0.0, 1.0
    return goal, goal


def _impossibility(task: Task, env: EnvSettings) -> str | None:
    low, high = progress_range(task.goal, env)
    if low >= 1:
        return "it is complete whatever the agent does."
    if high >= 1:
        return None
    obstacles = [_obstacle(term, env) for term in walk_goal(task.goal) if isinstance(term, Predicate)]
    reasons = "; ".join(dict.fromkeys(obstacle[1] for obstacle in obstacles if obstacle))
    return f"it can never be completed: {reasons or f'its terms come to {high!r} at most'}."


def _play(tasks: Sequence[Task], engine: Engine) -> None:
    """The tasks are of one kind. Each is given several times where there are seats for it, and once at least."""
    env = _GAME_FOR[tasks[0].reward_to]
    teams = env.setups[0].num_teams
    count = math.ceil(len(tasks) / teams)
    seats = np.resize(np.arange(len(tasks)), (count, teams)).repeat(MAX_AGENTS // teams, axis=1)
    rules = WorldConfig([replace(task, weight=1) for task in tasks], env)
    with closing(make_worlds(rules, count, engine, "serial")) as worlds:
        frame, rng = (
            worlds.step(NO_ACTIONS, {i: EpisodeStart(i, 1, seats[i]) for i in range(count)}),
            np.random.default_rng(0),
        )
        for _ in range(CHECK_TICKS):
            frame = worlds.step(forager(frame.select(~frame.ended), rng), {})
            if len(lost := frame.agents["task"][np.isnan(frame.agents["task_reward"])]):
                raise TaskFailed(rules.tasks[lost[0]], "its progress is NaN.")


def _failures(tasks: Sequence[Task], engine: Engine) -> Iterator[tuple[str, str]]:
    try:
        if tasks:
            _play(tasks, engine)
    except TaskFailed as failure:
        yield failure.task.name, failure.reason
        yield from _failures([task for task in tasks if task.name != failure.task.name], engine)
    except UserError:
        raise
    except Exception as error:  # nmmo does not say whose predicate it was, so halve the tasks until that is plain
        if not any(isinstance(task.goal, NmmoSpec) for task in tasks):
            raise
        if len(tasks) == 1:
            yield tasks[0].name, f"its predicate raised {describe_failure(error)}."
        else:
            yield from _failures(tasks[: len(tasks) // 2], engine)
            yield from _failures(tasks[len(tasks) // 2 :], engine)


def check_tasks(tasks: Sequence[Task], engine: Engine) -> dict[str, str]:
    """Why each bad task is bad, by name."""
    problems = {task.name: reason for task in tasks if (reason := _impossibility(task, _GAME_FOR[task.reward_to]))}
    if engine == "native":
        problems |= {task.name: f"it {NMMO_ONLY}" for task in tasks if isinstance(task.goal, NmmoSpec)}
    for kind in _GAME_FOR:
        problems |= _failures([task for task in tasks if task.name not in problems and task.reward_to == kind], engine)
    return problems
