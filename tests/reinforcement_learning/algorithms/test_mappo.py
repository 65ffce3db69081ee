"""MAPPO on small games whose answers are known."""

import numpy as np
import pytest
import torch

from tests.reinforcement_learning.algorithms.small_games import HORIZON, Relay, TwoStep, learn, make_learner


class Secret(TwoStep):
    """A game of one step that pays 4 and 0 by turns. Only the global state shows which is next."""

    state_space = TwoStep().observation_space("a")
    turn = 0

    def state(self):
        return self.turn

    def play(self, a, b):
        self.turn = 1 - self.turn
        return 4 * self.turn, ["a", "b"], False


def test_members_share_the_teams_return_which_goes_on_after_one_dies():
    collector, learner = make_learner("mappo", Relay, num_envs=1, train={"gamma": 0.5, "gae_lambda": 1})
    targets = learner.targets(collector.collect(8, HORIZON))

    # The first two steps are a's, and the next seven are b's.
    team_returns = 0.5 ** np.arange(7, 0, -1)
    assert (targets.value + targets.advantage).tolist() == pytest.approx([*team_returns[:2], *team_returns], abs=1e-6)
    assert torch.equal(targets.advantage[:2], targets.advantage[2:4])


def test_the_critic_learns_what_only_the_global_state_shows():
    train = {"learning_rate": 0.01}
    collector, learner = make_learner("mappo", Secret, recurrent=False, train=train, critic_learning_rate=0.01)
    learn(collector, learner, updates=6, ticks=8, learning_rate=0.01)

    trajectories = collector.collect(4, HORIZON)
    team_value, _ = learner.team_targets(trajectories)
    assert team_value.tolist() == pytest.approx([2, 0, 2, 0], abs=0.2)
    assert trajectories.value[0] == trajectories.value[1]


def test_it_learns_the_two_step_game():
    train = {"batch_rows": 64, "learning_rate": 0.02, "clip_coef": 0.2}
    collector, learner = make_learner("mappo", TwoStep, num_envs=32, recurrent=False, train=train, critic_steps=4)
    learn(collector, learner, updates=15, ticks=6, learning_rate=0.02)

    latest_returns = [team_return for _, team_return in collector.episodes[-64:]]
    assert np.mean(latest_returns) > 6.9  # Random play gets 4.75.
