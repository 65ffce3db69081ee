"""A replay buffer of teams' sequences. Nothing in it is padded, and each observation is held once."""

import logging
from collections import deque
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.inputs.store import ObservationStore
from agent_zoo.network import SequenceLayout
from nmmo_common.errors import UserError
from nmmo_sim.frame import expand_spans
from reinforcement_learning.trajectories import Trajectories

log = logging.getLogger(__name__)


class StoredRollout(NamedTuple):
    """One rollout, on the host. `Trajectories` and `TeamTrajectories` describe most of these."""

    observation: np.ndarray  # for each step of an agent
    next_observation: np.ndarray
    slots: np.ndarray
    terminated: np.ndarray
    state_steps: np.ndarray  # the steps whose recurrent states are stored
    recurrent: np.ndarray
    members: np.ndarray  # for each step of a team
    state: np.ndarray
    next_state: np.ndarray
    reward: np.ndarray
    starts: np.ndarray  # for each of the teams' sequences: its first step, which has stored recurrent states
    burn_in: np.ndarray  # the steps from there that only renew those states
    lengths: np.ndarray  # the steps after those, which are learned from


class Unroll(NamedTuple):
    """The network's input for some agents' consecutive observations. Each agent's are together and in order."""

    inputs: PolicyInput
    sequences: SequenceLayout
    agents: Tensor  # for each column of `sequences`, its row of `TeamBatch.recurrent`


class TeamBatch(NamedTuple):
    """Sequences end to end, on the network's device. From `row` on, each tensor has a row for each step of a team."""

    recurrent: Tensor  # for each member of each sequence, as it was stored
    burn_in: Unroll | None
    unroll: Unroll
    slots: Tensor  # for each row of the unroll: the action that was taken there, if any
    row: Tensor  # [steps, team size]: each member's row of the unroll. Its next observation is in the next row.
    acts: Tensor  # [steps, team size]: the member is alive; if not, its `row` is any
    goes_on: Tensor  # [steps, team size]: it has a next observation
    state: Tensor
    next_state: Tensor
    reward: Tensor
    continues: Tensor  # the next step is of the same sequence


