"""The category and the weight of each task in the score."""

from collections import Counter
from collections.abc import Sequence

from nmmo_sim.tasks import Task

Weights = dict[str, tuple[str, float]]  # by task name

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


def category_and_weight(task_name: str) -> tuple[str, float]:
    for category, (tasks, words) in CATEGORIES.items():
        if any(word in task_name for word in words):
            return category, 100 / len(CATEGORIES) / tasks
    return UNSCORED


def weights_of(tasks: Sequence[Task]) -> Weights:
    """If any task has a category, the categories share 100 equally, and so do a category's tasks."""
    drawn = {task.name: task.category for task in tasks if task.weight > 0}
    sizes = Counter(filter(None, drawn.values()))
    if not sizes:
        return {name: category_and_weight(name) for name in drawn}
    return {name: (own, 100 / len(sizes) / sizes[own]) if own else UNSCORED for name, own in drawn.items()}
