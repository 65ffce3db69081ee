"""Writing a world's part of a frame."""

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function, lane_index, lane_range
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_COLUMNS, VIEW_TILES, VISION, CentreMark, ItemColumn
from nmmo_sim.games.definition import Centre
from nmmo_sim.native.episodes.winning import goes_on, holding_team
from nmmo_sim.native.output.masks import write_masks
from nmmo_sim.native.state.entities import distance_to_middle
from nmmo_sim.native.state.layout import STYLES
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.state.teams import end_of, leader_of, team_of
from nmmo_sim.native.systems.fog import show_fog
from nmmo_sim.native.systems.items import equipment_total


@device_function
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@device_function
def _describe_game(w: World, agent: Entity, player: Player, out: Record) -> None:
    game, team = w.game, team_of(w, agent.id - 1)
    out.team, out.leader, out.team_size = team, leader_of(w, team) + 1, end_of(w, team) - leader_of(w, team)
    out.game, out.level, out.systems, out.map_size = game.number, game.level, game.systems, w.rules.MAP_CENTER
    out.revived, out.cause, out.killer, out.decided = player.revived, player.cause, player.killer, w.decided
    if w.decided:
        out.outcome = w.winning_score if player.won else -1.0
    if agent.health == 0:
        return
    show_fog(w, agent, out)
    if game.centre != Centre.PLAIN and distance_to_middle(agent) <= VISION:
        out.mark = (
            CentreMark.FREE.value
            if not w.holder
            else CentreMark.OURS.value
            if holding_team(w) == team
            else CentreMark.THEIRS.value
        )


@device_function
def _summarize(w: World, out: Record) -> None:
    out.world, out.tick, out.map_id, out.over = w.number, w.tick, w.map_id, not w.running
    out.setup, out.level, out.score, out.lost = (
        w.game.setup,
        w.game.level,
        w.winning_score,
        not w.running and goes_on(w),
    )
    for slot in range(w.rules.PLAYER_N if w.decided else 0):
        out.winners[slot >> 3] |= w.players[slot].won << (slot & 7)


@device_function
def _describe(w: World, agent: Entity, player: Player, out: Record) -> None:
    out.world, out.id, out.tick = w.number, agent.id, w.tick
    out.born, out.died = w.tick == 0, agent.health == 0
    out.cut_off = agent.health > 0 and not w.running
    out.task, out.task_reward, out.reward_ticks = player.task, player.task_reward, player.reward_ticks
    if agent.freeze:
        out.task_reward = 0.0
    out.progress, out.max_progress = player.progress, player.max_progress
    out.damage_inflicted, out.health_restore = player.damage_inflicted, player.health_restore
    out.exploration, out.new_events = player.exploration, player.new_events
    for style in range(STYLES if player.num_carried else 0):
        out.defense += equipment_total(w, player, ItemColumn.MELEE_DEFENSE + style)
    _copy(agent.columns, out.state, ENTITY_COLUMNS)
    write_masks(w, agent, out.masks)


@device_function
def report(w: World, frame: FrameArrays, first: Record) -> None:
    """`frame` is zeroed, and `first` says where this world's part of each array starts."""
    if lane_index() == 0:
        _summarize(w, frame.worlds[first.worlds])
    for i in lane_range(w.frame_sizes.entities):
        _copy(w.entities[w.ordered_slots[i]].columns, frame.entities[first.entities + i], ENTITY_COLUMNS)
    for i in lane_range(w.num_listed):
        _copy(w.items[w.market[i]].columns, frame.items[first.items + i], ITEM_COLUMNS)
    for i in lane_range(w.num_events):
        frame.events[first.events + i] = w.events[i]
    num_heard = as_int64(w.num_living * w.rules.COMMUNICATION_SYSTEM_ENABLED)
    for i in lane_range(num_heard):
        frame.seen[first.seen + i] = first.entities + w.entities[w.heard[i]].shown_as

    next_seen, next_item, counted = first.seen + num_heard, first.items + w.num_listed, 0
    for i in lane_range(as_int64(w.num_present)):
        # An agent's spans follow those of all the living before it, whichever lane writes them.
        for slot in w.present[counted:i]:
            if w.entities[slot].health > 0:
                next_seen += w.players[slot].num_seen
                next_item += w.players[slot].num_shown_items
        counted = i
        agent, player, out = w.entities[w.present[i]], w.players[w.present[i]], frame.agents[first.agents + i]
        _describe(w, agent, player, out)
        _describe_game(w, agent, player, out)
        out.heard_start = first.seen
        out.seen_start, out.inventory_start, out.market_start = next_seen, next_item, first.items
        if out.died:
            continue
        out.seen_count, out.inventory_count = player.num_seen, player.num_shown_items
        out.market_count = w.num_listed
        out.heard_start, out.heard_count = first.seen + player.heard_first, player.heard_count
        _copy(player.tiles, out.tiles, VIEW_TILES)
        for k in range(player.num_seen):
            frame.seen[next_seen + k] = first.entities + w.entities[player.seen[k]].shown_as
        for k in range(player.num_shown_items):
            _copy(w.items[player.shown_items[k]].columns, frame.items[next_item + k], ITEM_COLUMNS)
