"""Bounds on a goal's value, as an episode begins and during all of it.

The bounds of the predicates come from the game's limits. They are combined by interval arithmetic, which takes the
predicates to be independent. So no goal is wrongly called impossible, but an impossible one may pass.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from curriculum_generation.checking.limits import UNLIMITED, GameLimits, Limit, nothing_if
from nmmo_sim.game import ITEM_GROUPS, MAP_MIDDLE, SKILL_OF_ITEM, Event, Item, Material, Skill, System
from nmmo_sim.tasks.definition import (
    ITEM_EVENTS,
    ArrayPredicate,
    Clip,
    Goal,
    NmmoSpec,
    Predicate,
    Product,
    Sum,
    Threshold,
    walk_goal,
)

Bounds = tuple[float, float]  # the lowest and the highest value

_ALL_FOES = ("all_foes", "all_foe_leaders")
_FIRST_CROP = Material.SLAG  # It and all the later materials are crops, or what a harvest leaves of them.
# These depend on where an agent spawns. Nothing else does, since it cannot eat, drink or harvest on the map's edge.
_MATTERS_OF_LUCK = ("CanSeeTile", "CanSeeAgent", "CanSeeGroup", "OccupyTile", "SeizeTile", "SeizeQuadCenter")


def why_trivial_or_impossible(goal: Goal, limits: GameLimits) -> str | None:
    """Return a sentence if a goal is always complete or can never be completed, and otherwise None."""
    predicates = [term for term in walk_goal(goal) if isinstance(term, Predicate)]

    lowest_at_start, _ = first_progress_range(goal, limits)
    if lowest_at_start >= 1:
        reasons = [_head_start(predicate, limits).reason for predicate in predicates]
        return f"it is always complete, on the first tick and with nothing done{_listed(reasons)}."

    _, highest = progress_range(goal, limits)
    if highest >= 1:
        return None
    ceilings = [_ceiling(predicate, limits) for predicate in predicates]
    reasons = [ceiling.reason for ceiling in ceilings if ceiling.most < 1] or [f"its terms come to {highest!r} at most"]
    return f"it is impossible{_listed(reasons)}."


def _listed(reasons: Sequence[str]) -> str:
    distinct = [reason for reason in dict.fromkeys(reasons) if reason]
    return f": {'; '.join(distinct)}" if distinct else ""


def progress_range(goal: Goal, limits: GameLimits) -> Bounds:
    """Return bounds on a goal's value on any tick, whatever anybody does."""

    def of_predicate(predicate: Predicate) -> Bounds:
        return float(_is_constant(predicate)), min(_ceiling(predicate, limits).most, 1)

    return _goal_range(goal, of_predicate)


def first_progress_range(goal: Goal, limits: GameLimits) -> Bounds:
    """Return bounds on a goal's value on the first tick, if nobody acts or dies."""

    def of_predicate(predicate: Predicate) -> Bounds:
        lowest = min(_head_start(predicate, limits).most, 1)
        if predicate.name in _MATTERS_OF_LUCK:
            return lowest, min(_ceiling(predicate, limits).most, 1)
        return lowest, lowest

    return _goal_range(goal, of_predicate)


def _goal_range(goal: Goal, of_predicate: Callable[[Predicate], Bounds]) -> Bounds:
    """Return bounds on a goal's value, given a function for those of a predicate."""
    match goal:
        case Predicate():
            return of_predicate(goal)
        case Sum(parts):
            return _combined([_goal_range(part, of_predicate) for part in parts], operator.add, identity=0.0)
        case Product(parts):
            return _combined([_goal_range(part, of_predicate) for part in parts], operator.mul, identity=1.0)
        case Threshold(part, level):
            low, high = _goal_range(part, of_predicate)
            return float(low >= level), float(high >= level)
        case Clip(part, clip_low, clip_high):
            low, high = _goal_range(part, of_predicate)
            return max(min(low, clip_high), clip_low), max(min(high, clip_high), clip_low)
        case ArrayPredicate() | NmmoSpec():
            return 0.0, 1.0
    return goal, goal  # Any other goal is a number.


def _combined(parts: Sequence[Bounds], combine: Callable[[float, float], float], identity: float) -> Bounds:
    """Return bounds on a sum or a product. A factor may be negative, so all four pairs of ends are tried."""
    bounds = (identity, identity)
    for part in parts:
        ends = [combine(a, b) for a, b in product(bounds, part)]
        bounds = (min(ends), max(ends))
    return bounds


