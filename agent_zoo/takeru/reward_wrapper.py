from agent_zoo.rewards import CompiledRewards, ExploreSettings, GivingSettings


class TakeruRewards(CompiledRewards):
    kernel_module = "agent_zoo.takeru.reward_kernels"

    class Settings(GivingSettings, ExploreSettings):
        pass
