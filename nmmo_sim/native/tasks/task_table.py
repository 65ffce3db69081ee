"""Turning tasks into a table of numbers that device functions can evaluate.

A task's goal is a tree of sums, products, thresholds and clips, whose leaves are predicates and constants. Each node
becomes one `Term`, and a task's terms are stored in postfix order: the parts come before what combines them.
"""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.game import MAP_MIDDLE, Event, Item, Material, Skill
from nmmo_sim.tasks.definition import (
    ITEM_EVENTS,
    REWARD_TO,
    Clip,
    Goal,
    Predicate,
    Product,
    Sum,
    Task,
    Threshold,
    walk_goal,
)
from nmmo_sim.worlds import WorldConfig


class Op(IntEnum):
    """What a term computes. The order matters, because `predicate_value` tells the groups apart by comparisons."""

    # Counted from the team's events
    EVENTS = auto()
    HITS = auto()
    KILLS = auto()
    QUANTITY = auto()
    GOLD_IN = auto()
    GOLD_OUT = auto()
    PROFIT = auto()
    # The same for every team
    CONSTANT = auto()
    TICK = auto()
    # Read from the members' last views
    SEES_TILE = auto()
    SEES_TARGET = auto()
    FREE_SPACE = auto()
    # Read from how many of the targets are alive
    ALL_ALIVE = auto()
    FRACTION_ALIVE = auto()
    FRACTION_DEAD = auto()
    ONE_MINUS_FRACTION_ALIVE = auto()  # nmmo has both this and FRACTION_DEAD, and they round differently.
    PROTECTS = auto()
    # Read from the members' positions
    TOGETHER = auto()
    NEARNESS = auto()
    # Summed over the living members
    ON_TILE = auto()
    TRAVELED = auto()
    LEVELS_GAINED = auto()
    EXPERIENCE = auto()
    GOLD = auto()
    OWNED = auto()
    EQUIPPED = auto()
    ARMED = auto()
    # Combining the terms before
    SUM = auto()
    PRODUCT = auto()
    THRESHOLD = auto()
    CLIP = auto()


class Target(IntEnum):
    """The team that a predicate is about. Except for OTHERS, the value is added to the number of the task's team."""

    SELF = 0
    NEXT = 1
    PREVIOUS = -1
    OTHERS = 2


class Term(NamedTuple):
    """One node of a task's goal. Each `Op` uses only some of the fields."""

    op: int
    # The Item, Skill, Material or Target that it is about, the sign of a victim's id, or how many parts it combines
    kind: int = 0
    event: int = 0
    level: float = 0  # the lowest that counts, the free space needed, a threshold, or a clip's lower limit
    # How much completes it, the progress for arriving in NEARNESS, a constant's value, or a clip's upper limit
    amount: float = 1
    row: float = 0
    col: float = 0
    leaders_only: int = 0  # whether the targets are only the teams' leaders
    seize_bonus: float = 0
    ticks: float = 0  # for which a tile is to be held
    by_level: int = 0  # whether the game's level of difficulty replaces `ticks` in NEARNESS, or `amount` in KILLS


TERM_DTYPE = np.dtype([(name, "i8" if kind is int else "f8") for name, kind in Term.__annotations__.items()])


class TaskTable(NamedTuple):
    """All of an engine's tasks, as arrays that a kernel can take."""

    terms: np.ndarray  # records of TERM_DTYPE
    starts: np.ndarray  # Task i has the terms from starts[i] up to starts[i + 1].
    cumulative_weights: np.ndarray  # [2, tasks]: to draw a task for an agent, and to draw one for a team