def cut_sequences(continues: np.ndarray, horizon: int, burn_in: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`StoredRollout.starts`, `burn_in` and `lengths`. Every step is learned from in exactly one sequence.

    States are stored every `horizon` steps. With a horizon of 4 and a burn-in of 1, a run of 11 steps gives
    0-4, (4) 5-8 and (8) 9-10. Nothing comes before the first, so it has no burn-in and is longer instead.
    """
    ends = np.flatnonzero(~continues) + 1
    run_lengths = np.diff(ends, prepend=0)
    run, number, _ = expand_spans(ends, np.maximum(1, -(-(run_lengths - burn_in) // horizon)))
    starts, burnt = (ends - run_lengths)[run] + number * horizon, burn_in * (number > 0)
    return starts, burnt, np.minimum(starts + horizon + burn_in, ends[run]) - starts - burnt


class ReplayBuffer:
    """It holds the latest rollouts that fit its budget. Each keeps its inputs in the form of its agent's store."""

    def __init__(self, store: ObservationStore, horizon: int, burn_in: int, megabytes: float, setting: str) -> None:
        """`setting` is the name of the budget, for messages."""
        self._store, self._horizon, self._burn_in = store, horizon, burn_in
        self._budget, self._setting = megabytes * 1e6, setting
        self._rollouts: deque[tuple[StoredRollout, ObservationStore]] = deque()
        self.steps = self.nbytes = 0

    def add(self, trajectories: Trajectories) -> StoredRollout:
        t, teams = trajectories, trajectories.require_teams()
        parts = (t.observation.int(), t.next_observation.int(), t.slots, t.terminated, torch.tensor(t.sequence_starts))
        parts_of_teams = (teams.members.int(), teams.state, teams.next_state, teams.reward)
        arrays = [part.cpu().numpy() for part in (*parts, t.sequence_states, *parts_of_teams)]
        stored = StoredRollout._make(
            [*arrays, *cut_sequences(teams.continues.cpu().numpy(), self._horizon, self._burn_in)]
        )
        if (size := _size(stored, t.inputs.tables())) > self._budget:
            raise UserError(
                f"One rollout takes {size / 1e6:,.1f} MB, and {self._setting} is {self._budget / 1e6:g}. "
                "Raise it, or lower train.batch_size and train.num_envs."
            )
        self._keep(stored, [rows.clone() for rows in t.inputs.tables()])
        return stored

    def _keep(self, stored: StoredRollout, kept: list[Tensor]) -> None:
        self._rollouts.append((stored, self._store.with_tables(kept)))
        self.steps, self.nbytes = self.steps + len(stored.slots), self.nbytes + _size(stored, kept)
        while self.nbytes > self._budget:
            oldest, inputs = self._rollouts.popleft()
            self.steps, self.nbytes = self.steps - len(oldest.slots), self.nbytes - _size(oldest, inputs.tables())

    def sample(self, count: int, rng: np.random.Generator, device: torch.device) -> TeamBatch:
        """Every sequence has the same chance. Those of one batch are of one rollout, and may repeat."""
        sizes = np.array([len(stored.starts) for stored, _ in self._rollouts])
        which = rng.choice(len(sizes), p=sizes / sizes.sum())
        return self.gather(which, rng.choice(sizes[which], count, replace=count > sizes[which]), device)

    def gather(self, which: int, chosen: np.ndarray, device: torch.device) -> TeamBatch:
        """Of the `chosen` sequences of one rollout."""
        stored, inputs = self._rollouts[which]
        burnt, lengths = stored.burn_in[chosen], stored.lengths[chosen]
        sequence, time, team_steps = expand_spans(stored.starts[chosen] + burnt, lengths)
        steps, beginnings = stored.members[team_steps], np.cumsum(lengths) - lengths
        acts = steps >= 0

        # Members only ever leave, so each one's steps follow each other from the sequence's first.
        counts = np.add.reduceat(acts, beginnings, dtype=np.int64)
        alive = counts > 0
        firsts, own_counts, own_burnt = steps[beginnings][alive], counts[alive], burnt[alive.nonzero()[0]]
        rows = np.zeros_like(counts)
        rows[alive] = own_rows = own_counts + ~stored.terminated[firsts + own_counts - 1]
        agent, tick, step = expand_spans(firsts, own_rows)
        final = tick == own_counts[agent]  # the observation after its last step
        step -= final
        observations = np.where(final, stored.next_observation[step], stored.observation[step])

        burn_in = None
        if len(warmed := np.flatnonzero(own_burnt)) and stored.recurrent.shape[1]:
            earlier = expand_spans(firsts[warmed] - own_burnt[warmed], own_burnt[warmed])[2]
            burn_in = _unroll(inputs, stored.observation[earlier], own_burnt[warmed], warmed, device)
        first_rows = np.cumsum(rows).reshape(rows.shape) - rows
        columns = (
            stored.slots[step].astype(np.int64),
            (first_rows[sequence] + time[:, None]) * acts,
            acts,
            acts & ~stored.terminated[steps],
            stored.state[team_steps],
            stored.next_state[team_steps],
            stored.reward[team_steps],
            time < lengths[sequence] - 1,
        )
        recurrent = stored.recurrent[stored.state_steps.searchsorted(firsts - own_burnt)]
        return TeamBatch(
            torch.from_numpy(recurrent).to(device),
            burn_in,
            _unroll(inputs, observations, own_rows, np.arange(len(firsts)), device),
            *(torch.from_numpy(column).to(device) for column in columns),
        )

    def state_dict(self) -> dict[str, Any]:
        rollouts = [
            {
                "stored": {name: torch.from_numpy(array) for name, array in stored._asdict().items()},
                "inputs": [rows.cpu() for rows in inputs.tables()],
            }
            for stored, inputs in self._rollouts
        ]
        return {"rollouts": rollouts, "tasks": self._store.task_table.cpu()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        own, tasks = self._store.tables(), self._store.task_table.cpu()
        # Steps name their tasks by number.
        if tasks.shape != state["tasks"].shape or not torch.allclose(tasks, state["tasks"], atol=1e-2):
            log.warning("The replay buffer starts empty, since the tasks have changed.")
            return
        for saved in state["rollouts"]:
            if [(rows.dtype, rows.shape[1:]) for rows in saved["inputs"]] != [(r.dtype, r.shape[1:]) for r in own]:
                log.warning("The replay buffer starts empty, since the agent's inputs have changed.")
                return
            stored = StoredRollout(**{name: tensor.numpy().copy() for name, tensor in saved["stored"].items()})
            kept = [rows.to(like.device, copy=True) for rows, like in zip(saved["inputs"], own, strict=True)]
            self._keep(stored, kept)


def _size(stored: StoredRollout, kept: list[Tensor]) -> int:
    return sum(array.nbytes for array in stored) + sum(rows.nbytes for rows in kept)


def _unroll(
    inputs: ObservationStore, observations: np.ndarray, lengths: np.ndarray, agents: np.ndarray, device: torch.device
) -> Unroll:
    batch = inputs.batch(torch.from_numpy(observations).to(inputs.sim_device, torch.int64))
    column, tick, _ = expand_spans(lengths, lengths)
    cell = tick * len(lengths) + column
    grid = np.arange(lengths.max() * len(lengths)) % len(cell)  # past its end, a column repeats real rows
    grid[cell] = np.arange(len(cell))
    arrays = grid.reshape(-1, len(lengths)), np.resize(cell, len(batch.seat)), agents
    on_grid, cells, own = (torch.from_numpy(array).to(device) for array in arrays)
    return Unroll(batch, SequenceLayout(on_grid, cells), own)
