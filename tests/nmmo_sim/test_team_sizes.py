"""Every game with numbers of agents that do not divide well, above all where the last team takes those left over."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import example, given, reject
from hypothesis import strategies as st

import nmmo_lab
from nmmo_common.compute.tensors import CPU
from nmmo_sim.games import GAMES
from nmmo_sim.games.definition import Teams
from nmmo_sim.parity.scenarios import scenario
from nmmo_sim.parity.side_by_side import play_side_by_side
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.vector.engines import make_worlds
from reinforcement_learning.collection.global_state import GlobalState
from tests.helpers import drive

TEAM_OF_12_AGENTS = [0, 1, 2, 3, 4, 5, 6, 7, 7, 7, 7, 7]


@st.composite
def game_and_sizes(draw):
    """Draw a game's `env` settings. Some of them are not playable."""
    game = draw(st.sampled_from(sorted(GAMES)))
    if GAMES[game].teams == Teams.OF_CHOSEN_SIZE:
        team_size = draw(st.integers(1, 7))
        return {"game": game, "team_size": team_size, "num_agents": team_size * draw(st.integers(1, 9))}
    fewest = 40 if GAMES[game].recons else 1
    return {"game": game, "num_agents": draw(st.integers(fewest, fewest + 24))}


def short_scenario(env, **more):
    try:
        return scenario(1, "rowdy", num_maps=1, max_episode_length=12, **env, **more)
    except ValueError:
        reject()


@given(env=game_and_sizes())
@example(env={"game": "sandwich", "num_agents": 9})
@example(env={"game": "sandwich", "num_agents": 15})
@example(env={"game": "sandwich", "num_agents": 23})
@example(env={"game": "radio_raid", "num_agents": 47})
def test_frames_and_the_global_state_have_the_games_teams(env):
    world_config = short_scenario(env).world_config
    [setup] = world_config.setups
    team_of_id = {agent_id: (number, ids) for number, ids in enumerate(setup.teams) for agent_id in ids}
    global_state = GlobalState(world_config.env, num_worlds=1)

    with closing(make_worlds(world_config, 1)) as worlds:
        for frame in drive(worlds, count=1, ticks=4, driver="rowdy"):
            for agent in frame.agents:
                number, ids = team_of_id[agent["id"]]
                assert (agent["team"], agent["leader"], agent["team_size"]) == (number, ids[0], len(ids))

            # Each member has ten features, of which the first says whether it lives.
            states = global_state.of(TensorFrame.of(frame, CPU))
            num_living = states[:, : 10 * global_state.shape.size : 10].sum(1)
            living = frame.agents[~frame.agents["died"]]
            assert num_living.tolist() == np.bincount(living["team"], minlength=setup.num_teams).tolist()


def test_the_engines_agree_when_seven_teams_have_one_member():
    played = scenario(1, "rowdy", game="sandwich", num_agents=12, num_maps=1, max_episode_length=30)
    _, difference = play_side_by_side(played)
    assert difference is None


@pytest.mark.slow
@given(env=game_and_sizes())
@example(env={"game": "sandwich", "num_agents": 9})
@example(env={"game": "sandwich", "num_agents": 15})
@example(env={"game": "radio_raid", "num_agents": 47})
def test_the_engines_agree_at_any_size(env):
    _, difference = play_side_by_side(short_scenario(env))
    assert difference is None


def test_an_evaluation_gives_the_last_team_to_one_player():
    env = {"game": "sandwich", "num_agents": 12, "num_maps": 1, "max_episode_length": 10}
    lives = nmmo_lab.evaluate((), "pvp", yardsticks=("tactician", "random"), episodes=2, env=env, quiet=True)
    for _, episode in lives.group_by("episode"):
        assert sorted(episode["team"]) == TEAM_OF_12_AGENTS
        assert episode.n_unique(["team", "policy"]) == 8


def test_the_environments_show_the_last_team_as_one():
    options = {"game": "sandwich", "num_agents": 12, "num_maps": 1, "task_size": 16}
    with closing(nmmo_lab.vector_env(1, "compact", **options)) as env:
        frame, _ = env.reset(seed=1)
        assert frame.agents["team"].tolist() == TEAM_OF_12_AGENTS
        assert frame.agents["heard_count"].tolist() == [1] * 7 + [5] * 5

    with closing(nmmo_lab.team_env(**options)) as env:
        observations, _ = env.reset(seed=1)
        assert [len(ids) for ids in env.teams.values()] == [1] * 7 + [5]
        assert all(env.observation_space(team).contains(observations[team]) for team in env.agents)


@pytest.mark.parametrize("learner", ["ppo", "mappo", "qmix"])
def test_each_learner_trains_with_the_last_team_as_one(trainer_with, learner):
    trainer = trainer_with(f"-a adept -c heldout --learner {learner} --game sandwich --env.num-agents 12")
    assert np.isfinite(trainer.update()["losses/total"])
    assert trainer.collector.collect().agents("team").max() == 7
