"""A narrow LSTM on the CPU, whose recurrence is a kernel that takes each sequence from its start to its end.

`nn.LSTM` does the same, and a GPU uses that. On a CPU it spends most of its time on rearranging weights and on
starting small products, one for each tick. Here, the inputs of all the ticks go through one dense layer, which may be
in bfloat16. The recurrence is always in float32.

The gates are in torch's order: input, forget, candidate and output (Hochreiter and Schmidhuber, 1997).
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from agent_zoo.core.matrix_products import linear, transposed
from agent_zoo.core.steady_weights import derived_from
from nmmo_common.compute.device_functions import as_index, device_function, inlined_device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.simd import load, sigmoid, store, tanh, vector_starts

# The kernel reads all the recurrent weights for each step. Those of a wider LSTM do not stay in the processor's cache.
_MAX_WIDTH = 128
_NUM_GATES = 4
_BLOCK = 6  # The sequences that are run together. With AVX2, the sums of more would not fit in the registers.
_GRAIN = 8


class _Trace(NamedTuple):
    """What one layer computes. `hidden` and `cells` begin with the state before the first tick."""

    gates: Any  # [ticks, sequences, 4 * width], after their sigmoid or tanh.
    hidden: Any  # [ticks + 1, sequences, width]
    cells: Any  # [ticks + 1, sequences, width]


@device_function
def _add_product(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Do `out += left @ right` for up to `_BLOCK` rows, whose sums stay in registers and share each load of `right`."""
    # If there are fewer rows, the last one is worked out several times.
    last = len(out) - 1
    rows = (0, min(1, last), min(2, last), min(3, last), min(4, last), min(5, last))
    for start in vector_starts(out.shape[1]):
        sum_0 = load(out[rows[0]], start)
        sum_1 = load(out[rows[1]], start)
        sum_2 = load(out[rows[2]], start)
        sum_3 = load(out[rows[3]], start)
        sum_4 = load(out[rows[4]], start)
        sum_5 = load(out[rows[5]], start)
        for term in range(len(right)):
            column = as_index(term)
            weights = load(right[column], start)
            sum_0 += left[rows[0], column] * weights
            sum_1 += left[rows[1], column] * weights
            sum_2 += left[rows[2], column] * weights
            sum_3 += left[rows[3], column] * weights
            sum_4 += left[rows[4], column] * weights
            sum_5 += left[rows[5], column] * weights
        sums = (sum_0, sum_1, sum_2, sum_3, sum_4, sum_5)
        for row in range(len(out)):
            store(out[row], start, sums[row])


