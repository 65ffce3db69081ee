"""The start of an episode and a tick, each as an ordered list of rules."""

import numpy as np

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
from nmmo_sim.native.jit import World, rule
from nmmo_sim.native.layout import ENTITY_ROWS, ITEM_ROWS, NONE
from nmmo_sim.native.npcs import decide, recover, refill_npcs, remove_dead_npcs
from nmmo_sim.native.pathfinding import forget_paths
from nmmo_sim.native.progress import update_tasks
from nmmo_sim.native.resources import regrow
from nmmo_sim.native.rng import uniform, weighted_choice
from nmmo_sim.native.rows import reset_rows
from nmmo_sim.native.task_table import TaskTable
from nmmo_sim.native.terrain import strew_resources
from nmmo_sim.native.trade import buy_in_random_order, give_gold, give_item, refresh_market, sell
from nmmo_sim.native.vision import look_around


@rule
def _clear(w: World) -> None:
    w.tick = w.num_events = w.num_blows = w.num_fallen = w.num_listed = w.last_serial = 0
    w.num_npcs = w.num_vacancies = w.first_vacancy = 0
    w.next_npc_id = -1
    reset_rows(w.entity_rows)
    reset_rows(w.item_rows)
    for row in range(ENTITY_ROWS):
        w.slot_in_row[row] = NONE
    for row in range(ITEM_ROWS):
        w.items[row].listed_price = w.items[row].serial = 0
    for i in range(w.num_regrowing):
        w.is_regrowing[w.regrowing[i]] = False
    w.num_regrowing = 0
    forget_paths(w.paths)


@rule
def begin_episode(w: World, tasks: TaskTable) -> None:
    """`tiles` holds the bare terrain of the chosen map."""
    _clear(w)
    uniform(w.rng)  # nmmo draws one of its games, though there is only one
    strew_resources(w)
    refill_npcs(w)
    spawn_agents(w)
    if not w.tasks_given:
        for slot in range(w.settings.num_agents):
            w.players[slot].task = weighted_choice(w.rng, tasks.cumulative_weights)
    look_around(w)
    w.starting, w.running = False, True


@rule
def tick(w: World, actions: np.ndarray, tasks: TaskTable) -> None:
    """Within each rule, agents go in the order of their ids, and then NPCs from the oldest."""
    entities, agents, npcs = w.entities, w.living[: w.num_living], w.npcs[: w.num_npcs]
    w.num_events = w.num_blows = w.num_fallen = 0

    for i in range(len(agents)):
        bind_action(w, entities[agents[i]], actions[i])
    for npc in npcs:
        decide(w, entities[npc])
        recover(entities[npc])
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
    for agent in agents:
        move(w, entities[agent])
        note_exploration(w, entities[agent])
    for npc in npcs:
        move(w, entities[npc])
    for agent in agents:
        sell(w, entities[agent])

    remove_dead_agents(w)
    remove_dead_npcs(w)
    w.tick += 1
    regrow(w)
    refresh_market(w)
    refill_npcs(w)

    look_around(w)
    count_new_events(w)
    update_tasks(w, tasks)
    w.running = w.tick < w.settings.horizon and w.num_living > w.settings.early_stop
