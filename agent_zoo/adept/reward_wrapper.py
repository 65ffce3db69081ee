"""The settings of adept's rewards, which reward_kernels.py and way_rewards.py compute."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from agent_zoo.adept.goals import GOAL, read_goals
from agent_zoo.rewards import CompiledRewards
from agent_zoo.swift.reward_wrapper import SwiftRewards
from nmmo_sim.settings import Number

if TYPE_CHECKING:
    import torch


class Shaping(NamedTuple):
    """What adept's kernels are given beside the frames."""

    weights: Any  # The settings, as an array of one record.
    goals: Any  # GOAL records, by task. The last is blank, and stands for any task that the wrapper was not told of.


class AdeptRewards(CompiledRewards):
    """swift's rewards and filter, plus rewards for pursuing the task's goal and for fighting in a contest."""

    kernel_module = "agent_zoo.adept.reward_kernels"
    needs_observer = ("straying_cost", "search_weight", "delay_cost", "escort_weight")

    class Settings(SwiftRewards.Settings):
        later_weights = (
            *SwiftRewards.Settings.later_weights,
            "late_defeat_weight",
            "late_hit_weight",
            "stalemate_cost",
            "search_weight",
            "delay_cost",
            "escort_weight",
            "escort_kill_weight",
        )

        task_weight: Number = 5.0
        """Reward for the whole task."""
        alive_weight: Number = 0.005
        """Reward for each tick lived."""
        aggression_cost: Number = 0.06
        """Cost of each hit on another agent."""
        general_weight: Number = 1.0
        """Factor on the shaping that is the same for every task, which is swift's."""
        pursuit_weight: Number = 2.5
        """Factor on the shaping that follows from the task: its tool, its skill, its items and room for them."""
        centre_weight: Number = 10.0
        """In a task that leads to the centre, reward for the whole way. Most of it is for the last part."""
        straying_cost: Number = 0.02
        """Once it has set out for the centre, cost of each tick on which it does not follow the shortest known way."""
        explorer_share: Number = 0.5
        """From then on, factor on the general shaping and on alive_weight, which would hold the agent back."""
        hit_weight: Number = 0.01
        """In a game with a goal of its own, reward for each hit on a foe, in place of aggression_cost."""
        defeat_weight: Number = 0.1
        """In such a game, reward for each foe killed."""
        late_defeat_weight: Number = 0.0
        """Further reward for that kill, times the square of the fraction of 1,024 ticks that has gone by."""
        late_hit_weight: Number = 0.0
        """In such a game with fog, further reward for each hit on a foe, times that same square."""
        stalemate_cost: Number = 0.0
        """In such a game, cost of each tick lived, times that same square. Without it, a truce pays more than a win."""
        search_weight: Number = 0.0
        """With policy.hunts_foes, reward for each step along the way to the nearest unseen tile."""
        delay_cost: Number = 0.0
        """Cost of each tick off the way to the centre, when hunters meet, late in Sandwich, or in a short game."""
        escort_weight: Number = 0.0
        """With policy.march_tick, an escort's reward for the whole way to the centre."""
        escort_kill_weight: Number = 0.0
        """Reward for each NPC of level 8 or more that an agent kills once it has equipped its task's items."""
        within_masks: bool = False
        """Hold it to nmmo's masks, as the published agents are: it must move, and attack whenever it can."""

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        # The goals on each device that has asked for them. None is for the NumPy array.
        self._goals: dict[torch.device | None, Any] = {None: np.zeros(1, GOAL)}

    def set_tasks(self, vectors: np.ndarray) -> None:
        self._goals = {None: np.append(read_goals(vectors), np.zeros(1, GOAL))}

    def weights_on(self, device: "torch.device | None") -> Shaping:
        if device is not None and device not in self._goals:
            from nmmo_common.compute.tensors import RecordTensor

            self._goals[device] = RecordTensor.of(self._goals[None], device)
        return Shaping(super().weights_on(device), self._goals[device])

    def observed_bonus(self, store: Any, steps: "torch.Tensor", actions: "torch.Tensor") -> "torch.Tensor":
        """Pay or charge for a move, by whether it follows the way that the agent was shown."""
        import torch

        from agent_zoo.adept.way_rewards import WAY_BONUS  # That module loads Numba.
        from nmmo_common.compute.tensors import launch_kernel

        device = steps.device
        weights = self.weights_on(device).weights
        features = store.features.steps.rows
        bonus = torch.empty(len(steps), dtype=torch.float32, device=device)
        launch_kernel(WAY_BONUS, device, len(steps), weights, features, steps.contiguous(), actions.contiguous(), bonus)
        return bonus

    def state_dict(self) -> dict[str, Any]:
        """Leave out the goals, which `set_tasks` makes anew."""
        return {name: value for name, value in super().state_dict().items() if name != "_goals"}
