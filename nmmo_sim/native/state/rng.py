"""NumPy's PCG64 generator and the methods of it that nmmo calls, as device functions that match it draw for draw.

The generator is from O'Neill (2014), "PCG: A Family of Simple Fast Space-Efficient Statistically Good Algorithms for
Random Number Generation". Each `rng` is a record of `layout.GENERATOR_DTYPE`.
"""

from typing import Any

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function

# Numba turns a mix of signed and unsigned 64-bit numbers into floats, so each constant that meets a word is unsigned.
_MULTIPLIER_HIGH = np.uint64(0x2360ED051FC65DA4)
_MULTIPLIER_LOW = np.uint64(0x4385DF649FCCF645)
_WORD_BITS = np.uint64(64)
_HALF_BITS = np.uint64(32)
_HALF_MASK = np.uint64(0xFFFFFFFF)
_ROTATION_SHIFT = np.uint64(58)  # The state's top six bits say how far to rotate the output.
_ROTATION_MASK = np.uint64(63)
_BITS_BEYOND_FLOAT = np.uint64(11)  # A float64 holds 53 of a word's 64 bits.

_WORD_VALUES = 2**64
_HALF_WORD_VALUES = 2**32


def load_state(rng: Record, generator: np.random.Generator) -> None:
    """Copy the state of a NumPy generator into a record."""
    state = generator.bit_generator.state
    rng["state_high"], rng["state_low"] = divmod(state["state"]["state"], _WORD_VALUES)
    rng["increment_high"], rng["increment_low"] = divmod(state["state"]["inc"], _WORD_VALUES)
    rng["spare"] = state["uinteger"]
    rng["has_spare"] = state["has_uint32"]


def generator_of(rng: Record) -> np.random.Generator:
    """Return a NumPy generator that carries on from the state in a record."""
    state_high, state_low, increment_high, increment_low, spare, has_spare = rng.item()
    words: Any = {
        "state": state_high * _WORD_VALUES + state_low,
        "inc": increment_high * _WORD_VALUES + increment_low,
    }
    bit_generator = np.random.PCG64(0)
    bit_generator.state = {"bit_generator": "PCG64", "state": words, "has_uint32": has_spare, "uinteger": spare}
    return np.random.Generator(bit_generator)


@device_function
def _high_product(a: Any, b: Any) -> Any:
    """Return the upper 64 bits of the product of two words, by long multiplication of their halves."""
    a_low, a_high = a & _HALF_MASK, a >> _HALF_BITS
    b_low, b_high = b & _HALF_MASK, b >> _HALF_BITS
    middle = a_high * b_low + ((a_low * b_low) >> _HALF_BITS)
    other_middle = a_low * b_high + (middle & _HALF_MASK)
    return a_high * b_high + (middle >> _HALF_BITS) + (other_middle >> _HALF_BITS)


@device_function
def next_word(rng: Record) -> Any:
    """Advance the generator, and return 64 random bits as a uint64."""
    # The linear congruential step: state = state * multiplier + increment, in 128 bits.
    high = _high_product(rng.state_low, _MULTIPLIER_LOW)
    high += rng.state_high * _MULTIPLIER_LOW + rng.state_low * _MULTIPLIER_HIGH
    low = rng.state_low * _MULTIPLIER_LOW + rng.increment_low
    carry = np.uint64(low < rng.increment_low)
    high += rng.increment_high + carry
    rng.state_high, rng.state_low = high, low

    # The output permutation, XSL RR: fold the halves together, and rotate right.
    folded = high ^ low
    rotation = high >> _ROTATION_SHIFT
    return (folded >> rotation) | (folded << ((_WORD_BITS - rotation) & _ROTATION_MASK))


@device_function
def _next_half_word(rng: Record) -> int:
    """Return 32 random bits. One word serves two calls, and draws of whole words leave the spare half alone."""
    if rng.has_spare:
        rng.has_spare = 0
        return as_int64(rng.spare)
    word = next_word(rng)
    rng.spare = word >> _HALF_BITS
    rng.has_spare = 1
    return as_int64(word & _HALF_MASK)


@device_function
def uniform(rng: Record) -> float:
    """Return a float from 0 up to but not including 1, as `Generator.random` does."""
    return as_int64(next_word(rng) >> _BITS_BEYOND_FLOAT) / 2.0**53


@device_function
def integer(rng: Record, low: int, high: int) -> int:
    """Return an integer from `low` up to but not including `high`, as `Generator.integers` does.

    The span must be below 2**31. The method is from Lemire (2019), "Fast Random Integer Generation in an Interval".
    """
    span = as_int64(high - low)
    if span == 1:
        return low
    # The upper half of this product is the result. Its lower half tells whether the draw would bias that.
    scaled = _next_half_word(rng) * span
    if (scaled & 0xFFFFFFFF) < span:  # This is seldom so, which spares most calls the division.
        threshold = (_HALF_WORD_VALUES - span) % span
        while (scaled & 0xFFFFFFFF) < threshold:
            scaled = _next_half_word(rng) * span
    return low + (scaled >> 32)


@device_function
def shuffle(rng: Record, values: np.ndarray, count: int) -> None:
    """Shuffle the first `count` values, as `Generator.shuffle` does.

    It is a Fisher-Yates shuffle. Unlike `integer`, it masks off just enough bits and rejects what is still too large.
    """
    mask = 2**31 - 1
    for last in range(count - 1, 0, -1):
        while (mask >> 1) >= last:
            mask >>= 1
        other = _next_half_word(rng) & mask
        while other > last:
            other = _next_half_word(rng) & mask
        values[last], values[other] = values[other], values[last]


@device_function
def sample(rng: Record, population: int, out: np.ndarray, count: int) -> None:
    """Write `count` distinct numbers below `population` to `out`, as `Generator.choice` does without replacement.

    It chooses them as in Bentley and Floyd (1987), "Programming Pearls: A Sample of Brilliance". It then shuffles
    them, with the draws of `integer` and not those of `shuffle`.
    """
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
def weighted_choice(rng: Record, cumulative_probs: np.ndarray) -> int:
    """Return the first index whose cumulative probability is above a uniform draw, as `Generator.choice` does."""
    draw = uniform(rng)
    low = 0
    high = len(cumulative_probs) - 1
    while low < high:
        middle = (low + high) // 2
        if cumulative_probs[middle] > draw:
            high = middle
        else:
            low = middle + 1
    return low
