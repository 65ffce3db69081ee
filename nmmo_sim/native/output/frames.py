"""Writing one world's part of a frame. `nmmo_sim.frame` describes the arrays. See `write_frame`, at the end."""

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function, lane_index, lane_range
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_COLUMNS, VIEW_TILES, VISION, CentreMark, ItemColumn
from nmmo_sim.games.definition import Centre
from nmmo_sim.native.episodes.winning import game_goes_on, holding_team
from nmmo_sim.native.output.masks import write_masks
from nmmo_sim.native.state.entities import distance_to_middle
from nmmo_sim.native.state.layout import NUM_STYLES
from nmmo_sim.native.state.records import Entity, Player, World
from nmmo_sim.native.state.teams import leader_of, num_members, team_of
from nmmo_sim.native.systems.fog import show_fog
from nmmo_sim.native.systems.items import equipment_total

_LOSING_OUTCOME = -1.0


@device_function
def _copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    """Copy the first `count` values. Assigning to a slice might allocate, which a device function cannot do."""
    for i in range(count):
        target[i] = source[i]


@device_function
def _write_world_info(world: World, out: Record) -> None:
    out.world = world.number
    out.tick = world.tick
    out.map_id = world.map_id
    out.setup = world.game.setup
    out.level = world.game.level
    out.score = world.winning_score
    out.over = not world.running
    out.lost = not world.running and game_goes_on(world)
    if world.decided:
        for slot in range(world.rules.PLAYER_N):
            if world.players[slot].won:
                out.winners[slot // 8] |= 1 << (slot % 8)


@device_function
def _write_agent(world: World, agent: Entity, player: Player, out: Record) -> None:
    """Write an agent's own state, its task's progress, its counters and its masks into its record of the frame."""
    out.world = world.number
    out.id = agent.id
    out.tick = world.tick
    out.born = world.tick == 0
    out.died = agent.health == 0
    out.cut_off = agent.health > 0 and not world.running
    _copy(agent.columns, out.state, ENTITY_COLUMNS)

    out.task = player.task
    out.task_reward = 0.0 if agent.freeze else player.task_reward
    out.reward_ticks = player.reward_ticks
    out.progress = player.progress
    out.max_progress = player.max_progress

    out.damage_inflicted = player.damage_inflicted
    out.health_restore = player.health_restore
    out.exploration = player.exploration
    out.new_events = player.new_events
    if player.num_carried:
        for style in range(NUM_STYLES):
            out.defense += equipment_total(world, player, ItemColumn.MELEE_DEFENSE + style)
    write_masks(world, agent, out.masks)


@device_function
def _write_game_status(world: World, agent: Entity, player: Player, out: Record) -> None:
    """Write what an agent knows of its game, its team and its fate into its record of the frame."""
    game = world.game
    out.game = game.number
    out.level = game.level
    out.systems = game.systems
    out.map_size = world.rules.MAP_CENTER

    team = team_of(world, agent.id - 1)
    out.team = team
    out.leader = leader_of(world, team) + 1  # an id
    out.team_size = num_members(world, team)

    out.revived = player.revived
    out.cause = player.cause
    out.killer = player.killer
    out.decided = world.decided
    if world.decided:
        out.outcome = world.winning_score if player.won else _LOSING_OUTCOME
    if agent.health == 0:
        return

    show_fog(world, agent, out)
    if game.centre != Centre.PLAIN and distance_to_middle(agent) <= VISION:
        if not world.holder:
            out.mark = CentreMark.FREE.value
        elif holding_team(world) == team:
            out.mark = CentreMark.OURS.value
        else:
            out.mark = CentreMark.THEIRS.value


@device_function
def write_frame(world: World, frame: FrameArrays, offsets: Record) -> None:
    """Write a world into a frame of zeros. `offsets` says where this world's part of each array begins.

    Its part of `frame.seen` is the list of agents that can be heard, and then what each agent sees. Its part of
    `frame.items` is the market, and then each agent's inventory. The lanes divide the work.
    """
    # First comes all that the agents share.
    if lane_index() == 0:
        _write_world_info(world, frame.worlds[offsets.worlds])
    for i in lane_range(world.frame_sizes.entities):
        _copy(world.entities[world.ordered_slots[i]].columns, frame.entities[offsets.entities + i], ENTITY_COLUMNS)
    for i in lane_range(world.num_listed):
        _copy(world.items[world.market[i]].columns, frame.items[offsets.items + i], ITEM_COLUMNS)
    for i in lane_range(world.num_events):
        frame.events[offsets.events + i] = world.events[i]
    num_heard = as_int64(world.num_living) if world.rules.COMMUNICATION_SYSTEM_ENABLED else 0
    for i in lane_range(num_heard):
        frame.seen[offsets.seen + i] = offsets.entities + world.entities[world.heard[i]].shown_as

    seen_start = offsets.seen + num_heard
    inventory_start = offsets.items + world.num_listed
    num_passed = 0
    for i in lane_range(as_int64(world.num_present)):
        # An agent's spans follow those of all the living agents before it, whichever lanes write those.
        for slot in world.present[num_passed:i]:
            if world.entities[slot].health > 0:
                seen_start += world.players[slot].num_seen
                inventory_start += world.players[slot].num_shown_items
        num_passed = i

        agent = world.entities[world.present[i]]
        player = world.players[world.present[i]]
        out = frame.agents[offsets.agents + i]
        _write_agent(world, agent, player, out)
        _write_game_status(world, agent, player, out)
        out.seen_start = seen_start
        out.inventory_start = inventory_start
        out.market_start = offsets.items
        out.heard_start = offsets.seen
        if out.died:  # The dead see nothing, so their spans stay empty.
            continue

        out.seen_count = player.num_seen
        out.inventory_count = player.num_shown_items
        out.market_count = world.num_listed
        out.heard_start += player.heard_first
        out.heard_count = player.heard_count
        _copy(player.tiles, out.tiles, VIEW_TILES)
        for k in range(player.num_seen):
            frame.seen[seen_start + k] = offsets.entities + world.entities[player.seen[k]].shown_as
        for k in range(player.num_shown_items):
            _copy(world.items[player.shown_items[k]].columns, frame.items[inventory_start + k], ITEM_COLUMNS)
