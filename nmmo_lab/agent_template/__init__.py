"""An agent of your own: a network, a reward wrapper, and the settings that it trains with by default.

network.py turns an observation into vectors, reward_wrapper.py shapes the reward and forbids actions, and settings.py
declares the network's settings. `nmmo-lab train -a NAME --help` lists all of them as flags.
"""

from agent_zoo.registry import Agent

from .reward_wrapper import Rewards
from .settings import NetworkSettings

# nmmo-lab finds an agent by this name.
AGENT = Agent(
    # The network is named and not imported, so that torch loads only when it is needed.
    # Any agent's network works with any agent's rewards: try "agent_zoo.takeru.network:Takeru".
    network=".network:SmallNetwork",
    reward_wrapper=Rewards,
    policy_settings=NetworkSettings,
    # These are this agent's defaults. They can be in any section of config.yaml.
    overrides={
        "policy": {"input_size": 128, "hidden_size": 32},
        "recurrent": {"hidden_size": 128},
        "train": {"update_epochs": 1, "learning_rate": 1e-3, "batch_size": 8192},
    },
)
