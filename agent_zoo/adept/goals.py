"""What a task asks for, read from the vector that nmmo shows for it. It needs neither torch nor Numba."""

import numpy as np

from curriculum_generation.structure_encoder import read_traits
from nmmo_sim.game import MAP_MIDDLE, MAX_LEVEL, Item, Skill

AIMS = "survive kill hit go_deep occupy train harvest consume own equip arm sell buy gold".split()  # noqa: SIM905
# All are floats, so that they can follow a task's other numbers in the network's table. 0 means none.
GOAL = np.dtype([(name, "f4") for name in (*AIMS, "item_kind", "level", "skill")], align=True)
GOAL_WIDTH = len(AIMS) + 3

_PRESENT = 0.08  # a trait's least weight. Those of a task's own predicate and arguments are 0.15 or more.


def _strongest(traits: dict[str, np.ndarray], names: dict[int, str]) -> np.ndarray:
    weights = np.stack([traits[name] for name in names.values()])
    return np.array(list(names))[weights.argmax(0)] * (weights.max(0) > _PRESENT)


def read_goals(vectors: np.ndarray) -> np.ndarray:
    """A GOAL for each vector. It is all zero unless the structure encoder made the vector."""
    traits, goals = read_traits(vectors), np.zeros(len(vectors), GOAL)

    def has(*predicates: str) -> np.ndarray:
        return np.any([traits[f"predicate {name}"] > _PRESENT for name in predicates], axis=0)

    def counts(event: str) -> np.ndarray:
        return has("CountEvent") & (traits[f"event {event}"] > _PRESENT)

    def is_middle(axis: str) -> np.ndarray:
        below, at, above = (traits[f"{axis} near {MAP_MIDDLE // 8 + step}"] for step in (-1, 0, 1))
        return (at > _PRESENT) & (abs(above - below) < 0.05 * at)

    goals["survive"] = has("TickGE")
    goals["kill"] = has("DefeatEntity") & (traits["agent_type npc"] > _PRESENT) | counts("PLAYER_KILL")
    goals["hit"] = has("ScoreHit") | counts("SCORE_HIT")
    goals["occupy"] = occupies = has("OccupyTile") & is_middle("row") & is_middle("col")
    goals["go_deep"] = occupies | has("ProgressTowardCenter") | counts("GO_FARTHEST")
    goals["train"] = has("AttainSkill", "GainExperience")
    goals["harvest"], goals["consume"] = has("HarvestItem"), has("ConsumeItem")
    goals["own"] = has("OwnItem", "ListItem", "BuyItem")
    goals["equip"], goals["arm"] = has("EquipItem", "FireAmmo"), has("FullyArmed")
    goals["sell"] = has("ListItem") | counts("EARN_GOLD") | counts("LIST_ITEM")
    goals["buy"] = has("BuyItem", "SpendGold") | counts("BUY_ITEM")
    goals["gold"] = has("HoardGold", "EarnGold", "MakeProfit")
    goals["item_kind"] = _strongest(traits, {item: f"item {item.name.title()}" for item in Item})
    goals["skill"] = _strongest(traits, {skill: f"skill {skill.name.title()}" for skill in Skill})
    goals["level"] = _strongest(traits, {level: f"level near {level}" for level in range(1, MAX_LEVEL + 1)})
    goals["level"][has("GainExperience")] = 0
    return goals
