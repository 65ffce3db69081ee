"""The bare terrain of a map: a blend of octaves of simplex noise, which is coarser towards the middle.

The noise is Perlin's, as described in Gustavson (2005), "Simplex Noise Demystified". Wherever a result is cut to an
integer, the arithmetic keeps nmmo's order, so the maps are equal to nmmo's.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, Material

# Perlin's permutation of the numbers below 256, which serves as a hash function
_PERMUTATION = np.frombuffer(
    bytes.fromhex(
        "97a0895b5a0f830dc95f6035c2e907e18c24671e458e086325f0150a17be0694f778ea4b001ac53e5efcdb"
        "cb75230b2039b12158ed953857ae147d88aba844af4aa547868b301ba64d929ee7536fe57a3cd385e6dc69"
        "5c29372ef528f4668f3641193fa101d85049d14c84bbd05912a9c8c4878274bc9f56a4646dc6adba034034"
        "d9e2fa7c7b05ca2693767eff5255d4cfce3be32f103a11b6bd1c2adfb7aad577f898022c9aa346dd99659b"
        "a72bac09811627fd13626c6e4f71e0e8b2b97068daf661e4fb22f2c1eed2900cbfb3a2f1513391ebf90eef"
        "6b31c0d61fb5c76a9db854ccb07379322d7f0496fe8aeccd5dde72431d1848f38d80c34e42d73d9cb4"
    ),
    np.uint8,
).astype(np.int64)
_GRADIENT_X = np.array([1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0])
_GRADIENT_Y = np.array([1, 1, -1, -1, 0, 0, 0, 0, 1, -1, 1, -1])
# These turn a grid of equilateral triangles into one of half squares, and back.
_SKEW = (3**0.5 - 1) / 2
_UNSKEW = (3 - 3**0.5) / 6
_NOISE_SCALE = 70  # This makes the noise run from -1 to 1.

_MATERIALS_BY_HEIGHT = np.array([Material.WATER, Material.GRASS, Material.FOILAGE, Material.STONE], np.uint8)


@cached_njit
def _simplex_layer(x_origin: int, y_origin: int, frequency: float) -> np.ndarray:
    """Return one octave of noise [rows, cols], sampled at steps of `frequency` from an origin."""
    layer = np.zeros((MAP_SIDE, MAP_SIDE))
    for row in range(MAP_SIDE):
        for col in range(MAP_SIDE):
            x = x_origin + frequency * col
            y = y_origin + frequency * row

            # Find the cell of the skewed grid that holds the point, and the point's offset from its first corner.
            skew = (x + y) * _SKEW
            cell_x = int(np.floor(x + skew))
            cell_y = int(np.floor(y + skew))
            unskew = (cell_x + cell_y) * _UNSKEW
            offset_x = x - (cell_x - unskew)
            offset_y = y - (cell_y - unskew)

            # A cell is two triangles. Each corner of the one that holds the point adds a gradient that fades away.
            middle_x = 1 if offset_x > offset_y else 0
            for corner_x, corner_y in ((0, 0), (middle_x, 1 - middle_x), (1, 1)):
                dx = offset_x - corner_x + (corner_x + corner_y) * _UNSKEW
                dy = offset_y - corner_y + (corner_x + corner_y) * _UNSKEW
                falloff = max(0.5 - dx * dx - dy * dy, 0.0)
                row_hash = _PERMUTATION[(cell_y + corner_y) & 255]
                gradient = _PERMUTATION[(cell_x + corner_x + row_hash) & 255] % len(_GRADIENT_X)
                layer[row, col] += falloff**4 * (_GRADIENT_X[gradient] * dx + _GRADIENT_Y[gradient] * dy)
    return _NOISE_SCALE * layer


def _noisy_shift(origin: int, map_size: int, num_octaves: int) -> np.ndarray:
    """Return integers [rows, cols] from -1 to `num_octaves` - 2, which form random patches."""
    coarsest = int(np.log2(map_size)) - 2
    layers = [
        _simplex_layer(origin, octave * MAP_SIDE, 0.5 ** (coarsest - octave)) * 0.5**octave
        for octave in range(coarsest - 1)
    ]
    noise = np.sum(layers, axis=0)
    noise -= noise.min()
    return (num_octaves * noise / noise.max() - 1e-12).astype(int) - 1


def _octave_weights(origin: int, map_size: int, num_octaves: int, spread: float) -> np.ndarray:
    """Return how much each octave counts on each tile, as [octaves, rows, cols].

    On each tile, the weights are a window onto one bell curve, whose width is `spread`. Near the edge the window's
    position depends on the distance from the middle. Towards the middle it depends more and more on noise.
    """
    bell = np.exp(-0.5 * (np.linspace(-1, 1, 2 * num_octaves - 1) / spread) ** 2)
    octave = np.arange(num_octaves)[:, None, None]
    index_by_noise = _noisy_shift(origin, map_size, num_octaves) + octave

    # The map is divided into nested squares, one for each octave.
    offsets = abs(np.arange(MAP_SIDE) - MAP_MIDDLE)
    distance_to_middle = np.maximum.outer(offsets, offsets)
    band_width = map_size / 2 / num_octaves
    square_radii = np.subtract.accumulate([map_size / 2] + [band_width] * (num_octaves - 1))
    squares_within = (distance_to_middle <= square_radii[:, None, None]).sum(axis=0)
    index_by_distance = np.where(squares_within > 0, num_octaves - squares_within + octave, 0)

    max_distance = map_size // 2 - 2
    outwardness = np.minimum(distance_to_middle, max_distance) / max_distance
    index = outwardness * index_by_distance + (1 - outwardness) * index_by_noise
    return bell[index.astype(int)]


def make_heights(map_id: int, rules: Mapping[str, Any]) -> np.ndarray:
    """Return a map's heights [rows, cols] from 0 to 1, in float16 as nmmo stores them. Maps are numbered from 1."""
    # Each map is a different part of one endless field of noise. Evaluation maps lie on its negative side.
    origin = (-map_id if rules["TERRAIN_FLIP_SEED"] else map_id) * MAP_SIDE
    map_size = rules["MAP_CENTER"]

    num_octaves = map_size // rules["TERRAIN_TILES_PER_OCTAVE"]
    finest = rules["TERRAIN_FREQUENCY"]  # This and `coarsest` are logarithms of frequencies.
    coarsest = min(finest, finest - np.log2(map_size) + rules["TERRAIN_FREQUENCY_OFFSET"])
    frequencies = np.logspace(finest, coarsest, num_octaves, base=2)
    layers = np.stack(
        [_simplex_layer(origin, octave * MAP_SIDE, frequency) for octave, frequency in enumerate(frequencies)]
    )

    spreads = np.logspace(rules["TERRAIN_LOG_INTERPOLATE_MIN"], rules["TERRAIN_LOG_INTERPOLATE_MAX"], rules["MAP_N"])
    weights = _octave_weights(origin, map_size, num_octaves, spreads[map_id - 1])
    blend = (weights**2 * layers).sum(axis=0)
    rescaled = blend * (layers.std() / blend.std())
    return (0.5 + np.clip(rescaled, -1, 1) / 2).astype(np.float16)


def terrain_of(heights: np.ndarray, limits: Sequence[float]) -> np.ndarray:
    """Return a Material for each tile. `limits` are the heights up to which a tile is water, grass and foliage."""
    return _MATERIALS_BY_HEIGHT[np.searchsorted(limits, heights.astype(float).ravel())]
