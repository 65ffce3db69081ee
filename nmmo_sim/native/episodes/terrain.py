"""Turning a map's bare terrain into the map of one episode, by adding resources and a border. See `lay_out_map`."""

from nmmo_common.compute.device_functions import Record, device_function, lane_index, lane_range, sync_lanes
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, Material
from nmmo_sim.games.definition import Centre
from nmmo_sim.native.state.entities import NEIGHBOUR_STEPS
from nmmo_sim.native.state.layout import MAP_TILES
from nmmo_sim.native.state.records import World
from nmmo_sim.native.state.rng import integer, shuffle

MIDDLE_TILE = MAP_MIDDLE * MAP_SIDE + MAP_MIDDLE

_CLUSTERED_MATERIALS = (Material.ORE, Material.TREE, Material.CRYSTAL)
_MAX_DRAWS_FOR_GRASS = 100_000
# How far from the edge a single tile, and the centre of a cluster, must be
_TILE_MARGIN = 1
_CLUSTER_MARGIN = 2
_CLEARING_RADIUS = 2  # of the grass around a marked centre


@device_function
def random_tile(rng: Record, low: int, high: int) -> int:
    """Draw a row and then a column, each from `low` up to but not including `high`, and return their tile."""
    row = integer(rng, low, high)
    col = integer(rng, low, high)
    return row * MAP_SIDE + col


@device_function
def _random_grass(world: World, rng: Record, margin: int) -> int:
    """Draw a tile of grass at least `margin` from the edge. If none is found, set `map_failed` and return any tile."""
    low = world.game.border + margin
    high = MAP_SIDE - world.game.border - margin
    if not world.map_failed:
        for _ in range(_MAX_DRAWS_FOR_GRASS):
            tile = random_tile(rng, low, high)
            if world.tiles[tile] == Material.GRASS:
                return tile
    world.map_failed = True
    return low * MAP_SIDE + low


@device_function
def _plant_cluster(world: World, rng: Record, material: Material) -> None:
    """Put a material on a random tile of grass, and on those of its four neighbours that are grass too."""
    tile = _random_grass(world, rng, _CLUSTER_MARGIN)
    world.tiles[tile] = material
    for step in NEIGHBOUR_STEPS:
        if world.tiles[tile + step] == Material.GRASS:
            world.tiles[tile + step] = material


@device_function
def _stock_fish(world: World, rng: Record, count: int) -> None:
    """Put fish in `count` random tiles of water that touch grass. If there are too few, set `map_failed`."""
    low = world.game.border + 2
    high = MAP_SIDE - world.game.border - 1
    water_tiles = world.deck
    num_water_tiles = 0
    for row in range(low, high):
        for tile in range(row * MAP_SIDE + low, row * MAP_SIDE + high):
            water_tiles[num_water_tiles] = tile  # Any other tile is overwritten by the next, which saves a branch.
            if world.tiles[tile] == Material.WATER:
                num_water_tiles += 1
    shuffle(rng, water_tiles, num_water_tiles)

    num_stocked = 0
    for i in range(num_water_tiles):
        for step in NEIGHBOUR_STEPS:
            if world.tiles[water_tiles[i] + step] == Material.GRASS:
                world.tiles[water_tiles[i]] = Material.FISH
                num_stocked += 1
                break
        if num_stocked == count:
            return
    if num_stocked < count:
        world.map_failed = True


@device_function
def _draw_border(world: World) -> None:
    """Make void of all outside the playable map and grass of its edge, and open up the ring just inside that.

    Agents spawn on the edge, so stone or water beside it could wall them in. The lanes divide the work.
    """
    edge = MAP_MIDDLE - world.game.border  # This and `ring` are distances from the middle.
    for row in range(MAP_SIDE):
        for col in lane_range(MAP_SIDE):
            tile = row * MAP_SIDE + col
            ring = max(abs(row - MAP_MIDDLE), abs(col - MAP_MIDDLE))
            if ring > edge:
                world.tiles[tile] = Material.VOID
            elif ring == edge:
                world.tiles[tile] = Material.GRASS
            elif ring == edge - 1 and (world.tiles[tile] == Material.STONE or world.tiles[tile] == Material.WATER):
                world.tiles[tile] = Material.FOILAGE


@device_function
def _add_resources(world: World) -> None:
    """Add ore, trees, crystals, herbs and fish, and then any extra water and foliage, in nmmo's order of draws."""
    rules = world.rules
    world.map_failed = False
    if rules.PROFESSION_SYSTEM_ENABLED:
        rng = world.rng if rules.MAP_RESET_FROM_FRACTAL else world.map_rng
        for _ in range(rules.PROGRESSION_SPAWN_CLUSTERS):
            for material in _CLUSTERED_MATERIALS:
                _plant_cluster(world, rng, material)
        for _ in range(rules.PROGRESSION_SPAWN_UNIFORMS):
            world.tiles[_random_grass(world, rng, _TILE_MARGIN)] = Material.HERB
        _stock_fish(world, rng, rules.PROGRESSION_SPAWN_UNIFORMS)
    if rules.TERRAIN_SYSTEM_ENABLED and rules.MAP_RESET_FROM_FRACTAL and rules.TERRAIN_SCATTER_EXTRA_RESOURCES:
        num_extra = (rules.MAP_CENTER // 6) ** 2  # one in 36 tiles
        for material in (Material.WATER, Material.FOILAGE):
            for _ in range(num_extra):
                world.tiles[_random_grass(world, world.rng, _TILE_MARGIN)] = material


@device_function
def _mark_centre(world: World) -> None:
    """Put a herb on the middle tile, in a clearing of grass."""
    for row in range(-_CLEARING_RADIUS, _CLEARING_RADIUS + 1):
        for col in range(-_CLEARING_RADIUS, _CLEARING_RADIUS + 1):
            world.tiles[MIDDLE_TILE + row * MAP_SIDE + col] = Material.GRASS
    world.tiles[MIDDLE_TILE] = Material.HERB


@device_function
def lay_out_map(world: World) -> None:
    """Turn the bare terrain in `world.tiles` into the episode's map. Every lane must call this."""
    if not world.rules.MAP_RESET_FROM_FRACTAL:  # The maps that nmmo stores get their border before their resources.
        _draw_border(world)
    sync_lanes()
    if lane_index() == 0:
        _add_resources(world)
    sync_lanes()
    if world.rules.TERRAIN_DISABLE_STONE:
        for tile in lane_range(MAP_TILES):
            if world.tiles[tile] == Material.STONE:
                world.tiles[tile] = Material.GRASS
    sync_lanes()
    _draw_border(world)
    sync_lanes()
    if lane_index() == 0 and world.game.centre != Centre.PLAIN:
        _mark_centre(world)
