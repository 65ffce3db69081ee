"""What a collector hands to a learner."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from agent_zoo.observer import Observer


@dataclass(frozen=True)
class Trajectories:
    """Steps of living agents, ordered by seat and then by time. Each tensor has a row a step, unless it says otherwise.

    They last until the next `collect`, which reuses the memory of their inputs.
    """

    inputs: Observer  # `inputs.batch(observation[steps])` is the model's input for some steps
    observation: Tensor  # its number in `inputs`
    next_observation: Tensor  # the same agent's a tick later, the final one included; any, where `terminated`
    slots: Tensor  # [steps, heads]: the action, as the network numbers it
    log_prob: Tensor  # of the action, under the policy that took it
    value: Tensor
    next_value: Tensor  # of the next observation, or 0 where `terminated`
    reward: Tensor
    terminated: Tensor  # the agent died, or its game was decided
    truncated: Tensor  # it lives, but the episode or the rollout ends here

    # A sequence is a run of one life's steps, at most `bptt_horizon` of them. These have a row a sequence.
    sequence_starts: np.ndarray
    sequence_lengths: np.ndarray
    sequence_states: Tensor  # the recurrent state at its start

    def __len__(self) -> int:
        return len(self.reward)

    def agents(self, field: str) -> Tensor:
        """A field of each step's AGENT record, such as "task"."""
        return self.inputs.agents[field][self.observation]
