from agent_zoo.rewards import CompiledRewards, ExploreSettings, GivingSettings


class TakeruRewards(CompiledRewards):
    kernel_module = "agent_zoo.takeru.rules"

    class Settings(GivingSettings, ExploreSettings):
        pass
