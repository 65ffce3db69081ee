"""swift's network for acting with fixed weights. network.py is the one to read, and core/lean/ explains this one."""

from torch import Tensor

from agent_zoo.core.lean.base import Affine, LeanLstm, LeanNetwork
from agent_zoo.network import ModelOutput
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.network import Swift


class LastLayer:
    """The LSTM of swift or adept, and the last layer, which reads the LSTM's output beside the trunk."""

    def __init__(self, network: Swift) -> None:
        self._lstm = LeanLstm(network.lstm) if network.state_size else None
        matrix, bias = Affine.of(network.outputs)
        self._of_trunk = Affine(matrix[: network.shape.width], bias)
        self._of_memory = matrix[network.shape.width :]

    def __call__(self, trunk: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last layer's outputs, and the next recurrent state."""
        outputs = self._of_trunk(trunk)
        if self._lstm:
            memory, state = self._lstm(trunk, state)
            outputs.addmm_(memory, self._of_memory)
        return outputs, state


class LeanSwift(LeanNetwork):
    """swift with the biases of its two layers worked out for each task."""

    def __init__(self, network: Swift, task_table: Tensor) -> None:
        first = Affine.of(network.first)
        second = Affine.of(network.second)
        first_biases, second_biases = network.task(task_table).chunk(2, dim=1)
        self._first = first.matrix
        self._second = second.matrix
        self._first_by_task = first_biases + first.bias
        self._second_by_task = second_biases + second.bias
        self._last_layer = LastLayer(network)
        self._choices_of = network.choices_of

    def __call__(self, batch: SwiftBatch, tasks: Tensor, state: Tensor) -> ModelOutput:
        hidden = self._first_by_task.index_select(0, tasks).addmm_(batch.own, self._first).relu_()
        hidden = self._second_by_task.index_select(0, tasks).addmm_(hidden, self._second).relu_()
        outputs, state = self._last_layer(hidden, state)
        return ModelOutput(*self._choices_of(outputs, batch), state)
