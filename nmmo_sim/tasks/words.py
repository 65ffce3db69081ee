"""Tasks in plain words, such as "Equip a pickaxe of level 3", for people and for language models.

A level in these sentences is the least that counts: a pickaxe of level 4 would do too.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from nmmo_common.errors import UserError
from nmmo_sim.tasks.definition import SIGNATURES, Predicate, Task

_NAME = re.compile(r"Task_(?P<label>.*?)_\((?P<arguments>.*)\)_reward_to:(?P<reward_to>agent|team)", re.DOTALL)
# An argument's key is followed by a colon. Keys and values may both hold underscores, so only known keys are found.
_ARGUMENT_KEYS = sorted({"exp", *(key for signature in SIGNATURES.values() for key in signature)})
_ARGUMENT_KEY = re.compile(rf"(?:^|_)({'|'.join(_ARGUMENT_KEYS)}):")

_TARGETS = {
    "my_team_leader": "the team's leader",
    "left_team_leader": "the leader of the team to the left",
    "right_team_leader": "the leader of the team to the right",
    "left_team": "the team to the left",
    "right_team": "the team to the right",
    "all_foes": "the other teams",
    "all_foe_leaders": "the other teams' leaders",
}
# Each event is said with its count in the place of the braces.
_EVENTS = {
    "EAT_FOOD": "Eat {}",
    "DRINK_WATER": "Drink {}",
    "GO_FARTHEST": "Get nearer to the centre than ever {}",
    "SEIZE_TILE": "Seize a tile {}",
    "SCORE_HIT": "Land a hit {}",
    "PLAYER_KILL": "Defeat an agent or an NPC {}",
    "FIRE_AMMO": "Fire ammunition {}",
    "CONSUME_ITEM": "Consume an item {}",
    "GIVE_ITEM": "Give an item away {}",
    "DESTROY_ITEM": "Destroy an item {}",
    "HARVEST_ITEM": "Harvest an item {}",
    "EQUIP_ITEM": "Equip an item {}",
    "LOOT_ITEM": "Loot an item {}",
    "GIVE_GOLD": "Give gold away {}",
    "LIST_ITEM": "List an item for sale {}",
    "EARN_GOLD": "Sell an item {}",
    "BUY_ITEM": "Buy an item {}",
    "LOOT_GOLD": "Loot gold {}",
    "LEVEL_UP": "Gain a level {}",
    "AGENT_CULLED": "Die {}",
}
_ITEM_VERBS = {
    "OwnItem": "Own",
    "ConsumeItem": "Consume",
    "HarvestItem": "Harvest",
    "ListItem": "List",
    "BuyItem": "Buy",
}
_GOLD_SENTENCES = {
    "HoardGold": "Hold {} gold",
    "EarnGold": "Earn {} gold",
    "SpendGold": "Spend {} gold",
    "MakeProfit": "Make a profit of {} gold",
}
_IRREGULAR_ITEMS = {"Gloves": ("pair of gloves", "pairs of gloves"), "Runes": ("rune", "runes")}


def task_in_words(task: Task | str) -> str:
    """Return what a task asks for, as a command with no full stop.

    Args:
        task: The task, or the name under which results and replays file it. A task of the user's own is called by its
            label and its arguments.

    Example:
        >>> task_in_words("Task_EquipItem_(item:Pickaxe_level:3_num_agent:1)_reward_to:agent")
        'Equip a pickaxe of level 3'
    """
    if isinstance(task, Task):
        if task.is_game_task:
            return "Win the game"
        if isinstance(task.goal, Predicate):
            return _for_whom(_predicate_in_words(task.goal.name, task.goal.args), task.reward_to)
        return task_in_words(task.name)

    parts = _NAME.fullmatch(task)
    if not parts:
        return task
    label, arguments, reward_to = parts.groups()
    own_task = f"{label} ({arguments})" if arguments else label
    return _for_whom(_known_task_in_words(label, _read_arguments(arguments)) or own_task, reward_to)


def _for_whom(sentence: str, reward_to: str) -> str:
    return f"{sentence}, as a team" if reward_to == "team" else sentence


def _read_arguments(text: str) -> dict[str, Any]:
    """Return the arguments in a part of a task's name, such as "item:Hat_level:3"."""
    unknown_start, *pieces = _ARGUMENT_KEY.split(text)
    arguments: dict[str, Any] = {"": unknown_start} if unknown_start else {}
    for key, value in zip(pieces[::2], pieces[1::2], strict=True):
        arguments[key] = value
        with suppress(ValueError):
            arguments[key] = float(value)
    return arguments


