"""The built-in sets of tasks, which `BUILTIN_SETS` lists by name.

`training`, `heldout` and `sample_eval` are upstream's, in its order and with its weights. The order matters, because a
task is drawn and stored by its index. The second argument of `make_task` is the weight by which a task is drawn.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import product

from curriculum_generation.definitions import make_task
from nmmo_sim.game import COMBAT_SKILLS, ITEM_GROUPS, Skill
from nmmo_sim.tasks.definition import Task


def _item_names(group: str) -> list[str]:
    return [item.name.title() for item in ITEM_GROUPS[group]]


_SKILLS = [skill.name.title() for skill in Skill]
_STYLES = [skill.name.title() for skill in COMBAT_SKILLS]
_ARMOR = _item_names("armor")
_WEAPONS = _item_names("weapon")
_TOOLS = _item_names("tool")
_AMMO = _item_names("ammo")
_CONSUMABLES = _item_names("consumable")
_EQUIPMENT = _ARMOR + _WEAPONS + _TOOLS + _AMMO

_BASIC_EVENTS = ["EAT_FOOD", "DRINK_WATER"]
_SKILLED_EVENTS = [
    "SCORE_HIT",
    "PLAYER_KILL",
    "HARVEST_ITEM",
    "EQUIP_ITEM",
    "CONSUME_ITEM",
    "LEVEL_UP",
    "EARN_GOLD",
    "LIST_ITEM",
    "BUY_ITEM",
]
_MINOR_EVENTS = ["GIVE_ITEM", "DESTROY_ITEM", "GIVE_GOLD"]

_COUNTS = (1, 2, 3, 5, 7, 9, 12, 15, 20, 30, 50)
_LARGE_COUNTS = (50, 100, 150, 200, 300, 500, 700)  # of ticks, or of experience


def training() -> Iterator[Task]:
    """Yield upstream's 1,298 tasks for training, most of which are short."""
    yield make_task("TickGE", num_tick=1024)
    yield from _training_event_tasks()
    for material in ("Foilage", "Tree", "Ore", "Fish", "Herb", "Crystal", "Water"):
        yield make_task("CanSeeTile", 10, tile_type=material)
    yield from _training_skill_tasks()
    for ticks in _LARGE_COUNTS:
        yield make_task("TickGE", num_tick=ticks)
    yield make_task("OccupyTile", row=80, col=80)
    for leader in ("left_team_leader", "right_team_leader"):
        yield make_task("CanSeeAgent", target=leader)
    for neighbours in ("left_team", "right_team"):
        yield make_task("CanSeeGroup", target=neighbours)
    for style, count in product(_STYLES, _COUNTS):
        yield make_task("ScoreHit", 5, combat_style=style, N=count)
    for label, weight in (("HoardGold", 10), ("EarnGold", 10), ("SpendGold", 5), ("MakeProfit", 3)):
        for amount in _COUNTS:
            yield make_task(label, weight, amount=amount)
    for space, ticks in product((2, 4, 8), _LARGE_COUNTS):
        yield make_task("PracticeInventoryManagement", space=space, num_tick=ticks)
    yield from _training_item_tasks("OwnItem", _EQUIPMENT + _CONSUMABLES)
    yield from _training_item_tasks("EquipItem", _EQUIPMENT)
    yield from _training_item_tasks("ConsumeItem", _CONSUMABLES)
    yield from _training_item_tasks("HarvestItem", _WEAPONS + _AMMO + _CONSUMABLES)
    yield from _training_item_tasks("ListItem", _EQUIPMENT + _CONSUMABLES)
    yield from _training_item_tasks("BuyItem", _EQUIPMENT + _CONSUMABLES)


def _training_event_tasks() -> Iterator[Task]:
    for event, count in product(_BASIC_EVENTS, range(1, 10)):
        yield make_task("CountEvent", 100, event=event, N=count)
    for event, count in product(_SKILLED_EVENTS, _COUNTS):
        yield make_task("CountEvent", 20, event=event, N=count)
    for event, count in product(_MINOR_EVENTS, range(1, 10)):
        yield make_task("CountEvent", event=event, N=count)


def _training_skill_tasks() -> Iterator[Task]:
    for skill in _SKILLS:
        for level in range(3, 10):
            weight = max(10 * (6 - level), 5)
            yield make_task("AttainSkill", weight, skill=skill, level=level, num_agent=1)
        for exp in _LARGE_COUNTS:
            yield make_task("PracticeSkillWithTool", 50, skill=skill, exp=exp)


def _training_item_tasks(label: str, items: list[str]) -> Iterator[Task]:
    for item, level in product(items, range(2, 10)):
        weight = 2 if level == 2 else 1
        if label == "EquipItem":
            yield make_task(label, weight, item=item, level=level, num_agent=1)
            continue
        max_quantity = max(6 - level, 1)
        for quantity in range(1, max_quantity + 1):
            yield make_task(label, weight, item=item, level=level, quantity=quantity)


