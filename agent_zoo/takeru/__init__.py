"""A published agent: a small network with no memory, rewarded for trying new things. Start with network.py."""

from agent_zoo.registry import PUBLISHED_PRESETS, Agent
from agent_zoo.takeru.reward_wrapper import TakeruRewards

AGENT = Agent(
    network=".network:Takeru",
    reward_wrapper=TakeruRewards,
    presets=PUBLISHED_PRESETS,
    overrides={
        "env": {"num_maps": 1280, "resilient_population": 0},
        "train": {"update_epochs": 1},
        "recurrent": {"num_layers": 0},
        "reward_wrapper": {"early_stop_agent_num": 0, "explore_bonus_weight": 0.01, "disable_give": True},
    },
)
