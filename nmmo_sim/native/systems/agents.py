"""An agent's life: upkeep, moving, handling its own items, sending tokens, and death."""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.actions import Head
from nmmo_sim.game import COL_STEP, ITEM_COLUMNS, PASSABLE, ROW_STEP, DeathCause, Event, ItemColumn, NpcType
from nmmo_sim.games.definition import Revival
from nmmo_sim.native.state.entities import TILE_STEP, age, can_act, distance_to_middle, heal, remove_entity, tile_of
from nmmo_sim.native.state.events import log
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.teams import leader_of, team_of
from nmmo_sim.native.systems.action_targets import chosen_own_item
from nmmo_sim.native.systems.fog import breathe_fog
from nmmo_sim.native.systems.items import can_use, destroy, destroy_inventory, equipment_total, use
from nmmo_sim.native.systems.resources import drink_and_eat, gather, heal_or_starve

_ROW_STEP, _COL_STEP = np.array(ROW_STEP), np.array(COL_STEP)


@device_function
def upkeep(w: World, agent: Entity) -> None:
    player = w.players[agent.id - 1]
    age(w, agent, equipment_total(w, player, ItemColumn.LEVEL.value))
    breathe_fog(w, agent)
    if agent.health == 0:
        return
    heal(w, agent, w.rules.PLAYER_HEALTH_INCREMENT)
    has_needs = w.rules.RESOURCE_SYSTEM_ENABLED and not player.immortal
    if has_needs:
        heal_or_starve(w, agent)
    gather(w, agent)  # even on the tick when it starves
    if has_needs:
        drink_and_eat(w, agent)
    if 0 < player.mortal_at <= w.tick:
        player.immortal, player.mortal_at, agent.npc_type = False, 0, NpcType.PLAYER.value


@device_function
def use_item(w: World, agent: Entity) -> None:
    item = w.items[chosen_own_item(w, agent, Head.USE_ITEM.value)]
    if item.id and can_use(agent, item, 0):
        use(w, agent, item)


@device_function
def destroy_item(w: World, agent: Entity) -> None:
    item = w.items[chosen_own_item(w, agent, Head.DESTROY_ITEM.value)]
    if item.id and not item.equipped:
        destroy(w, item)
        log(w, agent, Event.DESTROY_ITEM)


@device_function
def move(w: World, entity: Entity) -> bool:
    """Agents and NPCs alike. Staying counts as a move."""
    if entity.move == NONE or not can_act(entity) or not PASSABLE[w.tiles[tile_of(entity) + TILE_STEP[entity.move]]]:
        return False
    entity.row += _ROW_STEP[entity.move]
    entity.col += _COL_STEP[entity.move]
    return True


@device_function
def _count_occupants(w: World, change: int) -> None:
    for slot in w.living[: w.num_living]:
        w.occupants[tile_of(w.entities[slot])] += change
    for slot in w.npcs[: w.num_npcs]:
        w.occupants[tile_of(w.entities[slot])] += change


@device_function
def move_onto_free_tiles(w: World) -> None:
    """Anyone is in an agent's way, even one killed on this tick, and so is the agent itself if it stays."""
    _count_occupants(w, 1)
    for slot in w.living[: w.num_living]:
        agent = w.entities[slot]
        left = tile_of(agent)
        if not w.occupants[left + TILE_STEP[agent.move]] and move(w, agent):
            w.players[slot].moved = True
            w.occupants[left] -= 1
            w.occupants[tile_of(agent)] += 1
    _count_occupants(w, -1)


@device_function
def note_exploration(w: World, agent: Entity) -> None:
    player = w.players[agent.id - 1]
    progress = w.rules.MAP_CENTER // 2 - distance_to_middle(agent)
    if player.moved and progress > player.exploration:
        player.exploration = progress
        log(w, agent, Event.GO_FARTHEST).number = progress


@device_function
def send_token(w: World, agent: Entity) -> None:
    """It shows as one more, until it is replaced."""
    player = w.players[agent.id - 1]
    if w.rules.COMMUNICATION_SYSTEM_ENABLED and player.token != NONE and (can_act(agent) or player.is_recon):
        agent.message = player.token + 1


@device_function
def _leave_behind(w: World, slot: int) -> None:
    player = w.players[slot]
    w.num_left_behind[slot] = player.num_carried
    for i in range(player.num_carried):
        for column in range(ITEM_COLUMNS):
            w.left_behind[slot, i, column] = w.items[player.carried[i]].columns[column]
    destroy_inventory(w, player)


@device_function
def remove_dead_agents(w: World) -> None:
    """Those that are to be revived keep their table rows, and only become the least senior."""
    kept = dead = 0
    for slot in w.seniority[: w.num_living]:
        if w.entities[slot].health > 0:
            w.seniority[kept] = slot
            kept += 1
            continue
        _leave_behind(w, slot)
        log(w, w.entities[slot], Event.AGENT_CULLED)
        w.deck[dead] = slot
        dead += 1
    for i in range(dead):
        w.seniority[kept + i] = w.deck[i]
        if w.game.revival == Revival.NEVER:
            remove_entity(w, w.entities[w.deck[i]])
    if dead and w.game.revival == Revival.NEVER:  # so seniority is the order of the ids
        w.num_living = kept
        for i in range(kept):
            w.living[i] = w.seniority[i]


@device_function
def follow_dead_kings(w: World) -> None:
    for slot in w.living[: w.num_living]:
        if w.entities[leader_of(w, team_of(w, slot))].health == 0:
            w.entities[slot].health, w.players[slot].cause = 0, DeathCause.KING_DIED.value
    remove_dead_agents(w)
