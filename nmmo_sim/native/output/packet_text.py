"""The JSON text of the parts of a replay's packet, in the format that nmmo's web client reads.

A full game is half a gigabyte of JSON, which would be slow to build as dicts. So it is written as text. Entities are
filled into templates a column at a time, and the text of items and skills, which seldom change, is cached under the
bytes of their rows.
"""

import functools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nmmo_sim.game import ITEM_GROUPS, MAP_SIDE, EntityColumn, Item, ItemColumn, NpcType, Skill
from nmmo_sim.native.state.layout import NUM_STYLES

# Each `$name` stands for a column. Those that `entity_columns` does not give are for its caller to add.
_ENTITY_TEMPLATE = (
    ',"$id":{"status":{"freeze":$freeze},"history":{"damage":$damage,"timeAlive":$time_alive,'
    '"damage_inflicted":$dealt,"damage_received":$taken$attack,"actions":{}},"inventory":$inventory,"alive":$alive,'
    '"base":{"r":$row,"c":$col,"name":$name,"level":$level,"item_level":$item_level,$looks},'
    '"resource":{"health":{"val":$health,"max":$max_health}'
)
NPC_TEMPLATE = _ENTITY_TEMPLATE + '},"skills":$skills}'
AGENT_TEMPLATE = _ENTITY_TEMPLATE + (
    ',"food":{"val":$food,"max":$max_resource},"water":{"val":$water,"max":$max_resource}},"skills":$skills,'
    '"entID":$id,"metrics":{"PlayerDefeats":$kills,"TimeAlive":$time_alive,"Gold":$gold,"DamageTaken":$taken}}'
)

_FIRST_SKILL_COLUMN = int(EntityColumn.MELEE_LEVEL)
_PLAIN_COLUMNS = [column.name.lower() for column in EntityColumn if column < _FIRST_SKILL_COLUMN]
_COMBAT_SKILL_COLUMNS = 2 * NUM_STYLES  # Each skill has a level and then its experience.
_SKILL_NAMES = [*(skill.name.lower() for skill in Skill), "food", "water"]
_ENTITY_COLOURS = ("#00ff00", "#ffff00", "#ff00ff", "#bb0000")  # by NpcType
_LOOKS = [f'"color":"{colour}","population":{-kind},"self":1' for kind, colour in enumerate(_ENTITY_COLOURS)]

_ITEM_NAMES = {int(item): item.name.title() for item in Item}
_EQUIPMENT_SLOT_NAMES = {
    **{int(item): item.name.lower() for item in ITEM_GROUPS["armor"]},
    **{int(item): "ammunition" for item in ITEM_GROUPS["ammo"]},
    **{int(item): "held" for item in ITEM_GROUPS["weapon"] + ITEM_GROUPS["tool"]},
}
_ITEM_STATS = {
    column.name.lower(): int(column)
    for column in ItemColumn
    if ItemColumn.LEVEL <= column <= ItemColumn.RESOURCE_RESTORE
}
_EQUIPMENT_TOTALS = {
    "item_level": int(ItemColumn.LEVEL),
    **{name: column for name, column in _ITEM_STATS.items() if name.endswith(("_attack", "_defense"))},
}
_HIDDEN_ITEM_COLUMNS = [ItemColumn.ID, ItemColumn.OWNER_ID, ItemColumn.LISTED_PRICE]
_TYPE_COLUMN = int(ItemColumn.TYPE_ID)
_EQUIPPED_BYTE = 2 * ItemColumn.EQUIPPED  # A column is two bytes, and the low one comes first.
_BRONZE_LEVEL = 10

_cached = functools.lru_cache(4096)
compact_json = json.JSONEncoder(separators=(",", ":")).encode


@functools.cache
def _tile_texts() -> np.ndarray:
    return np.array([f"[{row},{col}]" for row in range(MAP_SIDE) for col in range(MAP_SIDE)], object)


@functools.cache
def _int16_texts() -> np.ndarray:
    """Return the text of each int16, in an array that negative numbers index from the end."""
    return np.array([*map(str, range(2**15)), *map(str, range(-(2**15), 0))], object)


def _rows_as_bytes(rows: np.ndarray) -> list[Any]:
    """Return nested lists with the bytes of each row along the last axis, which can be keys of a cache."""
    row_bytes = rows.itemsize * rows.shape[-1]
    return np.ascontiguousarray(rows).view(f"V{row_bytes}")[..., 0].tolist()


def _row_from_bytes(key: bytes) -> list[int]:
    return np.frombuffer(key, np.int16).tolist()


def _equipment_colour(level: int) -> str:
    if level >= _BRONZE_LEVEL:
        return "#db4508"
    return "#784d1d" if level else "#000000"  # wood, or black


@_cached
def _item_text(key: bytes) -> str:
    row = _row_from_bytes(key)
    item_type = row[ItemColumn.TYPE_ID]
    fields: dict[str, Any] = {}
    if item_type in _EQUIPMENT_SLOT_NAMES:
        fields["color"] = _equipment_colour(row[ItemColumn.LEVEL])
    fields["item"] = _ITEM_NAMES[item_type]
    fields |= {name: row[column] for name, column in _ITEM_STATS.items()}
    return compact_json(fields)


