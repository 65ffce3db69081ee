"""A replay buffer of teams' sequences. Nothing in it is padded, and each observation is held once."""

import logging
from collections import deque
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.inputs.store import ObservationStore
from nmmo_common.errors import UserError
from reinforcement_learning.algorithms.vdn.team_batches import KeptRollout, StoredRollout, TeamBatch, gather_team_batch
from reinforcement_learning.trajectories import Trajectories

log = logging.getLogger(__name__)

_TASK_TOLERANCE = 1e-2  # Encoded tasks that differ by no more than this count as the same.


class ReplayBuffer:
    """The latest whole rollouts that fit in a budget of memory.

    Each rollout keeps its observations in the form of the agent's own `ObservationStore`, where the frames are.

    Attributes:
        steps: The steps of agents that it holds.
        nbytes: The memory that it takes.
    """

    def __init__(
        self, store: ObservationStore, horizon: int, burn_in: int, max_megabytes: float, setting_name: str
    ) -> None:
        """`store` is the actor's, and `setting_name` is what messages call `max_megabytes`."""
        self._store = store
        self._horizon = horizon
        self._burn_in = burn_in
        self._max_bytes = max_megabytes * 1e6
        self._setting_name = setting_name
        self._rollouts: deque[KeptRollout] = deque()
        self.steps = 0
        self.nbytes = 0

    def add(self, trajectories: Trajectories) -> StoredRollout:
        """Keep a rollout, dropping the oldest ones to make room, and return it as it is stored."""
        stored = StoredRollout.of(trajectories, self._horizon, self._burn_in)
        tables = trajectories.inputs.tables()
        size = _nbytes(stored, tables)
        if size > self._max_bytes:
            raise UserError(
                f"One rollout takes {size / 1e6:,.1f} MB, and {self._setting_name} is {self._max_bytes / 1e6:g}. "
                "Raise it, or lower train.batch_size and train.num_envs."
            )
        # The next rollout will overwrite the store's own memory.
        self._append(stored, [table.clone() for table in tables])
        return stored

    def _append(self, stored: StoredRollout, tables: list[Tensor]) -> None:
        self._rollouts.append(KeptRollout(stored, self._store.with_tables(tables)))
        self.steps += len(stored.slots)
        self.nbytes += _nbytes(stored, tables)
        while self.nbytes > self._max_bytes:
            oldest, oldest_inputs = self._rollouts.popleft()
            self.steps -= len(oldest.slots)
            self.nbytes -= _nbytes(oldest, oldest_inputs.tables())

    def sample(self, num_sequences: int, rng: np.random.Generator, device: torch.device) -> TeamBatch:
        """Draw a batch uniformly from all the sequences of the buffer. They repeat only if it has too few."""
        num_kept = self._sequence_counts().sum()
        return self.gather(rng.choice(num_kept, num_sequences, replace=num_sequences > num_kept), device)

    def gather(self, chosen: np.ndarray, device: torch.device) -> TeamBatch:
        """Return the batch of the `chosen` sequences, oldest first. They are numbered from 0 through all rollouts."""
        chosen = np.sort(chosen)
        counts = self._sequence_counts()
        firsts = np.cumsum(counts) - counts
        rollout = firsts.searchsorted(chosen, side="right") - 1
        return gather_team_batch(self._rollouts, rollout, chosen - firsts[rollout], device)

    def _sequence_counts(self) -> np.ndarray:
        return np.array([len(kept.stored.starts) for kept in self._rollouts])

    def state_dict(self) -> dict[str, Any]:
        rollouts = [
            {
                "stored": {name: torch.from_numpy(array) for name, array in stored._asdict().items()},
                "inputs": [table.cpu() for table in inputs.tables()],
            }
            for stored, inputs in self._rollouts
        ]
        return {"rollouts": rollouts, "tasks": self._store.task_table.cpu()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the rollouts, unless their observations would no longer mean the same."""
        # An observation names its task by its index in this table.
        tasks = self._store.task_table.cpu()
        if tasks.shape != state["tasks"].shape or not torch.allclose(tasks, state["tasks"], atol=_TASK_TOLERANCE):
            log.warning("The replay buffer starts empty, since the tasks have changed.")
            return

        own_tables = self._store.tables()
        for saved in state["rollouts"]:
            if _row_types(saved["inputs"]) != _row_types(own_tables):
                log.warning("The replay buffer starts empty, since the agent's inputs have changed.")
                return
            # They are copied because a loaded state may be mapped from its file.
            stored = StoredRollout(**{name: tensor.numpy().copy() for name, tensor in saved["stored"].items()})
            tables = [table.to(own.device, copy=True) for table, own in zip(saved["inputs"], own_tables, strict=True)]
            self._append(stored, tables)


def _nbytes(stored: StoredRollout, tables: list[Tensor]) -> int:
    return sum(array.nbytes for array in stored) + sum(table.nbytes for table in tables)


def _row_types(tables: list[Tensor]) -> list[tuple[torch.dtype, torch.Size]]:
    return [(table.dtype, table.shape[1:]) for table in tables]
