"""NumPy's PCG64 and the `Generator` methods that nmmo calls, draw for draw."""

from typing import Any

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function

# Numba turns a mix of signed and unsigned 64-bit numbers into floats, so every constant is unsigned.
_MULTIPLIER_HIGH = np.uint64(0x2360ED051FC65DA4)
_MULTIPLIER_LOW = np.uint64(0x4385DF649FCCF645)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_WORD = 2**64


def load_state(rng: Record, generator: np.random.Generator) -> None:
    state = generator.bit_generator.state
    rng["state_high"], rng["state_low"] = divmod(state["state"]["state"], _WORD)
    rng["increment_high"], rng["increment_low"] = divmod(state["state"]["inc"], _WORD)
    rng["spare"], rng["has_spare"] = state["uinteger"], state["has_uint32"]


def generator_of(rng: Record) -> np.random.Generator:
    """The reverse of `load_state`."""
    high, low, increment_high, increment_low, spare, has_spare = rng.item()
    words: Any = {"state": high * _WORD + low, "inc": increment_high * _WORD + increment_low}
    bits = np.random.PCG64(0)
    bits.state = {"bit_generator": "PCG64", "state": words, "has_uint32": has_spare, "uinteger": spare}
    return np.random.Generator(bits)


@device_function
def _high_product(a: Any, b: Any) -> Any:
    a_low, a_high, b_low, b_high = a & _LOW_HALF, a >> _HALF, b & _LOW_HALF, b >> _HALF
    middle = a_high * b_low + ((a_low * b_low) >> _HALF)
    other_middle = a_low * b_high + (middle & _LOW_HALF)
    return a_high * b_high + (middle >> _HALF) + (other_middle >> _HALF)


@device_function
def next_word(rng: Record) -> Any:
    high = _high_product(rng.state_low, _MULTIPLIER_LOW)
    high += rng.state_high * _MULTIPLIER_LOW + rng.state_low * _MULTIPLIER_HIGH
    low = rng.state_low * _MULTIPLIER_LOW + rng.increment_low
    high += rng.increment_high + np.uint64(low < rng.increment_low)
    rng.state_high, rng.state_low = high, low
    mixed, turn = high ^ low, high >> np.uint64(58)
    return (mixed >> turn) | (mixed << ((np.uint64(64) - turn) & np.uint64(63)))


@device_function
def _next_half_word(rng: Record) -> int:
    if rng.has_spare:
        rng.has_spare = 0
        return as_int64(rng.spare)
    word = next_word(rng)
    rng.spare, rng.has_spare = word >> _HALF, 1
    return as_int64(word & _LOW_HALF)


@device_function
def uniform(rng: Record) -> float:
    return as_int64(next_word(rng) >> np.uint64(11)) / 2.0**53


@device_function
def integer(rng: Record, low: int, high: int) -> int:
    """From `low` up to but not including `high`, by Lemire's rejection. The span is below 2**31."""
    span = as_int64(high - low)
    if span == 1:
        return low
    scaled = _next_half_word(rng) * span
    if scaled & 0xFFFFFFFF < span:
        while scaled & 0xFFFFFFFF < (2**32 - span) % span:
            scaled = _next_half_word(rng) * span
    return low + (scaled >> 32)


@device_function
def shuffle(rng: Record, values: np.ndarray, count: int) -> None:
    """Shuffle the first `count` values. Here NumPy rejects by masking."""
    mask = 2**31 - 1
    for last in range(count - 1, 0, -1):
        while mask >> 1 >= last:
            mask >>= 1
        other = _next_half_word(rng) & mask
        while other > last:
            other = _next_half_word(rng) & mask
        values[last], values[other] = values[other], values[last]


@device_function
def sample(rng: Record, population: int, out: np.ndarray, count: int) -> None:
    """`choice` without replacement: Floyd's method, and then a shuffle that rejects by Lemire's."""
    for i in range(count):
        highest = population - count + i
        out[i] = integer(rng, 0, highest + 1)
        for earlier in range(i):
            if out[earlier] == out[i]:
                out[i] = highest
    for last in range(count - 1, 0, -1):
        other = integer(rng, 0, last + 1)
        out[last], out[other] = out[other], out[last]


@device_function
def weighted_choice(rng: Record, cumulative: np.ndarray) -> int:
    """The first index whose cumulative probability is above a uniform draw."""
    draw = uniform(rng)
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        if cumulative[middle] > draw:
            high = middle
        else:
            low = middle + 1
    return low