@_cached
def _equipment_text(*keys: bytes) -> str:
    rows = [_row_from_bytes(key) for key in keys]
    worn = [
        f'"{_EQUIPMENT_SLOT_NAMES[row[_TYPE_COLUMN]]}":{_item_text(key)}' for key, row in zip(keys, rows, strict=True)
    ]
    totals = [f'"{name}":{sum([row[column] for row in rows])}' for name, column in _EQUIPMENT_TOTALS.items()]
    return ",".join(worn + totals)


@_cached
def inventory_text(*keys: bytes) -> str:
    """Return an inventory that holds the items whose rows have these bytes."""
    items = ",".join(map(_item_text, keys))
    equipment = _equipment_text(*sorted([key for key in keys if key[_EQUIPPED_BYTE]]))
    return f'{{"items":[{items}],"equipment":{{{equipment}}}}}'


def inventory_texts(items: np.ndarray, counts: np.ndarray) -> list[str]:
    """Return each agent's inventory, which is its first `counts` rows of `items` [agents, spaces, ItemColumn].

    This clears the columns of `items` that a packet does not show, so that items which look alike share their text.
    """
    items[..., _HIDDEN_ITEM_COLUMNS] = 0
    return [inventory_text(*keys[:count]) for keys, count in zip(_rows_as_bytes(items), counts.tolist(), strict=True)]


@_cached
def _skill_text(name: str, level: int, exp: int) -> str:
    return f'"{name}":{{"exp":{exp},"level":{level}}}'


@_cached
def _skills_text(key: bytes, base_level: int | None) -> str:
    """Return an entity's skills, from the bytes of their columns. `base_level` is None for an NPC.

    An NPC shows only the skills of combat. An agent also shows eating and drinking, whose level and experience both
    stay at `base_level`.
    """
    numbers = _row_from_bytes(key)
    if base_level is None:
        numbers = numbers[:_COMBAT_SKILL_COLUMNS]
    else:
        numbers += [base_level] * 4
    levels, experience = numbers[::2], numbers[1::2]
    skills = ",".join(map(_skill_text, _SKILL_NAMES, levels, experience))
    return f'{{{skills},"level":{max(levels)}}}'


def entity_columns(rows: np.ndarray, rules: np.void, are_agents: bool) -> dict[str, list[str]]:
    """Return the columns of a template that follow from entities' rows [entities, EntityColumn] and the rules."""
    count = len(rows)
    texts = _int16_texts()
    columns = dict(zip(_PLAIN_COLUMNS, texts[rows[:, :_FIRST_SKILL_COLUMN].T].tolist(), strict=True))

    max_resource = int(rules["RESOURCE_BASE"]) if rules["RESOURCE_SYSTEM_ENABLED"] else 0
    if not max_resource:
        columns["food"] = columns["water"] = ["0"] * count
    columns["max_resource"] = [str(max_resource)] * count
    columns["max_health"] = [str(int(rules["PLAYER_BASE_HEALTH"]))] * count
    columns["alive"] = ["true" if health else "false" for health in rows[:, EntityColumn.HEALTH].tolist()]

    base_level = None
    if are_agents:
        base_level = int(rules["PROGRESSION_BASE_LEVEL"]) if rules["PROGRESSION_SYSTEM_ENABLED"] else 0
        columns["looks"] = [_LOOKS[NpcType.PLAYER]] * count
    else:
        columns["looks"] = [_LOOKS[npc_type] for npc_type in rows[:, EntityColumn.NPC_TYPE].tolist()]

    skills = rows[:, _FIRST_SKILL_COLUMN:]
    combat_levels = skills[:, :_COMBAT_SKILL_COLUMNS:2]
    columns["skills"] = [_skills_text(key, base_level) for key in _rows_as_bytes(skills)]
    columns["level"] = texts[combat_levels.max(axis=1)].tolist()
    return columns


def fill_template(template: str, columns: Mapping[str, Sequence[str]]) -> list[str]:
    """Return pieces of text that join into the template repeated for each entity, with commas only between them."""
    parts = re.split(r"\$(\w+)", template)  # Fixed text and names alternate.
    pieces = parts * len(columns["id"])
    if pieces:
        for index in range(1, len(parts), 2):
            pieces[index :: len(parts)] = columns[parts[index]]
        pieces[0] = pieces[0].removeprefix(",")
    return pieces


def tiles_text(tiles: np.ndarray) -> str:
    """Return a list of the rows and columns of some tiles."""
    return f"[{','.join(_tile_texts()[tiles].tolist())}]"


def market_text(listed: np.ndarray) -> str:
    """Return the range of prices and the supply for each type and level among `listed` [items, ItemColumn]."""
    offers: dict[tuple[int, int], tuple[int, int, int]] = {}
    columns = [ItemColumn.TYPE_ID, ItemColumn.LEVEL, ItemColumn.LISTED_PRICE, ItemColumn.QUANTITY]
    for item_type, level, price, quantity in listed[:, columns].tolist():
        highest, lowest, supply = offers.get((item_type, level), (price, price, 0))
        offers[item_type, level] = max(highest, price), min(lowest, price), supply + quantity
    entries = (
        f'"{_ITEM_NAMES[item_type]}_{level}":'
        f'{{"max_price":{highest},"min_price":{lowest},"price":{(highest + lowest) / 2},"supply":{supply}}}'
        for (item_type, level), (highest, lowest, supply) in offers.items()
    )
    return f"{{{','.join(entries)}}}"
