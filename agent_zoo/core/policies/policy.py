"""A policy: an agent's network with its weights, and all else that it needs to play."""

from dataclasses import dataclass
from typing import Any

import torch

from agent_zoo.network import Model
from agent_zoo.registry import Agent
from agent_zoo.rewards import CompiledRewards, RewardWrapper
from agent_zoo.settings import Shape, WrapperSettings


@dataclass
class Policy:
    agent: Agent
    network: Model
    wrapper: RewardWrapper
    task_encoder: str
    agent_step: int | None = 0  # None when unknown
    game: dict[str, Any] | None = None  # the `env` settings that it last trained with, if they are known
    greedy: bool = False  # its logits are action values, of which it takes the highest

    @property
    def is_compiled(self) -> bool:
        """Whether its filter, inputs and rewards need no NumPy, so that frames can stay on a GPU."""
        return isinstance(self.wrapper, CompiledRewards) and self.wrapper.is_compiled and self.network.reads_tensors

    @classmethod
    def untrained(
        cls, agent: Agent, shape: Shape, rewards: WrapperSettings, task_encoder: str, seed: int = 0
    ) -> "Policy":
        network_class = agent.network_class()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls(agent, network_class(shape), agent.reward_wrapper(rewards), task_encoder)
