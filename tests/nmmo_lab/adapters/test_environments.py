"""`parallel_env`, `vector_env` and `team_env` in the default game."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import nmmo_lab
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.game import VIEW_TILES
from nmmo_sim.padded import padded_arrays
from nmmo_sim.picture import POLICY_COLOURS, rgb
from nmmo_sim.worlds import derive_seed
from tests.nmmo_lab.adapters.support import SMALL

AGENT_IDS = range(1, SMALL["num_agents"] + 1)
UNEQUAL_TEAMS = {"few": [7], "many": [*range(1, 7), *range(8, 13)]}


def actions_by_id(rows):
    return dict(enumerate(rows, start=1))


def seat_indices(frame):
    """Return where each of a frame's agents is in an array of the padded layout."""
    return frame.agents["world"], frame.agents["id"] - 1


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(partial(nmmo_lab.parallel_env, **SMALL), id="agents"),
        pytest.param(partial(nmmo_lab.parallel_env, reward_wrapper="swift", **SMALL), id="wrapped"),
        pytest.param(partial(nmmo_lab.team_env, 3, **SMALL), id="teams"),
        pytest.param(partial(nmmo_lab.team_env, UNEQUAL_TEAMS, **SMALL), id="unequal-teams"),
    ],
)
def test_pettingzoos_own_tests_pass(make):
    parallel_api_test(make(), num_cycles=100)
    parallel_seed_test(make, num_cycles=100)


def test_each_agent_ends_once_and_observations_lie_in_their_space():
    env = nmmo_lab.parallel_env(statistics=True, **SMALL)
    env.reset(seed=np.int64(1))
    env.action_space(1).seed(0)
    has_died = {}
    for tick in range(1, SMALL["max_episode_length"] + 1):
        actions = {np.int32(agent): env.action_space(agent).sample() for agent in env.agents}
        observations, rewards, terminated, truncated, infos = env.step(actions)
        for agent, observation in observations.items():
            assert env.observation_space(agent).contains(observation)
            if terminated[agent] or truncated[agent]:
                assert agent not in has_died
                has_died[agent] = rewards[agent] == -1
                assert terminated[agent] == has_died[agent]
                assert truncated[agent] != has_died[agent]
                assert infos[agent]["episode"]["length"] == tick
    assert sorted(has_died) == list(AGENT_IDS)
    assert set(has_died.values()) == {True, False}
    assert env.agents == []


def test_a_reward_wrapper_by_name_shapes_rewards_and_closes_options():
    plain = nmmo_lab.parallel_env(**SMALL)
    shaped = nmmo_lab.parallel_env(reward_wrapper="takeru", reward_settings={"explore_bonus_weight": 5}, **SMALL)
    plain.reset(seed=1)
    shaped.reset(seed=1)
    actions = {agent: {"Move": {"Direction": agent % 4}} for agent in AGENT_IDS}
    bonuses = set()
    for _ in range(8):
        _, plain_rewards, *_ = plain.step(actions)
        observations, rewards, *_ = shaped.step(actions)
        bonuses |= {round(rewards[agent] - plain_rewards[agent], 6) for agent in rewards}
    assert {0, 5} <= bonuses <= {0, 5, 10, 15}
    for observation in observations.values():
        assert observation["ActionTargets"]["GiveGold"]["Price"].sum() == 1


