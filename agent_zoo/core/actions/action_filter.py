"""The action filter, which closes the options that an agent should not take before its network sees them."""

import torch
from torch import Tensor

from agent_zoo.core.inputs.frame_access import REOPEN_EMPTY_HEADS, SPARE_TEAMMATES
from agent_zoo.rewards import CompiledRewards, RewardWrapper
from nmmo_common.compute.tensors import launch_kernel
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.tensor_frame import TensorFrame


class ActionFilter:
    """A reward wrapper's `restrict` applied to frames, with the previous action of each seat that it needs."""

    def __init__(self, wrapper: RewardWrapper, num_seats: int, sim_device: torch.device) -> None:
        self._wrapper = wrapper
        self.previous_actions = torch.zeros(num_seats, NUM_HEADS, dtype=torch.int32, device=sim_device)

    def apply(self, frame: TensorFrame) -> TensorFrame:
        """Return the frame with a copy of its agents, whose masks hold only the options that the filter leaves.

        Attacks on teammates are closed first, if the settings ask for that, and then the wrapper has its turn. A head
        that is left with no option gets its last one back, so that there is always something to draw.
        """
        previous_actions = self.previous_actions.index_select(0, frame.seats)
        previous_actions.masked_fill_(frame.agents["born"][:, None], 0)
        frame = frame.with_own_agents()

        if self._wrapper.settings.spare_teammates:
            launch_kernel(SPARE_TEAMMATES, frame.device, len(frame), frame.arrays)
        self._restrict(frame, previous_actions)
        launch_kernel(REOPEN_EMPTY_HEADS, frame.device, len(frame), frame.agents)
        return frame

    def record_actions(self, seats: Tensor, actions: Tensor) -> None:
        """Remember the actions [agents, heads] that were played in these seats, leaving out any token."""
        actions = actions[:, :NUM_HEADS].to(self.previous_actions)
        self.previous_actions.index_copy_(0, seats.to(self.previous_actions.device), actions)

    def _restrict(self, frame: TensorFrame, previous_actions: Tensor) -> None:
        """Close options in the frame's masks, with the wrapper's kernel or else with its NumPy code."""
        wrapper = self._wrapper
        if isinstance(wrapper, CompiledRewards) and wrapper.is_compiled:
            weights = wrapper.weights_on(frame.device)
            launch_kernel(wrapper.kernels.RESTRICT, frame.device, len(frame), weights, frame.arrays, previous_actions)
            return

        host_frame = frame.numpy()
        legal = host_frame.legal()
        wrapper.restrict(host_frame, legal, previous_actions.cpu().numpy())
        frame.agents["masks"].copy_(torch.from_numpy(legal.pack()))
