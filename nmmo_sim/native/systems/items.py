"""Items, inventories and equipment. A destroyed item keeps its values, for the events that name it."""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.game import INVENTORY_SIZE, ITEM_GROUPS, ITEM_TYPES, SKILL_OF_ITEM, Event, Item
from nmmo_sim.native.state.entities import heal, top_level
from nmmo_sim.native.state.events import log_item
from nmmo_sim.native.state.layout import EQUIPMENT_SLOTS, INT16_MAX, NONE, STYLES
from nmmo_sim.native.state.records import Entity, ItemRow, Player, World
from nmmo_sim.native.state.table_rows import release_row, take_row

HAND, QUIVER = 3, 4  # equipment slots, after the three for armor
_MAX_STAT = 100

_SLOT_OF = np.full(ITEM_TYPES, NONE)
_SLOT_OF[list(ITEM_GROUPS["armor"])] = range(3)
_SLOT_OF[list(ITEM_GROUPS["weapon"] + ITEM_GROUPS["tool"])] = HAND
_SLOT_OF[list(ITEM_GROUPS["ammo"])] = QUIVER
_SKILL_OF = np.array([SKILL_OF_ITEM.get(kind, 0) for kind in range(ITEM_TYPES)])  # type: ignore[call-overload]


@device_function
def make_item(w: World, kind: int, level: int) -> ItemRow:
    row = take_row(w.item_rows)
    item = w.items[row]
    for column in range(len(item.columns)):
        item.columns[column] = 0
    w.last_serial += 1
    item.id, item.type_id, item.level, item.quantity, item.serial = row, kind, level, 1, w.last_serial
    rules, defense = w.rules, 0
    if kind <= Item.BOTTOM:
        defense = rules.EQUIPMENT_ARMOR_BASE_DEFENSE + rules.EQUIPMENT_ARMOR_LEVEL_DEFENSE * level
    elif kind <= Item.WAND:
        attack = rules.EQUIPMENT_WEAPON_BASE_DAMAGE + rules.EQUIPMENT_WEAPON_LEVEL_DAMAGE * level
        item.attack[kind - Item.SPEAR] = min(attack, _MAX_STAT)
    elif kind <= Item.CHISEL:
        defense = rules.EQUIPMENT_TOOL_BASE_DEFENSE + rules.EQUIPMENT_TOOL_LEVEL_DEFENSE * level
    elif kind <= Item.RUNES:
        attack = rules.EQUIPMENT_AMMUNITION_BASE_DAMAGE + rules.EQUIPMENT_AMMUNITION_LEVEL_DAMAGE * level
        item.attack[kind - Item.WHETSTONE] = min(attack, _MAX_STAT)
    elif kind == Item.RATION:
        item.resource_restore = min(50 + 5 * level, _MAX_STAT)
    else:
        item.health_restore = min(50 + 5 * level, _MAX_STAT)
    for style in range(STYLES):
        item.defense[style] = min(defense, _MAX_STAT)
    return item


@device_function
def take_away(w: World, item: ItemRow) -> None:
    """Out of its owner's inventory, and so off the market and no longer equipped."""
    player = w.players[item.owner_id - 1]
    if item.equipped:
        player.equipment[_SLOT_OF[item.type_id]] = 0
    item.equipped = item.listed_price = item.owner_id = 0
    kept = 0
    for i in range(player.num_carried):
        if player.carried[i] != item.id:
            player.carried[kept] = player.carried[i]
            kept += 1
    player.num_carried = kept


@device_function
def destroy(w: World, item: ItemRow) -> None:
    if item.owner_id:
        take_away(w, item)
    item.serial = 0
    release_row(w.item_rows, item.id)


@device_function
def destroy_inventory(w: World, player: Player) -> None:
    while player.num_carried:
        destroy(w, w.items[player.carried[0]])


@device_function
def has_space(player: Player) -> bool:
    return player.num_carried < INVENTORY_SIZE


@device_function
def _matching_stack(w: World, player: Player, item: ItemRow) -> int:
    """The row of the carried ammunition that `item` would join, or 0."""
    if _SLOT_OF[item.type_id] == QUIVER:
        for i in range(player.num_carried):
            carried = w.items[player.carried[i]]
            if carried.type_id == item.type_id and carried.level == item.level:
                return carried.id
    return 0


@device_function
def can_take(w: World, player: Player, item: ItemRow) -> bool:
    return has_space(player) or _matching_stack(w, player, item) != 0


@device_function
def receive(w: World, agent: Entity, item: ItemRow) -> bool:
    """Whether the item got a place of its own. Otherwise it joined a stack or was lost."""
    player = w.players[agent.id - 1]
    stack = _matching_stack(w, player, item)
    if stack:
        w.items[stack].quantity = min(w.items[stack].quantity + item.quantity, INT16_MAX)
    if stack or not has_space(player):
        destroy(w, item)
        return False
    item.owner_id = agent.id
    player.carried[player.num_carried] = item.id
    player.num_carried += 1
    return True


@device_function
def collect(w: World, agent: Entity, item: ItemRow, event: Event) -> None:
    """Pick up a new item. With a full inventory it is lost, even if it would join a stack."""
    if agent.id > 0 and has_space(w.players[agent.id - 1]):
        receive(w, agent, item)
        log_item(w, agent, event, item)
    else:
        destroy(w, item)


@device_function
def can_use(agent: Entity, item: ItemRow, least_top_level: int) -> bool:
    """The masks take an agent's best level to be at least 1, and the rules do not."""
    skill = _SKILL_OF[item.type_id]
    level = agent.skills[skill - 1].level if skill else max(top_level(agent), least_top_level)
    return item.listed_price == 0 and item.level <= level


@device_function
def can_part_with(item: ItemRow) -> bool:
    return item.equipped == 0 and item.listed_price == 0


@device_function
def use(w: World, agent: Entity, item: ItemRow) -> None:
    slot = _SLOT_OF[item.type_id]
    if slot == NONE:
        log_item(w, agent, Event.CONSUME_ITEM, item)
        full = w.rules.RESOURCE_BASE if w.rules.RESOURCE_SYSTEM_ENABLED else INT16_MAX
        agent.food = min(agent.food + item.resource_restore, full)
        agent.water = min(agent.water + item.resource_restore, full)
        heal(w, agent, item.health_restore)
        destroy(w, item)
        return
    player = w.players[agent.id - 1]
    worn = player.equipment[slot]
    w.items[worn].equipped = 0
    player.equipment[slot] = 0
    if worn != item.id:
        player.equipment[slot] = item.id
        item.equipped = 1
        log_item(w, agent, Event.EQUIP_ITEM, item)


@device_function
def equipment_total(w: World, player: Player, column: int) -> int:
    total = 0
    for slot in range(EQUIPMENT_SLOTS):
        total += w.items[player.equipment[slot]].columns[column]  # row 0 is all zero
    return total
