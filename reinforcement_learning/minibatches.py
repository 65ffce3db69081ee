"""Shuffling trajectories into minibatches of sequences, and running those through the network again.

A minibatch is made of whole sequences, so that a recurrent network can be unrolled from each one's stored state.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.inputs.padding import bucket, pad_rows
from agent_zoo.core.players.actor import Actor
from agent_zoo.network import SequenceLayout
from nmmo_sim.frame import expand_spans
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories


class NextSteps(NamedTuple):
    """What followed each step of a minibatch. These are the fields of a model's `Transitions` that a rollout gives."""

    actions: Tensor
    reward: Tensor
    terminated: Tensor
    next_inputs: PolicyInput


class TeacherProbs(NamedTuple):
    """What a teacher would have done at each step of a minibatch."""

    probs: Tensor  # [steps, heads, slots]
    kl_weight: Tensor  # A scalar tensor, because a CUDA graph would freeze a Python float when it is captured.


class Minibatch(NamedTuple):
    """Some sequences of steps, on the network's device.

    The steps are padded to one of a few sizes, so that CUDA graphs can be reused. Padding must be left out of any
    loss. It has an `inputs.seat` of 0, which no real step has, since that field counts the seats from 1.

    Attributes:
        inputs: The model's input for each step.
        states: [sequences, state size] The recurrent state at the start of each sequence.
        sequences: Which steps make up each sequence.
        slots: [steps, heads] The actions that were taken, as the network numbers them.
        columns: [steps, any] These steps' rows of the `columns` that were given to `gather_minibatch`.
        next_steps: What followed each step, for a model with auxiliary losses.
        teacher: The targets of a teacher, for a learner that has one.
    """

    inputs: PolicyInput
    states: Tensor
    sequences: SequenceLayout
    slots: Tensor
    columns: Tensor
    next_steps: NextSteps | None = None
    teacher: TeacherProbs | None = None


def minibatches(trajectories: Trajectories, rows: int, rng: np.random.Generator, ranks: Ranks) -> list[np.ndarray]:
    """Shuffle the sequences, and split them into the minibatches of one epoch.

    Args:
        trajectories: This rank's rollout.
        rows: The most sequences in a minibatch. Local ranks each get a part of it, and those of torchrun the whole.
        rng: The generator that shuffles.
        ranks: Every rank must call this. All get the same number of minibatches, however few sequences they collected,
            so that they take their gradient steps together.

    Returns:
        For each minibatch, the indices of its sequences.

    Example:
        ```python
        for chosen in minibatches(trajectories, settings.batch_rows, rng, ranks):
            minibatch = gather_minibatch(trajectories, chosen, returns[:, None], settings)
            log_prob, entropy, value = evaluate_actions(actor, minibatch)
        ```
    """
    num_sequences = len(trajectories.sequence_starts)
    num_minibatches = ranks.num_minibatches(num_sequences, rows)
    # The sizes differ by one at most, since a last minibatch of a few sequences would take as large a step on far less
    # evidence.
    return np.array_split(rng.permutation(num_sequences), num_minibatches)


def gather_minibatch(
    trajectories: Trajectories, chosen: np.ndarray, columns: Tensor, settings: TrainSettings
) -> Minibatch:
    """Return the minibatch of some sequences, padded and on the network's device.

    Args:
        trajectories: The rollout.
        chosen: The indices of the sequences, at most `settings.batch_rows` of them.
        columns: [steps of the rollout, any] The learner's own numbers for each step, such as returns.
        settings: They give the most sequences in a minibatch, and the most steps in a sequence.
    """
    device = trajectories.sequence_states.device
    num_rows = len(chosen) if device.type == "cpu" else settings.batch_rows  # A CUDA graph needs a fixed shape.
    horizon = settings.bptt_horizon
    sequence, time, steps = expand_spans(trajectories.sequence_starts[chosen], trajectories.sequence_lengths[chosen])
    num_steps = len(steps)
    padded_size = bucket(num_steps, device)

    # The LSTM runs over a grid of [horizon, rows]. `cell` is each step's place in it, and `grid` is each cell's step.
    # Padding repeats real rows, and does so evenly, since a GPU is slow to sum many gradients of one row, even zeros.
    cell = np.resize(time * num_rows + sequence, padded_size)
    grid = np.arange(horizon * num_rows) % num_steps
    grid[cell[:num_steps]] = np.arange(num_steps)
    padded_sequences = np.resize(chosen, num_rows)
    padded_steps = np.resize(steps, padded_size)

    grid_tensor, cell_tensor, sequence_index, step_index = _upload([grid, cell, padded_sequences, padded_steps], device)
    if columns.device.type != device.type:  # The rollout is on the CPU, and only the network is on a GPU.
        step_index = torch.from_numpy(padded_steps)

    return Minibatch(
        inputs=trajectories.inputs.batch(trajectories.observation.index_select(0, step_index[:num_steps])),
        states=trajectories.sequence_states.index_select(0, sequence_index),
        sequences=SequenceLayout(grid_tensor.view(horizon, num_rows), cell_tensor),
        slots=trajectories.slots.index_select(0, step_index).to(device),
        columns=columns.index_select(0, step_index).to(device),
    )


def _upload(arrays: list[np.ndarray], device: torch.device) -> tuple[Tensor, ...]:
    """Return flat arrays of one type as tensors on `device`, with a single copy for all of them."""
    joined = torch.from_numpy(np.concatenate(arrays)).to(device)
    return joined.split([len(array) for array in arrays])


def evaluate_actions(actor: Actor, minibatch: Minibatch) -> tuple[Tensor, Tensor, Tensor]:
    """Run a minibatch through the network with its present weights.

    Returns:
        The log-probability of each step's action, the policy's entropy, and the value estimate. Each is [steps], with
        the minibatch's padding, and has a gradient.
    """
    output = actor.run(minibatch.inputs, minibatch.states, minibatch.sequences)
    log_prob, entropy = output.choices.evaluate(minibatch.slots.long())
    return log_prob, entropy, output.value


def steps_of(trajectories: Trajectories, chosen: np.ndarray) -> Tensor:
    """Return the indices of the steps of the `chosen` sequences, in a minibatch's order and without its padding."""
    _, _, steps = expand_spans(trajectories.sequence_starts[chosen], trajectories.sequence_lengths[chosen])
    return torch.from_numpy(steps).to(trajectories.observation.device)


def gather_next_steps(trajectories: Trajectories, steps: Tensor, actions: Tensor) -> NextSteps:
    """Return what followed some `steps`, padded as their minibatch is. `actions` are theirs, as nmmo's options."""
    device = trajectories.sequence_states.device
    terminated = trajectories.terminated[steps]
    # A step that terminated has no next observation, so its own stands in.
    next_observation = trajectories.observation[steps].where(terminated, trajectories.next_observation[steps])
    next_inputs = trajectories.inputs.batch(next_observation)

    def padded(column: Tensor) -> Tensor:
        return pad_rows(column, len(next_inputs.seat)).to(device)

    return NextSteps(
        actions=padded(actions.long()),
        reward=padded(trajectories.reward[steps].float()),
        terminated=padded(terminated),
        next_inputs=next_inputs,
    )
