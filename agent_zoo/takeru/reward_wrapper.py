import numpy as np

from agent_zoo.rewards import ExploreSettings, GivingSettings, RewardWrapper, explore_bonus, forbid_giving
from nmmo_sim.actions import Legal
from nmmo_sim.frame import Frame


class TakeruRewards(RewardWrapper):
    class Settings(GivingSettings, ExploreSettings):
        pass

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        return explore_bonus(after, self.settings) * ~after.ended

    def restrict(self, frame: Frame, legal: Legal, previous_actions: np.ndarray) -> None:
        if self.settings.disable_give:
            forbid_giving(legal)
