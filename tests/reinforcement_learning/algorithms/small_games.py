"""PettingZoo environments whose answers are known by arithmetic, and learners that are set up to play them."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from reinforcement_learning.algorithms.learners import find_learner
from reinforcement_learning.algorithms.spec import LearnerContext
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS
from reinforcement_learning.settings import TrainSettings
from tests.support.parallel_collector import ParallelCollector

HORIZON = 3


class SmallGame(ParallelEnv):
    """A game of the agents a and b, who both see the number of the stage.

    A subclass's `play` takes the living agents' actions. It returns the team's reward, the names of the agents that
    terminate, and whether the episode is cut off.
    """

    possible_agents = ("a", "b")
    num_stages = 3
    num_options = 2

    def observation_space(self, agent):
        return spaces.Discrete(self.num_stages)

    def action_space(self, agent):
        return spaces.Discrete(self.num_options)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        self.stage = 0
        return dict.fromkeys(self.agents, 0), {name: self.info() for name in self.agents}

    def info(self):
        return {}

    def step(self, actions):
        assert list(actions) == self.agents
        reward, terminated, is_cut_off = self.play(*actions.values())
        self.agents = [] if is_cut_off else [name for name in actions if name not in terminated]
        return (
            dict.fromkeys(actions, self.stage),
            dict.fromkeys(actions, reward / len(actions)),
            {name: name in terminated for name in actions},
            dict.fromkeys(actions, is_cut_off),
            {name: self.info() for name in actions},
        )


class TwoStep(SmallGame):
    """The game of the QMIX paper. a's first action picks stage 1, which pays 7, or stage 2, which pays by a table."""

    def play(self, a, b):
        if self.stage == 0:
            self.stage = 1 + a
            return 0, [], False
        reward = 7 if self.stage == 1 else [[0, 1], [1, 8]][a][b]
        return reward, ["a", "b"], False


class Relay(SmallGame):
    """The agent a dies on its second step, and b is paid 1 on its seventh and last. The last option is never legal."""

    num_stages = 8
    num_options = 3
    is_cut_off = False

    def info(self):
        return {"action_mask": np.array([1, 1, 0])}

    def play(self, *actions):
        assert max(actions) < 2
        self.stage += 1
        if self.stage == 7:
            return 1.0, [] if self.is_cut_off else ["b"], self.is_cut_off
        return 0.0, ["a"] if self.stage == 2 else [], False


class CutOffRelay(Relay):
    """A relay in which b is truncated at the end, and does not terminate."""

    is_cut_off = True


def make_learner(name, game, num_envs=2, recurrent=True, train=(), **own_settings):
    """Return a collector for a game, and a built-in team learner of its actor. `train` changes the `train` settings."""
    collector = ParallelCollector([game() for _ in range(num_envs)], seed=0, width=32, recurrent=recurrent)
    spec = find_learner(name)
    context = LearnerContext(
        actor=collector.actor,
        settings=TrainSettings(**{"bptt_horizon": HORIZON, "max_grad_norm": 10, **dict(train)}),
        seed=0,
        ranks=SINGLE_PROCESS,
        teams=collector.teams,
        own_settings=spec.settings(**own_settings),
    )
    return collector, spec.build(context)


def learn(collector, learner, updates, ticks, learning_rate):
    """Train for some updates of so many ticks each, with a learning rate that falls to 0."""
    for update in range(updates):
        trajectories = collector.collect(ticks, HORIZON)
        learner.update(trajectories, learning_rate * (1 - update / updates), lambda done: None)
