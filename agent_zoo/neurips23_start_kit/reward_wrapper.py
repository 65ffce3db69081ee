import numpy as np

from agent_zoo.rewards import ExploreSettings, RewardWrapper, explore_bonus
from nmmo_sim.actions import Head, Legal
from nmmo_sim.frame import Frame
from nmmo_sim.settings import Number


class StartKitRewards(RewardWrapper):
    class Settings(ExploreSettings):
        heal_bonus_weight: Number = 0.0
        """Reward on each tick when food and water restore health."""

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        healed = (after.agents["health_restore"] > 0) & ~after.agents["died"]
        return explore_bonus(after, self.settings) + self.settings.heal_bonus_weight * healed

    def restrict(self, frame: Frame, legal: Legal, previous_actions: np.ndarray) -> None:
        legal[Head.SELL_PRICE][np.arange(len(frame)), previous_actions[:, Head.SELL_PRICE]] = False
