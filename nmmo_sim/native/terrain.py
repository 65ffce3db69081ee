"""At each reset, resources are strewn anew over the map's bare terrain."""

from nmmo_common.rules import across_lanes, rule
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, Material
from nmmo_sim.native.entities import NEIGHBOURS
from nmmo_sim.native.records import World
from nmmo_sim.native.rng import integer, shuffle

_CLUSTERS = 64
_HERBS = _FISH = 256
_CLUSTERED = (Material.ORE, Material.TREE, Material.CRYSTAL)
_MOST_MISSES = 100_000


@rule
def _random_grass(w: World, margin: int) -> int:
    low, high = w.settings.border + margin, MAP_SIDE - w.settings.border - margin
    for _ in range(0 if w.map_failed else _MOST_MISSES):
        row = integer(w.rng, low, high)
        tile = row * MAP_SIDE + integer(w.rng, low, high)
        if w.tiles[tile] == Material.GRASS:
            return tile
    w.map_failed = True
    return low * MAP_SIDE + low


@rule
def _plant_cluster(w: World, material: Material) -> None:
    tile = _random_grass(w, 2)
    w.tiles[tile] = material
    for step in NEIGHBOURS:
        if w.tiles[tile + step] == Material.GRASS:
            w.tiles[tile + step] = material


@rule
def _stock_fish(w: World) -> None:
    """In water that touches grass."""
    low, high = w.settings.border + 2, MAP_SIDE - w.settings.border - 1
    waters = 0
    for row in range(low, high):
        for tile in range(row * MAP_SIDE + low, row * MAP_SIDE + high):
            w.deck[waters] = tile
            waters += w.tiles[tile] == Material.WATER
    shuffle(w.rng, w.deck, waters)
    stocked = 0
    for i in range(waters):
        for step in NEIGHBOURS:
            if w.tiles[w.deck[i] + step] == Material.GRASS:
                w.tiles[w.deck[i]] = Material.FISH
                stocked += 1
                break
        if stocked == _FISH:
            return
    w.map_failed = True


@rule
def draw_border(w: World) -> None:
    """Void outside, a ring of grass to spawn on, and no wall just inside it."""
    edge = MAP_MIDDLE - w.settings.border
    for row in range(MAP_SIDE):
        for col in across_lanes(MAP_SIDE):
            ring, tile = max(abs(row - MAP_MIDDLE), abs(col - MAP_MIDDLE)), row * MAP_SIDE + col
            if ring > edge:
                w.tiles[tile] = Material.VOID
            elif ring == edge:
                w.tiles[tile] = Material.GRASS
            elif ring == edge - 1 and (w.tiles[tile] == Material.STONE or w.tiles[tile] == Material.WATER):
                w.tiles[tile] = Material.FOILAGE


@rule
def strew_resources(w: World) -> None:
    w.map_failed = False
    for _ in range(_CLUSTERS):
        for material in _CLUSTERED:
            _plant_cluster(w, material)
    for _ in range(_HERBS):
        w.tiles[_random_grass(w, 1)] = Material.HERB
    _stock_fish(w)
    extras = (w.settings.map_size // 6) ** 2
    for _ in range(extras):
        w.tiles[_random_grass(w, 1)] = Material.WATER
    for _ in range(extras):
        w.tiles[_random_grass(w, 1)] = Material.FOILAGE
