"""A policy: an agent's network with its weights, and all else that it needs to play."""

from dataclasses import dataclass
from typing import Any

import torch

from agent_zoo.core.inputs.observer import Observer, input_needs_numpy
from agent_zoo.core.inputs.store import ObservationStore
from agent_zoo.network import Model
from agent_zoo.registry import Agent
from agent_zoo.rewards import CompiledRewards, RewardWrapper
from agent_zoo.settings import Shape, WrapperSettings
from nmmo_common.global_generators import seeded_generators


@dataclass
class Policy:
    """A trained or untrained instance of an agent.

    Attributes:
        agent: The agent that it is an instance of.
        network: The network, with its weights.
        wrapper: The reward shaping and the action filter, with their settings.
        task_encoder: The name of the encoder whose task vectors it knows.
        agent_step: The number of steps that it has trained for, or None if that is unknown.
        game: The `env` settings that it last trained with, if they are known.
        greedy: Its logits are action values, of which it takes the highest.
        frozen_layers: The paths of the layers that the network put in evaluation mode itself, when it was built.
    """

    agent: Agent
    network: Model
    wrapper: RewardWrapper
    task_encoder: str
    agent_step: int | None = 0
    game: dict[str, Any] | None = None
    greedy: bool = False
    frozen_layers: frozenset[str] = frozenset()

    @property
    def is_compiled(self) -> bool:
        """Whether its filter, inputs and rewards need no NumPy, so that frames can stay on a GPU."""
        has_compiled_rewards = isinstance(self.wrapper, CompiledRewards) and self.wrapper.is_compiled
        return has_compiled_rewards and not input_needs_numpy(self.network)

    def new_observer(self, task_table: torch.Tensor, sim_device: torch.device) -> Observer:
        """Return an observer for this policy's network, which remembers nothing yet."""
        # A network written for an earlier release may make its observer itself.
        if hasattr(type(self.network), "observer"):
            network: Any = self.network
            return network.observer(task_table, sim_device)
        observer_class = self.agent.observer_class(type(self.network))
        return observer_class(self.network, task_table, sim_device)

    def new_store(self, observer: Observer) -> ObservationStore:
        """Return an empty store for what that observer makes."""
        store_class = self.agent.store_class(type(self.network))
        return store_class(observer)

    @classmethod
    def untrained(
        cls, agent: Agent, shape: Shape, rewards: WrapperSettings, task_encoder: str, seed: int = 0
    ) -> "Policy":
        """Return a policy with new weights drawn from `seed`. Its network is in evaluation mode."""
        network_class = agent.network_class()
        with seeded_generators(seed):
            network = network_class(shape)
            wrapper = agent.reward_wrapper(rewards)
        frozen_layers = frozenset(path for path, layer in network.named_modules() if not layer.training)
        network.eval()
        return cls(agent, network, wrapper, task_encoder, frozen_layers=frozen_layers)
