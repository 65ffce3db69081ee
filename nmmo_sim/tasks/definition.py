"""Tasks as data: a predicate with arguments, or a sum, product, threshold or clip of such."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nmmo_common.errors import UserError, suggest
from nmmo_sim.game import COMBAT_SKILLS, Event, Item, Material, Skill

Value = str | int | float

# Relative to the agent's team. Without teams, each agent is one.
ONE_TARGET = ("left_team_leader", "right_team_leader", "my_team_leader")
GROUP_TARGETS = ("left_team", "right_team", "all_foes", "all_foe_leaders")

# An argument is one of some names, any number, or a number above zero.
_NUMBER, _POSITIVE = "a number", "a number above 0"
_ITEM = tuple(item.name.title() for item in Item)
_SKILL = tuple(skill.name.title() for skill in Skill)
_STYLE = tuple(skill.name.title() for skill in COMBAT_SKILLS)
_TARGET = ONE_TARGET + GROUP_TARGETS
_ITEM_AMOUNT = {"item": _ITEM, "level": _NUMBER, "quantity": _POSITIVE}
_SEIZE = {"num_ticks": _POSITIVE, "progress_bonus": _NUMBER}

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
_OPTIONAL = {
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
MAX_TERMS = 32
REWARD_TO = ("agent", "team")


@dataclass(frozen=True)
class Predicate:
    """One of nmmo's predicates. Its value is a progress between 0 and 1."""

    name: str
    args: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.name not in SIGNATURES:
            raise UserError(f"There is no predicate {self.name!r}. {suggest(self.name, SIGNATURES)}")
        signature = SIGNATURES[self.name]
        for key, value in self.args.items():
            if key not in signature:
                raise UserError(f"{self.name} has no argument {key!r}. {suggest(key, signature)}")
            self._check(key, value, signature[key])
        if missing := signature.keys() - self.args.keys() - _OPTIONAL.get(self.name, set()):
            raise UserError(f"{self.name} needs a value for {', '.join(sorted(missing))}.")

    def _check(self, key: str, value: Any, kind: Any) -> None:
        if isinstance(kind, tuple):
            if value not in kind:
                raise UserError(f"{self.name}: {key} cannot be {value!r}. {suggest(value, kind)}")
            return
        is_number = isinstance(value, int | float) and math.isfinite(value)
        if not is_number or (kind == _POSITIVE and value <= 0):
            raise UserError(f"{self.name}: {key} is {value!r}, and should be {kind}.")


@dataclass(frozen=True)
class Sum:
    parts: tuple["Goal", ...]


@dataclass(frozen=True)
class Product:
    parts: tuple["Goal", ...]


@dataclass(frozen=True)
class Threshold:
    """1 when `part` is at least `level`, else 0."""

    part: "Goal"
    level: float


@dataclass(frozen=True)
class Clip:
    part: "Goal"
    low: float
    high: float


@dataclass(frozen=True)
class ArrayPredicate:
    """The user's function of many agents at once: see custom_tasks.py. It is a whole goal, never a part."""

    function: Callable[..., Any]
    path: str | None = None  # as a task file named it

    @property
    def folder(self) -> str:
        """From which `path` can be imported."""
        source = (self.path or "").rpartition(":")[0]
        file = Path(getattr(sys.modules.get(self.function.__module__), "__file__", None) or "x").resolve()
        depth = len(Path(source).parts) if source.endswith(".py") else source.count(".") + 1 + (file.stem == "__init__")
        return str(file.parents[min(depth, len(file.parents)) - 1])


@dataclass(frozen=True)
class NmmoSpec:
    """A TaskSpec in the user's module, which only the real nmmo can run."""

    source: str
    index: int
    name: str
    code: str


Goal = Predicate | Sum | Product | Threshold | Clip | ArrayPredicate | NmmoSpec | float


def walk_goal(goal: Goal) -> Iterator[Goal]:
    """Every term of a goal, each after its parts."""
    if isinstance(goal, Sum | Product):
        for part in goal.parts:
            yield from walk_goal(part)
    elif isinstance(goal, Threshold | Clip):
        yield from walk_goal(goal.part)
    yield goal


def _divides_by_zero(term: Goal) -> bool:
    return isinstance(term, Predicate) and term.name == "AllMembersWithinRange" and term.args["dist"] == 0


@dataclass(frozen=True)
class Task:
    """A goal under a name. Progress is the goal's value, clipped to 0..1; at 1 the task is complete."""

    label: str
    args: Mapping[str, Value]
    goal: Goal
    weight: float = 1
    category: str | None = None  # for scoring
    module: str | None = field(default=None, compare=False)  # the Python task file that it came from
    reward_to: str = "agent"  # or "team", whose members are then its subject and share its progress
    shown_as: tuple[float, ...] | None = None  # of a game's own task: how its vector starts, whatever the encoder

    def __post_init__(self) -> None:
        if sum(1 for _ in walk_goal(self.goal)) > MAX_TERMS:
            raise UserError(f"{self.name} has more than {MAX_TERMS} terms. Make it simpler.")
        if not 0 <= self.weight < math.inf:
            raise UserError(f"{self.name} has the weight {self.weight}, which should be 0 or more.")
        if self.reward_to not in REWARD_TO:
            raise UserError(f"reward_to cannot be {self.reward_to!r}. {suggest(self.reward_to, REWARD_TO)}")
        if self.reward_to == "team" and isinstance(self.goal, ArrayPredicate):
            raise UserError(f"{self.label} is a predicate over single agents, so it cannot have reward_to: team.")
        if self.reward_to == "team" and any(map(_divides_by_zero, walk_goal(self.goal))):
            raise UserError("AllMembersWithinRange has no value for a team at dist 0. Use 0.5 for the same tile.")

    @property
    def is_plain(self) -> bool:
        """One of nmmo's predicates, under its own name."""
        return isinstance(self.goal, Predicate) and (self.label, self.args) == (self.goal.name, self.goal.args)

    @property
    def name(self) -> str:
        """The name that nmmo gives the task."""
        if isinstance(self.goal, NmmoSpec):
            return self.goal.name
        args = "_".join(f"{key}:{value}" for key, value in self.args.items())
        return f"Task_{self.label}_({args})_reward_to:{self.reward_to}"
