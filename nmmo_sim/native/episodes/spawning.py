"""Where agents begin, and where they come back."""

import numpy as np

from nmmo_common.compute.device_functions import as_int64, device_function
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, PASSABLE, NpcType
from nmmo_sim.games.definition import Revival, Spawn
from nmmo_sim.native.episodes.terrain import random_tile
from nmmo_sim.native.state.entities import place_entity, restore
from nmmo_sim.native.state.layout import INT16_MAX
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.rng import integer, sample, shuffle, uniform
from nmmo_sim.native.state.table_rows import take_row
from nmmo_sim.native.state.teams import end_of, leader_of, team_of

RECONS = 4  # in each team, one for each quadrant
_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)
_RING_ROWS, _RING_COLS = np.cos(_ANGLES), np.sin(_ANGLES)
_QUADRANT_STEP = np.array([MAP_SIDE + 1, 1 - MAP_SIDE, -MAP_SIDE - 1, MAP_SIDE - 1])


@device_function
def _edge_tile(w: World, side: int, along: int) -> int:
    """Clockwise from the top left corner."""
    low, high = w.game.border, w.game.border + w.rules.MAP_CENTER
    if side < 2:
        return low * MAP_SIDE + low + along if side == 0 else (low + along) * MAP_SIDE + high
    return high * MAP_SIDE + high - 1 - along if side == 2 else (high - 1 - along) * MAP_SIDE + low


@device_function
def shuffle_edge(w: World) -> int:
    """Into the deck. Returns the number of tiles, which are dealt from the last."""
    size = as_int64(w.rules.MAP_CENTER)
    for side in range(4):
        for along in range(size):
            w.deck[side * size + along] = _edge_tile(w, side, along)
    shuffle(w.rng, w.deck, 4 * size)
    return 4 * size


@device_function
def ring_tile(w: World, place: int) -> int:
    """One of eight. It may be water or stone."""
    radius = w.rules.MAP_CENTER // 4
    return (MAP_MIDDLE + int(radius * _RING_ROWS[place])) * MAP_SIDE + MAP_MIDDLE + int(radius * _RING_COLS[place])


@device_function
def quadrant_tile(w: World, quadrant: int) -> int:
    return MAP_MIDDLE * MAP_SIDE + MAP_MIDDLE + w.rules.MAP_CENTER // 4 * _QUADRANT_STEP[quadrant]


@device_function
def _shuffle_team_tiles(w: World) -> None:
    each_side = (w.game.num_teams + 3) // 4
    for place in range(4 * each_side):
        along = int(w.rules.MAP_CENTER * (place % each_side + 1) / (each_side + 1))
        on_ring = w.game.spawn == Spawn.TEAMS_ON_RING
        w.deck[place] = ring_tile(w, place) if on_ring else _edge_tile(w, place // each_side, along)
    shuffle(w.rng, w.deck, 4 * each_side)


@device_function
def _give_birth(w: World, slot: int, tile: int) -> None:
    agent, player, rules = place_entity(w, slot, take_row(w.entity_rows), slot + 1, tile), w.players[slot], w.rules
    agent.gold = rules.EXCHANGE_BASE_GOLD * rules.EXCHANGE_SYSTEM_ENABLED
    for skill in range(len(agent.skills)):
        agent.skills[skill].level = rules.PROGRESSION_BASE_LEVEL * rules.PROGRESSION_SYSTEM_ENABLED
    player.spawn_row, player.spawn_col, player.immortal = agent.row, agent.col, rules.IMMORTAL
    w.living[slot] = w.present[slot] = w.seniority[slot] = slot


@device_function
def _shield(w: World, agent: Entity, tile: int, ticks: int) -> None:
    """It is put on a tile, frozen and immortal."""
    agent.row, agent.col = divmod(tile, MAP_SIDE)
    agent.freeze, agent.npc_type, w.players[agent.id - 1].immortal = ticks, NpcType.IMMORTAL.value, True


@device_function
def _post_recons(w: World) -> None:
    for team in range(w.game.num_teams):
        sample(w.rng, end_of(w, team) - leader_of(w, team), w.deck, RECONS)
        for quadrant in range(RECONS):
            slot = leader_of(w, team) + w.deck[quadrant]
            _shield(w, w.entities[slot], quadrant_tile(w, quadrant), INT16_MAX)
            w.players[slot].is_recon = True


@device_function
def spawn_agents(w: World) -> None:
    """The players' records are already zero."""
    count, on_edge = w.rules.PLAYER_N, shuffle_edge(w)  # nmmo shuffles the edge for teams too
    if w.game.spawn != Spawn.EDGE:
        _shuffle_team_tiles(w)
    for slot in range(count):
        _give_birth(w, slot, as_int64(w.deck[on_edge - 1 - slot if w.game.spawn == Spawn.EDGE else team_of(w, slot)]))
    w.num_living = w.num_present = count

    if w.rules.RESOURCE_SYSTEM_ENABLED:
        for slot in range(count):
            w.deck[slot] = slot < w.game.num_resilient
        shuffle(w.rng, w.deck, count)
        for slot in range(count):
            w.players[slot].resilient = w.deck[slot] != 0
    if w.game.recons:
        _post_recons(w)


@device_function
def _revival_tile(w: World) -> int:
    low, high = w.game.border, w.game.border + w.rules.MAP_CENTER
    if w.game.revival == Revival.ON_EDGE:
        along = integer(w.rng, low, high)
        across = high if integer(w.rng, 0, 2) else low
        return across * MAP_SIDE + along if uniform(w.rng) > 0.5 else along * MAP_SIDE + across
    tile = random_tile(w.rng, low, high)
    while not PASSABLE[w.tiles[tile]]:  # it ends, since the edge is grass
        tile = random_tile(w.rng, low, high)
    return tile


@device_function
def revive_the_dead(w: World) -> None:
    """They are still listed among the living, and are the least senior."""
    for slot in w.seniority[: w.num_living]:
        agent, player = w.entities[slot], w.players[slot]
        if agent.health > 0:
            continue
        restore(w, agent)
        _shield(w, agent, _revival_tile(w), w.game.frozen_ticks)
        agent.message, player.revived, player.mortal_at = 0, True, w.tick + w.game.frozen_ticks
        if w.game.team_size == 1:
            player.progress = player.max_progress = 0.0
            player.reward_ticks = 0
