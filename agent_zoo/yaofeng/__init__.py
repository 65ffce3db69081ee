"""The strongest published agent: a residual tile encoder and two LSTM layers, rewarded for staying strong.

Start with network.py.
"""

from agent_zoo.registry import PUBLISHED_PRESETS, Agent
from agent_zoo.yaofeng.reward_wrapper import PUBLISHED_REWARDS, YaofengRewards

# The gpu preset takes one gradient step where the published sizes take sixteen, so each is made larger.
_GPU_PRESET = {"train": {**PUBLISHED_PRESETS["gpu"]["train"], "learning_rate": 5e-4}}

AGENT = Agent(
    network=".network:Yaofeng",
    reward_wrapper=YaofengRewards,
    presets={**PUBLISHED_PRESETS, "gpu": _GPU_PRESET},
    overrides={
        "env": {"num_maps": 1024, "resilient_population": 0},
        "train": {"update_epochs": 2, "learning_rate": 1e-4},
        "recurrent": {"num_layers": 2},
        "reward_wrapper": PUBLISHED_REWARDS,
    },
)
