"""The interface of a lean network, and the layers that all of them use."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from agent_zoo.network import Model, ModelOutput


class LeanNetwork(ABC):
    """A network for acting alone, made from another's weights as they are now. It is built and run without gradients.

    Args:
        network: The network that it stands in for.
        task_table: What that network's `task_table` gave for every task.
    """

    @abstractmethod
    def __init__(self, network: Model, task_table: Tensor) -> None: ...

    @abstractmethod
    def __call__(self, batch: Any, tasks: Tensor, state: Tensor) -> ModelOutput:
        """Return what the network gives for one tick, without `hidden`.

        Args:
            batch: The network's input for N agents.
            tasks: [N]. Each agent's row of the whole task table.
            state: [N, state_size]. The recurrent state.
        """


class Affine(NamedTuple):
    """The map `inputs @ matrix + bias`.

    Attributes:
        matrix: [inputs, outputs].
        bias: [outputs].
    """

    matrix: Tensor
    bias: Tensor

    @classmethod
    def of(cls, layer: nn.Linear) -> Self:
        return cls(layer.weight.T.contiguous(), layer.bias.clone())

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.matrix)


class _LstmLayer(NamedTuple):
    of_input: Affine
    of_hidden: Tensor


class LeanLstm:
    """A network's LSTM for one tick, with a single sigmoid over all four gates.

    torch's tanh takes three times as long as its sigmoid, so this uses tanh(x) = 2 sigmoid(2x) - 1.
    """

    def __init__(self, lstm: nn.LSTM) -> None:
        self._width = lstm.hidden_size
        # The gates are in torch's order: input, forget, candidate and output. The candidate is the one with a tanh.
        factors = torch.tensor([1.0, 1.0, 2.0, 1.0]).repeat_interleave(self._width)
        self._layers = []
        for input_weight, hidden_weight, input_bias, hidden_bias in lstm.all_weights:
            of_input = Affine(input_weight.T * factors, (input_bias + hidden_bias) * factors)
            self._layers.append(_LstmLayer(of_input, hidden_weight.T * factors))

    def __call__(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last layer's output and the next state. A state has every hidden state, and then every cell."""
        next_state = torch.empty_like(state)
        before = state.split(self._width, dim=1)
        after = next_state.split(self._width, dim=1)
        first_cell = len(self._layers)

        for number, layer in enumerate(self._layers):
            gates = layer.of_input(inputs).addmm_(before[number], layer.of_hidden).sigmoid_()
            input_gate, forget_gate, candidate, output_gate = gates.split(self._width, dim=1)
            cell = torch.mul(forget_gate, before[first_cell + number], out=after[first_cell + number])
            cell.addcmul_(input_gate, candidate, value=2).sub_(input_gate)
            squashed = torch.add(cell, cell).sigmoid_()
            inputs = torch.mul(output_gate, squashed.add_(squashed).sub_(1), out=after[number])
        return inputs, next_state
