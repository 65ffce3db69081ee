"""The built-in task sets. Upstream's are in its order and have its weights."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from curriculum_generation.definitions import make_task
from nmmo_sim.game import COMBAT_SKILLS, ITEM_GROUPS, Skill
from nmmo_sim.tasks.definition import Task

_SKILLS = [skill.name.title() for skill in Skill]
_STYLES = [skill.name.title() for skill in COMBAT_SKILLS]
_ARMOR, _WEAPONS, _TOOLS, _AMMO, _CONSUMABLES = (
    [item.name.title() for item in ITEM_GROUPS[group]] for group in ("armor", "weapon", "tool", "ammo", "consumable")
)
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
_SPANS = (50, 100, 150, 200, 300, 500, 700)  # of ticks or of experience


def _training_item_tasks(label: str, items: list[str]) -> Iterator[Task]:
    for item, level in product(items, range(2, 10)):
        weight = 2 if level == 2 else 1
        if label == "EquipItem":
            yield make_task(label, weight, item=item, level=level, num_agent=1)
        else:
            for quantity in range(1, max(6 - level, 1) + 1):
                yield make_task(label, weight, item=item, level=level, quantity=quantity)


def training() -> Iterator[Task]:
    yield make_task("TickGE", num_tick=1024)
    for events, counts, weight in (
        (_BASIC_EVENTS, range(1, 10), 100),
        (_SKILLED_EVENTS, _COUNTS, 20),
        (_MINOR_EVENTS, range(1, 10), 1),
    ):
        yield from (make_task("CountEvent", weight, event=event, N=n) for event, n in product(events, counts))
    for material in ("Foilage", "Tree", "Ore", "Fish", "Herb", "Crystal", "Water"):
        yield make_task("CanSeeTile", 10, tile_type=material)
    for skill in _SKILLS:
        for level in range(3, 10):
            yield make_task("AttainSkill", max(10 * (6 - level), 5), skill=skill, level=level, num_agent=1)
        yield from (make_task("PracticeSkillWithTool", 50, skill=skill, exp=exp) for exp in _SPANS)
    yield from (make_task("TickGE", num_tick=ticks) for ticks in _SPANS)
    yield make_task("OccupyTile", row=80, col=80)
    yield from (make_task("CanSeeAgent", target=f"{side}_team_leader") for side in ("left", "right"))
    yield from (make_task("CanSeeGroup", target=f"{side}_team") for side in ("left", "right"))
    yield from (make_task("ScoreHit", 5, combat_style=style, N=n) for style, n in product(_STYLES, _COUNTS))
    for label, weight in (("HoardGold", 10), ("EarnGold", 10), ("SpendGold", 5), ("MakeProfit", 3)):
        yield from (make_task(label, weight, amount=amount) for amount in _COUNTS)
    for space, ticks in product((2, 4, 8), _SPANS):
        yield make_task("PracticeInventoryManagement", space=space, num_tick=ticks)
    for label, items in (
        ("OwnItem", _EQUIPMENT + _CONSUMABLES),
        ("EquipItem", _EQUIPMENT),
        ("ConsumeItem", _CONSUMABLES),
        ("HarvestItem", _WEAPONS + _AMMO + _CONSUMABLES),
        ("ListItem", _EQUIPMENT + _CONSUMABLES),
        ("BuyItem", _EQUIPMENT + _CONSUMABLES),
    ):
        yield from _training_item_tasks(label, items)


def kind_of(task: Task) -> str:
    """Its predicate, and for CountEvent its event too."""
    return f"{task.label} {task.args.get('event', '')}".strip()


def training_balanced() -> Iterator[Task]:
    """Half of the weight as in `training`, and half shared equally among the kinds of task, rare ones included."""
    tasks = list(training())
    by_kind: dict[str, float] = defaultdict(float)
    for task in tasks:
        by_kind[kind_of(task)] += task.weight
    share = sum(by_kind.values()) / len(by_kind)
    for task in tasks:
        yield replace(task, weight=task.weight * (1 + share / by_kind[kind_of(task)]) / 2)


def heldout() -> Iterator[Task]:
    levels = (1, 3)
    yield make_task("TickGE", num_tick=1024)
    yield make_task("CountEvent", event="PLAYER_KILL", N=20)
    yield from (make_task("DefeatEntity", agent_type="npc", level=level, num_agent=20) for level in levels)
    yield make_task("CountEvent", event="GO_FARTHEST", N=64)
    yield make_task("OccupyTile", row=80, col=80)
    yield from (make_task("AttainSkill", skill=skill, level=10, num_agent=1) for skill in _SKILLS)
    for label, items in (("HarvestItem", _AMMO), ("ConsumeItem", _CONSUMABLES)):
        yield from (make_task(label, item=item, level=level, quantity=20) for item, level in product(items, levels))
    for item, level in product(_EQUIPMENT, levels):
        yield make_task("EquipItem", item=item, level=level, num_agent=1)
    for style, level in product(_STYLES, levels):
        yield make_task("FullyArmed", combat_style=style, level=level, num_agent=1)
    yield from (make_task("CountEvent", event=event, N=20) for event in ("EARN_GOLD", "BUY_ITEM"))
    yield from (make_task(label, amount=100) for label in ("EarnGold", "HoardGold", "MakeProfit"))


def _broad_kinds() -> dict[str, tuple[float, list[Task]]]:
    """By category of the score: its share of the weight, and its tasks."""
    levels, amounts = (1, 2, 3, 4), (12, 30)
    combat = [make_task("CountEvent", event="PLAYER_KILL", N=n) for n in (15, 30)]
    combat += [make_task("DefeatEntity", agent_type="npc", level=v, num_agent=n) for v, n in product(levels, amounts)]
    exploration = [make_task("CountEvent", event="GO_FARTHEST", N=n) for n in (56, 60)]
    items = [make_task("EquipItem", item=item, level=v, num_agent=1) for item, v in product(_EQUIPMENT, (2, 3, 4))]
    items += [make_task("OwnItem", item=item, level=1, quantity=1) for item in _WEAPONS + _TOOLS]
    items += [make_task("FullyArmed", 2, combat_style=style, level=2, num_agent=1) for style in _STYLES]
    for label, kinds in (("HarvestItem", _AMMO), ("ConsumeItem", _CONSUMABLES)):
        items += [make_task(label, item=i, level=v, quantity=n) for i, v, n in product(kinds, levels[:3], amounts)]
    market = [make_task("CountEvent", event=e, N=n) for e, n in product(("EARN_GOLD", "BUY_ITEM"), (15, 30))]
    market += [make_task(label, amount=n) for label, n in product(("EarnGold", "HoardGold", "MakeProfit"), (80, 150))]
    return {
        "survival": (4, [make_task("TickGE", num_tick=1024)]),
        "combat": (10, combat),
        "exploration": (14, [*exploration, make_task("OccupyTile", 2, row=80, col=80)]),
        "skill": (18, [make_task("AttainSkill", skill=skill, level=9, num_agent=1) for skill in _SKILLS]),
        "item": (38, items),
        "market": (10, market),
    }


def long_tasks() -> Iterator[Task]:
    """The held-out tasks' kinds, with other amounts and levels. None is among the 44 that `training` lacks."""
    for category, (share, tasks) in _broad_kinds().items():
        total = sum(task.weight for task in tasks)
        yield from (replace(task, weight=share * task.weight / total, category=category) for task in tasks)


