"""Tasks as data.

A `Task` is a goal under a name. A goal is a tree of terms: its leaves are nmmo's predicates and numbers, and its
branches are sums, products, thresholds and clips. The goal's value on a tick is the agent's progress.

    goal = Product((0.5, Predicate("TickGE", {"num_tick": 100})))
"""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nmmo_common.errors import UserError, suggest
from nmmo_sim.game import COMBAT_SKILLS, Event, Item, Material, Skill

Value = str | int | float

# Whom a predicate can name, relative to the agent's team. Without teams, each agent is a team of one.
ONE_TARGET = ("left_team_leader", "right_team_leader", "my_team_leader")
GROUP_TARGETS = ("left_team", "right_team", "all_foes", "all_foe_leaders")

# What an argument takes is either a tuple of names, or one of these two descriptions.
_NUMBER = "a number"
_POSITIVE = "a number above 0"
_ITEM = tuple(item.name.title() for item in Item)
_SKILL = tuple(skill.name.title() for skill in Skill)
_STYLE = tuple(skill.name.title() for skill in COMBAT_SKILLS)
_TARGET = ONE_TARGET + GROUP_TARGETS
_ITEM_AMOUNT = {"item": _ITEM, "level": _NUMBER, "quantity": _POSITIVE}
_SEIZE = {"num_ticks": _POSITIVE, "progress_bonus": _NUMBER}

# nmmo's predicates, and what each of their arguments takes.
SIGNATURES: dict[str, Mapping[str, Any]] = {
    "Success": {},
    "TickGE": {"num_tick": _POSITIVE},
    "CanSeeTile": {"tile_type": tuple(material.name.title() for material in Material)},
    "StayAlive": {"target": _TARGET},
    "AllDead": {"target": _TARGET},
    "CheckAgentStatus": {"target": _TARGET, "status": ("alive", "dead")},
    "OccupyTile": {"row": _NUMBER, "col": _NUMBER},
    "CanSeeAgent": {"target": ONE_TARGET},
    "CanSeeGroup": {"target": GROUP_TARGETS},
    "DistanceTraveled": {"dist": _POSITIVE},
    "AttainSkill": {"skill": _SKILL, "level": _NUMBER, "num_agent": _POSITIVE},
    "GainExperience": {"skill": _SKILL, "experience": _POSITIVE, "num_agent": _POSITIVE},
    "CountEvent": {"event": tuple(event.name for event in Event), "N": _POSITIVE},
    "ScoreHit": {"combat_style": _STYLE, "N": _POSITIVE},
    "DefeatEntity": {"agent_type": ("npc", "player"), "level": _NUMBER, "num_agent": _POSITIVE},
    "HoardGold": {"amount": _POSITIVE},
    "EarnGold": {"amount": _POSITIVE},
    "SpendGold": {"amount": _POSITIVE},
    "MakeProfit": {"amount": _POSITIVE},
    "InventorySpaceGE": {"space": _NUMBER},
    "OwnItem": _ITEM_AMOUNT,
    "EquipItem": {"item": _ITEM, "level": _NUMBER, "num_agent": _POSITIVE},
    "FullyArmed": {"combat_style": _STYLE, "level": _NUMBER, "num_agent": _POSITIVE},
    "ConsumeItem": _ITEM_AMOUNT,
    "HarvestItem": _ITEM_AMOUNT,
    "FireAmmo": _ITEM_AMOUNT,
    "ListItem": _ITEM_AMOUNT,
    "BuyItem": _ITEM_AMOUNT,
    "ProgressTowardCenter": {},
    "AllMembersWithinRange": {"dist": _NUMBER},
    "SeizeTile": {"row": _NUMBER, "col": _NUMBER, "seize_bonus": _NUMBER, **_SEIZE},
    "SeizeCenter": _SEIZE,
    "SeizeQuadCenter": {"quadrant": ("first", "second", "third", "fourth"), **_SEIZE},
    "ProtectLeader": {"target_protect": ONE_TARGET, "target_destroy": _TARGET},
}
_OPTIONAL_ARGUMENTS = {
    "TickGE": {"num_tick"},
    "StayAlive": {"target"},
    "SeizeTile": {"progress_bonus", "seize_bonus"},
    "SeizeCenter": {"progress_bonus"},
    "SeizeQuadCenter": {"progress_bonus"},
}
# The predicates that add up the quantities in one kind of event.
ITEM_EVENTS = {
    "ConsumeItem": Event.CONSUME_ITEM,
    "HarvestItem": Event.HARVEST_ITEM,
    "FireAmmo": Event.FIRE_AMMO,
    "ListItem": Event.LIST_ITEM,
    "BuyItem": Event.BUY_ITEM,
}
MAX_TERMS = 32  # in one goal, counting its branches and its leaves
REWARD_TO = ("agent", "team")


@dataclass(frozen=True)
class Predicate:
    """One of nmmo's predicates with its arguments. Its value is a progress from 0 to 1."""

    name: str
    args: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.name not in SIGNATURES:
            raise UserError(f"There is no predicate {self.name!r}. {suggest(self.name, SIGNATURES)}")
        signature = SIGNATURES[self.name]
        for key, value in self.args.items():
            if key not in signature:
                raise UserError(f"{self.name} has no argument {key!r}. {suggest(key, signature)}")
            self._check_argument(key, value, signature[key])
        missing = signature.keys() - self.args.keys() - _OPTIONAL_ARGUMENTS.get(self.name, set())
        if missing:
            raise UserError(f"{self.name} needs a value for {', '.join(sorted(missing))}.")

    def _check_argument(self, key: str, value: Any, allowed: tuple[str, ...] | str) -> None:
        if isinstance(allowed, tuple):
            if value not in allowed:
                raise UserError(f"{self.name}: {key} cannot be {value!r}. {suggest(value, allowed)}")
            return
        is_number = isinstance(value, int | float) and math.isfinite(value)
        if not is_number or (allowed == _POSITIVE and value <= 0):
            raise UserError(f"{self.name}: {key} is {value!r}, and should be {allowed}.")