def _kind_of(task: Task) -> str:
    """Return a task's predicate, and for CountEvent its event too."""
    if "event" in task.args:
        return f"{task.label} {task.args['event']}"
    return task.label


def training_balanced() -> Iterator[Task]:
    """Yield the tasks of `training`, with half of the weight as there and half shared evenly among their kinds."""
    tasks = list(training())
    weight_of_kind: dict[str, float] = defaultdict(float)
    for task in tasks:
        weight_of_kind[_kind_of(task)] += task.weight
    even_weight = sum(weight_of_kind.values()) / len(weight_of_kind)
    for task in tasks:
        evening_factor = even_weight / weight_of_kind[_kind_of(task)]
        yield replace(task, weight=task.weight * (1 + evening_factor) / 2)


def heldout() -> Iterator[Task]:
    """Yield the 63 tasks on which the competition scored policies."""
    levels = (1, 3)
    yield make_task("TickGE", num_tick=1024)
    yield make_task("CountEvent", event="PLAYER_KILL", N=20)
    for level in levels:
        yield make_task("DefeatEntity", agent_type="npc", level=level, num_agent=20)
    yield make_task("CountEvent", event="GO_FARTHEST", N=64)
    yield make_task("OccupyTile", row=80, col=80)
    for skill in _SKILLS:
        yield make_task("AttainSkill", skill=skill, level=10, num_agent=1)
    for item, level in product(_AMMO, levels):
        yield make_task("HarvestItem", item=item, level=level, quantity=20)
    for item, level in product(_CONSUMABLES, levels):
        yield make_task("ConsumeItem", item=item, level=level, quantity=20)
    for item, level in product(_EQUIPMENT, levels):
        yield make_task("EquipItem", item=item, level=level, num_agent=1)
    for style, level in product(_STYLES, levels):
        yield make_task("FullyArmed", combat_style=style, level=level, num_agent=1)
    for event in ("EARN_GOLD", "BUY_ITEM"):
        yield make_task("CountEvent", event=event, N=20)
    for label in ("EarnGold", "HoardGold", "MakeProfit"):
        yield make_task(label, amount=100)


def _long_combat_tasks() -> Iterator[Task]:
    for count in (15, 30):
        yield make_task("CountEvent", event="PLAYER_KILL", N=count)
    for level, count in product((1, 2, 3, 4), (12, 30)):
        yield make_task("DefeatEntity", agent_type="npc", level=level, num_agent=count)


def _long_exploration_tasks() -> Iterator[Task]:
    for count in (56, 60):
        yield make_task("CountEvent", event="GO_FARTHEST", N=count)
    yield make_task("OccupyTile", 2, row=80, col=80)


def _long_item_tasks() -> Iterator[Task]:
    for item, level in product(_EQUIPMENT, (2, 3, 4)):
        yield make_task("EquipItem", item=item, level=level, num_agent=1)
    for item in _WEAPONS + _TOOLS:
        yield make_task("OwnItem", item=item, level=1, quantity=1)
    for style in _STYLES:
        yield make_task("FullyArmed", 2, combat_style=style, level=2, num_agent=1)
    for label, items in (("HarvestItem", _AMMO), ("ConsumeItem", _CONSUMABLES)):
        for item, level, quantity in product(items, (1, 2, 3), (12, 30)):
            yield make_task(label, item=item, level=level, quantity=quantity)


def _long_market_tasks() -> Iterator[Task]:
    for event, count in product(("EARN_GOLD", "BUY_ITEM"), (15, 30)):
        yield make_task("CountEvent", event=event, N=count)
    for label, amount in product(("EarnGold", "HoardGold", "MakeProfit"), (80, 150)):
        yield make_task(label, amount=amount)


def _scaled_to_total(total_weight: float, tasks: Iterable[Task]) -> list[Task]:
    """Return some tasks with their weights in the same proportions, but adding up to `total_weight`."""
    tasks = list(tasks)
    old_total = sum(task.weight for task in tasks)
    return [replace(task, weight=total_weight * task.weight / old_total) for task in tasks]


def long_tasks() -> Iterator[Task]:
    """Yield tasks of the held-out kinds, mostly with other amounts and levels, whose weights add up to 94.

    The only held-out tasks among them are ones that `training` has too, so the other 44 stay unseen.
    """
    skill_tasks = [make_task("AttainSkill", skill=skill, level=9, num_agent=1) for skill in _SKILLS]
    by_category = {
        "survival": _scaled_to_total(4, [make_task("TickGE", num_tick=1024)]),
        "combat": _scaled_to_total(10, _long_combat_tasks()),
        "exploration": _scaled_to_total(14, _long_exploration_tasks()),
        "skill": _scaled_to_total(18, skill_tasks),
        "item": _scaled_to_total(38, _long_item_tasks()),
        "market": _scaled_to_total(10, _long_market_tasks()),
    }
    for category, tasks in by_category.items():
        for task in tasks:
            yield replace(task, category=category)


