"""Making a task from a name and arguments: one of nmmo's predicates, or one of upstream's composites.

A composite is a named goal that combines several predicates, such as PracticeEating.
"""

import inspect
from collections.abc import Callable
from typing import Any

from nmmo_common.errors import UserError
from nmmo_sim.game import TOOL_OF_SKILL, Skill
from nmmo_sim.tasks.definition import Goal, Predicate, Product, Sum, Task, Threshold


def _practice_skill_with_tool(skill: str, exp: int) -> Goal:
    """Return a goal that pays 0.3 for equipping a skill's tool, and 0.7 for gaining experience in the skill."""
    experience = Predicate("GainExperience", {"skill": skill, "experience": exp, "num_agent": 1})
    tool = TOOL_OF_SKILL[Skill[skill.upper()]].name.title()
    equipped = Predicate("EquipItem", {"item": tool, "level": 1, "num_agent": 1})
    return Sum((Product((0.3, equipped)), Product((0.7, experience))))


def _practice_inventory_management(space: int, num_tick: int) -> Goal:
    """Return a goal that pays for staying alive, as long as enough of the inventory is free."""
    has_space = Predicate("InventorySpaceGE", {"space": space})
    survival = Predicate("TickGE", {"num_tick": num_tick})
    return Product((has_space, survival))


def _practice_eating() -> Goal:
    """Return a goal that pays 0.06 for each meal, with bonuses of 0.1 for the first and 0.3 for the third."""

    def meals(count: int) -> Predicate:
        return Predicate("CountEvent", {"event": "EAT_FOOD", "N": count})

    # meals(16) * 16 counts the meals. The task is complete before 16, and a power of two divides exactly.
    each_meal = Product((meals(16), 16.0, 0.06))
    first_meal = Product((0.1, meals(1)))
    third_meal = Product((0.3, Threshold(meals(3), 1)))
    return Sum((each_meal, first_meal, third_meal))


# Upstream writes these as Python functions. Here they are goals, so that the native engine can judge them.
COMPOSITES: dict[str, Callable[..., Goal]] = {
    "PracticeSkillWithTool": _practice_skill_with_tool,
    "PracticeInventoryManagement": _practice_inventory_management,
    "PracticeEating": _practice_eating,
}


def make_task(label: str, weight: float = 1, /, **args: Any) -> Task:
    """Return the task of a predicate or a composite, such as `make_task("CountEvent", event="EAT_FOOD", N=3)`."""
    if label not in COMPOSITES:
        return Task(label, args, Predicate(label, args), weight)
    expected = inspect.signature(COMPOSITES[label]).parameters
    if args.keys() != expected.keys():
        raise UserError(f"{label} takes the arguments ({', '.join(expected)}), not ({', '.join(args)}).")
    return Task(label, args, COMPOSITES[label](**args), weight)
