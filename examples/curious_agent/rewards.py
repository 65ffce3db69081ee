"""A count-based exploration bonus."""

import numpy as np

from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import WrapperSettings
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAP_SIDE, EntityColumn


class Novelty(RewardWrapper):
    """A wrapper that pays more for a tile the less often any agent has stood on it."""

    class Settings(WrapperSettings):
        novelty_weight: float = 0.05
        """Reward for the first visit to a tile. The nth brings 1 / sqrt(n) of it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # Every attribute is saved with the run, so the counts survive when it is continued.
        self.visits = np.zeros((MAP_SIDE, MAP_SIDE), np.int64)

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        """Count each agent's visit to its tile, and return what to add to its reward."""
        rows = after.agents["state"][:, EntityColumn.ROW]
        cols = after.agents["state"][:, EntityColumn.COL]
        # Unlike `+=`, this counts every agent when several stand on one tile.
        np.add.at(self.visits, (rows, cols), 1)
        return self.settings.novelty_weight / np.sqrt(self.visits[rows, cols])
