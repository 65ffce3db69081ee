"""The engine's random numbers against NumPy's, draw for draw."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nmmo_common.compute.compile_cache import cached_njit
from nmmo_sim.native.state import distributions, rng
from nmmo_sim.native.state.layout import GENERATOR_DTYPE

UNIFORM, INTEGER, SHUFFLE, WEIGHTED_CHOICE = KINDS = range(4)
NUM_BETAS = 5000  # enough to meet the tails of the ziggurats
SEEDS = st.integers(0, 2**63)


def _generator_and_its_copy(seed):
    """Return a NumPy generator, and an array of one record that holds the same state."""
    generator = np.random.default_rng(seed)
    states = np.zeros(1, GENERATOR_DTYPE)
    rng.load_state(states[0], generator)
    return generator, states


@cached_njit
def _engine_draw(states, kind, size):
    """Every kind of draw is returned as an array of floats, since a compiled function has one type of result."""
    values = np.arange(size)
    if kind == UNIFORM:
        return np.array([rng.uniform(states[0])])
    if kind == INTEGER:
        return np.array([float(rng.integer(states[0], -3, size**3 - 3))])
    if kind == SHUFFLE:
        rng.shuffle(states[0], values, size)
        return values.astype(np.float64)
    return np.array([float(rng.weighted_choice(states[0], (values + 1) / size))])


def _numpy_draw(generator, kind, size):
    if kind == UNIFORM:
        return [generator.random()]
    if kind == INTEGER:  # The cube gives spans of over 2**30, where rejections are common.
        return [generator.integers(-3, size**3 - 3)]
    if kind == SHUFFLE:
        values = list(range(size))
        generator.shuffle(values)
        return values
    return [generator.choice(size, p=np.full(size, 1 / size))]


@given(SEEDS, st.lists(st.tuples(st.sampled_from(KINDS), st.integers(1, 1200)), min_size=1, max_size=30))
def test_any_mix_of_draws_equals_numpys(seed, draws):
    generator, states = _generator_and_its_copy(seed)
    for kind, size in draws:
        assert _engine_draw(states, kind, size).tolist() == _numpy_draw(generator, kind, size)


@cached_njit
def _sample_and_betas(states, population, a, b):
    chosen = np.zeros(4, np.int64)
    rng.sample(states[0], population, chosen, len(chosen))
    betas = np.array([distributions.beta(states[0], a, b) for _ in range(NUM_BETAS)])
    return chosen, betas


@given(SEEDS, st.integers(1, 10), st.integers(4, 40))
def test_beta_and_choice_without_replacement_equal_numpys(seed, danger_in_tenths, population):
    generator, states = _generator_and_its_copy(seed)
    a = danger_in_tenths + 0.01
    b = 10.01 - danger_in_tenths
    chosen, betas = _sample_and_betas(states, population, a, b)
    assert chosen.tolist() == generator.choice(population, 4, replace=False).tolist()
    np.testing.assert_allclose(betas, generator.beta(a, b, NUM_BETAS), rtol=1e-12)
    assert rng.generator_of(states[0]).bit_generator.state == generator.bit_generator.state
