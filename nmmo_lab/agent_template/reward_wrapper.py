import numpy as np

from agent_zoo.rewards import RewardWrapper, forbid_giving
from agent_zoo.settings import WrapperSettings
from nmmo_sim.actions import ActionMask
from nmmo_sim.frame import Frame
from nmmo_sim.game import EntityColumn
from nmmo_sim.settings import Number


class Rewards(RewardWrapper):
    class Settings(WrapperSettings):
        # This becomes --reward-wrapper.meal-bonus.
        meal_bonus: Number = 0.002
        """Reward for each point of food or water gained."""

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        # The frames hold the same agents a tick apart; `state` is each one's own entity row.
        needs = [EntityColumn.FOOD, EntityColumn.WATER]
        gained = after.agents["state"][:, needs] - before.agents["state"][:, needs]
        return self.settings.meal_bonus * gained.clip(min=0).sum(axis=1)

    def restrict(self, frame: Frame, legal: ActionMask, previous_actions: np.ndarray) -> None:
        # legal[head] is [agents, options]. Close what the agent should never do.
        forbid_giving(legal)
