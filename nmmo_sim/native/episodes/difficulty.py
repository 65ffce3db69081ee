"""Adaptive difficulty. Each game of each world keeps its own level and history, through reseeding too."""

from collections.abc import Sequence

import numpy as np

from nmmo_sim.games.setups import Setup
from nmmo_sim.worlds import Snapshot

_REMEMBERED = 100  # episodes


class Levels:
    def __init__(self, setups: Sequence[Setup], count: int) -> None:
        self._setups = setups
        self.levels = np.tile([setup.level for setup in setups], (count, 1))  # [worlds, games]
        self._wins = np.zeros((count, len(setups), _REMEMBERED), bool)  # at the present level, the latest last

    def note(self, world: int, place: int, won: bool) -> None:
        """An episode of the game at that place in the mix has ended."""
        setup, wins = self._setups[place], self._wins[world, place]
        if not (setup.adaptive and setup.game.difficulty):
            return
        wins[:] = [*wins[1:], won]
        if won and wins.sum() >= setup.game.difficulty.wins:
            self.levels[world, place], wins[:] = setup.next_level(self.levels[world, place]), False

    @property
    def fields(self) -> Snapshot:
        """Views, which are stored with the worlds."""
        is_adaptive = any(setup.adaptive for setup in self._setups)
        return {"difficulty.levels": self.levels, "difficulty.wins": self._wins} if is_adaptive else {}
