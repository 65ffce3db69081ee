"""Reading what a task asks for from the vector that nmmo shows for it. This module needs neither torch nor Numba."""

import numpy as np

from curriculum_generation.structure_encoder import read_traits
from nmmo_sim.game import MAP_MIDDLE, MAX_LEVEL, Item, Skill

# The kinds of thing that a task can ask for. One task may have several.
AIMS = (
    "survive",
    "kill",
    "hit",
    "go_deep",
    "occupy",
    "train",
    "harvest",
    "consume",
    "own",
    "equip",
    "arm",
    "sell",
    "buy",
    "gold",
)
# A goal has a flag for each aim, and then an item type, a level and a skill, where 0 means none. All are floats, so
# that they can follow a task's other numbers in the network's table.
_GOAL_FIELDS = (*AIMS, "item_kind", "level", "skill")
GOAL = np.dtype([(name, "f4") for name in _GOAL_FIELDS], align=True)
GOAL_WIDTH = len(_GOAL_FIELDS)

# A trait is present if its weight is above this. Those of a task's own predicate and arguments are 0.15 or more.
_MIN_WEIGHT = 0.08
_TILES_PER_TRAIT = 8  # The encoder has a trait for every so many rows, and for every so many columns.

Traits = dict[str, np.ndarray]  # The weight of each trait in each vector.


def read_goals(vectors: np.ndarray) -> np.ndarray:
    """Return a `GOAL` record for each task vector. It is all zero unless the structure encoder made the vector."""
    traits = read_traits(vectors)

    def has(*predicates: str) -> np.ndarray:
        return np.any([traits[f"predicate {name}"] > _MIN_WEIGHT for name in predicates], axis=0)

    def counts(event: str) -> np.ndarray:
        return has("CountEvent") & (traits[f"event {event}"] > _MIN_WEIGHT)

    defeats_npcs = has("DefeatEntity") & (traits["agent_type npc"] > _MIN_WEIGHT)
    occupies_centre = has("OccupyTile") & _is_middle(traits, "row") & _is_middle(traits, "col")

    goals = np.zeros(len(vectors), GOAL)
    goals["survive"] = has("TickGE")
    goals["kill"] = defeats_npcs | counts("PLAYER_KILL")
    goals["hit"] = has("ScoreHit") | counts("SCORE_HIT")
    goals["go_deep"] = occupies_centre | has("ProgressTowardCenter") | counts("GO_FARTHEST")
    goals["occupy"] = occupies_centre
    goals["train"] = has("AttainSkill", "GainExperience")
    goals["harvest"] = has("HarvestItem")
    goals["consume"] = has("ConsumeItem")
    goals["own"] = has("OwnItem", "ListItem", "BuyItem")
    goals["equip"] = has("EquipItem", "FireAmmo")
    goals["arm"] = has("FullyArmed")
    goals["sell"] = has("ListItem") | counts("EARN_GOLD") | counts("LIST_ITEM")
    goals["buy"] = has("BuyItem", "SpendGold") | counts("BUY_ITEM")
    goals["gold"] = has("HoardGold", "EarnGold", "MakeProfit")

    goals["item_kind"] = _strongest(traits, {item: f"item {item.name.title()}" for item in Item})
    goals["skill"] = _strongest(traits, {skill: f"skill {skill.name.title()}" for skill in Skill})
    goals["level"] = _strongest(traits, {level: f"level near {level}" for level in range(1, MAX_LEVEL + 1)})
    goals["level"][has("GainExperience")] = 0  # Such a task names an amount, and no level.
    return goals


def _is_middle(traits: Traits, axis: str) -> np.ndarray:
    """Return whether a task's row or column is the map's middle, whose two neighbouring traits then weigh the same."""
    middle = MAP_MIDDLE // _TILES_PER_TRAIT
    below = traits[f"{axis} near {middle - 1}"]
    at = traits[f"{axis} near {middle}"]
    above = traits[f"{axis} near {middle + 1}"]
    return (at > _MIN_WEIGHT) & (abs(above - below) < 0.05 * at)


def _strongest(traits: Traits, trait_of_value: dict[int, str]) -> np.ndarray:
    """Return for each vector the value whose trait weighs most, or 0 if none of those traits is present."""
    weights = np.stack([traits[name] for name in trait_of_value.values()])
    strongest = np.array(list(trait_of_value))[weights.argmax(0)]
    return np.where(weights.max(0) > _MIN_WEIGHT, strongest, 0)
