"""The bare terrain of a map: octaves of simplex noise, coarser towards the middle.

The arithmetic keeps nmmo's order wherever a result is cut to an integer, so the maps are equal.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE, Material

# Ken Perlin's permutation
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
_SKEW, _UNSKEW = (3**0.5 - 1) / 2, (3 - 3**0.5) / 6

_BY_HEIGHT = np.array([Material.WATER, Material.GRASS, Material.FOILAGE, Material.STONE], np.uint8)


@cached_njit
def _simplex_layer(x_origin: int, y_origin: int, frequency: float) -> np.ndarray:
    layer = np.zeros((MAP_SIDE, MAP_SIDE))
    for row in range(MAP_SIDE):
        for col in range(MAP_SIDE):
            x, y = x_origin + frequency * col, y_origin + frequency * row
            skew = (x + y) * _SKEW
            cell_x, cell_y = int(np.floor(x + skew)), int(np.floor(y + skew))
            unskew = (cell_x + cell_y) * _UNSKEW
            x, y = x - (cell_x - unskew), y - (cell_y - unskew)
            lower = int(x > y)
            for right, down in ((0, 0), (lower, 1 - lower), (1, 1)):
                dx, dy = x - right + (right + down) * _UNSKEW, y - down + (right + down) * _UNSKEW
                falloff = max(0.5 - dx * dx - dy * dy, 0.0)
                gradient = _PERMUTATION[(cell_x + right + _PERMUTATION[(cell_y + down) & 255]) & 255] % 12
                layer[row, col] += falloff**4 * (_GRADIENT_X[gradient] * dx + _GRADIENT_Y[gradient] * dy)
    return 70 * layer


def _octave_weights(origin: int, map_size: int, octaves: int, spread: float) -> np.ndarray:
    """[octaves, rows, cols]: a bell over the octaves, whose peak moves with the ring and with noise."""
    bell = np.exp(-0.5 * (np.linspace(-1, 1, 2 * octaves - 1) / spread) ** 2)

    coarsest = int(np.log2(map_size)) - 2
    noise = np.sum(
        [_simplex_layer(origin, i * MAP_SIDE, 0.5 ** (coarsest - i)) * 0.5**i for i in range(coarsest - 1)], axis=0
    )
    noise -= noise.min()
    shift_by_noise = (octaves * noise / noise.max() - 1e-12).astype(int) - 1

    offsets = abs(np.arange(MAP_SIDE) - MAP_MIDDLE)
    ring = np.maximum.outer(offsets, offsets)
    band_limits = np.subtract.accumulate([map_size / 2] + [map_size / 2 / octaves] * (octaves - 1))
    bands_within = (ring <= band_limits[:, None, None]).sum(axis=0)
    octave = np.arange(octaves)[:, None, None]
    by_ring = np.where(bands_within > 0, octaves - bands_within + octave, 0)

    outward = np.minimum(ring, map_size // 2 - 2) / (map_size // 2 - 2)
    return bell[(outward * by_ring + (1 - outward) * (shift_by_noise + octave)).astype(int)]


def make_heights(map_id: int, rules: Mapping[str, Any]) -> np.ndarray:
    """Heights from 0 to 1, in float16 as nmmo stores them. Maps are numbered from 1."""
    origin, size = (-map_id if rules["TERRAIN_FLIP_SEED"] else map_id) * MAP_SIDE, rules["MAP_CENTER"]
    octaves, finest = size // rules["TERRAIN_TILES_PER_OCTAVE"], rules["TERRAIN_FREQUENCY"]
    coarsest = min(finest, finest - np.log2(size) + rules["TERRAIN_FREQUENCY_OFFSET"])
    frequencies = np.logspace(finest, coarsest, octaves, base=2)
    layers = np.stack([_simplex_layer(origin, i * MAP_SIDE, f) for i, f in enumerate(frequencies)])
    spreads = np.logspace(rules["TERRAIN_LOG_INTERPOLATE_MIN"], rules["TERRAIN_LOG_INTERPOLATE_MAX"], rules["MAP_N"])
    blend = (_octave_weights(origin, size, octaves, spreads[map_id - 1]) ** 2 * layers).sum(axis=0)
    return (0.5 + np.clip(blend * (layers.std() / blend.std()), -1, 1) / 2).astype(np.float16)


def terrain_of(heights: np.ndarray, limits: Sequence[float]) -> np.ndarray:
    """`limits` are the heights up to which a tile is water, grass and foliage."""
    return _BY_HEIGHT[np.searchsorted(limits, heights.astype(float).ravel())]
