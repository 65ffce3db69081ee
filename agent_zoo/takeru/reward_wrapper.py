from agent_zoo.rewards import CompiledRewards, ExploreSettings, GivingSettings


class TakeruRewards(CompiledRewards):
    rules = "agent_zoo.takeru.rules"

    class Settings(GivingSettings, ExploreSettings):
        pass
