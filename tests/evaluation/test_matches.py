"""A match, played directly in worlds of the test's own."""

from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from agent_zoo.core.players.yardsticks import Yardstick
from evaluation.formats.life_records import CAUSES
from evaluation.match import Match
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.vector.engines import make_worlds
from tests.evaluation.support import play_ticks, play_to_the_end
from tests.helpers import make_actor, make_policy, make_world_config

NUM_AGENTS = 6
EPISODES = 5
EPISODE_OF_EACH_LIFE = np.repeat(range(EPISODES), NUM_AGENTS).tolist()


@pytest.fixture
def make_match():
    """Give a function that makes a match, whose worlds are closed after the test."""
    with ExitStack() as stack:

        def make(players, episodes=1, num_worlds=1, engine="native", vectorization="serial", **env):
            world_config = make_world_config(**env)
            worlds = stack.enter_context(closing(make_worlds(world_config, num_worlds, engine, vectorization)))
            return Match(players, worlds, num_worlds, world_config.env.num_agents, episodes, seed=3)

        yield make


@pytest.fixture
def mixed_match(make_match):
    """Give a function that makes a small match between three unlike players, with more episodes than worlds."""

    def make(engine="native", vectorization="serial"):
        players = [
            make_actor(make_policy("hybrid", layers=1)),
            Yardstick("nmmo-melee", 0),
            make_actor(make_policy("swift")),
        ]
        env = {"num_agents": NUM_AGENTS, "num_npcs": 10, "max_episode_length": 40}
        return make_match(players, EPISODES, num_worlds=2, engine=engine, vectorization=vectorization, **env)

    return make


def test_lives_are_ordered_by_episode_and_then_by_seat(mixed_match):
    lives = play_to_the_end(mixed_match())
    assert lives["episode"].tolist() == EPISODE_OF_EACH_LIFE
    assert lives["seat"].tolist() == [1, 2, 3, 4, 5, 6] * EPISODES


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "vectorization"), [("nmmo", "serial"), ("native", "multiprocessing")])
def test_the_engine_and_the_vectorization_do_not_change_the_result(mixed_match, engine, vectorization):
    expected = play_to_the_end(mixed_match("native", "serial"))
    assert play_to_the_end(mixed_match(engine, vectorization)).tobytes() == expected.tobytes()


@pytest.mark.parametrize("engine", ["native", pytest.param("nmmo", marks=pytest.mark.slow)])
def test_a_saved_match_keeps_its_finished_episodes_and_on_the_native_engine_continues_exactly(mixed_match, engine):
    interrupted = mixed_match(engine)
    play_ticks(interrupted, 60)
    finished = interrupted.lives
    assert 0 < len(finished) < EPISODES * NUM_AGENTS

    continued = mixed_match(engine)
    continued.load_state_dict(interrupted.state_dict())
    lives = play_to_the_end(continued)
    assert lives[: len(finished)].tobytes() == finished.tobytes()
    assert lives["episode"].tolist() == EPISODE_OF_EACH_LIFE
    if engine == "native":
        assert lives.tobytes() == play_to_the_end(mixed_match(engine)).tobytes()


class IdlePlayer:
    def act(self, frame):
        return SimpleNamespace(actions=torch.full((len(frame), NUM_HEADS), LEFT_OUT, dtype=torch.int32))


def test_agents_that_do_nothing_die_of_hunger_and_thirst(make_match):
    lives = play_to_the_end(make_match([IdlePlayer()], num_npcs=0, resilient_population=0))
    assert {CAUSES[cause] for cause in lives["cause"]} == {"starved and dehydrated"}
    # Food and water run out together after 20 ticks, and take 5 more to kill.
    assert set(lives["lifespan"].tolist()) == {25}


def test_each_life_records_its_cause_of_death_and_its_killer(make_match):
    lives = play_to_the_end(make_match([Yardstick("forager", 0)], max_episode_length=300))
    causes = np.array(CAUSES)[lives["cause"]]
    assert {"agent", "npc", "starved", "dehydrated", "survived"} <= set(causes)
    sign_of_killer = {"agent": 1, "npc": -1}
    assert np.sign(lives["killer"]).tolist() == [sign_of_killer.get(cause, 0) for cause in causes]
    assert (lives["lifespan"][causes == "survived"] == 300).all()


def test_the_forager_outlives_random_play(make_match):
    lives = play_to_the_end(make_match([Yardstick("random", 0), Yardstick("forager", 0)], max_episode_length=200))
    random_lifespan = lives["lifespan"][lives["player"] == 0].mean()
    forager_lifespan = lives["lifespan"][lives["player"] == 1].mean()
    assert forager_lifespan > 3 * random_lifespan