@device_function
def _split_gates(gates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    width = len(gates) // _NUM_GATES
    return gates[:width], gates[width : 2 * width], gates[2 * width : 3 * width], gates[3 * width :]


@inlined_device_function
def _step(tick: int, sequence: int, trace: _Trace) -> None:
    """Turn a step's sums into its gates, and write the state after it."""
    input_gates, forget_gates, candidates, output_gates = _split_gates(trace.gates[tick, sequence])
    for start in vector_starts(len(candidates)):
        input_gate = sigmoid(load(input_gates, start))
        forget_gate = sigmoid(load(forget_gates, start))
        candidate = tanh(load(candidates, start))
        output_gate = sigmoid(load(output_gates, start))
        cell = forget_gate * load(trace.cells[tick, sequence], start) + input_gate * candidate

        store(input_gates, start, input_gate)
        store(forget_gates, start, forget_gate)
        store(candidates, start, candidate)
        store(output_gates, start, output_gate)
        store(trace.cells[tick + 1, sequence], start, cell)
        store(trace.hidden[tick + 1, sequence], start, output_gate * tanh(cell))


@device_function
def recur(block: int, transposed_weight: np.ndarray, trace: _Trace) -> None:
    """Fill in the trace of a block of sequences. Its gates begin as what the inputs and the biases add to them."""
    first = block * _BLOCK
    end = min(first + _BLOCK, trace.gates.shape[1])
    for tick in range(len(trace.gates)):
        _add_product(trace.gates[tick][first:end], trace.hidden[tick][first:end], transposed_weight)
        for sequence in range(first, end):
            _step(tick, sequence, trace)


@inlined_device_function
def _step_backward(tick: int, sequence: int, trace: _Trace, grads: _Trace) -> None:
    """From the gradient of the state after a step, write that of the gates' sums and of the cell before it."""
    input_gates, forget_gates, candidates, output_gates = _split_gates(trace.gates[tick, sequence])
    input_grads, forget_grads, candidate_grads, output_grads = _split_gates(grads.gates[tick, sequence])
    for start in vector_starts(len(candidates)):
        input_gate = load(input_gates, start)
        forget_gate = load(forget_gates, start)
        candidate = load(candidates, start)
        output_gate = load(output_gates, start)
        cell_before = load(trace.cells[tick, sequence], start)
        squashed_cell = tanh(load(trace.cells[tick + 1, sequence], start))

        hidden_grad = load(grads.hidden[tick + 1, sequence], start)
        cell_grad = load(grads.cells[tick + 1, sequence], start)
        cell_grad += hidden_grad * output_gate * (1 - squashed_cell * squashed_cell)

        store(input_grads, start, cell_grad * candidate * input_gate * (1 - input_gate))
        store(forget_grads, start, cell_grad * cell_before * forget_gate * (1 - forget_gate))
        store(candidate_grads, start, cell_grad * input_gate * (1 - candidate * candidate))
        store(output_grads, start, hidden_grad * squashed_cell * output_gate * (1 - output_gate))
        store(grads.cells[tick, sequence], start, cell_grad * forget_gate)


@device_function
def recur_backward(block: int, weight: np.ndarray, trace: _Trace, grads: _Trace) -> None:
    """Backpropagate through a block of sequences. `grads` begins with what reaches `hidden` and the last cells."""
    first = block * _BLOCK
    end = min(first + _BLOCK, trace.gates.shape[1])
    for tick in range(len(trace.gates) - 1, -1, -1):
        for sequence in range(first, end):
            _step_backward(tick, sequence, trace, grads)
        _add_product(grads.hidden[tick][first:end], grads.gates[tick][first:end], weight)


_RECUR = Kernel(recur, _GRAIN)
_RECUR_BACKWARD = Kernel(recur_backward, _GRAIN)


def _num_blocks(num_sequences: int) -> int:
    return math.ceil(num_sequences / _BLOCK)


class _Recurrence(torch.autograd.Function):
    """One layer's outputs [ticks * sequences, width], and its last hidden state and cell, each [sequences, width].

    The gates are written over `of_inputs`, which spares a copy. So nothing else may read that tensor afterwards.
    The work between the kernels is NumPy's, whose small operations take less time than torch's.
    """

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(context: Any, of_inputs: Tensor, weight: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        num_sequences, width = hidden.shape
        gates = of_inputs.float().contiguous().numpy().reshape(-1, num_sequences, _NUM_GATES * width)
        states_shape = (len(gates) + 1, num_sequences, width)
        trace = _Trace(gates, np.empty(states_shape, np.float32), np.empty(states_shape, np.float32))
        trace.hidden[0] = hidden.numpy()
        trace.cells[0] = cell.numpy()
        _RECUR(_num_blocks(num_sequences), derived_from(weight, transposed).numpy(), trace)

        context.save_for_backward(weight)
        context.trace = trace
        context.input_dtype = of_inputs.dtype
        results = (trace.hidden[1:].reshape(-1, width), trace.hidden[-1], trace.cells[-1])
        return tuple(map(torch.from_numpy, results))

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")  # This turns autocast on again if it was on for `forward`.
    def backward(context: Any, *result_grads: Tensor) -> tuple[Tensor, ...]:
        output_grad, last_hidden_grad, last_cell_grad = (grad.numpy() for grad in result_grads)
        (weight,) = context.saved_tensors
        trace = context.trace
        _, num_sequences, width = trace.hidden.shape

        grads = _Trace(*map(np.empty_like, trace))
        grads.hidden[0] = 0
        grads.hidden[1:] = output_grad.reshape(-1, num_sequences, width)
        grads.hidden[-1] += last_hidden_grad
        grads.cells[-1] = last_cell_grad
        _RECUR_BACKWARD(_num_blocks(num_sequences), weight.contiguous().numpy(), trace, grads)

        # The weight's gradient is a large product, so it is taken at the precision of the dense layers.
        gate_grads = torch.from_numpy(grads.gates.reshape(-1, _NUM_GATES * width)).to(context.input_dtype)
        hidden_before = torch.from_numpy(trace.hidden[:-1].reshape(-1, width)).to(context.input_dtype)
        weight_grad = linear(hidden_before.T, gate_grads.T).T
        return gate_grads, weight_grad, torch.from_numpy(grads.hidden[0]), torch.from_numpy(grads.cells[0])


def suits_cpu_lstm(lstm: nn.Module, state: Tensor) -> bool:
    """Return whether `run_lstm` can stand in for this module, and is the quicker."""
    if type(lstm) is not nn.LSTM or not state.is_cpu or state.dtype != torch.float32:
        return False
    is_plain = lstm.bias and not (lstm.dropout or lstm.bidirectional or lstm.proj_size or lstm.batch_first)
    fits_state = state.shape[1] == 2 * lstm.num_layers * lstm.hidden_size
    return is_plain and fits_state and lstm.hidden_size <= _MAX_WIDTH


def run_lstm(lstm: nn.LSTM, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Return the last layer's outputs [ticks * sequences, width], and the state after the last tick.

    Args:
        lstm: The weights.
        inputs: [ticks * sequences, input width], with the first tick of every sequence first.
        state: [sequences, state size]. It has every layer's hidden state, and then every layer's cell.
    """
    first_states = state.chunk(2 * lstm.num_layers, dim=1)
    last_hidden_states = []
    last_cells = []
    for layer, (input_weight, hidden_weight, input_bias, hidden_bias) in enumerate(lstm.all_weights):
        of_inputs = linear(inputs, input_weight, input_bias + hidden_bias)
        first_hidden, first_cell = first_states[layer :: lstm.num_layers]
        inputs, last_hidden, last_cell = _Recurrence.apply(of_inputs, hidden_weight, first_hidden, first_cell)
        last_hidden_states.append(last_hidden)
        last_cells.append(last_cell)
    return inputs, torch.cat(last_hidden_states + last_cells, dim=1)
