"""Cutting a rollout into the sequences of teams, and gathering those of many rollouts into a batch for Q-learning.

A team's sequence is replayed by unrolling the network over each member's own steps. Members die at different times, so
their unrolls differ in length. They lie end to end, and `TeamBatch.row` finds each member at each step of its team.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.inputs.store import ObservationStore
from agent_zoo.network import SequenceLayout
from nmmo_sim.frame import expand_spans
from reinforcement_learning.trajectories import Trajectories


class StoredRollout(NamedTuple):
    """One rollout as a replay buffer holds it, on the host. Saved trainer states have these fields by name."""

    # For each step of an agent, as in `Trajectories`
    observation: np.ndarray
    next_observation: np.ndarray
    slots: np.ndarray
    terminated: np.ndarray
    # For each recurrent state that was stored
    state_steps: np.ndarray  # the agent's step that began from it
    recurrent: np.ndarray
    # For each step of a team, as in `TeamTrajectories`
    members: np.ndarray
    state: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    # For each sequence of a team
    starts: np.ndarray  # its first step, at which every member has a stored recurrent state
    burn_in: np.ndarray  # how many steps from there only renew those states
    lengths: np.ndarray  # how many steps after those are learned from

    @classmethod
    def of(cls, trajectories: Trajectories, horizon: int, burn_in: int) -> Self:
        """Return the trajectories as arrays on the host, cut into sequences."""

        def on_host(tensor: Tensor) -> np.ndarray:
            return tensor.cpu().numpy()

        teams = trajectories.require_teams()
        starts, burn_in_lengths, lengths = cut_sequences(on_host(teams.continues), horizon, burn_in)
        return cls(
            observation=on_host(trajectories.observation.int()),
            next_observation=on_host(trajectories.next_observation.int()),
            slots=on_host(trajectories.slots),
            terminated=on_host(trajectories.terminated),
            state_steps=trajectories.sequence_starts.copy(),
            recurrent=on_host(trajectories.sequence_states),
            members=on_host(teams.members.int()),
            state=on_host(teams.state),
            next_state=on_host(teams.next_state),
            reward=on_host(teams.reward),
            starts=starts,
            burn_in=burn_in_lengths,
            lengths=lengths,
        )


class KeptRollout(NamedTuple):
    """A rollout in a replay buffer, with the observations that its steps name by number."""

    stored: StoredRollout
    inputs: ObservationStore


class Unroll(NamedTuple):
    """The network's input for consecutive observations of some agents. Each agent's are together and in order."""

    inputs: PolicyInput
    sequences: SequenceLayout
    agents: Tensor  # for each column of `sequences`, its row of `TeamBatch.recurrent`


class TeamBatch(NamedTuple):
    """Some sequences of teams, end to end and on the network's device.

    Attributes:
        recurrent: [agents, state size] The stored recurrent state of each living member of each sequence.
        burn_in: The observations that renew those states, if any agent has some.
        unroll: The observations that are learned from. An agent that survives its last step has one more after it.
        slots: [rows of the unroll, heads] The action that was taken on each observation, or any for such a last one.
        row: [steps, team size] Each member's row of the unroll. Its next observation is in the next row.
        is_alive: [steps, team size] Whether the member took this step. If not, its `row` means nothing.
        has_next: [steps, team size] Whether the member has a next observation.
        state: [steps, state width] The global state.
        next_state: [steps, state width] The global state a tick later.
        reward: [steps] The team's reward.
        continues: [steps] Whether the next step belongs to the same sequence.
    """

    recurrent: Tensor
    burn_in: Unroll | None
    unroll: Unroll
    slots: Tensor
    row: Tensor
    is_alive: Tensor
    has_next: Tensor
    state: Tensor
    next_state: Tensor
    reward: Tensor
    continues: Tensor


def cut_sequences(continues: np.ndarray, horizon: int, burn_in: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut the teams' steps into sequences, so that every step is learned from in exactly one.

    A stretch is one team's consecutive steps, up to the first at which `continues` is False. A sequence must start
    where recurrent states were stored, which is every `horizon` steps of a stretch. With a horizon of 4 and a burn-in
    of 1, a stretch of 11 steps gives 0-4, (4) 5-8 and (8) 9-10, where a burn-in is in brackets. Nothing comes before a
    stretch's first sequence, so that has no burn-in and is longer instead.

    Returns:
        The `starts`, `burn_in` and `lengths` of a `StoredRollout`.
    """
    stretch_ends = np.flatnonzero(~continues) + 1
    stretch_lengths = np.diff(stretch_ends, prepend=0)
    stretch_starts = stretch_ends - stretch_lengths
    sequences_per_stretch = np.maximum(1, (stretch_lengths - burn_in + horizon - 1) // horizon)
    stretch, index_in_stretch, _ = expand_spans(stretch_ends, sequences_per_stretch)  # Only the counts matter.

    starts = stretch_starts[stretch] + index_in_stretch * horizon
    ends = np.minimum(starts + burn_in + horizon, stretch_ends[stretch])
    burn_in_lengths = np.where(index_in_stretch > 0, burn_in, 0)
    return starts, burn_in_lengths, ends - starts - burn_in_lengths


class _Rows:
    """Rows that are spread over several rollouts.

    Args:
        rollouts: The rollouts, each with its observations.
        rollout_of_row: For each row, the index of its rollout. They must be in ascending order.
        rows: Each row's index within its own rollout.
    """

    def __init__(self, rollouts: Sequence[KeptRollout], rollout_of_row: np.ndarray, rows: np.ndarray) -> None:
        indices, firsts = np.unique(rollout_of_row, return_index=True)
        bounds = itertools.pairwise([*firsts.tolist(), len(rows)])
        self._rollouts = [rollouts[index] for index in indices.tolist()]
        self._rows = [rows[start:end] for start, end in bounds]

    def by_rollout(self) -> Iterator[tuple[KeptRollout, np.ndarray]]:
        return zip(self._rollouts, self._rows, strict=True)

    def read(self, field: str) -> np.ndarray:
        """Return these rows of a field of `StoredRollout`."""
        return np.concatenate([getattr(kept.stored, field).take(rows, axis=0) for kept, rows in self.by_rollout()])


def gather_team_batch(
    rollouts: Sequence[KeptRollout], rollout_of_sequence: np.ndarray, chosen: np.ndarray, device: torch.device
) -> TeamBatch:
    """Return the batch of some sequences, which may come from any of the `rollouts`.

    Args:
        rollouts: The rollouts, each with its observations.
        rollout_of_sequence: [sequences] The index of each sequence's rollout. They must be in ascending order.
        chosen: [sequences] Each sequence's index within that rollout.
        device: Where the network runs.
    """
    # The steps of the teams that are learned from
    sequences = _Rows(rollouts, rollout_of_sequence, chosen)
    lengths = sequences.read("lengths")
    burn_in_lengths = sequences.read("burn_in")
    sequence, time, team_step = expand_spans(sequences.read("starts") + burn_in_lengths, lengths)
    team_steps = _Rows(rollouts, rollout_of_sequence[sequence], team_step)
    member_steps = team_steps.read("members")  # [steps, team size]
    is_alive = member_steps >= 0

    # An agent is a member that takes some step of a sequence. Members only ever leave a team, so an agent's steps
    # follow each other from the sequence's first.
    sequence_offsets = np.cumsum(lengths) - lengths
    steps_per_member = np.add.reduceat(is_alive, sequence_offsets, dtype=np.int64)  # [sequences, team size]
    is_agent = steps_per_member > 0
    sequence_of_agent, _ = is_agent.nonzero()
    first_step = member_steps[sequence_offsets][is_agent]  # [agents], as are the next four
    rollout_of_agent = rollout_of_sequence[sequence_of_agent]
    num_steps = steps_per_member[is_agent]
    num_burn_in = burn_in_lengths[sequence_of_agent]
    survives = ~_Rows(rollouts, rollout_of_agent, first_step + num_steps - 1).read("terminated")

    # The rows of the unroll: an observation for each step of an agent, and one after its last step if it survives that
    num_rows = np.where(survives, num_steps + 1, num_steps)
    agent, tick, step = expand_spans(first_step, num_rows)
    is_after_last = tick == num_steps[agent]
    step[is_after_last] -= 1
    steps = _Rows(rollouts, rollout_of_agent[agent], step)
    observation = np.where(is_after_last, steps.read("next_observation"), steps.read("observation"))
    observations = _Rows(rollouts, rollout_of_agent[agent], observation)

    first_row = np.zeros_like(steps_per_member)
    first_row[is_agent] = np.cumsum(num_rows) - num_rows
    row = np.where(is_alive, first_row[sequence] + time[:, None], 0)
    rows_per_member = np.zeros_like(steps_per_member)
    rows_per_member[is_agent] = num_rows
    has_next = time[:, None] + 1 < rows_per_member[sequence]

    first_burn_in_step = first_step - num_burn_in
    recurrent = _stored_recurrent_states(_Rows(rollouts, rollout_of_agent, first_burn_in_step))
    has_recurrent_state = recurrent.shape[1] > 0
    burn_in = None
    if has_recurrent_state and num_burn_in.any():
        burn_in = _gather_burn_in(rollouts, rollout_of_agent, first_burn_in_step, num_burn_in, device)

    def on_device(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    return TeamBatch(
        recurrent=on_device(recurrent),
        burn_in=burn_in,
        unroll=_make_unroll(observations, num_rows, np.arange(len(num_rows)), device),
        slots=on_device(steps.read("slots").astype(np.int64)),
        row=on_device(row),
        is_alive=on_device(is_alive),
        has_next=on_device(has_next),
        state=on_device(team_steps.read("state")),
        next_state=on_device(team_steps.read("next_state")),
        reward=on_device(team_steps.read("reward")),
        continues=on_device(time < lengths[sequence] - 1),
    )


def _stored_recurrent_states(steps: _Rows) -> np.ndarray:
    """Return the recurrent states from which some steps of agents began. Each must have had its state stored."""
    states = [stored.recurrent[stored.state_steps.searchsorted(rows)] for (stored, _), rows in steps.by_rollout()]
    return np.concatenate(states)


def _gather_burn_in(
    rollouts: Sequence[KeptRollout],
    rollout_of_agent: np.ndarray,
    first_step: np.ndarray,
    num_steps: np.ndarray,
    device: torch.device,
) -> Unroll:
    """Return the unroll of the agents that have steps of burn-in."""
    agent, _, step = expand_spans(first_step, num_steps)
    observation = _Rows(rollouts, rollout_of_agent[agent], step).read("observation")
    observations = _Rows(rollouts, rollout_of_agent[agent], observation)
    agents = np.flatnonzero(num_steps)
    return _make_unroll(observations, num_steps[agents], agents, device)


def _gather_inputs(observations: _Rows) -> PolicyInput:
    """Return the network's input for some observations. A store makes a batch, so they are first copied into one."""
    (_, any_inputs), _ = next(observations.by_rollout())
    joined = any_inputs.empty_copy()
    for (_, inputs), rows in observations.by_rollout():
        joined.append_from(inputs, torch.from_numpy(rows).to(inputs.sim_device, torch.int64))
    return joined.batch(torch.arange(len(joined), device=joined.sim_device))


def _make_unroll(observations: _Rows, lengths: np.ndarray, agents: np.ndarray, device: torch.device) -> Unroll:
    """Return the unroll of `observations`, which hold `lengths[i]` consecutive ones for each of `agents` in turn."""
    batch = _gather_inputs(observations)

    # The LSTM runs over a grid of [ticks, agents]. `cell` is each row's place in it, and `grid` is each cell's row.
    # Past its end, an agent's column repeats real rows.
    num_columns = len(lengths)
    column, tick, _ = expand_spans(lengths, lengths)  # Only the counts matter.
    cell = tick * num_columns + column
    grid = np.arange(lengths.max() * num_columns) % len(cell)
    grid[cell] = np.arange(len(cell))

    sequences = SequenceLayout(
        torch.from_numpy(grid.reshape(-1, num_columns)).to(device),
        torch.from_numpy(np.resize(cell, len(batch.seat))).to(device),
    )
    return Unroll(batch, sequences, torch.from_numpy(agents).to(device))
