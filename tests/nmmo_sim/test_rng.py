import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nmmo_sim.native.state import distributions, rng
from nmmo_sim.native.state.layout import GENERATOR


@numba.njit
def _draw(states, kind, size):
    values = np.arange(size)
    if kind == 0:
        return np.array([rng.uniform(states[0])])
    if kind == 1:
        return np.array([1.0 * rng.integer(states[0], -3, size**3 - 3)])
    if kind == 2:
        rng.shuffle(states[0], values, size)
        return 1.0 * values
    return np.array([1.0 * rng.weighted_choice(states[0], (values + 1) / size)])


def _numpy_draw(generator, kind, size):
    values = list(range(size))
    if kind == 2:
        generator.shuffle(values)
        return values
    if kind == 1:  # spans of up to 2**30, where rejections are common
        return [generator.integers(-3, size**3 - 3)]
    return [generator.random() if kind == 0 else generator.choice(size, p=np.full(size, 1 / size))]


@given(st.integers(0, 2**63), st.lists(st.tuples(st.integers(0, 3), st.integers(1, 1200)), min_size=1, max_size=30))
def test_any_mix_of_draws_equals_numpys(seed, draws):
    generator, states = np.random.Generator(np.random.PCG64(seed)), np.zeros(1, GENERATOR)
    rng.load_state(states[0], generator)
    for kind, size in draws:
        assert _draw(states, kind, size).tolist() == _numpy_draw(generator, kind, size)


@numba.njit
def _betas_and_a_sample(states, a, b, population):
    chosen = np.zeros(4, np.int64)
    rng.sample(states[0], population, chosen, 4)
    return chosen, np.array([distributions.beta(states[0], a, b) for _ in range(5000)])  # enough to meet the tails


@given(st.integers(0, 2**63), st.integers(1, 10), st.integers(4, 40))
def test_beta_and_choice_without_replacement_equal_numpys(seed, tenths, population):
    generator, states, shapes = np.random.default_rng(seed), np.zeros(1, GENERATOR), (tenths + 0.01, 10.01 - tenths)
    rng.load_state(states[0], generator)
    chosen, betas = _betas_and_a_sample(states, *shapes, population)
    assert chosen.tolist() == generator.choice(population, 4, replace=False).tolist()
    np.testing.assert_allclose(betas, generator.beta(*shapes, 5000), rtol=1e-12)
    assert rng.generator_of(states[0]).bit_generator.state == generator.bit_generator.state