_TARGETS = {
    "my_team_leader": Target.SELF,
    "left_team": Target.NEXT,
    "left_team_leader": Target.NEXT,
    "right_team": Target.PREVIOUS,
    "right_team_leader": Target.PREVIOUS,
    "all_foes": Target.OTHERS,
    "all_foe_leaders": Target.OTHERS,
}
_ENUM_OF_ARGUMENT: dict[str, Any] = {"item": Item, "skill": Skill, "combat_style": Skill, "tile_type": Material}
_GOLD_OPS = {"HoardGold": Op.GOLD, "EarnGold": Op.GOLD_IN, "SpendGold": Op.GOLD_OUT, "MakeProfit": Op.PROFIT}
# The direction of each quadrant from the middle, in rows and in columns
_QUADRANT_SIGNS = {"first": (1, 1), "second": (-1, 1), "third": (-1, -1), "fourth": (1, -1)}
# nmmo's defaults for the progress that a team earns by reaching a tile, and by seizing it
_TILE_PROGRESS_BONUS = 0.4
_CENTRE_PROGRESS_BONUS = 0.3
_SEIZE_BONUS = 0.3


def _target_name(args: Mapping[str, Any]) -> str:
    """Return whom a predicate is about, such as "all_foes", or "" if it names nobody."""
    return args.get("target") or args.get("target_protect") or ""


def _kind(args: Mapping[str, Any]) -> int:
    """Return a predicate's `Term.kind`: the item, skill or material that it names, or else its target."""
    for argument, enum in _ENUM_OF_ARGUMENT.items():
        if argument in args:
            return enum[args[argument].upper()]
    target = _target_name(args)
    return _TARGETS[target] if target else Target.SELF


def _seizing_term(args: Mapping[str, Any], row: float, col: float, default_progress_bonus: float) -> Term:
    """Return the term for seizing a tile. Only a hill can be seized, so any other tile gives just the first bonus."""
    return Term(
        Op.NEARNESS,
        row=row,
        col=col,
        ticks=args["num_ticks"],
        amount=args.get("progress_bonus", default_progress_bonus),
        seize_bonus=args.get("seize_bonus", _SEIZE_BONUS),
    )


def _predicate_term(predicate: Predicate, task: Task, world_config: WorldConfig) -> Term:
    """Return the term for one of nmmo's predicates, by its name and arguments."""
    name = predicate.name
    args: Any = predicate.args
    kind = _kind(args)
    level = args.get("level", 0)
    if name in ITEM_EVENTS:
        return Term(Op.QUANTITY, kind, event=ITEM_EVENTS[name], level=level, amount=args["quantity"])
    if name in _GOLD_OPS:
        return Term(_GOLD_OPS[name], amount=args["amount"])
    match name:
        case "Success":
            return Term(Op.CONSTANT)
        case "TickGE":
            return Term(Op.TICK, amount=args.get("num_tick", world_config.env.max_episode_length))
        case "CanSeeTile":
            return Term(Op.SEES_TILE, kind)
        case "CanSeeAgent" | "CanSeeGroup":
            return Term(Op.SEES_TARGET, kind)
        case "StayAlive":
            return Term(Op.ALL_ALIVE, kind)
        case "AllDead":
            return Term(Op.ONE_MINUS_FRACTION_ALIVE, kind)
        case "CheckAgentStatus":
            return Term(Op.FRACTION_ALIVE if args["status"] == "alive" else Op.FRACTION_DEAD, kind)
        case "ProtectLeader":
            return Term(Op.PROTECTS, kind)
        case "AllMembersWithinRange" if task.reward_to == "team" and args["dist"] > 0:
            return Term(Op.TOGETHER, amount=args["dist"])
        case "AllMembersWithinRange":  # A living agent is always within range of itself.
            return Term(Op.ALL_ALIVE, kind) if args["dist"] >= 0 else Term(Op.CONSTANT, amount=0)
        case "OccupyTile":
            return Term(Op.ON_TILE, row=args["row"], col=args["col"])
        case "DistanceTraveled":
            return Term(Op.TRAVELED, amount=args["dist"])
        case "AttainSkill":
            if level <= 1:
                return Term(Op.CONSTANT)
            return Term(Op.LEVELS_GAINED, kind, amount=args["num_agent"] * (level - 1))
        case "GainExperience":
            return Term(Op.EXPERIENCE, kind, amount=args["experience"] * args["num_agent"])
        case "CountEvent":
            return Term(Op.EVENTS, event=Event[args["event"]], amount=args["N"])
        case "ScoreHit":
            return Term(Op.HITS, kind, amount=args["N"])
        case "DefeatEntity":
            sign_of_id = 1 if args["agent_type"] == "player" else -1
            return Term(Op.KILLS, sign_of_id, level=level, amount=args["num_agent"])
        case "InventorySpaceGE":
            return Term(Op.FREE_SPACE, level=args["space"])
        case "OwnItem":
            return Term(Op.OWNED, kind, level=level, amount=args["quantity"])
        case "EquipItem":
            return Term(Op.EQUIPPED, kind, level=level, amount=args["num_agent"])
        case "FullyArmed":
            return Term(Op.ARMED, kind, level=level, amount=args["num_agent"])
        case "SeizeTile":
            return _seizing_term(args, args["row"], args["col"], _TILE_PROGRESS_BONUS)
        case "SeizeCenter" | "SeizeQuadCenter":
            row_sign, col_sign = _QUADRANT_SIGNS.get(args.get("quadrant", ""), (0, 0))
            offset = world_config.env.map_size // 4
            row, col = MAP_MIDDLE + row_sign * offset, MAP_MIDDLE + col_sign * offset
            return _seizing_term(args, row, col, _CENTRE_PROGRESS_BONUS)
        case "ProgressTowardCenter":
            return Term(Op.NEARNESS, row=MAP_MIDDLE, col=MAP_MIDDLE)
    raise AssertionError(f"no term for {name}")