@dataclass(frozen=True)
class Sum:
    """A goal whose value is the sum of its parts' values."""

    parts: tuple["Goal", ...]


@dataclass(frozen=True)
class Product:
    """A goal whose value is the product of its parts' values."""

    parts: tuple["Goal", ...]


@dataclass(frozen=True)
class Threshold:
    """A goal whose value is 1 when that of `part` is at least `level`, and 0 otherwise."""

    part: "Goal"
    level: float


@dataclass(frozen=True)
class Clip:
    """A goal whose value is that of `part`, kept between `low` and `high`."""

    part: "Goal"
    low: float
    high: float


@dataclass(frozen=True)
class ArrayPredicate:
    """A user's function that gives the progress of many agents at once, which `custom_tasks.py` calls.

    It is always a whole goal, and never a part of another.
    """

    function: Callable[..., Any]
    path: str | None = None  # as a task file named it: FILE.py:NAME or MODULE:NAME

    @property
    def folder(self) -> str:
        """The folder from which `path` can be imported."""
        source, _, _ = (self.path or "").rpartition(":")
        module = sys.modules.get(self.function.__module__)
        # A module without a file counts as one in the working directory.
        file = Path(getattr(module, "__file__", None) or "unnamed").resolve()

        # `depth` is how many parts at the end of the file's path the source stands for.
        if source.endswith(".py"):
            depth = len(Path(source).parts)
        else:
            depth = len(source.split("."))
            if file.stem == "__init__":
                depth += 1
        return str(file.parents[min(depth, len(file.parents)) - 1])


@dataclass(frozen=True)
class NmmoSpec:
    """A reference to an nmmo `TaskSpec` in a user's module, which only the real nmmo can run."""

    source: str  # the module
    index: int  # in the module's list of tasks
    name: str
    code: str  # the source of the spec's function, for a language model's prompt


Goal = Predicate | Sum | Product | Threshold | Clip | ArrayPredicate | NmmoSpec | float


def walk_goal(goal: Goal) -> Iterator[Goal]:
    """Yield every term of a goal, each after its own parts."""
    if isinstance(goal, Sum | Product):
        for part in goal.parts:
            yield from walk_goal(part)
    elif isinstance(goal, Threshold | Clip):
        yield from walk_goal(goal.part)
    yield goal


def _divides_by_zero_for_a_team(term: Goal) -> bool:
    return isinstance(term, Predicate) and term.name == "AllMembersWithinRange" and term.args["dist"] == 0


@dataclass(frozen=True)
class Task:
    """A goal under a name. Progress is the goal's value clipped to 0..1, and at 1 the task is complete.

    Attributes:
        label: The name of its predicate, or a name that its author chose.
        args: The arguments that tell it from other tasks with that label.
        goal: What is measured.
        weight: How often it is drawn, relative to the other tasks.
        category: The group in which it is scored.
        module: The Python task file that it came from, if any.
        reward_to: "agent", or "team" if a team's members are judged together and share its progress.
        shown_as: For a game's own task, the numbers with which its vector starts, whatever the encoder. It is None for
            a curriculum's task.
        description: Its author's words for it, which a language model reads in place of its definition.
        vector: Its author's own vector for it, as float16 [width], which takes the place of an encoder's.
    """

    label: str
    args: Mapping[str, Value]
    goal: Goal
    weight: float = 1
    category: str | None = None
    module: str | None = field(default=None, compare=False)
    reward_to: str = "agent"
    shown_as: tuple[float, ...] | None = None
    description: str | None = None
    vector: np.ndarray | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        terms = list(walk_goal(self.goal))
        if len(terms) > MAX_TERMS:
            raise UserError(f"{self.name} has more than {MAX_TERMS} terms. Make it simpler.")
        if not 0 <= self.weight < math.inf:
            raise UserError(f"{self.name} has the weight {self.weight}, which should be 0 or more.")
        if self.reward_to not in REWARD_TO:
            raise UserError(f"reward_to cannot be {self.reward_to!r}. {suggest(self.reward_to, REWARD_TO)}")
        if self.reward_to == "team":
            if isinstance(self.goal, ArrayPredicate):
                raise UserError(f"{self.label} is a predicate over single agents, so it cannot have reward_to: team.")
            if any(_divides_by_zero_for_a_team(term) for term in terms):
                raise UserError("AllMembersWithinRange has no value for a team at dist 0. Use 0.5 for the same tile.")

    @property
    def is_plain(self) -> bool:
        """Whether the task is just one of nmmo's predicates, under that predicate's name and arguments."""
        return isinstance(self.goal, Predicate) and self.label == self.goal.name and self.args == self.goal.args

    @property
    def is_game_task(self) -> bool:
        """Whether the task is a game's own goal, which is never drawn, and not one of a curriculum's."""
        return self.shown_as is not None

    @property
    def name(self) -> str:
        """The name that nmmo gives the task, under which its results are filed."""
        if isinstance(self.goal, NmmoSpec):
            return self.goal.name
        args = "_".join(f"{key}:{value}" for key, value in self.args.items())
        return f"Task_{self.label}_({args})_reward_to:{self.reward_to}"
