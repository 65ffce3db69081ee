import numpy as np

from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import WrapperSettings
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAP_SIDE, EntityColumn


class Novelty(RewardWrapper):
    class Settings(WrapperSettings):
        novelty_weight: float = 0.05
        """Reward for the first visit to a tile. The nth brings 1 / sqrt(n) of it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.visits = np.zeros((MAP_SIDE, MAP_SIDE), np.int64)  # saved with the run, as every attribute is

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        tiles = after.agents["state"][:, EntityColumn.ROW], after.agents["state"][:, EntityColumn.COL]
        np.add.at(self.visits, tiles, 1)
        return self.settings.novelty_weight / np.sqrt(self.visits[tiles])
