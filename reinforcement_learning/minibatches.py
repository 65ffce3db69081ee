"""Shuffling trajectories into minibatches of sequences, and running those through the network again."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.actor import Actor
from agent_zoo.batch import PolicyInput
from agent_zoo.network import Sequences
from agent_zoo.padding import bucket, pad_rows
from nmmo_sim.frame import spans
from reinforcement_learning.ranks import Ranks
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories


class Minibatch(NamedTuple):
    """On the network's device, and padded."""

    inputs: PolicyInput
    states: Tensor
    sequences: Sequences
    slots: Tensor  # [steps, heads]
    columns: Tensor  # [steps, any]: the learner's own numbers, which are 0 for padding


def minibatches(trajectories: Trajectories, rows: int, rng: np.random.Generator, ranks: Ranks) -> list[np.ndarray]:
    """The sequences of each minibatch of an epoch. Every rank has as many, however few sequences it collected."""
    count = len(trajectories.sequence_starts)
    # Even sizes: a last minibatch of a few sequences would take as large a step on far less.
    return np.array_split(rng.permutation(count), math.ceil(max(ranks.from_all(count)) / rows))


def gather_minibatch(
    trajectories: Trajectories, chosen: np.ndarray, columns: Tensor, settings: TrainSettings
) -> Minibatch:
    """Of the `chosen` sequences. `columns` has a row for each step of the trajectories."""
    device, rows = trajectories.sequence_states.device, settings.batch_rows
    sequence, time, indices = spans(trajectories.sequence_starts[chosen], trajectories.sequence_lengths[chosen])
    size, steps = bucket(len(indices), device), torch.from_numpy(indices).to(columns.device)
    grid, cell = np.zeros((settings.bptt_horizon, rows), np.int64), np.zeros(size, np.int64)
    grid[time, sequence], cell[: len(steps)] = np.arange(len(steps)), time * rows + sequence
    return Minibatch(
        trajectories.inputs.batch(trajectories.observation.index_select(0, steps)),
        trajectories.sequence_states.index_select(0, pad_rows(torch.from_numpy(chosen), rows).to(device)),
        Sequences(torch.from_numpy(grid).to(device), torch.from_numpy(cell).to(device)),
        pad_rows(trajectories.slots.index_select(0, steps), size).to(device, torch.int64),
        pad_rows(columns.index_select(0, steps), size).to(device),
    )


def evaluate_actions(actor: Actor, minibatch: Minibatch) -> tuple[Tensor, Tensor, Tensor]:
    """Each step's log-probability, entropy and value, under the present weights."""
    output = actor.run(minibatch.inputs, minibatch.states, minibatch.sequences)
    return *output.choices.evaluate(minibatch.slots), output.value
