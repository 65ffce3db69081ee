"""Minibatches that are spread over several ranks.

Each rank learns from the steps that it collected, and their numbers differ. For the ranks' gradients to add up to that
of one large minibatch, each must know two things about the whole: how many steps it has, and the mean and standard
deviation of its advantages. Each rank then weights a step by 1 / that number and normalizes by those moments, and the
optimizer sums the gradients before it clips them. With a single process, a shard is the whole minibatch.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.trajectories import Trajectories


class MinibatchShard(NamedTuple):
    """One rank's sequences of a minibatch, and what it must know of the whole."""

    chosen: np.ndarray  # the indices of this rank's sequences, of which there may be none
    total_steps: int  # on all ranks
    moments: tuple[float, float] | None  # the mean and standard deviation of all ranks' advantages, if several train

    @property
    def sequences(self) -> np.ndarray:
        """The sequences to run. A rank that has none must still take part, so it runs its first with a weight of 0."""
        return self.chosen if len(self.chosen) else np.zeros(1, int)

    def statistics(self, device: torch.device) -> Tensor:
        """Return the weight of a step, followed by any moments, as a tensor that a CUDA graph can take."""
        step_weight = 1 / self.total_steps if len(self.chosen) else 0.0
        return torch.tensor([step_weight, *(self.moments or ())], device=device)

    @staticmethod
    def read_statistics(statistics: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the weight of a step and the moments, from the tensor that `statistics` made."""
        moments = statistics[1:] if len(statistics) > 1 else None
        return statistics[0], moments


def describe_shards(
    trajectories: Trajectories, dealt: list[np.ndarray], advantage: Tensor, ranks: Ranks
) -> list[MinibatchShard]:
    """Return this rank's shard of each minibatch of an epoch. Every rank must call this.

    Args:
        trajectories: This rank's rollout.
        dealt: For each minibatch, the indices of this rank's sequences.
        advantage: [steps] The advantage of each step of the rollout.
        ranks: The processes that train together.
    """
    if ranks.count == 1:
        return [MinibatchShard(chosen, int(trajectories.sequence_lengths[chosen].sum()), None) for chosen in dealt]

    # Summing the advantages' powers 0, 1 and 2 gives their count, their sum and their sum of squares.
    powers = advantage.double().cpu().numpy() ** np.arange(3)[:, None]
    by_sequence = np.add.reduceat(powers, trajectories.sequence_starts, axis=1)
    own_sums = [by_sequence[:, chosen].sum(axis=1) for chosen in dealt]
    sums = np.sum(ranks.all_gather(own_sums), axis=0).tolist()

    shards = []
    for chosen, (count, total, total_of_squares) in zip(dealt, sums, strict=True):
        mean = total / count
        variance = max(total_of_squares / count - mean**2, 0)
        shards.append(MinibatchShard(chosen, int(count), moments=(mean, variance**0.5)))
    return shards
