"""Shuffling trajectories into minibatches of sequences, and running those through the network again."""

import math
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


class Minibatch(NamedTuple):
    """On the network's device, and padded with steps whose `inputs.seat` is 0."""

    inputs: PolicyInput
    states: Tensor
    sequences: SequenceLayout
    slots: Tensor  # [steps, heads]
    columns: Tensor  # [steps, any]: the learner's own numbers
    sequel: "NextSteps | None" = None  # for a model with auxiliary losses
    taught: tuple[Tensor, Tensor] | None = None  # a teacher's chances [steps, heads, slots], and their weight


class NextSteps(NamedTuple):
    """The fields of `Transitions` that a rollout gives."""

    actions: Tensor
    reward: Tensor
    terminated: Tensor
    next_inputs: PolicyInput


def minibatches(trajectories: Trajectories, rows: int, rng: np.random.Generator, ranks: Ranks) -> list[np.ndarray]:
    """The sequences of each minibatch of an epoch. Every rank has as many, however few sequences it collected."""
    count = len(trajectories.sequence_starts)
    # Even sizes: a last minibatch of a few sequences would take as large a step on far less.
    return np.array_split(rng.permutation(count), math.ceil(max(ranks.all_gather(count)) / rows))


def gather_minibatch(
    trajectories: Trajectories, chosen: np.ndarray, columns: Tensor, settings: TrainSettings
) -> Minibatch:
    """Of the `chosen` sequences. `columns` has a row for each step of the trajectories."""
    device, rows, horizon = trajectories.sequence_states.device, settings.batch_rows, settings.bptt_horizon
    sequence, time, indices = expand_spans(trajectories.sequence_starts[chosen], trajectories.sequence_lengths[chosen])
    count, size = len(indices), bucket(len(indices), device)
    # Padding repeats real rows, and evenly: a GPU is slow to sum the many gradients of one row, even zeros.
    grid, cell = np.arange(horizon * rows) % count, np.resize(time * rows + sequence, size)
    grid[cell[:count]] = np.arange(count)
    on_device = torch.from_numpy(np.concatenate([grid, cell, np.resize(chosen, rows), np.resize(indices, size)])).to(
        device
    )
    cells, places, sequences, steps = on_device.split([len(grid), size, rows, size])
    if columns.device.type != device.type:
        steps = torch.from_numpy(np.resize(indices, size))
    return Minibatch(
        trajectories.inputs.batch(trajectories.observation.index_select(0, steps[:count])),
        trajectories.sequence_states.index_select(0, sequences),
        SequenceLayout(cells.view(horizon, rows), places),
        trajectories.slots[steps].to(device),
        columns[steps].to(device),
    )


def steps_of(trajectories: Trajectories, chosen: np.ndarray) -> Tensor:
    """Those of the `chosen` sequences, in a minibatch's order and without its padding."""
    steps = expand_spans(trajectories.sequence_starts[chosen], trajectories.sequence_lengths[chosen])[2]
    return torch.from_numpy(steps).to(trajectories.observation.device)


def gather_next_steps(trajectories: Trajectories, steps: Tensor, actions: Tensor) -> NextSteps:
    """`actions` are those of the steps."""
    t, device, terminated = trajectories, trajectories.sequence_states.device, trajectories.terminated[steps]
    following = t.inputs.batch(t.observation[steps].where(terminated, t.next_observation[steps]))
    columns = actions.long(), t.reward[steps].float(), terminated
    actions, reward, terminated = (pad_rows(column, len(following.seat)).to(device) for column in columns)
    return NextSteps(actions, reward, terminated, following)


def evaluate_actions(actor: Actor, minibatch: Minibatch) -> tuple[Tensor, Tensor, Tensor]:
    """Each step's log-probability, entropy and value, under the present weights."""
    output = actor.run(minibatch.inputs, minibatch.states, minibatch.sequences)
    return *output.choices.evaluate(minibatch.slots.long()), output.value
