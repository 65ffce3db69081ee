"""The collector for PettingZoo environments, on which the tests of the team learners rely."""

import numpy as np
import pytest
from gymnasium import spaces

from nmmo_common.errors import UserError
from tests.reinforcement_learning.algorithms.small_games import CutOffRelay, Relay, SmallGame
from tests.support.parallel_collector import ParallelCollector


def test_deaths_cut_offs_and_the_rollouts_end_are_told_apart():
    collector = ParallelCollector([Relay(), CutOffRelay()], 0)
    trajectories = collector.collect(ticks=9, horizon=4)
    assert trajectories.sequence_lengths.tolist() == [2, 1, 4, 3, 1] * 2
    assert np.flatnonzero(trajectories.terminated).tolist() == [1, 9, 12]
    assert np.flatnonzero(trajectories.truncated).tolist() == [2, 10, 13, 20, 21]

    teams = trajectories.teams
    assert teams.members[:8].tolist() == [[0, 3], [1, 4], *([-1, step] for step in range(5, 10)), [2, 10]]
    assert np.flatnonzero(teams.terminated).tolist() == [6]
    assert np.flatnonzero(~teams.continues).tolist() == [6, 7, 14, 15]
    assert teams.state[:8, 8:].argmax(1).tolist() == [0, 1, 2, 3, 4, 5, 6, 0]
    assert teams.next_state[14].tolist() == [0] * 15 + [1]
    assert collector.episodes == [(0, 1), (1, 1)]
    assert collector.env_steps == 16


def test_agents_may_differ_in_what_they_see_and_do():
    class Unlike(SmallGame):
        def observation_space(self, agent):
            return spaces.Discrete(2 if agent == "a" else 5)

        def action_space(self, agent):
            return spaces.Discrete(2, start=5) if agent == "a" else spaces.MultiDiscrete([3, 2], start=[0, 7])

        def play(self, a, b):
            taken.add((a, *b.tolist()))
            return 0, "", False

    taken = set()
    ParallelCollector([Unlike()], 0).collect(100, 4)
    assert taken == {(a, b, c) for a in (5, 6) for b in range(3) for c in (7, 8)}


def test_what_it_cannot_play_is_refused():
    class Steered(SmallGame):
        def action_space(self, agent):
            return spaces.Box(0, 1)

    class Growing(Relay):
        def step(self, actions):
            result = super().step(actions)
            if self.stage == 4:
                self.agents.append("a")
            return result

    with pytest.raises(UserError, match="Discrete"):
        ParallelCollector([Steered()], 0)
    with pytest.raises(UserError, match="a joined in the middle"):
        ParallelCollector([Growing()], 0).collect(5, 4)
