"""The published agent that has takeru's network with an LSTM, and yaofeng's rewards. It has no code of its own."""

from agent_zoo.registry import PUBLISHED_PRESETS, Agent
from agent_zoo.yaofeng.reward_wrapper import PUBLISHED_REWARDS, YaofengRewards

AGENT = Agent(
    network="agent_zoo.takeru.network:Takeru",
    reward_wrapper=YaofengRewards,
    presets=PUBLISHED_PRESETS,
    overrides={
        "env": {"num_maps": 1024, "resilient_population": 0},
        "train": {"update_epochs": 1},
        "recurrent": {"num_layers": 1},
        "reward_wrapper": PUBLISHED_REWARDS,
    },
)
