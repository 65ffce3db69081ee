"""What happens in a tick, and at the beginning of an episode, in order. See `tick`, at the end.

The order is nmmo's, and so is the order of every draw from the world's generator. A tick has these phases:

1. The agents' actions are bound to their targets. NPCs choose whom to chase, heal, and choose their actions.
2. Each agent has its upkeep: the fog's damage, healing or starving, harvests, water and food.
3. Agents use, buy, give and destroy items, in that order.
4. Agents attack, and then NPCs do.
5. Agents move, and then NPCs do. So an attack's reach is measured before anybody has moved.
6. Agents list items for sale and send tokens.
7. The dead are removed, and `world.tick` goes up by one.
8. Tiles regrow, the hill is seized, the fog advances, dead kings' teams die, agents revive, and new NPCs spawn.
9. The winners are judged. Only then are the agents' views and their tasks' progress brought up to date.

On a GPU, the 32 threads that share a world are its lanes. Work whose order matters runs on lane 0, and the lanes divide
the rest. A CPU has only lane 0. See `nmmo_common.compute.device_functions`.
"""

import numpy as np

from nmmo_common.compute.device_functions import Record, device_function, lane_index, lane_range, sync_lanes
from nmmo_sim.games.definition import Centre, Revival, Spawn
from nmmo_sim.native.episodes.spawning import revive_the_dead, spawn_agents
from nmmo_sim.native.episodes.terrain import lay_out_map
from nmmo_sim.native.episodes.winning import game_goes_on, judge_winners, seize_hill
from nmmo_sim.native.output.vision import update_views
from nmmo_sim.native.state.events import count_new_events
from nmmo_sim.native.state.layout import ENTITY_ROW_CAPACITY, ITEM_ROW_CAPACITY, MAP_TILES, NONE, WANDER_RING_SIZE
from nmmo_sim.native.state.records import World
from nmmo_sim.native.state.table_rows import reset_rows
from nmmo_sim.native.systems.action_targets import bind_action
from nmmo_sim.native.systems.agents import (
    destroy_item,
    kill_teams_of_dead_kings,
    move,
    move_onto_free_tiles,
    record_exploration,
    remove_dead_agents,
    send_token,
    upkeep,
    use_item,
)
from nmmo_sim.native.systems.combat import attack
from nmmo_sim.native.systems.fog import advance_fog, reset_fog
from nmmo_sim.native.systems.npc_spawning import remove_dead_npcs, spawn_npcs
from nmmo_sim.native.systems.npcs import choose_action, choose_quarry, npc_upkeep
from nmmo_sim.native.systems.pathfinding import forget_paths
from nmmo_sim.native.systems.resources import regrow
from nmmo_sim.native.systems.trade import buy_in_random_order, give_gold, give_item, refresh_market, sell
from nmmo_sim.native.tasks.progress import deal_tasks, tally_events, update_tasks
from nmmo_sim.native.tasks.task_table import TaskTable


@device_function
def load_start(world: World, start: Record) -> None:
    """Copy a `START_DTYPE` record into a world, and clear its large arrays. Its next step then begins an episode."""
    world.starting = True
    world.rng = start.rng
    world.map_rng = start.map_rng
    world.rules = start.rules
    world.game = start.game
    world.map_id = start.map_id
    world.abandon_at = start.abandon_at
    world.tasks_given = start.tasks_given
    if start.seeded:
        world.wander_cursor = 0
        for i in lane_range(WANDER_RING_SIZE):
            world.wander_ring[i] = start.wander_ring[i]
    for tile in lane_range(MAP_TILES):
        world.tiles[tile] = start.tiles[tile]
        world.is_regrowing[tile] = False
    for slot in lane_range(len(world.players)):
        world.players[slot] = start.blank_player
        world.players[slot].task = start.tasks[slot]
    for row in lane_range(ENTITY_ROW_CAPACITY):
        world.slot_in_row[row] = NONE
    for row in lane_range(ITEM_ROW_CAPACITY):
        world.items[row].listed_price = 0
        world.items[row].serial = 0
    forget_paths(world.paths)


@device_function
def _reset_counters(world: World) -> None:
    """Empty the world's lists and tables, and set the state of the game back to its beginning."""
    world.tick = 0
    world.num_events = world.num_blows = world.num_fallen = 0
    world.num_regrowing = 0
    reset_fog(world)

    reset_rows(world.entity_rows)
    world.num_npcs = 0
    world.next_npc_id = -1
    world.num_vacancies = world.first_vacancy = 0
    world.wave_danger = 0.0
    world.last_wave = 0

    reset_rows(world.item_rows)
    world.num_listed = 0
    world.last_serial = 0

    world.holder = world.held_since = 0
    world.decided = False
    world.winning_score = 0.0


