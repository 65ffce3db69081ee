"""Making a task from a name and arguments: one of nmmo's predicates, or one of upstream's composites."""

import inspect
from collections.abc import Callable
from typing import Any

from nmmo_common.errors import UserError
from nmmo_sim.game import TOOL_OF_SKILL, Skill
from nmmo_sim.tasks.definition import Goal, Predicate, Product, Sum, Task, Threshold


def _practice_skill_with_tool(skill: str, exp: int) -> Goal:
    experience = Predicate("GainExperience", {"skill": skill, "experience": exp, "num_agent": 1})
    tool = TOOL_OF_SKILL[Skill[skill.upper()]].name.title()
    equipped = Predicate("EquipItem", {"item": tool, "level": 1, "num_agent": 1})
    return Sum((Product((0.3, equipped)), Product((0.7, experience))))


def _practice_inventory_management(space: int, num_tick: int) -> Goal:
    return Product((Predicate("InventorySpaceGE", {"space": space}), Predicate("TickGE", {"num_tick": num_tick})))


def _practice_eating() -> Goal:
    def meals(count: int) -> Predicate:
        return Predicate("CountEvent", {"event": "EAT_FOOD", "N": count})

    # 16 meals are past completion, and a power of two divides exactly.
    each_meal = Product((meals(16), 16.0, 0.06))
    return Sum((each_meal, Product((0.1, meals(1))), Product((0.3, Threshold(meals(3), 1)))))


COMPOSITES: dict[str, Callable[..., Goal]] = {
    "PracticeSkillWithTool": _practice_skill_with_tool,
    "PracticeInventoryManagement": _practice_inventory_management,
    "PracticeEating": _practice_eating,
}


def make_task(label: str, weight: float = 1, /, **args: Any) -> Task:
    if label not in COMPOSITES:
        return Task(label, args, Predicate(label, args), weight)
    expected = inspect.signature(COMPOSITES[label]).parameters
    if args.keys() != expected.keys():
        raise UserError(f"{label} takes the arguments ({', '.join(expected)}), not ({', '.join(args)}).")
    return Task(label, args, COMPOSITES[label](**args), weight)