def _known_task_in_words(label: str, args: Mapping[str, Any]) -> str | None:
    """Return the words for one of nmmo's predicates or upstream's composites, or None for any other task."""
    match label, args:
        case "PracticeEating", _ if not args:
            return "Practise eating"
        case "PracticeSkillWithTool", {"skill": str(skill), "exp": float(experience)} if len(args) == 2:
            return f"Equip the tool for {skill.lower()}, and gain {_number(experience)} experience in it"
        case "PracticeInventoryManagement", {"space": float(space), "num_tick": float(ticks)} if len(args) == 2:
            return f"Survive for {_count(ticks, 'tick')} with {_count(space, 'free inventory slot')}"
    try:
        predicate = Predicate(label, args)
    except UserError:
        return None
    return _predicate_in_words(predicate.name, predicate.args)


def _predicate_in_words(name: str, args: Mapping[str, Any]) -> str:
    if name in _ITEM_VERBS:
        items = _items(args["item"], args["quantity"], args["level"])
        return f"{_ITEM_VERBS[name]} {items}" + (" for sale" if name == "ListItem" else "")
    if name in _GOLD_SENTENCES:
        return _GOLD_SENTENCES[name].format(_number(args["amount"]))

    target = _TARGETS.get(args.get("target", ""), "the team")
    members = args.get("num_agent", 1)
    by_members = "" if members == 1 else f" with {_number(members)} members"
    match name:
        case "Success":
            return "Do nothing"
        case "TickGE":
            return f"Survive for {_count(args['num_tick'], 'tick')}" if args else "Survive to the end"
        case "CanSeeTile":
            material = args["tile_type"].lower().replace("foilage", "foliage")
            return f"See {_one(f'{material} tile')}"
        case "StayAlive":
            return f"Keep {target} alive" if args else "Stay alive"
        case "AllDead":
            return f"Eliminate {target}"
        case "CheckAgentStatus":
            return f"Have {target} {args['status']}"
        case "OccupyTile":
            return f"Stand on {_tile(args)}"
        case "CanSeeAgent":
            return f"See {target}"
        case "CanSeeGroup":
            return f"See one of {target}"
        case "DistanceTraveled":
            return f"Get {_count(args['dist'], 'tile')} away from the start"
        case "AttainSkill":
            return f"Reach level {_number(args['level'])} in {args['skill'].lower()}{by_members}"
        case "GainExperience":
            return f"Gain {_number(args['experience'])} experience in {args['skill'].lower()}{by_members}"
        case "CountEvent":
            return _EVENTS[args["event"]].format("once" if args["N"] == 1 else f"{_number(args['N'])} times")
        case "ScoreHit":
            return f"Land {_count(args['N'], args['combat_style'].lower() + ' hit')}"
        case "DefeatEntity":
            foes = _count(members, "NPC" if args["agent_type"] == "npc" else "agent")
            return f"Defeat {foes}{_of_level(args['level'])}"
        case "InventorySpaceGE":
            return f"Have {_count(args['space'], 'free inventory slot')}"
        case "EquipItem":
            return f"Equip {_items(args['item'], members, args['level'])}"
        case "FullyArmed":
            return f"Wear full {args['combat_style'].lower()} gear{_of_level(args['level'])}{by_members}"
        case "FireAmmo":
            # nmmo adds up what is left in the quiver after each shot, and does not count the shots.
            ammunition = _items(args["item"], args["quantity"], args["level"])
            return f"Fire until what is left after each shot adds up to {ammunition}"
        case "ProgressTowardCenter":
            return "Reach the centre of the map"
        case "AllMembersWithinRange":
            return f"Gather within {_count(args['dist'], 'tile')} of each other"
        case "SeizeTile":
            return f"Hold {_tile(args)} for {_count(args['num_ticks'], 'tick')}"
        case "SeizeCenter":
            return f"Hold the centre for {_count(args['num_ticks'], 'tick')}"
        case "SeizeQuadCenter":
            return f"Hold the centre of the {args['quadrant']} quadrant for {_count(args['num_ticks'], 'tick')}"
        case "ProtectLeader":
            return f"Protect {_TARGETS[args['target_protect']]} against {_TARGETS[args['target_destroy']]}"
    raise AssertionError(f"no words for {name}")


def _number(value: float) -> str:
    return f"{value:,.12g}"


def _count(number: float, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{_number(number)} {noun}s"


def _one(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def _of_level(level: float) -> str:
    return f" of level {_number(level)}" if level else ""


def _items(item: str, quantity: float, level: float) -> str:
    singular, plural = _IRREGULAR_ITEMS.get(item, (item.lower(), f"{item.lower()}s"))
    items = _one(singular) if quantity == 1 else f"{_number(quantity)} {plural}"
    return items + _of_level(level)


def _tile(args: Mapping[str, Any]) -> str:
    return f"the tile at row {_number(args['row'])}, column {_number(args['col'])}"
