"""Items, inventories and equipment.

Item row 0 is all zero and stands for "no item", so an empty equipment slot can be read like any other. As in nmmo, a
destroyed item keeps its values, and events that are logged afterwards still describe it.
"""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.game import INVENTORY_SIZE, ITEM_GROUPS, ITEM_TYPES, SKILL_OF_ITEM, Event, Item
from nmmo_sim.native.state.entities import heal, top_level
from nmmo_sim.native.state.events import log_item_event
from nmmo_sim.native.state.layout import INT16_MAX, NONE, NUM_EQUIPMENT_SLOTS, NUM_STYLES
from nmmo_sim.native.state.records import Entity, ItemRow, Player, World
from nmmo_sim.native.state.table_rows import release_row, take_row

# Equipment slots
_ARMOR_SLOTS = [0, 1, 2]  # hat, top and bottom
HAND = 3
QUIVER = 4

# What a ration or a potion restores
BASE_RESTORE = 50
RESTORE_PER_LEVEL = 5
_MAX_STAT = 100  # nmmo clamps each of an item's attack, defense and restoring values to this.

# By item type: the equipment slot that it goes in, or NONE for a consumable
_EQUIPMENT_SLOT = np.full(ITEM_TYPES, NONE)
_EQUIPMENT_SLOT[list(ITEM_GROUPS["armor"])] = _ARMOR_SLOTS
_EQUIPMENT_SLOT[list(ITEM_GROUPS["weapon"] + ITEM_GROUPS["tool"])] = HAND
_EQUIPMENT_SLOT[list(ITEM_GROUPS["ammo"])] = QUIVER

# By item type: the Skill that using it requires, or 0 if any skill will do
_REQUIRED_SKILL = np.zeros(ITEM_TYPES, np.int64)
_REQUIRED_SKILL[list(SKILL_OF_ITEM)] = list(SKILL_OF_ITEM.values())


@device_function
def make_item(world: World, item_type: int, level: int) -> ItemRow:
    """Return a new item that nobody owns, with the stats that its type and level give it."""
    row = take_row(world.item_rows)
    item = world.items[row]
    for column in range(len(item.columns)):
        item.columns[column] = 0
    world.last_serial += 1
    item.serial = world.last_serial
    item.id = row
    item.type_id = item_type
    item.level = level
    item.quantity = 1

    # The types are numbered group by group, and weapons and ammunition are in the order of the styles.
    rules = world.rules
    defense = 0
    if item_type <= Item.BOTTOM:  # armor
        defense = rules.EQUIPMENT_ARMOR_BASE_DEFENSE + rules.EQUIPMENT_ARMOR_LEVEL_DEFENSE * level
    elif item_type <= Item.WAND:  # a weapon
        attack = rules.EQUIPMENT_WEAPON_BASE_DAMAGE + rules.EQUIPMENT_WEAPON_LEVEL_DAMAGE * level
        item.attack[item_type - Item.SPEAR] = min(attack, _MAX_STAT)
    elif item_type <= Item.CHISEL:  # a tool
        defense = rules.EQUIPMENT_TOOL_BASE_DEFENSE + rules.EQUIPMENT_TOOL_LEVEL_DEFENSE * level
    elif item_type <= Item.RUNES:  # ammunition
        attack = rules.EQUIPMENT_AMMUNITION_BASE_DAMAGE + rules.EQUIPMENT_AMMUNITION_LEVEL_DAMAGE * level
        item.attack[item_type - Item.WHETSTONE] = min(attack, _MAX_STAT)
    elif item_type == Item.RATION:
        item.resource_restore = min(BASE_RESTORE + RESTORE_PER_LEVEL * level, _MAX_STAT)
    else:  # a potion
        item.health_restore = min(BASE_RESTORE + RESTORE_PER_LEVEL * level, _MAX_STAT)
    for style in range(NUM_STYLES):
        item.defense[style] = min(defense, _MAX_STAT)
    return item


@device_function
def take_from_owner(world: World, item: ItemRow) -> None:
    """Take an item out of its owner's inventory, which also unequips it and takes it off the market."""
    player = world.players[item.owner_id - 1]
    if item.equipped:
        player.equipment[_EQUIPMENT_SLOT[item.type_id]] = 0
    item.equipped = 0
    item.listed_price = 0
    item.owner_id = 0
    num_kept = 0
    for i in range(player.num_carried):
        if player.carried[i] != item.id:
            player.carried[num_kept] = player.carried[i]
            num_kept += 1
    player.num_carried = num_kept