@device_function
def begin_episode(world: World, tasks: TaskTable) -> None:
    """Set up the map, the NPCs, the agents and their tasks, after `load_start`. Every lane must call this."""
    lay_out_map(world)
    if lane_index() == 0:
        _reset_counters(world)
        # nmmo spawns the NPCs first only in games without team spawns. The order decides draws and table rows.
        if world.game.spawn == Spawn.EDGE:
            spawn_npcs(world)
        spawn_agents(world)
        if world.game.spawn != Spawn.EDGE:
            spawn_npcs(world)
        deal_tasks(world, tasks)
        world.starting = False
        world.running = True
    update_views(world)


@device_function
def _before_moving(world: World) -> None:
    """Run the phases that come before movement: NPCs' choices, upkeep, items and attacks.

    Within a phase, agents act in the order of their ids, and then NPCs from the oldest to the newest. Upkeep goes by
    `seniority` instead, and buying in a random order.
    """
    entities = world.entities
    agent_slots = world.living[: world.num_living]
    npc_slots = world.npcs[: world.num_npcs]
    world.num_events = world.num_blows = world.num_fallen = 0

    for slot in npc_slots:
        choose_action(world, entities[slot])
    for slot in world.seniority[: world.num_living]:
        upkeep(world, entities[slot])

    if world.rules.ITEM_SYSTEM_ENABLED:
        for slot in agent_slots:
            use_item(world, entities[slot])
        buy_in_random_order(world)
        for slot in agent_slots:  # In nmmo, these two actions share a phase.
            give_item(world, entities[slot])
            give_gold(world, entities[slot])
        for slot in agent_slots:
            destroy_item(world, entities[slot])

    for slot in agent_slots:
        attack(world, entities[slot])
    for slot in npc_slots:
        attack(world, entities[slot])


@device_function
def _after_moving(world: World, tasks: TaskTable) -> None:
    """Run the phases that come after movement: the last actions, deaths, the map, and the game's own update."""
    agent_slots = world.living[: world.num_living]
    for slot in agent_slots:
        record_exploration(world, world.entities[slot])
    for slot in agent_slots:
        sell(world, world.entities[slot])
        send_token(world, world.entities[slot])

    # Every agent that began this tick alive is in its frame, even if it is removed below.
    world.num_present = world.num_living
    for i in range(world.num_living):
        world.present[i] = world.living[i]
    remove_dead_agents(world)
    remove_dead_npcs(world)

    world.tick += 1
    regrow(world)
    if world.game.centre == Centre.HILL:
        seize_hill(world)
    advance_fog(world)
    if world.game.kings:
        kill_teams_of_dead_kings(world)
    if world.game.revival != Revival.NEVER:
        revive_the_dead(world)
    refresh_market(world)
    spawn_npcs(world)
    judge_winners(world)

    count_new_events(world)
    tally_events(world, tasks)
    world.running = game_goes_on(world) and world.tick != world.abandon_at


@device_function
def tick(world: World, actions: np.ndarray, tasks: TaskTable) -> None:
    """Advance a world by one tick. `actions` begins with a row for each living agent. Every lane must call this."""
    for i in lane_range(world.num_living):
        bind_action(world, world.entities[world.living[i]], actions[i])
    for i in lane_range(world.num_npcs):
        npc = world.entities[world.npcs[i]]
        choose_quarry(world, npc)
        npc_upkeep(world, npc)
    sync_lanes()

    # Agents must move in turn if they can block each other. Otherwise all the entities can move at once.
    can_share_tiles = world.rules.ALLOW_MOVE_INTO_OCCUPIED_TILE
    if lane_index() == 0:
        _before_moving(world)
        if not can_share_tiles:
            move_onto_free_tiles(world)
    sync_lanes()
    if can_share_tiles:
        for i in lane_range(world.num_living):
            slot = world.living[i]
            world.players[slot].moved = move(world, world.entities[slot])
    for i in lane_range(world.num_npcs):
        move(world, world.entities[world.npcs[i]])
    sync_lanes()

    if lane_index() == 0:
        _after_moving(world, tasks)
    update_views(world)
    update_tasks(world, tasks)