def _is_constant(predicate: Predicate) -> bool:
    """Return whether a predicate is 1 on every tick."""
    if predicate.name == "AttainSkill":
        return predicate.args["level"] <= 1
    if predicate.name == "InventorySpaceGE":
        return predicate.args["space"] <= 0
    return predicate.name == "Success"


def _is_about_nobody(predicate: Predicate, limits: GameLimits) -> bool:
    return predicate.args.get("target") in _ALL_FOES and limits.num_teams == 1


def _asks_for_deaths(predicate: Predicate) -> bool:
    return predicate.name == "AllDead" or predicate.args.get("status") == "dead"


def _fraction(limit: Limit, needed: float) -> Limit:
    return Limit(max(limit.most, 0) / needed, limit.reason)


def _head_start(predicate: Predicate, limits: GameLimits) -> Limit:
    """Return the progress that a predicate is sure to have on the first tick if nobody acts or dies, and why."""
    args = predicate.args
    nothing = Limit(0, "")
    if _is_constant(predicate):
        return Limit(1, "")
    if _is_about_nobody(predicate, limits):
        return Limit(1, "there are no foes") if _asks_for_deaths(predicate) else nothing

    match predicate.name:
        case "TickGE" | "ProtectLeader":
            return Limit(1 / args.get("num_tick", limits.ticks), "")
        case "HoardGold":
            gold = limits.per_member(limits.first_gold, f"an agent starts with {limits.first_gold} gold")
            return _fraction(gold, args["amount"])
        case "AttainSkill":
            levels = limits.per_member(limits.first_level - 1, f"skills start at level {limits.first_level}")
            return _fraction(levels, args["num_agent"] * (args["level"] - 1))
        case "InventorySpaceGE" if args["space"] <= limits.rules["ITEM_INVENTORY_CAPACITY"]:
            return Limit(1, "an inventory starts empty")
        case "StayAlive" | "CheckAgentStatus" if not _asks_for_deaths(predicate):
            return Limit(1, "everybody starts alive")
        case "AllMembersWithinRange" if args["dist"] >= 0:
            return Limit(1, "a team starts on one tile")
        case "CanSeeTile" if args["tile_type"] in ("Grass", "Void"):
            return Limit(1, "agents start on the grass at the edge of the void")
        case "CanSeeAgent" | "CanSeeGroup" if args["target"] == "my_team_leader" or limits.num_teams == 1:
            return Limit(1, "an agent sees itself")
    return nothing


def _ceiling(predicate: Predicate, limits: GameLimits) -> Limit:
    """Return the most progress that a predicate can reach, before it is clipped to 1, and why it can reach no more."""
    name = predicate.name
    args = predicate.args
    if _is_constant(predicate):
        return UNLIMITED
    if _is_about_nobody(predicate, limits):
        return nothing_if(not _asks_for_deaths(predicate), "there are no foes")
    if _asks_for_deaths(predicate):
        return limits.mortality
    if "item" in args:
        return _item_ceiling(predicate, limits)

    match name:
        case "TickGE":
            ticks = Limit(limits.ticks, f"an episode has {limits.ticks} ticks")
            return _fraction(ticks, args.get("num_tick", limits.ticks))
        case "CountEvent":
            return _fraction(limits.events(Event[args["event"]]), args["N"])
        case "ScoreHit":
            return _fraction(limits.hits, args["N"])
        case "DefeatEntity":
            kills = limits.npc_kills if args["agent_type"] == "npc" else limits.agent_kills
            return _fraction(kills(args["level"]), args["num_agent"])
        case "AttainSkill":  # nmmo adds up the levels that the members have gained.
            level = limits.skill_level(Skill[args["skill"].upper()])
            return _fraction(limits.per_member(level.most - 1, level.reason), args["num_agent"] * (args["level"] - 1))
        case "GainExperience":
            experience = limits.per_member(*limits.experience(Skill[args["skill"].upper()]))
            return _fraction(experience, args["experience"] * args["num_agent"])
        case "HoardGold":
            return _fraction(limits.gold_held, args["amount"])
        case "EarnGold" | "MakeProfit":
            return _fraction(limits.gold_earned, args["amount"])
        case "SpendGold":
            return _fraction(limits.gold_spent, args["amount"])
        case "InventorySpaceGE":
            places = limits.rules["ITEM_INVENTORY_CAPACITY"]
            return nothing_if(args["space"] > places, f"an inventory has {places} places")
        case "FullyArmed":
            style = Skill[args["combat_style"].upper()]
            outfit = [*ITEM_GROUPS["armor"], *(item for item, skill in SKILL_OF_ITEM.items() if skill == style)]
            return _equipped_ceiling(outfit, args, limits)
        case "AllMembersWithinRange":
            return nothing_if(args["dist"] < 0, "no distance is below 0")
        case "CanSeeTile":
            return _material_ceiling(Material[args["tile_type"].upper()], limits)
        case "OccupyTile" | "DistanceTraveled" | "ProgressTowardCenter":
            return _walking_ceiling(predicate, limits)
        case "SeizeTile" | "SeizeCenter" | "SeizeQuadCenter":
            # Only the bonus for coming near can be earned. These are nmmo's defaults for it.
            bonus = args.get("progress_bonus", 0.4 if name == "SeizeTile" else 0.3)
            return Limit(bonus, limits.events(Event.SEIZE_TILE).reason) if bonus >= 0 else UNLIMITED
        case "StayAlive" | "CheckAgentStatus" | "ProtectLeader" | "CanSeeAgent" | "CanSeeGroup":
            return UNLIMITED
    raise AssertionError(f"no ceiling for {name}")


