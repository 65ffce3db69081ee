"""Which map each step and each life of a rollout was played on, for a sampler that chooses maps."""

import numpy as np
import torch
from torch import Tensor

from curriculum_generation.samplers.base import MapOutcomes
from nmmo_sim.frame import Frame
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.trajectories import Trajectories


class MapLog:
    """The maps of the learner's observations and of its lives that ended, in the collector's order of both."""

    def __init__(self) -> None:
        self._of_observations: list[Tensor] = []
        self._of_lives: list[np.ndarray] = []

    def clear(self) -> None:
        self._of_observations = []
        self._of_lives = [np.zeros(0, int)]

    def add_observations(self, frame: TensorFrame) -> None:
        """Note the map of each agent of a frame on which the learner decided."""
        row_of_world = torch.searchsorted(frame.worlds["world"].contiguous(), frame.agents["world"].contiguous())
        self._of_observations.append(frame.worlds["map_id"][row_of_world])

    def add_lives(self, ended: Frame) -> None:
        """Note the map of each agent of a frame, all of whose lives have just ended."""
        row_of_world = np.searchsorted(ended.worlds["world"], ended.agents["world"])
        self._of_lives.append(ended.worlds["map_id"][row_of_world])

    def outcomes(
        self, trajectories: Trajectories, abs_advantage: Tensor, total_reward: np.ndarray, ranks: Ranks
    ) -> tuple[np.ndarray, MapOutcomes]:
        """Return the map of each life that ended on any rank, and how each map went. Every rank calls this.

        Args:
            trajectories: This rank's rollout.
            abs_advantage: [steps] What the learner gave for it.
            total_reward: [lives] The return of the lives of all ranks, in the order of the ranks.
            ranks: The processes that train together.
        """
        map_of_step = torch.cat(self._of_observations)[trajectories.observation].cpu().numpy()
        own_maps, row_of_step, own_steps = np.unique(map_of_step, return_inverse=True, return_counts=True)
        own_abs_advantage = np.bincount(row_of_step, weights=abs_advantage.cpu().numpy())
        by_rank = ranks.all_gather((own_maps, own_steps, own_abs_advantage, np.concatenate(self._of_lives)))
        maps, steps, abs_advantages, map_of_life = map(np.concatenate, zip(*by_rank, strict=True))

        # A life ends with a step, so its map is among those that have steps.
        map_id = np.unique(maps).astype(int)

        def sum_by_map(of_entries: np.ndarray, values: np.ndarray | None) -> np.ndarray:
            return np.bincount(map_id.searchsorted(of_entries), weights=values, minlength=len(map_id))

        return map_of_life, MapOutcomes(
            map_id=map_id,
            steps=sum_by_map(maps, steps).astype(int),
            abs_advantage=sum_by_map(maps, abs_advantages),
            lives=sum_by_map(map_of_life, None),
            total_reward=sum_by_map(map_of_life, total_reward),
        )
