"""The category of each task, and its weight in the score.

A life counts with the highest progress that it reached on its task, from 0 to 1. A team that shares a task counts once,
with the highest among its members. A policy's score is the sum, over tasks, of weight times the mean progress of its
lives on that task. The package `analysis` works that out from the result files.

The categories share 100 points equally, and the tasks of a category share its points equally. These weights are not
`Task.weight`, by which tasks are drawn.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from curriculum_generation.builtin import heldout
from nmmo_sim.tasks.definition import Task

TaskWeights = dict[str, tuple[str, float]]  # the (category, weight) of each task, by its name

UNSCORED = ("etc", 0.0)


class _Category(NamedTuple):
    num_tasks: int  # among the 63 held-out ones
    words: tuple[str, ...]  # Upstream puts a task in the category if its name has any of these.


_COMPETITION_CATEGORIES = {
    "survival": _Category(1, ("TickGE",)),
    "combat": _Category(3, ("PLAYER_KILL", "DefeatEntity")),
    "exploration": _Category(2, ("GO_FARTHEST", "OccupyTile")),
    "skill": _Category(8, ("AttainSkill",)),
    "item": _Category(44, ("HarvestItem", "ConsumeItem", "EquipItem", "FullyArmed")),
    "market": _Category(5, ("EARN_GOLD", "BUY_ITEM", "EarnGold", "HoardGold", "MakeProfit")),
}


def scoring_weights(tasks: Sequence[Task]) -> TaskWeights:
    """Return the category and the weight of each task that can be drawn.

    If any task has a category of its own, those categories make up the score. Otherwise the competition's do.
    """
    drawn = {task.name: task for task in tasks if task.weight > 0}
    category_sizes = Counter(task.category for task in drawn.values() if task.category)
    if category_sizes:
        return {name: _own_weight(task, category_sizes) for name, task in drawn.items()}
    return {name: _competition_weight(task) for name, task in drawn.items()}


def _own_weight(task: Task, category_sizes: Counter[str]) -> tuple[str, float]:
    if not task.category:
        return UNSCORED
    return task.category, 100 / len(category_sizes) / category_sizes[task.category]


def _competition_weight(task: Task) -> tuple[str, float]:
    """Return the weight of a held-out task. A task that has the name of one but another goal gets none."""
    held_out = competition_tasks().get(task.name)
    if held_out is None or held_out.goal != task.goal:
        return UNSCORED
    return upstream_weight(task.name)


@cache
def competition_tasks() -> dict[str, Task]:
    """Return the 63 held-out tasks of the NeurIPS 2023 competition, by name."""
    return {task.name: task for task in heldout()}


def category_and_weight(task_name: str) -> tuple[str, float]:
    """Return the category and weight of a task that is known only by name. Only the 63 held-out tasks have any."""
    return upstream_weight(task_name) if task_name in competition_tasks() else UNSCORED


def upstream_weight(task_name: str) -> tuple[str, float]:
    """Return the category and weight that upstream's script gives a task, by the words in its name.

    It weights any name that has one of the words, so on other tasks than the held-out ones the sum can pass 100.
    """
    for name, category in _COMPETITION_CATEGORIES.items():
        if any(word in task_name for word in category.words):
            return name, 100 / len(_COMPETITION_CATEGORIES) / category.num_tasks
    return UNSCORED


def correct_legacy_weights(stored: TaskWeights) -> TaskWeights:
    """Return the weights of a result file of release 0.1, with none for the tasks that are not held out.

    That release stored `upstream_weight` for all tasks, unless they had categories of their own.
    """
    are_upstreams = all(weight == upstream_weight(name) for name, weight in stored.items())
    if not are_upstreams:
        return stored
    return {name: category_and_weight(name) for name in stored}
