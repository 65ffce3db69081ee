"""An agent of your own. `nmmo-lab train -a NAME --help` lists its settings."""

from agent_zoo.registry import Agent

from .reward_wrapper import Rewards
from .settings import NetworkSettings

AGENT = Agent(
    # Any agent's network works with any agent's rewards: try "agent_zoo.takeru.network:Takeru".
    network=".network:SmallNetwork",
    reward_wrapper=Rewards,
    policy_settings=NetworkSettings,
    # Defaults for this agent, in any section of config.yaml
    overrides={
        "policy": {"input_size": 128, "hidden_size": 32},
        "recurrent": {"hidden_size": 128},
        "train": {"update_epochs": 1, "learning_rate": 1e-3, "batch_size": 8192},
    },
)
