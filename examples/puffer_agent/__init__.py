"""An agent whose network is a PufferLib policy, trained by nmmo-lab's PPO.

Run `nmmo-lab install pufferlib`, and then `python train.py -a examples/puffer_agent --debug`.
"""

from agent_zoo.registry import Agent

AGENT = Agent(
    network=".policy:Network",
    overrides={
        # nmmo-lab's LSTM sits between the policy's encoder and its heads, so both sizes must be the policy's width.
        "policy": {"input_size": 64, "hidden_size": 64},
        "train": {"update_epochs": 1, "learning_rate": 1e-3},
    },
)
