"""NumPy's beta distribution, draw for draw: a ratio of gammas, which come from Marsaglia and Tsang's ziggurats."""

import math

import numpy as np
from numba.np.random import _constants as tables

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.native.state.rng import next_word, uniform

# For each of 256 layers: the draws that lie wholly under the curve, its width for each draw, and its height
_NORMAL_INSIDE, _NORMAL_WIDTH, _NORMAL_HEIGHT = tables.ki_double.astype(np.int64), tables.wi_double, tables.fi_double
_DECAY_INSIDE, _DECAY_WIDTH, _DECAY_HEIGHT = tables.ke_double.astype(np.int64), tables.we_double, tables.fe_double
_NORMAL_TAIL, _PER_NORMAL_TAIL, _DECAY_TAIL = tables.ziggurat_nor_r, tables.ziggurat_nor_inv_r, tables.ziggurat_exp_r


@device_function
def _height_in_layer(rng: Record, heights: np.ndarray, layer: int) -> float:
    return (heights[layer - 1] - heights[layer]) * uniform(rng) + heights[layer]


@device_function
def _exponential(rng: Record) -> float:
    while True:
        bits = as_int64(next_word(rng) >> np.uint64(3))
        layer, across = bits & 255, bits >> 8
        x = across * _DECAY_WIDTH[layer]
        if across < _DECAY_INSIDE[layer]:
            return x
        if layer == 0:
            return _DECAY_TAIL - math.log1p(-uniform(rng))
        if _height_in_layer(rng, _DECAY_HEIGHT, layer) < math.exp(-x):
            return x


@device_function
def _normal_tail(rng: Record) -> float:
    while True:
        beyond = -_PER_NORMAL_TAIL * math.log1p(-uniform(rng))
        if -2 * math.log1p(-uniform(rng)) > beyond * beyond:
            return _NORMAL_TAIL + beyond


@device_function
def _normal(rng: Record) -> float:
    while True:
        bits = as_int64(next_word(rng))
        layer, across = bits & 255, bits >> 9 & (2**52 - 1)
        x = across * _NORMAL_WIDTH[layer] * (1 - 2 * (bits >> 8 & 1))
        if across < _NORMAL_INSIDE[layer]:
            return x
        if layer == 0:
            return _normal_tail(rng) * (1 - 2 * (across >> 8 & 1))
        if _height_in_layer(rng, _NORMAL_HEIGHT, layer) < math.exp(-0.5 * x * x):
            return x


@device_function
def _small_gamma(rng: Record, shape: float) -> float:
    while True:
        draw, limit = uniform(rng), _exponential(rng)
        extra = 0.0 if draw <= 1 - shape else -math.log((1 - draw) / shape)
        x = (draw if draw <= 1 - shape else 1 - shape + shape * extra) ** (1 / shape)
        if x <= limit + extra:
            return x


@device_function
def _gamma(rng: Record, shape: float) -> float:
    if shape < 1:
        return _small_gamma(rng, shape)
    scale = shape - 1 / 3
    spread = 1 / math.sqrt(9 * scale)
    while True:
        x = _normal(rng)
        root = 1 + spread * x
        if root > 0:
            cube, draw = root * root * root, uniform(rng)
            if draw < 1 - 0.0331 * (x * x) * (x * x) or math.log(draw) < 0.5 * x * x + scale * (
                1 - cube + math.log(cube)
            ):
                return scale * cube


@device_function
def beta(rng: Record, a: float, b: float) -> float:
    """One of the shapes is above 1, and neither is 1. Otherwise NumPy takes other routes."""
    first = _gamma(rng, a)
    return first / (first + _gamma(rng, b))
