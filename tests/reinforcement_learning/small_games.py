"""PettingZoo environments whose answers are known by arithmetic."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from reinforcement_learning.algorithms.learners import find_learner
from reinforcement_learning.algorithms.spec import LearnerContext
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS
from reinforcement_learning.settings import TrainSettings
from tests.support.parallel_collector import ParallelCollector


class SmallGame(ParallelEnv):
    """Both agents see the number of the stage. `play` gives the team's reward and those who are done."""

    possible_agents, stages, options = ("a", "b"), 3, 2

    def observation_space(self, agent):
        return spaces.Discrete(self.stages)

    def action_space(self, agent):
        return spaces.Discrete(self.options)

    def reset(self, seed=None, options=None):
        self.agents, self.stage = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, 0), {name: self.info() for name in self.agents}

    def info(self):
        return {}

    def step(self, actions):
        assert list(actions) == self.agents
        reward, dead, cut_off = self.play(*actions.values())
        self.agents = [] if cut_off else [name for name in actions if name not in dead]
        return (
            dict.fromkeys(actions, self.stage),
            dict.fromkeys(actions, reward / len(actions)),
            {name: name in dead for name in actions},
            dict.fromkeys(actions, cut_off),
            {name: self.info() for name in actions},
        )


class TwoStep(SmallGame):
    """From the QMIX paper. The first agent's first action picks stage 1, which pays 7, or stage 2."""

    def play(self, a, b):
        if self.stage == 0:
            self.stage = 1 + a
            return 0, "", False
        return 7 if self.stage == 1 else [[0, 1], [1, 8]][a][b], "ab", False


class Relay(SmallGame):
    """The agent a dies on its second step. b is paid 1 on its seventh and last. The last option is never legal."""

    stages, options, cut_off = 8, 3, False

    def info(self):
        return {"action_mask": np.array([1, 1, 0])}

    def play(self, *actions):
        assert max(actions) < 2
        self.stage += 1
        last = self.stage == 7
        return float(last), "a" if self.stage == 2 else "b" * (last and not self.cut_off), last and self.cut_off


class CutOffRelay(Relay):
    cut_off = True


def learner_of(name, game, envs=2, recurrent=True, train=(), **own):
    collector = ParallelCollector([game() for _ in range(envs)], 0, 32, recurrent)
    settings = TrainSettings(**{"bptt_horizon": 3, "max_grad_norm": 10, **dict(train)})
    spec = find_learner(name)
    context = LearnerContext(collector.actor, settings, 0, SINGLE_PROCESS, collector.teams, spec.settings(**own))
    return collector, spec.build(context)


def learn(collector, learner, updates, ticks, rate):
    for update in range(updates):
        learner.update(collector.collect(ticks, 3), rate * (1 - update / updates), lambda done: None)
