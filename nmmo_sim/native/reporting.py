"""Writing a world's part of a frame."""

import numpy as np

from nmmo_common.rules import Record, across_lanes, rule, widen
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_COLUMNS, VIEW_TILES, ItemColumn
from nmmo_sim.native.items import equipment_total
from nmmo_sim.native.layout import STYLES
from nmmo_sim.native.masks import write_masks
from nmmo_sim.native.records import Entity, Player, World


@rule
def goes_on(w: World) -> bool:
    """By the game's own rules."""
    return w.tick < w.settings.horizon and w.num_living > w.settings.early_stop


@rule
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@rule
def _describe(w: World, agent: Entity, player: Player, out: Record) -> None:
    out.world, out.id, out.tick = w.number, agent.id, w.tick
    out.born, out.died = w.tick == 0, agent.health == 0
    out.cut_off = agent.health > 0 and not w.running
    out.task, out.task_reward, out.reward_ticks = player.task, player.task_reward, player.reward_ticks
    out.progress, out.max_progress = player.progress, player.max_progress
    out.damage_inflicted, out.health_restore = player.damage_inflicted, player.health_restore
    out.exploration, out.new_events = player.exploration, player.new_events
    for style in range(STYLES):
        out.defense += equipment_total(w, player, ItemColumn.MELEE_DEFENSE + style)
    _copy(agent.columns, out.state, ENTITY_COLUMNS)
    write_masks(w, agent, out.masks)


@rule
def report(w: World, frame: FrameArrays, first: Record) -> None:
    """`frame` is zeroed, and `first` says where this world's part of each array starts."""
    summary = frame.worlds[first.worlds]
    summary.world, summary.tick, summary.map_id, summary.over = w.number, w.tick, w.map_id, not w.running
    summary.lost = not w.running and goes_on(w)
    for i in across_lanes(w.frame_sizes.entities):
        _copy(w.entities[w.ordered_slots[i]].columns, frame.entities[first.entities + i], ENTITY_COLUMNS)
    for i in across_lanes(w.num_listed):
        _copy(w.items[w.market[i]].columns, frame.items[first.items + i], ITEM_COLUMNS)
    for i in across_lanes(w.num_events):
        frame.events[first.events + i] = w.events[i]

    next_seen, next_item, counted = first.seen, first.items + w.num_listed, 0
    for i in across_lanes(widen(w.num_present)):
        # An agent's spans follow those of all the living before it, whichever lane writes them.
        for slot in w.present[counted:i]:
            if w.entities[slot].health > 0:
                next_seen += w.players[slot].num_seen
                next_item += w.players[slot].num_shown_items
        counted = i
        agent, player, out = w.entities[w.present[i]], w.players[w.present[i]], frame.agents[first.agents + i]
        _describe(w, agent, player, out)
        out.seen_start, out.inventory_start, out.market_start = next_seen, next_item, first.items
        if out.died:
            continue
        out.seen_count, out.inventory_count = player.num_seen, player.num_shown_items
        out.market_count = w.num_listed
        _copy(player.tiles, out.tiles, VIEW_TILES)
        for k in range(player.num_seen):
            frame.seen[next_seen + k] = first.entities + w.entities[player.seen[k]].shown_as
        for k in range(player.num_shown_items):
            _copy(w.items[player.shown_items[k]].columns, frame.items[next_item + k], ITEM_COLUMNS)
