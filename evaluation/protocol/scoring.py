"""The category and the weight of each task in the score."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from curriculum_generation.builtin import heldout
from nmmo_sim.tasks.definition import Task

TaskWeights = dict[str, tuple[str, float]]  # by task name

# Upstream's: each category's number of held-out tasks, and the words that put a task in it
CATEGORIES = {
    "survival": (1, ("TickGE",)),
    "combat": (3, ("PLAYER_KILL", "DefeatEntity")),
    "exploration": (2, ("GO_FARTHEST", "OccupyTile")),
    "skill": (8, ("AttainSkill",)),
    "item": (44, ("HarvestItem", "ConsumeItem", "EquipItem", "FullyArmed")),
    "market": (5, ("EARN_GOLD", "BUY_ITEM", "EarnGold", "HoardGold", "MakeProfit")),
}
UNSCORED = ("etc", 0.0)


def upstream_weight(task_name: str) -> tuple[str, float]:
    """Upstream's rule. It weights any name with one of the words, so on other tasks its sum can pass 100."""
    for category, (tasks, words) in CATEGORIES.items():
        if any(word in task_name for word in words):
            return category, 100 / len(CATEGORIES) / tasks
    return UNSCORED


@cache
def competition_tasks() -> dict[str, Task]:
    return {task.name: task for task in heldout()}


def category_and_weight(task_name: str) -> tuple[str, float]:
    """The competition's weights belong to its 63 tasks alone."""
    return upstream_weight(task_name) if task_name in competition_tasks() else UNSCORED


def scoring_weights(tasks: Sequence[Task]) -> TaskWeights:
    """If any task has a category, the categories share 100 equally, and so do a category's tasks."""
    drawn = {task.name: task for task in tasks if task.weight > 0}
    sizes = Counter(task.category for task in drawn.values() if task.category)

    def weight(task: Task) -> tuple[str, float]:
        if sizes:
            return (task.category, 100 / len(sizes) / sizes[task.category]) if task.category else UNSCORED
        namesake = competition_tasks().get(task.name)
        return upstream_weight(task.name) if namesake and namesake.goal == task.goal else UNSCORED

    return {name: weight(task) for name, task in drawn.items()}


def corrected(stored: TaskWeights) -> TaskWeights:
    """Release 0.1 stored the weights of upstream's rule for any tasks without categories of their own."""
    by_words = all(weight == upstream_weight(name) for name, weight in stored.items())
    return {name: category_and_weight(name) for name in stored} if by_words else stored
