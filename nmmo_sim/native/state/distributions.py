"""NumPy's beta distribution, draw for draw. Waves of NPCs draw their danger from it.

A beta variable is a ratio of gamma variables, and those are made from normal and exponential ones. The methods are from
Marsaglia and Tsang (2000), "A Simple Method for Generating Gamma Variables" and "The Ziggurat Method for Generating
Random Variables".

A ziggurat covers a density with 256 layers of equal area. A draw picks a layer and a position across it. Most positions
lie wholly under the curve and are accepted at once. The bottom layer, number 0, also stands for the tail.
"""

import math

import numpy as np
from numba.np.random import _constants as tables

from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_sim.native.state.rng import next_word, uniform

_LAYER_BITS = 8
_LAYER_MASK = 2**_LAYER_BITS - 1

# For each layer: the position below which it lies under the curve, the width of one position, and its height
_NORMAL_INSIDE = tables.ki_double.astype(np.int64)
_NORMAL_WIDTH = tables.wi_double
_NORMAL_HEIGHT = tables.fi_double
_EXPONENTIAL_INSIDE = tables.ke_double.astype(np.int64)
_EXPONENTIAL_WIDTH = tables.we_double
_EXPONENTIAL_HEIGHT = tables.fe_double

# Where each tail begins
_NORMAL_TAIL = tables.ziggurat_nor_r
_INVERSE_NORMAL_TAIL = tables.ziggurat_nor_inv_r
_EXPONENTIAL_TAIL = tables.ziggurat_exp_r


@device_function
def _height_in_layer(rng: Record, heights: np.ndarray, layer: int) -> float:
    """Draw a height between the bottom and the top of a layer."""
    return (heights[layer - 1] - heights[layer]) * uniform(rng) + heights[layer]


@device_function
def _exponential(rng: Record) -> float:
    while True:
        bits = as_int64(next_word(rng) >> np.uint64(3))
        layer = bits & _LAYER_MASK
        position = bits >> _LAYER_BITS
        x = position * _EXPONENTIAL_WIDTH[layer]
        if position < _EXPONENTIAL_INSIDE[layer]:
            return x
        if layer == 0:
            return _EXPONENTIAL_TAIL - math.log1p(-uniform(rng))
        if _height_in_layer(rng, _EXPONENTIAL_HEIGHT, layer) < math.exp(-x):
            return x


@device_function
def _normal_tail(rng: Record) -> float:
    while True:
        beyond = -_INVERSE_NORMAL_TAIL * math.log1p(-uniform(rng))
        if -2 * math.log1p(-uniform(rng)) > beyond * beyond:
            return _NORMAL_TAIL + beyond


@device_function
def _normal(rng: Record) -> float:
    sign_bit = 1 << _LAYER_BITS
    while True:
        # From its lowest bit up, the word holds the layer, the sign, and 52 bits of position.
        bits = as_int64(next_word(rng))
        layer = bits & _LAYER_MASK
        position = (bits >> (_LAYER_BITS + 1)) & (2**52 - 1)
        x = position * _NORMAL_WIDTH[layer]
        if bits & sign_bit:
            x = -x
        if position < _NORMAL_INSIDE[layer]:
            return x
        if layer == 0:
            tail = _normal_tail(rng)
            return -tail if position & sign_bit else tail  # NumPy takes the tail's sign from the position.
        if _height_in_layer(rng, _NORMAL_HEIGHT, layer) < math.exp(-0.5 * x * x):
            return x


@device_function
def _small_gamma(rng: Record, shape: float) -> float:
    """Draw from a gamma distribution whose shape is below 1, by NumPy's rejection method for those."""
    while True:
        draw = uniform(rng)
        limit = _exponential(rng)
        if draw <= 1 - shape:
            base = draw
        else:
            extra = -math.log((1 - draw) / shape)
            base = 1 - shape + shape * extra
            limit += extra
        x = base ** (1 / shape)
        if x <= limit:
            return x


@device_function
def _gamma(rng: Record, shape: float) -> float:
    """Draw from a gamma distribution. `d`, `c`, `x`, `v` and `u` are named as in Marsaglia and Tsang's paper."""
    if shape < 1:
        return _small_gamma(rng, shape)
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        x = _normal(rng)
        root = 1 + c * x
        if root <= 0:
            continue
        v = root * root * root
        u = uniform(rng)
        if u < 1 - 0.0331 * (x * x) * (x * x):  # The squeeze accepts most draws without a logarithm.
            return d * v
        if math.log(u) < 0.5 * x * x + d * (1 - v + math.log(v)):
            return d * v


@device_function
def beta(rng: Record, a: float, b: float) -> float:
    """Draw from a beta distribution, as `Generator.beta` does.

    One of the shapes must be above 1, and neither may be exactly 1. Otherwise NumPy takes other routes.
    """
    first = _gamma(rng, a)
    second = _gamma(rng, b)
    return first / (first + second)
