"""A PufferLib policy, trained by our PPO: python train.py -a examples/puffer_agent --debug"""

from agent_zoo.registry import Agent

AGENT = Agent(
    network=".policy:Network",
    overrides={"policy": {"input_size": 64, "hidden_size": 64}, "train": {"update_epochs": 1, "learning_rate": 1e-3}},
)
