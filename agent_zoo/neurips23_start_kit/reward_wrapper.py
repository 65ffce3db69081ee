"""The settings of the start kit's rewards, which reward_kernels.py computes."""

from agent_zoo.rewards import CompiledRewards, ExploreSettings
from nmmo_sim.settings import Number


class StartKitRewards(CompiledRewards):
    """Rewards for new kinds of event and for healing, and a filter against repeating a selling price."""

    kernel_module = "agent_zoo.neurips23_start_kit.reward_kernels"

    class Settings(ExploreSettings):
        heal_bonus_weight: Number = 0.0
        """Reward on each tick when food and water restore health."""
