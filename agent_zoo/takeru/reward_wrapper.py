"""The settings of takeru's rewards, which reward_kernels.py computes."""

from agent_zoo.rewards import CompiledRewards, ExploreSettings, GivingSettings


class TakeruRewards(CompiledRewards):
    """A reward for new kinds of event, and a filter against giving."""

    kernel_module = "agent_zoo.takeru.reward_kernels"

    class Settings(GivingSettings, ExploreSettings):
        pass