@device_function
def destroy(world: World, item: ItemRow) -> None:
    if item.owner_id:
        take_from_owner(world, item)
    item.serial = 0
    release_row(world.item_rows, item.id)


@device_function
def destroy_inventory(world: World, player: Player) -> None:
    while player.num_carried:
        destroy(world, world.items[player.carried[0]])


@device_function
def _has_space(player: Player) -> bool:
    return player.num_carried < INVENTORY_SIZE


@device_function
def _matching_stack(world: World, player: Player, item: ItemRow) -> int:
    """Return the row of the carried stack that an item would join, or 0. Only ammunition of one level stacks."""
    if _EQUIPMENT_SLOT[item.type_id] == QUIVER:
        for i in range(player.num_carried):
            carried = world.items[player.carried[i]]
            if carried.type_id == item.type_id and carried.level == item.level:
                return carried.id
    return 0


@device_function
def has_room_for(world: World, player: Player, item: ItemRow) -> bool:
    """Return whether an agent has a free space for an item, or a stack that it would join."""
    return _has_space(player) or _matching_stack(world, player, item) != 0


@device_function
def receive(world: World, agent: Entity, item: ItemRow) -> bool:
    """Give an agent an item that has no owner, and return whether it took a space of its own.

    Otherwise the item is destroyed, because it joined a stack or did not fit.
    """
    player = world.players[agent.id - 1]
    stack_row = _matching_stack(world, player, item)
    if stack_row:
        stack = world.items[stack_row]
        stack.quantity = min(stack.quantity + item.quantity, INT16_MAX)
    if stack_row or not _has_space(player):
        destroy(world, item)
        return False
    item.owner_id = agent.id
    player.carried[player.num_carried] = item.id
    player.num_carried += 1
    return True


@device_function
def collect(world: World, collector: Entity, item: ItemRow, event: Event) -> None:
    """Pick up a harvest or an NPC's drop, and log `event`. An NPC collects nothing.

    As in nmmo, the item is lost if the inventory is full, even if it would join a stack.
    """
    if collector.id > 0 and _has_space(world.players[collector.id - 1]):
        receive(world, collector, item)
        log_item_event(world, collector, event, item)
    else:
        destroy(world, item)


@device_function
def can_use(agent: Entity, item: ItemRow, level_floor: int) -> bool:
    """Return whether an item is off the market and its level is within the agent's skill.

    For armor and consumables the agent's best skill counts, raised to `level_floor` if it is below that. nmmo's masks
    have a floor of 1, and its Use action has none.
    """
    skill_id = _REQUIRED_SKILL[item.type_id]
    level = agent.skills[skill_id - 1].level if skill_id else max(top_level(agent), level_floor)
    return item.listed_price == 0 and item.level <= level


@device_function
def can_part_with(item: ItemRow) -> bool:
    """Return whether an item may be given away or put up for sale."""
    return item.equipped == 0 and item.listed_price == 0


@device_function
def _consume(world: World, agent: Entity, item: ItemRow) -> None:
    log_item_event(world, agent, Event.CONSUME_ITEM, item)
    full = world.rules.RESOURCE_BASE if world.rules.RESOURCE_SYSTEM_ENABLED else INT16_MAX
    agent.food = min(agent.food + item.resource_restore, full)
    agent.water = min(agent.water + item.resource_restore, full)
    heal(world, agent, item.health_restore)
    destroy(world, item)


@device_function
def use(world: World, agent: Entity, item: ItemRow) -> None:
    """Consume a ration or a potion. Equip any other item in place of the last, or take it off if it is equipped."""
    equipment_slot = _EQUIPMENT_SLOT[item.type_id]
    if equipment_slot == NONE:
        _consume(world, agent, item)
        return
    player = world.players[agent.id - 1]
    worn_row = player.equipment[equipment_slot]
    world.items[worn_row].equipped = 0
    player.equipment[equipment_slot] = 0
    if worn_row != item.id:
        player.equipment[equipment_slot] = item.id
        item.equipped = 1
        log_item_event(world, agent, Event.EQUIP_ITEM, item)


@device_function
def equipment_total(world: World, player: Player, column: int) -> int:
    """Return the sum of one ItemColumn over all that an agent has equipped."""
    total = 0
    for equipment_slot in range(NUM_EQUIPMENT_SLOTS):
        total += world.items[player.equipment[equipment_slot]].columns[column]
    return total
