"""The agent's reward shaping and action filter."""

import numpy as np

from agent_zoo.rewards import RewardWrapper, forbid_giving
from agent_zoo.settings import WrapperSettings
from nmmo_sim.actions import ActionMask
from nmmo_sim.frame import Frame
from nmmo_sim.game import EntityColumn
from nmmo_sim.settings import Number


class Rewards(RewardWrapper):
    """A wrapper that pays for eating and drinking, and forbids giving things away."""

    class Settings(WrapperSettings):
        # Each field is a flag, here --reward-wrapper.meal-bonus. The text below it is its help.
        meal_bonus: Number = 0.002
        """Reward for each point of food or water gained."""

    def bonus(self, before: Frame, after: Frame) -> np.ndarray:
        """Return what to add to each agent's reward. The two frames hold the same agents, a tick apart."""
        # An agent's `state` is its own entity row.
        needs = [EntityColumn.FOOD, EntityColumn.WATER]
        change = after.agents["state"][:, needs] - before.agents["state"][:, needs]  # [agents, 2]
        gained = change.clip(min=0).sum(axis=1)
        return self.settings.meal_bonus * gained

    def restrict(self, frame: Frame, legal: ActionMask, previous_actions: np.ndarray) -> None:
        """Forbid the actions that the agent should never take.

        `legal[head]` is a writable array of agents by options. For example, with `Head` from `nmmo_sim.actions` and
        `Direction` from `nmmo_sim.game`, `legal[Head.MOVE][:, Direction.NORTH] = False` forbids walking north.
        """
        forbid_giving(legal)