def _item_ceiling(predicate: Predicate, limits: GameLimits) -> Limit:
    args = predicate.args
    item = Item[args["item"].upper()]
    if predicate.name == "EquipItem":
        return _equipped_ceiling([item], args, limits)
    if predicate.name == "OwnItem":
        return _fraction(min(limits.item_source(item, args["level"]), limits.carried(item)), args["quantity"])

    event = ITEM_EVENTS[predicate.name]
    # A harvest gives one of a type. The other events count a whole stack, and firing counts what is left of it.
    per_event = 1 if event == Event.HARVEST_ITEM else limits.stack(item)
    quantity = min(limits.events(event), limits.once_a_tick).times(per_event)
    return _fraction(min(limits.item_for(event, item, args["level"]), quantity), args["quantity"])


def _equipped_ceiling(items: Sequence[Item], args: Any, limits: GameLimits) -> Limit:
    """Return the ceiling of a predicate that counts the members who have all these items equipped."""
    members = Limit(limits.team_size, f"num_agent is above {limits.team_size}, the number of agents in a team")
    sources = [limits.item_for(Event.EQUIP_ITEM, item, args["level"]) for item in items]
    return _fraction(min(members, *sources), args["num_agent"])


def _material_ceiling(material: Material, limits: GameLimits) -> Limit:
    if material >= _FIRST_CROP:
        return limits.needing(System.PROFESSION)
    if material == Material.SCRUB:  # It is what a meal leaves.
        meals = limits.events(Event.EAT_FOOD)
        return nothing_if(not meals.most, meals.reason)
    return nothing_if(material == Material.STONE and limits.rules["TERRAIN_DISABLE_STONE"], "the maps have no stone")


def _walking_ceiling(predicate: Predicate, limits: GameLimits) -> Limit:
    """Return the ceiling of a predicate about where agents get to, from the edge of the map at a tile a tick."""
    args = predicate.args
    size = limits.rules["MAP_CENTER"]
    radius = size // 2
    too_short = f"an episode has {limits.ticks} ticks"
    if predicate.name == "DistanceTraveled":
        return _fraction(limits.steps(size, f"the map is {size} tiles across"), args["dist"])
    if predicate.name == "ProgressTowardCenter":
        return Limit(1 - max(radius - limits.ticks, 0) / radius, f"{too_short}, and the centre is {radius} tiles away")

    depth = radius - max(abs(value - MAP_MIDDLE) for value in args.values())
    if depth < 0 or any(value != int(value) for value in args.values()):
        return Limit(0, f"rows and columns run from {MAP_MIDDLE - radius} to {MAP_MIDDLE + radius}")
    return nothing_if(depth > limits.ticks, f"{too_short}, and the tile is {depth:g} from the edge")
