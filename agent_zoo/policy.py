"""A policy: an agent's network with its weights, and all else that it needs to play."""

from dataclasses import dataclass

import torch

from agent_zoo.network import Network
from agent_zoo.registry import Agent
from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import Shape, WrapperSettings


@dataclass
class Policy:
    agent: Agent
    network: Network
    wrapper: RewardWrapper
    task_encoder: str
    agent_step: int | None = 0  # None when unknown

    @classmethod
    def untrained(
        cls, agent: Agent, shape: Shape, rewards: WrapperSettings, task_encoder: str, seed: int = 0
    ) -> "Policy":
        network_class = agent.network_class()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls(agent, network_class(shape), agent.reward_wrapper(rewards), task_encoder)
