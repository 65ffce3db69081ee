"""An agent's life: its upkeep on each tick, handling its own items, moving, sending tokens, and death."""

import numpy as np

from nmmo_common.compute.device_functions import device_function
from nmmo_sim.actions import Head
from nmmo_sim.game import COL_STEP, ITEM_COLUMNS, PASSABLE, ROW_STEP, DeathCause, Event, ItemColumn, NpcType
from nmmo_sim.games.definition import Revival
from nmmo_sim.native.state.entities import (
    TILE_STEP,
    age_by_a_tick,
    can_act,
    distance_to_middle,
    heal,
    remove_entity,
    tile_of,
)
from nmmo_sim.native.state.events import log_event
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.teams import leader_of, team_of
from nmmo_sim.native.systems.action_targets import chosen_own_item
from nmmo_sim.native.systems.fog import take_fog_damage
from nmmo_sim.native.systems.items import can_use, destroy, destroy_inventory, equipment_total, use
from nmmo_sim.native.systems.resources import drink_and_eat, harvest, heal_or_starve

_ROW_STEP = np.array(ROW_STEP)
_COL_STEP = np.array(COL_STEP)
_NO_LEVEL_FLOOR = 0


@device_function
def upkeep(world: World, agent: Entity) -> None:
    """Apply all that happens to an agent whatever its action: the fog, hunger, healing, harvests, food and water."""
    player = world.players[agent.id - 1]
    age_by_a_tick(world, agent, equipment_total(world, player, ItemColumn.LEVEL.value))
    take_fog_damage(world, agent)
    if agent.health == 0:
        return
    heal(world, agent, world.rules.PLAYER_HEALTH_INCREMENT)

    has_needs = world.rules.RESOURCE_SYSTEM_ENABLED and not player.immortal
    if has_needs:
        heal_or_starve(world, agent)
    # As in nmmo, an agent still harvests, drinks and eats on the tick when it starves.
    harvest(world, agent)
    if has_needs:
        drink_and_eat(world, agent)

    if 0 < player.mortal_at <= world.tick:  # Its protection after a revival has run out.
        player.immortal = False
        player.mortal_at = 0
        agent.npc_type = NpcType.PLAYER.value


@device_function
def use_item(world: World, agent: Entity) -> None:
    """Carry out an agent's Use action."""
    item = world.items[chosen_own_item(world, agent, Head.USE_ITEM.value)]
    if item.id and can_use(agent, item, _NO_LEVEL_FLOOR):
        use(world, agent, item)


@device_function
def destroy_item(world: World, agent: Entity) -> None:
    """Carry out an agent's Destroy action."""
    item = world.items[chosen_own_item(world, agent, Head.DESTROY_ITEM.value)]
    if item.id and not item.equipped:
        destroy(world, item)
        log_event(world, agent, Event.DESTROY_ITEM)


@device_function
def move(world: World, entity: Entity) -> bool:
    """Carry out the move of an agent or an NPC, and return whether it succeeded. Staying counts as a move."""
    if entity.move == NONE or not can_act(entity):
        return False
    destination = tile_of(entity) + TILE_STEP[entity.move]
    if not PASSABLE[world.tiles[destination]]:
        return False
    entity.row += _ROW_STEP[entity.move]
    entity.col += _COL_STEP[entity.move]
    return True


@device_function
def _add_to_occupants(world: World, change: int) -> None:
    """Add `change` to the count of occupants of each entity's tile."""
    for slot in world.living[: world.num_living]:
        world.occupants[tile_of(world.entities[slot])] += change
    for slot in world.npcs[: world.num_npcs]:
        world.occupants[tile_of(world.entities[slot])] += change


@device_function
def move_onto_free_tiles(world: World) -> None:
    """Move the agents in turn, in a game where none may step onto an occupied tile.

    As in nmmo, any entity is in an agent's way, even one that was killed on this tick. So is the agent itself, which
    means that staying does not count as a move here.
    """
    _add_to_occupants(world, 1)
    for slot in world.living[: world.num_living]:
        agent = world.entities[slot]
        origin = tile_of(agent)
        is_free = world.occupants[origin + TILE_STEP[agent.move]] == 0
        if is_free and move(world, agent):
            world.players[slot].moved = True
            world.occupants[origin] -= 1
            world.occupants[tile_of(agent)] += 1
    _add_to_occupants(world, -1)


@device_function
def record_exploration(world: World, agent: Entity) -> None:
    """Log an event if an agent has just moved nearer to the centre than ever before."""
    player = world.players[agent.id - 1]
    progress = world.rules.MAP_CENTER // 2 - distance_to_middle(agent)
    if player.moved and progress > player.exploration:
        player.exploration = progress
        event = log_event(world, agent, Event.GO_FARTHEST)
        event.number = progress


@device_function
def send_token(world: World, agent: Entity) -> None:
    """Carry out an agent's Comm action. Others see the token plus 1 as its message, until it sends another."""
    player = world.players[agent.id - 1]
    if not world.rules.COMMUNICATION_SYSTEM_ENABLED or player.token == NONE:
        return
    if can_act(agent) or player.is_recon:  # A recon is always frozen, and can do nothing else.
        agent.message = player.token + 1


@device_function
def _leave_items_behind(world: World, slot: int) -> None:
    """Destroy whatever a dead agent still carries, keeping a copy for replays."""
    player = world.players[slot]
    world.num_left_behind[slot] = player.num_carried
    for i in range(player.num_carried):
        item = world.items[player.carried[i]]
        for column in range(ITEM_COLUMNS):
            world.left_behind[slot, i, column] = item.columns[column]
    destroy_inventory(world, player)


@device_function
def remove_dead_agents(world: World) -> None:
    """Log the deaths of the agents that have no health left, and take them out of the game.

    In a game with revivals they stay among the living and keep their table rows, and only become the least senior.
    """
    dead = world.deck
    num_dead = 0
    num_survivors = 0
    for slot in world.seniority[: world.num_living]:
        if world.entities[slot].health > 0:
            world.seniority[num_survivors] = slot
            num_survivors += 1
        else:
            _leave_items_behind(world, slot)
            log_event(world, world.entities[slot], Event.AGENT_CULLED)
            dead[num_dead] = slot
            num_dead += 1
    for i in range(num_dead):
        world.seniority[num_survivors + i] = dead[i]

    if num_dead == 0 or world.game.revival != Revival.NEVER:
        return
    for i in range(num_dead):
        remove_entity(world, world.entities[dead[i]])
    # Without revivals, seniority is the order of the ids, which is the order of `living`.
    world.num_living = num_survivors
    for i in range(num_survivors):
        world.living[i] = world.seniority[i]


@device_function
def kill_teams_of_dead_kings(world: World) -> None:
    """Remove every agent whose team's leader is dead."""
    for slot in world.living[: world.num_living]:
        king = world.entities[leader_of(world, team_of(world, slot))]
        if king.health == 0:
            world.entities[slot].health = 0
            world.players[slot].cause = DeathCause.KING_DIED.value
    remove_dead_agents(world)
