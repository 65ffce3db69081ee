"""Tasks compiled to a table of terms, each task in postfix order."""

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
    # Counted from events
    EVENTS = auto()
    HITS = auto()
    KILLS = auto()
    QUANTITY = auto()
    GOLD_IN = auto()
    GOLD_OUT = auto()
    PROFIT = auto()
    # Read from the world or the agent's last view
    CONSTANT = auto()
    TICK = auto()
    SEES_TILE = auto()
    SEES_TARGET = auto()
    FREE_SPACE = auto()
    ALL_ALIVE = auto()
    SHARE_ALIVE = auto()
    SHARE_DEAD = auto()
    REST_OF_SHARE_ALIVE = auto()  # the same as SHARE_DEAD but for rounding
    PROTECTS = auto()
    TOGETHER = auto()
    NEARNESS = auto()
    # Added up over the team's living
    ON_TILE = auto()
    TRAVELED = auto()
    LEVELS_GAINED = auto()
    EXPERIENCE = auto()
    GOLD = auto()
    OWNED = auto()
    EQUIPPED = auto()
    ARMED = auto()
    # Of the terms before
    SUM = auto()
    PRODUCT = auto()
    THRESHOLD = auto()
    CLIP = auto()


class Target(IntEnum):
    SELF = 0
    NEXT = 1
    PREVIOUS = -1
    OTHERS = 2


class Term(NamedTuple):
    op: int
    kind: int = 0  # the item, skill, material or target that it is about, or a number of parts
    event: int = 0
    level: float = 0  # the least that counts
    amount: float = 1  # what completes it
    row: float = 0
    col: float = 0
    leaders: int = 0  # the targets are only the teams' leaders
    seize_bonus: float = 0
    ticks: float = 0  # for which a tile is to be held
    by_level: int = 0  # the game's level takes the place of `ticks`, or else of `amount`


TERM = np.dtype([(name, "i8" if kind is int else "f8") for name, kind in Term.__annotations__.items()])

_TARGETS = {
    "my_team_leader": Target.SELF,
    "left_team": Target.NEXT,
    "left_team_leader": Target.NEXT,
    "right_team": Target.PREVIOUS,
    "right_team_leader": Target.PREVIOUS,
    "all_foes": Target.OTHERS,
    "all_foe_leaders": Target.OTHERS,
}
_QUADRANTS = {"first": (1, 1), "second": (-1, 1), "third": (-1, -1), "fourth": (1, -1)}
_GOLD_OPS = {"HoardGold": Op.GOLD, "EarnGold": Op.GOLD_IN, "SpendGold": Op.GOLD_OUT, "MakeProfit": Op.PROFIT}
_NAMED_KINDS: dict[str, Any] = {"item": Item, "skill": Skill, "combat_style": Skill, "tile_type": Material}


def _kind(args: Any) -> int:
    for key, names in _NAMED_KINDS.items():
        if key in args:
            return names[args[key].upper()]
    return _TARGETS[args.get("target") or args.get("target_protect") or "my_team_leader"]


def _seizing(args: Any, row: float, col: float, usual_bonus: float) -> Term:
    bonuses = {"amount": args.get("progress_bonus", usual_bonus), "seize_bonus": args.get("seize_bonus", 0.3)}
    return Term(Op.NEARNESS, row=row, col=col, ticks=args["num_ticks"], **bonuses)


def _predicate_term(predicate: Predicate, task: Task, rules: WorldConfig) -> Term:
    name, args, kind = predicate.name, predicate.args, _kind(predicate.args)
    level = args.get("level", 0)
    if name in ITEM_EVENTS:
        return Term(Op.QUANTITY, kind, ITEM_EVENTS[name], level, args["quantity"])
    if name in _GOLD_OPS:
        return Term(_GOLD_OPS[name], amount=args["amount"])
    match name:
        case "Success":
            return Term(Op.CONSTANT)
        case "TickGE":
            return Term(Op.TICK, amount=args.get("num_tick", rules.env.max_episode_length))
        case "CanSeeTile":
            return Term(Op.SEES_TILE, kind)
        case "CanSeeAgent" | "CanSeeGroup":
            return Term(Op.SEES_TARGET, kind)
        case "StayAlive":
            return Term(Op.ALL_ALIVE, kind)
        case "AllDead":
            return Term(Op.REST_OF_SHARE_ALIVE, kind)
        case "CheckAgentStatus":
            return Term(Op.SHARE_ALIVE if args["status"] == "alive" else Op.SHARE_DEAD, kind)
        case "ProtectLeader":
            return Term(Op.PROTECTS, kind)
        case "AllMembersWithinRange" if task.reward_to == "team" and args["dist"] > 0:
            return Term(Op.TOGETHER, amount=args["dist"])
        case "AllMembersWithinRange":  # an agent is always within range of itself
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
        # Only a hill can be seized. For any other tile, these give just their bonus for coming near.
        case "SeizeTile":
            return _seizing(args, args["row"], args["col"], 0.4)
        case "SeizeCenter" | "SeizeQuadCenter":
            signs = _QUADRANTS.get(args.get("quadrant", ""), (0, 0))
            row, col = (MAP_MIDDLE + sign * (rules.env.map_size // 4) for sign in signs)
            return _seizing(args, row, col, 0.3)
        case "ProgressTowardCenter":
            return Term(Op.NEARNESS, row=MAP_MIDDLE, col=MAP_MIDDLE)
    raise AssertionError(f"no term for {name}")


def _term(goal: Goal, task: Task, rules: WorldConfig) -> Term:
    match goal:
        case Predicate():
            term, target = (
                _predicate_term(goal, task, rules),
                goal.args.get("target", goal.args.get("target_protect", "")),
            )
            by_level = task.shown_as is not None and term.op in (Op.KILLS, Op.NEARNESS)
            return term._replace(leaders="leader" in target, by_level=by_level)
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


class TaskTable(NamedTuple):
    terms: np.ndarray
    starts: np.ndarray  # task i has the terms from starts[i] up to starts[i + 1]
    cumulative_weights: np.ndarray  # [2, tasks]: of those for agents, and of those for teams


def _cumulative_weights(rules: WorldConfig, reward_to: str) -> np.ndarray:
    chances = np.zeros(len(rules.tasks))
    if not any(rules.tasks[index].weight for index in rules.drawable_tasks(reward_to)):
        return chances
    chances[rules.drawable_tasks(reward_to)] = rules.task_probs(reward_to)
    cumulative = np.cumsum(chances)  # normalized twice, as NumPy's `choice` does
    return cumulative / cumulative[-1]


def compile_tasks(rules: WorldConfig) -> TaskTable:
    programs = [[tuple(_term(goal, task, rules)) for goal in walk_goal(task.goal)] for task in rules.tasks]
    return TaskTable(
        np.array([term for program in programs for term in program], TERM),
        np.cumsum([0] + [len(program) for program in programs], dtype=np.int64),
        np.stack([_cumulative_weights(rules, reward_to) for reward_to in REWARD_TO]),
    )
