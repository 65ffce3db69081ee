"""The start of an episode and a tick, each as an ordered list of rules.

Rules whose order matters run on lane 0. The others are shared out among a GPU's lanes.
"""

import numpy as np

from nmmo_common.rules import Record, across_lanes, lane, rule, sync_lanes
from nmmo_sim.native.agents import (
    destroy_item,
    move,
    note_exploration,
    remove_dead_agents,
    spawn_agents,
    upkeep,
    use_item,
)
from nmmo_sim.native.choices import bind_action
from nmmo_sim.native.combat import attack
from nmmo_sim.native.events import count_new_events
from nmmo_sim.native.layout import ENTITY_ROWS, ITEM_ROWS, MAP_TILES, NONE, WANDER_RING
from nmmo_sim.native.npcs import choose_quarry, decide, recover, refill_npcs, remove_dead_npcs
from nmmo_sim.native.pathfinding import forget_paths
from nmmo_sim.native.progress import tally_events, update_tasks
from nmmo_sim.native.records import World
from nmmo_sim.native.reporting import goes_on
from nmmo_sim.native.resources import regrow
from nmmo_sim.native.rng import uniform, weighted_choice
from nmmo_sim.native.rows import reset_rows
from nmmo_sim.native.task_table import TaskTable
from nmmo_sim.native.terrain import draw_border, strew_resources
from nmmo_sim.native.trade import buy_in_random_order, give_gold, give_item, refresh_market, sell
from nmmo_sim.native.vision import look_around


@rule
def take_start(w: World, start: Record) -> None:
    """The world's next step begins an episode."""
    w.rng, w.map_id, w.tasks_given, w.starting = start.rng, start.map_id, start.tasks_given, True
    w.abandon_at = start.abandon_at
    if start.seeded:
        w.wander_cursor = 0
        for i in across_lanes(WANDER_RING):
            w.wander_ring[i] = start.wander_ring[i]
    for tile in across_lanes(MAP_TILES):
        w.tiles[tile], w.is_regrowing[tile] = start.tiles[tile], False
    for slot in across_lanes(len(w.players)):
        w.players[slot] = start.blank_player
        w.players[slot].task = start.tasks[slot]
    for row in across_lanes(ENTITY_ROWS):
        w.slot_in_row[row] = NONE
    for row in across_lanes(ITEM_ROWS):
        w.items[row].listed_price = w.items[row].serial = 0
    forget_paths(w.paths)


@rule
def _clear(w: World) -> None:
    w.tick = w.num_events = w.num_blows = w.num_fallen = w.num_listed = w.last_serial = 0
    w.num_npcs = w.num_vacancies = w.first_vacancy = w.num_regrowing = 0
    w.next_npc_id = -1
    reset_rows(w.entity_rows)
    reset_rows(w.item_rows)


@rule
def begin_episode(w: World, tasks: TaskTable) -> None:
    """`tiles` holds the bare terrain of the chosen map."""
    if lane() == 0:
        _clear(w)
        uniform(w.rng)  # nmmo draws one of its games, though there is only one
        strew_resources(w)
    sync_lanes()
    draw_border(w)
    sync_lanes()
    if lane() == 0:
        refill_npcs(w)
        spawn_agents(w)
        if not w.tasks_given:
            for slot in range(w.settings.num_agents):
                w.players[slot].task = weighted_choice(w.rng, tasks.cumulative_weights)
        w.starting, w.running = False, True
    look_around(w)


@rule
def _act_in_turn(w: World) -> None:
    """Within each rule, agents go in the order of their ids, and then NPCs from the oldest."""
    entities, agents, npcs = w.entities, w.living[: w.num_living], w.npcs[: w.num_npcs]
    w.num_events = w.num_blows = w.num_fallen = 0
    for npc in npcs:
        decide(w, entities[npc])
    for agent in agents:
        upkeep(w, entities[agent])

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


@rule
def _settle_in_turn(w: World, tasks: TaskTable) -> None:
    agents = w.living[: w.num_living]
    for agent in agents:
        note_exploration(w, w.entities[agent])
    for agent in agents:
        sell(w, w.entities[agent])

    remove_dead_agents(w)
    remove_dead_npcs(w)
    w.tick += 1
    regrow(w)
    refresh_market(w)
    refill_npcs(w)

    count_new_events(w)
    tally_events(w, tasks)
    w.running = goes_on(w) and w.tick != w.abandon_at


@rule
def tick(w: World, actions: np.ndarray, tasks: TaskTable) -> None:
    for i in across_lanes(w.num_living):
        bind_action(w, w.entities[w.living[i]], actions[i])
    for i in across_lanes(w.num_npcs):
        choose_quarry(w, w.entities[w.npcs[i]])
        recover(w.entities[w.npcs[i]])
    sync_lanes()
    if lane() == 0:
        _act_in_turn(w)
    sync_lanes()
    for i in across_lanes(w.num_living):
        move(w, w.entities[w.living[i]])
    for i in across_lanes(w.num_npcs):
        move(w, w.entities[w.npcs[i]])
    sync_lanes()
    if lane() == 0:
        _settle_in_turn(w, tasks)
    look_around(w)
    update_tasks(w, tasks)
