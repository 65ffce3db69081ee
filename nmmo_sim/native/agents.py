"""An agent's life: birth, upkeep, moving, handling its own items, and death."""

import numpy as np

from nmmo_common.rules import rule, widen
from nmmo_sim.actions import Head
from nmmo_sim.game import COL_STEP, ITEM_COLUMNS, MAP_SIDE, PASSABLE, ROW_STEP, Event, ItemColumn
from nmmo_sim.native.choices import chosen_own_item
from nmmo_sim.native.entities import TILE_STEP, age, distance_to_middle, place_entity, remove_entity, tile_of
from nmmo_sim.native.events import log
from nmmo_sim.native.fog import breathe_fog
from nmmo_sim.native.items import can_use, destroy, destroy_inventory, equipment_total, use
from nmmo_sim.native.records import Entity, World
from nmmo_sim.native.resources import forage, heal_or_starve
from nmmo_sim.native.rng import shuffle
from nmmo_sim.native.rows import take_row

_ROW_STEP, _COL_STEP = np.array(ROW_STEP), np.array(COL_STEP)


@rule
def _give_birth(w: World, slot: int, tile: int) -> None:
    agent = place_entity(w, slot, take_row(w.entity_rows), slot + 1, tile)
    agent.gold = 1
    for skill in range(len(agent.skills)):
        agent.skills[skill].level = 1
    player = w.players[slot]
    player.spawn_row, player.spawn_col = agent.row, agent.col
    w.living[slot] = w.present[slot] = slot


@rule
def spawn_agents(w: World) -> None:
    """On shuffled tiles of the edge. The players' records are already zero."""
    size, count = w.settings.map_size, w.settings.num_agents
    low, high = w.settings.border, w.settings.border + size
    for i in range(size):
        w.deck[i] = low * MAP_SIDE + low + i
        w.deck[size + i] = (low + i) * MAP_SIDE + high
        w.deck[2 * size + i] = high * MAP_SIDE + high - 1 - i
        w.deck[3 * size + i] = (high - 1 - i) * MAP_SIDE + low
    shuffle(w.rng, w.deck, 4 * size)
    for slot in range(count):
        _give_birth(w, slot, widen(w.deck[4 * size - 1 - slot]))
    w.num_living = w.num_present = count

    for slot in range(count):
        w.deck[slot] = slot < w.settings.num_resilient
    shuffle(w.rng, w.deck, count)
    for slot in range(count):
        w.players[slot].resilient = w.deck[slot] != 0


@rule
def upkeep(w: World, agent: Entity) -> None:
    age(agent, equipment_total(w, w.players[agent.id - 1], ItemColumn.LEVEL.value))
    breathe_fog(w, agent)
    if agent.health > 0:
        heal_or_starve(w, agent)
        forage(w, agent)  # even on the tick when it starves


@rule
def use_item(w: World, agent: Entity) -> None:
    item = w.items[chosen_own_item(w, agent, Head.USE_ITEM.value)]
    if item.id and can_use(agent, item):
        use(w, agent, item)


@rule
def destroy_item(w: World, agent: Entity) -> None:
    item = w.items[chosen_own_item(w, agent, Head.DESTROY_ITEM.value)]
    if item.id and not item.equipped:
        destroy(w, item)
        log(w, agent, Event.DESTROY_ITEM)


@rule
def move(w: World, entity: Entity) -> None:
    """Agents and NPCs alike. A tile holds any number of them."""
    if entity.health > 0 and PASSABLE[w.tiles[tile_of(entity) + TILE_STEP[entity.move]]]:
        entity.row += _ROW_STEP[entity.move]
        entity.col += _COL_STEP[entity.move]


@rule
def note_exploration(w: World, agent: Entity) -> None:
    player = w.players[agent.id - 1]
    progress = w.settings.map_size // 2 - distance_to_middle(agent)
    if progress > player.exploration:
        player.exploration = progress
        log(w, agent, Event.GO_FARTHEST).number = progress


@rule
def _leave_behind(w: World, slot: int) -> None:
    player = w.players[slot]
    w.num_left_behind[slot] = player.num_carried
    for i in range(player.num_carried):
        for column in range(ITEM_COLUMNS):
            w.left_behind[slot, i, column] = w.items[player.carried[i]].columns[column]
    destroy_inventory(w, player)


@rule
def remove_dead_agents(w: World) -> None:
    w.num_present = w.num_living
    w.num_living = 0
    for i in range(w.num_present):
        slot = w.present[i] = w.living[i]
        agent = w.entities[slot]
        if agent.health > 0:
            w.living[w.num_living] = slot
            w.num_living += 1
        else:
            _leave_behind(w, slot)
            log(w, agent, Event.AGENT_CULLED)
            remove_entity(w, agent)
