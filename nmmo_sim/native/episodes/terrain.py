"""At each reset, resources are strewn anew over the map's bare terrain."""

from nmmo_common.compute.device_functions import Record, device_function, lane_index, lane_range, sync_lanes
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, Material
from nmmo_sim.games.definition import Centre
from nmmo_sim.native.state.entities import NEIGHBOURS
from nmmo_sim.native.state.layout import MAP_TILES
from nmmo_sim.native.state.records import World
from nmmo_sim.native.state.rng import integer, shuffle

MIDDLE_TILE = MAP_MIDDLE * MAP_SIDE + MAP_MIDDLE
_CLUSTERED = (Material.ORE, Material.TREE, Material.CRYSTAL)
_MOST_MISSES = 100_000
_CLEARING = 2  # tiles of grass on each side of a marked centre


@device_function
def random_tile(rng: Record, low: int, high: int) -> int:
    row = integer(rng, low, high)
    return row * MAP_SIDE + integer(rng, low, high)


@device_function
def _random_grass(w: World, rng: Record, margin: int) -> int:
    low, high = w.game.border + margin, MAP_SIDE - w.game.border - margin
    for _ in range(0 if w.map_failed else _MOST_MISSES):
        tile = random_tile(rng, low, high)
        if w.tiles[tile] == Material.GRASS:
            return tile
    w.map_failed = True
    return low * MAP_SIDE + low


@device_function
def _plant_cluster(w: World, rng: Record, material: Material) -> None:
    tile = _random_grass(w, rng, 2)
    w.tiles[tile] = material
    for step in NEIGHBOURS:
        if w.tiles[tile + step] == Material.GRASS:
            w.tiles[tile + step] = material


@device_function
def _stock_fish(w: World, rng: Record, count: int) -> None:
    """In water that touches grass."""
    low, high = w.game.border + 2, MAP_SIDE - w.game.border - 1
    waters = 0
    for row in range(low, high):
        for tile in range(row * MAP_SIDE + low, row * MAP_SIDE + high):
            w.deck[waters] = tile
            waters += w.tiles[tile] == Material.WATER
    shuffle(rng, w.deck, waters)
    stocked = 0
    for i in range(waters):
        for step in NEIGHBOURS:
            if w.tiles[w.deck[i] + step] == Material.GRASS:
                w.tiles[w.deck[i]] = Material.FISH
                stocked += 1
                break
        if stocked == count:
            return
    w.map_failed |= stocked < count


@device_function
def _draw_border(w: World) -> None:
    """Void outside, a ring of grass to spawn on, and no wall just inside it."""
    edge = MAP_MIDDLE - w.game.border
    for row in range(MAP_SIDE):
        for col in lane_range(MAP_SIDE):
            ring, tile = max(abs(row - MAP_MIDDLE), abs(col - MAP_MIDDLE)), row * MAP_SIDE + col
            if ring > edge:
                w.tiles[tile] = Material.VOID
            elif ring == edge:
                w.tiles[tile] = Material.GRASS
            elif ring == edge - 1 and (w.tiles[tile] == Material.STONE or w.tiles[tile] == Material.WATER):
                w.tiles[tile] = Material.FOILAGE


@device_function
def _strew_resources(w: World) -> None:
    rules, w.map_failed = w.rules, False
    if rules.PROFESSION_SYSTEM_ENABLED:
        rng = w.rng if rules.MAP_RESET_FROM_FRACTAL else w.map_rng
        for _ in range(rules.PROGRESSION_SPAWN_CLUSTERS):
            for material in _CLUSTERED:
                _plant_cluster(w, rng, material)
        for _ in range(rules.PROGRESSION_SPAWN_UNIFORMS):
            w.tiles[_random_grass(w, rng, 1)] = Material.HERB
        _stock_fish(w, rng, rules.PROGRESSION_SPAWN_UNIFORMS)
    if rules.TERRAIN_SYSTEM_ENABLED and rules.MAP_RESET_FROM_FRACTAL and rules.TERRAIN_SCATTER_EXTRA_RESOURCES:
        for material in (Material.WATER, Material.FOILAGE):
            for _ in range((rules.MAP_CENTER // 6) ** 2):
                w.tiles[_random_grass(w, w.rng, 1)] = material


@device_function
def _mark_centre(w: World) -> None:
    for row in range(-_CLEARING, _CLEARING + 1):
        for col in range(-_CLEARING, _CLEARING + 1):
            w.tiles[MIDDLE_TILE + row * MAP_SIDE + col] = Material.GRASS
    w.tiles[MIDDLE_TILE] = Material.HERB


@device_function
def lay_out_map(w: World) -> None:
    """`tiles` holds the bare terrain. Every lane must call it."""
    if not w.rules.MAP_RESET_FROM_FRACTAL:  # nmmo's stored maps get their border first
        _draw_border(w)
    sync_lanes()
    if lane_index() == 0:
        _strew_resources(w)
    sync_lanes()
    if w.rules.TERRAIN_DISABLE_STONE:
        for tile in lane_range(MAP_TILES):
            if w.tiles[tile] == Material.STONE:
                w.tiles[tile] = Material.GRASS
    sync_lanes()
    _draw_border(w)
    sync_lanes()
    if lane_index() == 0 and w.game.centre != Centre.PLAIN:
        _mark_centre(w)
