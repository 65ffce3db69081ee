"""Pickling and deep-copying an environment."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest

import nmmo_lab
from nmmo_sim.actions import NUM_HEADS
from tests.nmmo_lab.adapters.support import FOGGY, HILL

SHORT_MIX = HILL | {"game": "king_of_the_hill,race_to_center", "max_episode_length": 9}
WITH_STATE_TO_KEEP = FOGGY | {"statistics": True, "reward_wrapper": "neurips23_start_kit"}


def through_pickle(env):
    return pickle.loads(pickle.dumps(env))


def play_on(env, ticks, seed):
    """Return the results of some ticks of random actions, which go on into later episodes."""
    rng = np.random.default_rng(seed)
    results = []
    for _ in range(ticks):
        if hasattr(env, "num_worlds"):
            results.append(env.step(rng.integers(4, size=env.action_space.shape)))
        elif env.agents:
            # A single agent's space is a dict, which has no shape.
            actions = {agent: rng.integers(4, size=env.action_space(agent).shape or NUM_HEADS) for agent in env.agents}
            results.append(env.step(actions))
        else:
            results.append(env.reset())
    return results


@pytest.mark.parametrize("make_copy", [copy.deepcopy, through_pickle])
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(partial(nmmo_lab.parallel_env, seed=1, **WITH_STATE_TO_KEEP), id="agents"),
        pytest.param(partial(nmmo_lab.team_env, seed=1, **SHORT_MIX), id="teams"),
        pytest.param(partial(nmmo_lab.vector_env, 2, seed=1, **FOGGY), id="vector"),
    ],
)
def test_a_copy_plays_on_as_the_original_does_without_affecting_it(make, make_copy):
    env = make()
    np.testing.assert_equal(make_copy(env).reset(), env.reset())
    play_on(env, ticks=5, seed=0)
    twin = make_copy(env)
    np.testing.assert_equal(play_on(twin, ticks=18, seed=1), play_on(env, ticks=18, seed=1))


@pytest.mark.cluster
def test_a_copy_of_worlds_in_workers_gets_workers_of_its_own():
    env = nmmo_lab.vector_env(2, vectorization="multiprocessing", **FOGGY)
    env.reset(1)
    twin = copy.deepcopy(env)
    expected = play_on(env, ticks=22, seed=1)
    env.close()
    np.testing.assert_equal(play_on(twin, ticks=22, seed=1), expected)
    twin.close()


@pytest.mark.parametrize(
    "make", [nmmo_lab.nmmo_env, pytest.param(partial(nmmo_lab.parallel_env, engine="nmmo"), id="nmmo_engine")]
)
def test_the_real_nmmo_can_be_copied_until_it_is_reset(make):
    env = make(**FOGGY)
    copys_observations, _ = through_pickle(env).reset(1)
    observations, _ = env.reset(1)
    np.testing.assert_equal(copys_observations, observations)
    with pytest.raises(nmmo_lab.UserError, match="before its first reset"):
        copy.deepcopy(env)
