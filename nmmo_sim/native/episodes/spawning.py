"""Where agents begin an episode, and where they come back in a game that revives them."""

import numpy as np

from nmmo_common.compute.device_functions import as_int64, device_function
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, PASSABLE, NpcType
from nmmo_sim.games.definition import Revival, Spawn
from nmmo_sim.native.episodes.terrain import MIDDLE_TILE, random_tile
from nmmo_sim.native.state.entities import create_entity, refill_vitals
from nmmo_sim.native.state.layout import INT16_MAX
from nmmo_sim.native.state.records import Entity, World
from nmmo_sim.native.state.rng import integer, sample, shuffle, uniform
from nmmo_sim.native.state.table_rows import take_row
from nmmo_sim.native.state.teams import leader_of, num_members, team_of

NUM_QUADRANTS = 4
RECONS_PER_TEAM = NUM_QUADRANTS

_NUM_SIDES = 4
_TOP, _RIGHT, _BOTTOM, _LEFT = range(_NUM_SIDES)
# The directions from the middle to the eight tiles of the ring on which teams can spawn
_RING_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)
_RING_ROWS = np.cos(_RING_ANGLES)
_RING_COLS = np.sin(_RING_ANGLES)
# A diagonal step from the middle into each quadrant: lower right, upper right, upper left and lower left
_QUADRANT_STEP = np.array([MAP_SIDE + 1, -MAP_SIDE + 1, -MAP_SIDE - 1, MAP_SIDE - 1])


@device_function
def _edge_tile(world: World, side: int, along: int) -> int:
    """Return a tile on one side of the playable map's edge, where `along` counts clockwise from the side's start."""
    low = world.game.border
    high = world.game.border + world.rules.MAP_CENTER
    if side == _TOP:
        return low * MAP_SIDE + (low + along)
    if side == _RIGHT:
        return (low + along) * MAP_SIDE + high
    if side == _BOTTOM:
        return high * MAP_SIDE + (high - 1 - along)
    return (high - 1 - along) * MAP_SIDE + low


@device_function
def shuffle_edge(world: World) -> int:
    """Put the edge's tiles in `world.deck` in random order, and return their number. nmmo deals from the last."""
    size = as_int64(world.rules.MAP_CENTER)
    for side in range(_NUM_SIDES):
        for along in range(size):
            world.deck[side * size + along] = _edge_tile(world, side, along)
    num_tiles = _NUM_SIDES * size
    shuffle(world.rng, world.deck, num_tiles)
    return num_tiles


@device_function
def ring_tile(world: World, index: int) -> int:
    """Return one of eight tiles on a circle halfway between the edge and the middle. It may be water or stone."""
    radius = world.rules.MAP_CENTER // 4
    row = MAP_MIDDLE + int(radius * _RING_ROWS[index])
    col = MAP_MIDDLE + int(radius * _RING_COLS[index])
    return row * MAP_SIDE + col