def training_broad() -> Iterator[Task]:
    """94% of the weight is on `long_tasks`, and 6% on the rest of `training_balanced`."""
    long = {task.name: replace(task, category=None) for task in long_tasks()}
    rest = [task for task in training_balanced() if task.name not in long]
    total = sum(task.weight for task in rest)
    yield from long.values()
    yield from (replace(task, weight=6 * task.weight / total) for task in rest)


def sample_eval() -> Iterator[Task]:
    yield make_task("TickGE", num_tick=1024)
    yield from (make_task("CountEvent", event=e, N=10) for e in _BASIC_EVENTS + _SKILLED_EVENTS + _MINOR_EVENTS)
    yield from (make_task("AttainSkill", skill=skill, level=10, num_agent=1) for skill in _SKILLS)
    yield make_task("EarnGold", amount=50)


def training_unseen() -> Iterator[Task]:
    held_out = {task.name for task in heldout()}
    return (task for task in training() if task.name not in held_out)


def tutorial() -> Iterator[Task]:
    """A few easy tasks, with one of each composite."""
    for event in ("GO_FARTHEST", "EAT_FOOD", "DRINK_WATER", "SCORE_HIT", "HARVEST_ITEM", "LEVEL_UP"):
        yield make_task("CountEvent", event=event, N=10)
    yield make_task("PracticeEating")
    yield from (make_task("PracticeInventoryManagement", space=space, num_tick=500) for space in (2, 4, 8))
    yield make_task("PracticeSkillWithTool", skill="Fishing", exp=100)


def stages() -> list[list[Task]]:
    per_unit = {"EAT_FOOD": 5, "DRINK_WATER": 5, "HARVEST_ITEM": 3, "GO_FARTHEST": 3, "LEVEL_UP": 2}
    per_unit |= dict.fromkeys(("EQUIP_ITEM", "CONSUME_ITEM", "BUY_ITEM", "PLAYER_KILL"), 1)
    return [
        [make_task("TickGE", num_tick=50 * unit)]
        + [make_task("CountEvent", event=event, N=count * unit) for event, count in per_unit.items()]
        for unit in (1, 3, 5, 7, 10)
    ]


def staged() -> Iterator[Task]:
    """Each task's category is its stage."""
    for number, stage in enumerate(stages(), 1):
        yield from (replace(task, category=f"stage {number}") for task in stage)


def team() -> Iterator[Task]:
    """For the game team_tasks, with amounts that suit teams of eight."""
    tasks = [make_task("TickGE", num_tick=ticks) for ticks in (128, 512, 1024)]
    for event, count in (("EAT_FOOD", 200), ("DRINK_WATER", 200), ("SCORE_HIT", 200), ("HARVEST_ITEM", 80)):
        tasks.append(make_task("CountEvent", event=event, N=count))
    tasks += [make_task("AttainSkill", skill=skill, level=4, num_agent=4) for skill in _SKILLS]
    tasks += [make_task("EquipItem", item=item, level=1, num_agent=4) for item in _ARMOR + _AMMO]
    tasks += [make_task("DefeatEntity", agent_type="npc", level=level, num_agent=20) for level in (1, 3)]
    tasks += [make_task(name, amount=100) for name in ("HoardGold", "EarnGold", "SpendGold")]
    tasks += [make_task("DistanceTraveled", dist=200), make_task("ProgressTowardCenter")]
    tasks += [make_task("ProtectLeader", target_protect="my_team_leader", target_destroy="all_foe_leaders")]
    for side in ("left_team", "right_team"):
        tasks += [make_task("CanSeeGroup", target=side), make_task("AllDead", target=side)]
    return (replace(task, reward_to="team") for task in tasks)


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
