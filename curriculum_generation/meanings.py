"""What each predicate measures, in words, and a task's prompt for a language model.

Every string here that goes into a prompt is data. Trained policies depend on the prompts, so changing one needs a new
encoder name.
"""

import inspect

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

MEANINGS = {
    "Success": "always complete",
    "TickGE": "the ticks that the agent has lived, out of num_tick",
    "CanSeeTile": "complete when a tile of tile_type is in view",
    "StayAlive": "complete when all of target are alive",
    "AllDead": "the share of target that is dead",
    "CheckAgentStatus": "the share of target whose status, alive or dead, is the one given",
    "OccupyTile": "complete when the agent stands on the tile at row and col; the middle of the map is 80, 80",
    "CanSeeAgent": "complete when the agent target is in view",
    "CanSeeGroup": "complete when any agent of target is in view",
    "DistanceTraveled": "the tiles between the agent and where it spawned, out of dist",
    "AttainSkill": "the levels gained in skill, out of those needed to reach level",
    "GainExperience": "the experience in skill, out of experience",
    "CountEvent": "how often the agent has had event, out of N",
    "ScoreHit": "the hits landed with combat_style, out of N",
    "DefeatEntity": "the kills of an agent_type of at least level, out of num_agent",
    "HoardGold": "the gold held, out of amount",
    "EarnGold": "the gold gained by selling and looting, out of amount",
    "SpendGold": "the gold spent on the market, out of amount",
    "MakeProfit": "the gold gained by selling and looting less the gold spent, out of amount",
    "InventorySpaceGE": "complete when at least space places of the inventory are free",
    "OwnItem": "how many of item, of at least level, are carried, out of quantity",
    "EquipItem": "complete when an item of at least level is equipped",
    "FullyArmed": "complete when hat, top, bottom, and combat_style's weapon and ammunition, of level, are equipped",
    "ConsumeItem": "how many of item, of at least level, have been consumed, out of quantity",
    "HarvestItem": "how many of item, of at least level, have been harvested, out of quantity",
    "FireAmmo": "the ammunition item, of at least level, in the quiver after each shot, added up, out of quantity",
    "ListItem": "how many of item, of at least level, have been listed for sale, out of quantity",
    "BuyItem": "how many of item, of at least level, have been bought, out of quantity",
    "ProgressTowardCenter": "how far the agent has come from the edge towards the middle of the map",
    "AllMembersWithinRange": "complete when the agent's team is within dist tiles of each other",
    "SeizeTile": "a bonus for coming near the tile at row and col, and the rest for holding it num_ticks",
    "SeizeCenter": "a bonus for coming near the middle of the map, and the rest for holding it num_ticks",
    "SeizeQuadCenter": "a bonus for coming near the middle of quadrant, and the rest for holding it num_ticks",
    "ProtectLeader": "the share of the episode gone by, while target_protect lives",
}


def task_prompt(task: Task) -> str:
    """Return the text from which a language model makes a task's vector: its own description, if it has one."""
    if task.description:
        return task.description
    arguments = ", ".join(f"{key} = {value}" for key, value in task.args.items()) or "none"
    # The arguments come first, so that a causal model reads every later word in their light.
    lines = [
        f"Predicate: {task.label}",
        f"Arguments: {arguments}",
        "Definition:",
        *_definition_lines(task.goal),
        "This is a task for an agent in Neural MMO, complete when its progress reaches 1.",
    ]
    return "\n".join(lines)


def _definition_lines(goal: Goal) -> list[str]:
    """Return a goal's code or formula, and then the meaning of each of nmmo's predicates that it uses."""
    if isinstance(goal, ArrayPredicate):
        try:
            return [inspect.getsource(goal.function)]
        except (OSError, TypeError):
            return [inspect.getdoc(goal.function) or ""]

    if isinstance(goal, NmmoSpec):
        definition = goal.code
        predicates = [name for name in MEANINGS if f"{name}(" in goal.code]
    else:
        definition = f"progress = {_formula(goal)}"
        predicates = list(dict.fromkeys(term.name for term in walk_goal(goal) if isinstance(term, Predicate)))
    return [definition, *(f"{name}: {MEANINGS[name]}." for name in predicates)]


def _formula(goal: Goal) -> str:
    """Return a goal as an expression, such as "(0.5 * TickGE(num_tick=100))"."""
    match goal:
        case Predicate(name, args):
            arguments = ", ".join(f"{key}={value}" for key, value in args.items())
            return f"{name}({arguments})"
        case Sum(parts):
            return f"({' + '.join(map(_formula, parts))})"
        case Product(parts):
            return f"({' * '.join(map(_formula, parts))})"
        case Threshold(part, level):
            return f"(1 if {_formula(part)} >= {level:g} else 0)"
        case Clip(part, low, high):
            return f"clip({_formula(part)}, {low:g}, {high:g})"
        case int() | float():
            return f"{goal:g}"
    return "its own function"