@device_function
def quadrant_tile(world: World, quadrant: int) -> int:
    """Return the tile at the centre of a quadrant."""
    return MIDDLE_TILE + (world.rules.MAP_CENTER // 4) * _QUADRANT_STEP[quadrant]


@device_function
def _shuffle_team_tiles(world: World) -> None:
    """Put at least one spawn tile for each team in `world.deck`, evenly spaced and in random order."""
    tiles_per_side = (world.game.num_teams + _NUM_SIDES - 1) // _NUM_SIDES
    num_tiles = _NUM_SIDES * tiles_per_side
    for index in range(num_tiles):
        if world.game.spawn == Spawn.TEAMS_ON_RING:
            world.deck[index] = ring_tile(world, index)
        else:
            side, position = divmod(index, tiles_per_side)
            along = int(world.rules.MAP_CENTER * (position + 1) / (tiles_per_side + 1))
            world.deck[index] = _edge_tile(world, side, along)
    shuffle(world.rng, world.deck, num_tiles)


@device_function
def _create_agent(world: World, slot: int, tile: int) -> None:
    rules = world.rules
    agent = create_entity(world, slot, take_row(world.entity_rows), slot + 1, tile)
    if rules.EXCHANGE_SYSTEM_ENABLED:
        agent.gold = rules.EXCHANGE_BASE_GOLD
    if rules.PROGRESSION_SYSTEM_ENABLED:
        for skill in range(len(agent.skills)):
            agent.skills[skill].level = rules.PROGRESSION_BASE_LEVEL

    player = world.players[slot]
    player.spawn_row, player.spawn_col = agent.row, agent.col
    player.immortal = rules.IMMORTAL
    world.living[slot] = slot
    world.present[slot] = slot
    world.seniority[slot] = slot


@device_function
def _freeze_on_tile(world: World, agent: Entity, tile: int, ticks: int) -> None:
    """Move an agent to a tile, make it immortal, and freeze it for some ticks."""
    agent.row, agent.col = divmod(tile, MAP_SIDE)
    agent.freeze = ticks
    agent.npc_type = NpcType.IMMORTAL.value
    world.players[agent.id - 1].immortal = True


@device_function
def _choose_resilient(world: World) -> None:
    """Choose at random the agents that starve more slowly. As in nmmo, this shuffles even if none is to be chosen."""
    num_agents = world.rules.PLAYER_N
    for slot in range(num_agents):
        world.deck[slot] = slot < world.game.num_resilient
    shuffle(world.rng, world.deck, num_agents)
    for slot in range(num_agents):
        world.players[slot].resilient = world.deck[slot] != 0


@device_function
def _post_recons(world: World) -> None:
    """Choose four members of each team at random, and fix one in each quadrant for the whole episode, to watch it."""
    for team in range(world.game.num_teams):
        sample(world.rng, num_members(world, team), world.deck, RECONS_PER_TEAM)
        for quadrant in range(NUM_QUADRANTS):
            slot = leader_of(world, team) + world.deck[quadrant]
            _freeze_on_tile(world, world.entities[slot], quadrant_tile(world, quadrant), INT16_MAX)
            world.players[slot].is_recon = True


@device_function
def spawn_agents(world: World) -> None:
    """Create every agent, alone on the edge or on one tile with its team. `world.players` is already cleared."""
    num_agents = world.rules.PLAYER_N
    spawns_alone = world.game.spawn == Spawn.EDGE
    num_edge_tiles = shuffle_edge(world)  # nmmo shuffles the edge even where teams do not use it.
    if not spawns_alone:
        _shuffle_team_tiles(world)
    for slot in range(num_agents):
        deck_index = num_edge_tiles - 1 - slot if spawns_alone else team_of(world, slot)
        _create_agent(world, slot, as_int64(world.deck[deck_index]))
    world.num_living = num_agents
    world.num_present = num_agents

    if world.rules.RESOURCE_SYSTEM_ENABLED:
        _choose_resilient(world)
    if world.game.recons:
        _post_recons(world)


@device_function
def _revival_tile(world: World) -> int:
    """Draw the tile on which an agent comes back: one on the edge, or any that is passable, as the game says."""
    low = world.game.border
    high = world.game.border + world.rules.MAP_CENTER
    if world.game.revival == Revival.ON_EDGE:
        along = integer(world.rng, low, high)
        across = high if integer(world.rng, 0, 2) else low
        if uniform(world.rng) > 0.5:
            return across * MAP_SIDE + along
        return along * MAP_SIDE + across
    tile = random_tile(world.rng, low, high)
    while not PASSABLE[world.tiles[tile]]:  # This ends, since the edge is grass.
        tile = random_tile(world.rng, low, high)
    return tile


@device_function
def revive_the_dead(world: World) -> None:
    """Bring back the agents that died on this tick, frozen and immortal for a while.

    In a game with revivals, `remove_dead_agents` has left them among the living, as the least senior.
    """
    frozen_ticks = world.game.frozen_ticks
    for slot in world.seniority[: world.num_living]:
        agent = world.entities[slot]
        if agent.health > 0:
            continue
        refill_vitals(world, agent)
        _freeze_on_tile(world, agent, _revival_tile(world), frozen_ticks)
        agent.message = 0

        player = world.players[slot]
        player.revived = True
        player.mortal_at = world.tick + frozen_ticks
        if num_members(world, team_of(world, slot)) == 1:  # A task of its own begins again, but a team's goes on.
            player.progress = 0.0
            player.max_progress = 0.0
            player.reward_ticks = 0
