"""Observers, which turn a frame into a model's input."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import Batch, PolicyInput
from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.inputs.gathering import gather
from agent_zoo.core.inputs.messages import with_messages
from agent_zoo.network import Model
from nmmo_common.compute.tensors import CPU
from nmmo_sim.frame import Frame
from nmmo_sim.tensor_frame import TensorFrame


class Observer:
    """The part of an agent that turns a frame into its network's input. It has no weights.

    This one copies the frame's rows into a `Batch`. A subclass may compute features instead, and may remember
    what each agent has seen during its life.

    Attributes:
        task_table: What an input carries for each task, on the network's device.
        sim_device: Where frames are, and where their kernels run.
    """

    def __init__(self, network: Model, task_table: Tensor, sim_device: torch.device) -> None:
        self.network = network
        self.task_table = task_table
        self.sim_device = sim_device

    def observe(self, frame: TensorFrame) -> tuple[PolicyInput, Slots]:
        """Return the input for all of the frame's agents, and the meaning of its action slots."""
        network = self.network
        if _has_own_gather(network):
            return network.gather(frame.numpy(), self.task_table, {})
        return default_input(network, frame, self.task_table, {})

    def state_dict(self) -> dict[str, Tensor]:
        """Return what the observer remembers of each seat's life. This one remembers nothing."""
        return {}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Restore what `state_dict` returned."""


def default_input(
    network: Model, frame: Frame | TensorFrame, task_table: Tensor, extras: Mapping[str, np.ndarray]
) -> tuple[Batch, Slots]:
    """Return the `Batch` of a frame's agents with the parts that a network asks for, and the meaning of its slots."""
    batch, slots = gather(frame, task_table, extras, padded=network.wants_padded, in_view=network.needs_entities)
    if network.sends_tokens:
        batch = with_messages(batch, frame if isinstance(frame, TensorFrame) else TensorFrame.of(frame, CPU))
    return batch, slots


def _has_own_gather(network: Model) -> bool:
    return type(network).gather is not Model.gather


def input_needs_numpy(network: Model) -> bool:
    """Return whether NumPy code makes the network's input, so that its frames must be on the CPU."""
    return _has_own_gather(network) or network.wants_padded
