"""Adaptive difficulty, which makes a game harder once it is won often enough."""

from collections.abc import Sequence

import numpy as np

from nmmo_sim.games.setups import Setup
from nmmo_sim.worlds import Snapshot

_EPISODES_REMEMBERED = 100


class DifficultyLevels:
    """The level of each game in each world, with the history that raises it. Reseeding a world resets neither."""

    def __init__(self, setups: Sequence[Setup], num_worlds: int) -> None:
        self._setups = setups
        self._levels = np.tile([setup.level for setup in setups], (num_worlds, 1))  # [worlds, setups]
        # Whether each recent episode at the present level was won, with the latest last
        self._wins = np.zeros((num_worlds, len(setups), _EPISODES_REMEMBERED), bool)

    def level(self, world: int, setup_index: int) -> int:
        return int(self._levels[world, setup_index])

    def record_episode(self, world: int, setup_index: int, won: bool) -> None:
        """Record how an episode ended. A win that is one of enough raises the level and clears the history."""
        setup = self._setups[setup_index]
        difficulty = setup.game.difficulty
        if not (setup.adaptive and difficulty):
            return
        wins = self._wins[world, setup_index]
        wins[:] = [*wins[1:], won]
        if won and wins.sum() >= difficulty.wins:
            self._levels[world, setup_index] = setup.next_level(self._levels[world, setup_index])
            wins[:] = False

    @property
    def stored_arrays(self) -> Snapshot:
        """The arrays themselves, by their names in a snapshot. There are none if no game adapts."""
        if not any(setup.adaptive for setup in self._setups):
            return {}
        return {"difficulty.levels": self._levels, "difficulty.wins": self._wins}
