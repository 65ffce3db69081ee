"""adept's network for acting with fixed weights. network.py is the one to read, and core/lean/ explains this one."""

from torch import Tensor

from agent_zoo.adept.fields import FOR_CRITIC
from agent_zoo.adept.network import Adept
from agent_zoo.core.lean.base import Affine, LeanNetwork
from agent_zoo.network import ModelOutput
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.lean import LastLayer
from agent_zoo.swift.network import TASK_AXES


class LeanAdept(LeanNetwork):
    """adept with the scale and the shift of its first layer worked out for each task."""

    def __init__(self, network: Adept, task_table: Tensor) -> None:
        self._network = network
        first = Affine.of(network.first)
        by_task = network.task(task_table[:, :TASK_AXES]) * network.shape.options["task_gain"]
        scale, shift = by_task.chunk(2, dim=1)
        self._first = first.matrix
        self._scale_by_task = 1 + scale
        self._shift_by_task = shift + first.bias * self._scale_by_task
        self._last_layer = LastLayer(network)

    def __call__(self, batch: SwiftBatch, tasks: Tensor, state: Tensor) -> ModelOutput:
        network = self._network
        first = batch.own[:, :FOR_CRITIC] @ self._first
        scale = self._scale_by_task.index_select(0, tasks)
        hidden = self._shift_by_task.index_select(0, tasks).addcmul_(first, scale).relu_()
        outputs, state = self._last_layer(network.norm(network.blocks(hidden)), state)
        return ModelOutput(*network.read_outputs(outputs, batch), state)
