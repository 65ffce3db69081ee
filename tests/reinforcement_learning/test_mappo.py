import numpy as np
import pytest
import torch

from tests.reinforcement_learning.small_games import Relay, TwoStep, learn, learner_of


def test_members_share_the_teams_return_which_goes_on_after_one_dies():
    collector, learner = learner_of("mappo", Relay, envs=1, train={"gamma": 0.5, "gae_lambda": 1})
    targets, returns = learner.targets(collector.collect(8, 3)), 0.5 ** np.arange(7, 0, -1)
    assert (targets.value + targets.advantage).tolist() == pytest.approx([*returns[:2], *returns], abs=1e-6)
    assert torch.equal(targets.advantage[:2], targets.advantage[2:4])


def test_the_critic_learns_what_only_the_global_state_shows():
    class Secret(TwoStep):
        """It pays 0 and 4 by turns, and the agents cannot see which."""

        state_space, turn = TwoStep().observation_space("a"), 0

        def state(self):
            return self.turn

        def play(self, a, b):
            self.turn = 1 - self.turn
            return 4 * self.turn, "ab", False

    collector, learner = learner_of(
        "mappo", Secret, recurrent=False, critic_learning_rate=0.01, train={"learning_rate": 0.01}
    )
    learn(collector, learner, updates=6, ticks=8, rate=0.01)
    trajectories = collector.collect(4, 3)
    assert learner.team_targets(trajectories)[0].tolist() == pytest.approx([2, 0, 2, 0], abs=0.2)
    assert trajectories.value[0] == trajectories.value[1]


def test_it_learns_the_two_step_game():
    train = {"batch_rows": 64, "learning_rate": 0.02, "clip_coef": 0.2}
    collector, learner = learner_of("mappo", TwoStep, 32, False, train, critic_steps=4)
    learn(collector, learner, updates=15, ticks=6, rate=0.02)
    assert np.mean([value for _, value in collector.episodes[-64:]]) > 6.9  # at random, 4.75