def training_broad() -> Iterator[Task]:
    """Yield `long_tasks` with 94% of the weight, and the rest of `training_balanced` with 6%."""
    long = {task.name: replace(task, category=None) for task in long_tasks()}
    yield from long.values()
    yield from _scaled_to_total(6, (task for task in training_balanced() if task.name not in long))


def sample_eval() -> Iterator[Task]:
    """Yield the 24 tasks of upstream's sample evaluation."""
    yield make_task("TickGE", num_tick=1024)
    for event in _BASIC_EVENTS + _SKILLED_EVENTS + _MINOR_EVENTS:
        yield make_task("CountEvent", event=event, N=10)
    for skill in _SKILLS:
        yield make_task("AttainSkill", skill=skill, level=10, num_agent=1)
    yield make_task("EarnGold", amount=50)


def training_unseen() -> Iterator[Task]:
    """Yield the tasks of `training` that are not in `heldout`, so that every held-out task is new to a policy."""
    heldout_names = {task.name for task in heldout()}
    yield from (task for task in training() if task.name not in heldout_names)


def tutorial() -> Iterator[Task]:
    """Yield a few easy tasks, among which is each of upstream's composites."""
    for event in ("GO_FARTHEST", "EAT_FOOD", "DRINK_WATER", "SCORE_HIT", "HARVEST_ITEM", "LEVEL_UP"):
        yield make_task("CountEvent", event=event, N=10)
    yield make_task("PracticeEating")
    for space in (2, 4, 8):
        yield make_task("PracticeInventoryManagement", space=space, num_tick=500)
    yield make_task("PracticeSkillWithTool", skill="Fishing", exp=100)


def staged() -> Iterator[Task]:
    """Yield the same ten tasks in five stages of growing size. A task's category is its stage."""
    counts_in_first_stage = {
        "EAT_FOOD": 5,
        "DRINK_WATER": 5,
        "HARVEST_ITEM": 3,
        "GO_FARTHEST": 3,
        "LEVEL_UP": 2,
        "EQUIP_ITEM": 1,
        "CONSUME_ITEM": 1,
        "BUY_ITEM": 1,
        "PLAYER_KILL": 1,
    }
    for stage, scale in enumerate((1, 3, 5, 7, 10), 1):
        category = f"stage {stage}"
        yield replace(make_task("TickGE", num_tick=50 * scale), category=category)
        for event, count in counts_in_first_stage.items():
            yield replace(make_task("CountEvent", event=event, N=count * scale), category=category)


def team() -> Iterator[Task]:
    """Yield tasks for the game team_tasks, with amounts that suit teams of eight."""
    tasks = [make_task("TickGE", num_tick=ticks) for ticks in (128, 512, 1024)]
    for event, count in (("EAT_FOOD", 200), ("DRINK_WATER", 200), ("SCORE_HIT", 200), ("HARVEST_ITEM", 80)):
        tasks.append(make_task("CountEvent", event=event, N=count))
    tasks += [make_task("AttainSkill", skill=skill, level=4, num_agent=4) for skill in _SKILLS]
    tasks += [make_task("EquipItem", item=item, level=1, num_agent=4) for item in _ARMOR + _AMMO]
    tasks += [make_task("DefeatEntity", agent_type="npc", level=level, num_agent=20) for level in (1, 3)]
    tasks += [make_task(label, amount=100) for label in ("HoardGold", "EarnGold", "SpendGold")]
    tasks.append(make_task("DistanceTraveled", dist=200))
    tasks.append(make_task("ProgressTowardCenter"))
    tasks.append(make_task("ProtectLeader", target_protect="my_team_leader", target_destroy="all_foe_leaders"))
    for neighbours in ("left_team", "right_team"):
        tasks.append(make_task("CanSeeGroup", target=neighbours))
        tasks.append(make_task("AllDead", target=neighbours))
    for task in tasks:
        yield replace(task, reward_to="team")


BUILTIN_SETS: dict[str, Callable[[], Iterator[Task]]] = {
    "training": training,
    "training_balanced": training_balanced,
    "training_unseen": training_unseen,
    "training_broad": training_broad,
    "long_tasks": long_tasks,
    "heldout": heldout,
    "sample_eval": sample_eval,
    "tutorial": tutorial,
    "staged": staged,
    "team": team,
}
