"""The start of an episode and a tick, each as an ordered list of rules.

Rules whose order matters run on lane 0. The others are shared out among a GPU's lanes.
"""

import numpy as np

from nmmo_common.compute.device_functions import Record, device_function, lane_index, lane_range, sync_lanes
from nmmo_sim.games.definition import Centre, Revival, Spawn
from nmmo_sim.native.episodes.spawning import revive_the_dead, spawn_agents
from nmmo_sim.native.episodes.terrain import lay_out_map
from nmmo_sim.native.episodes.winning import goes_on, judge, seize_hill
from nmmo_sim.native.output.vision import look_around
from nmmo_sim.native.state.events import count_new_events
from nmmo_sim.native.state.layout import ENTITY_ROWS, ITEM_ROWS, MAP_TILES, NONE, WANDER_RING
from nmmo_sim.native.state.records import World
from nmmo_sim.native.state.table_rows import reset_rows
from nmmo_sim.native.systems.action_targets import bind_action
from nmmo_sim.native.systems.agents import (
    destroy_item,
    follow_dead_kings,
    move,
    move_onto_free_tiles,
    note_exploration,
    remove_dead_agents,
    send_token,
    upkeep,
    use_item,
)
from nmmo_sim.native.systems.combat import attack
from nmmo_sim.native.systems.fog import advance_fog, reset_fog
from nmmo_sim.native.systems.npc_spawning import remove_dead_npcs, spawn_npcs
from nmmo_sim.native.systems.npcs import choose_quarry, decide, recover
from nmmo_sim.native.systems.pathfinding import forget_paths
from nmmo_sim.native.systems.resources import regrow
from nmmo_sim.native.systems.trade import buy_in_random_order, give_gold, give_item, refresh_market, sell
from nmmo_sim.native.tasks.progress import deal_tasks, tally_events, update_tasks
from nmmo_sim.native.tasks.task_table import TaskTable


@device_function
def take_start(w: World, start: Record) -> None:
    """The world's next step begins an episode."""
    w.rng, w.map_id, w.tasks_given, w.starting = start.rng, start.map_id, start.tasks_given, True
    w.abandon_at, w.rules, w.game, w.map_rng = start.abandon_at, start.rules, start.game, start.map_rng
    if start.seeded:
        w.wander_cursor = 0
        for i in lane_range(WANDER_RING):
            w.wander_ring[i] = start.wander_ring[i]
    for tile in lane_range(MAP_TILES):
        w.tiles[tile], w.is_regrowing[tile] = start.tiles[tile], False
    for slot in lane_range(len(w.players)):
        w.players[slot] = start.blank_player
        w.players[slot].task = start.tasks[slot]
    for row in lane_range(ENTITY_ROWS):
        w.slot_in_row[row] = NONE
    for row in lane_range(ITEM_ROWS):
        w.items[row].listed_price = w.items[row].serial = 0
    forget_paths(w.paths)


@device_function
def _clear(w: World) -> None:
    w.tick = w.num_events = w.num_blows = w.num_fallen = w.num_listed = w.last_serial = 0
    w.num_npcs = w.num_vacancies = w.first_vacancy = w.num_regrowing = 0
    w.holder = w.held_since = w.last_wave = 0
    w.next_npc_id, w.decided, w.winning_score, w.wave_danger = -1, False, 0.0, 0.0
    reset_fog(w)
    reset_rows(w.entity_rows)
    reset_rows(w.item_rows)


@device_function
def begin_episode(w: World, tasks: TaskTable) -> None:
    """`tiles` holds the bare terrain of the chosen map."""
    lay_out_map(w)
    if lane_index() == 0:
        _clear(w)
        if w.game.spawn == Spawn.EDGE:  # the order decides their table rows
            spawn_npcs(w)
        spawn_agents(w)
        if w.game.spawn != Spawn.EDGE:
            spawn_npcs(w)
        deal_tasks(w, tasks)
        w.starting, w.running = False, True
    look_around(w)


@device_function
def _act_in_turn(w: World) -> None:
    """Within each rule, agents go in the order of their ids, and then NPCs from the oldest."""
    entities, agents, npcs = w.entities, w.living[: w.num_living], w.npcs[: w.num_npcs]
    w.num_events = w.num_blows = w.num_fallen = 0
    for npc in npcs:
        decide(w, entities[npc])
    for agent in w.seniority[: w.num_living]:
        upkeep(w, entities[agent])

    if w.rules.ITEM_SYSTEM_ENABLED:
        for agent in agents:
            use_item(w, entities[agent])
        buy_in_random_order(w)
        for agent in agents:
            give_item(w, entities[agent])
            give_gold(w, entities[agent])
        for agent in agents:
            destroy_item(w, entities[agent])
    for agent in agents:
        attack(w, entities[agent])
    for npc in npcs:
        attack(w, entities[npc])
    if not w.rules.ALLOW_MOVE_INTO_OCCUPIED_TILE:
        move_onto_free_tiles(w)


@device_function
def _settle_in_turn(w: World, tasks: TaskTable) -> None:
    agents = w.living[: w.num_living]
    for agent in agents:
        note_exploration(w, w.entities[agent])
    for agent in agents:
        sell(w, w.entities[agent])
        send_token(w, w.entities[agent])

    w.num_present = w.num_living
    for i in range(w.num_living):
        w.present[i] = w.living[i]
    remove_dead_agents(w)
    remove_dead_npcs(w)
    w.tick += 1
    regrow(w)
    if w.game.centre == Centre.HILL:
        seize_hill(w)
    advance_fog(w)
    if w.game.kings:
        follow_dead_kings(w)
    if w.game.revival != Revival.NEVER:
        revive_the_dead(w)
    refresh_market(w)
    spawn_npcs(w)
    judge(w)

    count_new_events(w)
    tally_events(w, tasks)
    w.running = goes_on(w) and w.tick != w.abandon_at


@device_function
def tick(w: World, actions: np.ndarray, tasks: TaskTable) -> None:
    for i in lane_range(w.num_living):
        bind_action(w, w.entities[w.living[i]], actions[i])
    for i in lane_range(w.num_npcs):
        choose_quarry(w, w.entities[w.npcs[i]])
        recover(w, w.entities[w.npcs[i]])
    sync_lanes()
    if lane_index() == 0:
        _act_in_turn(w)
    sync_lanes()
    if w.rules.ALLOW_MOVE_INTO_OCCUPIED_TILE:
        for i in lane_range(w.num_living):
            w.players[w.living[i]].moved = move(w, w.entities[w.living[i]])
    for i in lane_range(w.num_npcs):
        move(w, w.entities[w.npcs[i]])
    sync_lanes()
    if lane_index() == 0:
        _settle_in_turn(w, tasks)
    look_around(w)
    update_tasks(w, tasks)