def test_both_engines_draw_the_same_picture_with_every_agent_in_its_place():
    pictures = {}
    for engine in ("native", "nmmo"):
        env = nmmo_lab.parallel_env(engine=engine, render_mode="rgb_array", **SMALL)
        env.reset(seed=1)
        observations, *_ = env.step({})
        pictures[engine] = env.render()
    np.testing.assert_array_equal(pictures["native"], pictures["nmmo"])

    pixels_per_tile = 4
    cropped_tiles = 15
    for observation in observations.values():
        position = observation["Tile"][VIEW_TILES // 2, :2]
        y, x = pixels_per_tile * (position - cropped_tiles)
        assert tuple(pictures["native"][y, x]) == rgb(POLICY_COLOURS[0])


def test_padded_and_compact_vectors_agree_with_a_single_world_through_deaths_and_resets():
    padded = nmmo_lab.vector_env(2, "padded", **SMALL)
    compact = nmmo_lab.vector_env(2, "compact", **SMALL)
    single = nmmo_lab.parallel_env(**SMALL)  # It plays the vectors' world 1.
    padded.reset(3)
    frame, _ = compact.reset(3)
    single.reset(derive_seed(3, 1))

    rng = np.random.default_rng(0)
    births = 0
    deaths = 0
    for _ in range(62):
        actions = rng.integers(5, size=padded.action_space.shape)
        arrays, reward, terminated, truncated, info = padded.step(actions)
        frame, *compact_results, compact_info = compact.step(actions[seat_indices(frame)])
        seats = seat_indices(frame)
        np.testing.assert_equal([reward[seats], terminated[seats], truncated[seats]], compact_results)
        np.testing.assert_array_equal(info["alive"][seats], compact_info["alive"])
        np.testing.assert_array_equal(arrays["Entity"][seats], padded_arrays(frame, compact.task_vectors)["Entity"])
        assert np.count_nonzero(arrays["AgentId"]) == len(frame)

        observations, *_ = single.step(actions_by_id(actions[1])) if single.agents else single.reset()
        assert single.agents == (np.flatnonzero(info["alive"][1]) + 1).tolist()
        for agent, observation in observations.items():
            assert (arrays["Tile"][1, agent - 1] == observation["Tile"]).all()
        births += info["born"].sum()
        deaths += terminated.sum()

    assert births == 48  # Each of the two worlds began two more episodes.
    assert deaths
    assert padded.observation_space.contains(arrays)
    with pytest.raises(nmmo_lab.UserError, match=r"should be integers \(2, 12, 12\)"):
        padded.step(actions[0])


def test_a_team_outlives_its_members_and_sums_their_rewards():
    options = SMALL | {"max_episode_length": 400}
    teams = nmmo_lab.team_env(4, **options)
    single = nmmo_lab.parallel_env(**options)
    teams.reset(seed=2)
    single.reset(seed=2)

    rng = np.random.default_rng(0)
    sizes_seen = set()
    endings = []
    while teams.agents:
        rows = rng.integers(5, size=(len(AGENT_IDS), NUM_HEADS))
        team_actions = {team: rows[np.array(teams.teams[team]) - 1] for team in teams.agents}
        observations, rewards, terminated, truncated, _ = teams.step(team_actions)
        own_observations, own_rewards, has_died, *_ = single.step(actions_by_id(rows))
        is_alive = {agent: agent in has_died and not has_died[agent] for agent in AGENT_IDS}
        assert teams.state()[:, -1].tolist() == list(is_alive.values())
        assert teams.state_space.contains(teams.state())

        for team, observation in observations.items():
            members = teams.teams[team]
            assert teams.observation_space(team).contains(observation)
            assert observation["Alive"].tolist() == [is_alive[agent] for agent in members]
            assert rewards[team] == pytest.approx(sum(own_rewards.get(agent, 0) for agent in members))
            for row, agent in enumerate(members):
                if agent in own_observations:
                    assert (observation["Entity"][row] == own_observations[agent]["Entity"]).all()
            assert terminated[team] == (not observation["Alive"].any())
            sizes_seen.add(observation["Alive"].sum())
            endings += [team for flags in (terminated, truncated) if flags[team]]
    assert len(sizes_seen) > 3
    assert sorted(endings) == teams.possible_agents


@pytest.mark.slow
def test_no_environment_imports_torch():
    program = f"""
import sys
from nmmo_lab import *
options = {SMALL | {"reward_wrapper": "swift"}}
for env in (parallel_env(**options), team_env(2, **options), vector_env(1, **options), puffer_env(**options)):
    env.reset()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