def _term(goal: Goal, task: Task, world_config: WorldConfig) -> Term:
    """Return the term for one node of a task's goal, without its parts."""
    match goal:
        case Predicate():
            term = _predicate_term(goal, task, world_config)
            is_games_own_task = task.shown_as is not None
            return term._replace(
                leaders_only="leader" in _target_name(goal.args),
                by_level=is_games_own_task and term.op in (Op.KILLS, Op.NEARNESS),
            )
        case Sum(parts):
            return Term(Op.SUM, len(parts))
        case Product(parts):
            return Term(Op.PRODUCT, len(parts))
        case Threshold(_, level):
            return Term(Op.THRESHOLD, level=level)
        case Clip(_, low, high):
            return Term(Op.CLIP, level=low, amount=high)
    assert isinstance(goal, int | float), "custom predicates are dealt with before the engine"
    return Term(Op.CONSTANT, amount=goal)


def _cumulative_weights(world_config: WorldConfig, reward_to: str) -> np.ndarray:
    """Return the cumulative probabilities of all the tasks, when one is drawn for an "agent" or for a "team"."""
    drawable = world_config.drawable_tasks(reward_to)
    probs = np.zeros(len(world_config.tasks))
    if not any(world_config.tasks[index].weight for index in drawable):
        return probs
    probs[drawable] = world_config.task_probs(reward_to)
    cumulative = np.cumsum(probs)
    return cumulative / cumulative[-1]  # NumPy's `choice` normalizes a second time too.


def compile_tasks(world_config: WorldConfig) -> TaskTable:
    """Return the table of an engine's tasks."""
    terms: list[tuple[Any, ...]] = []
    starts = [0]
    for task in world_config.tasks:
        terms += [tuple(_term(goal, task, world_config)) for goal in walk_goal(task.goal)]
        starts.append(len(terms))
    return TaskTable(
        terms=np.array(terms, TERM_DTYPE),
        starts=np.array(starts, np.int64),
        cumulative_weights=np.stack([_cumulative_weights(world_config, reward_to) for reward_to in REWARD_TO]),
    )
