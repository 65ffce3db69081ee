"""Many native worlds, stepped on the CPU's threads."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_sim.frame import Frame
from nmmo_sim.native.episodes.starts import PAST, Starter
from nmmo_sim.native.kernels import load_kernels
from nmmo_sim.native.state import layout, snapshots
from nmmo_sim.native.tasks.task_table import compile_tasks
from nmmo_sim.worlds import EpisodeStart, Snapshot, WorldConfig, check_actions


class NativeWorlds:
    takes_tensors = False

    def __init__(self, rules: WorldConfig, numbers: range, threads: int = 1) -> None:
        self._prepare, self._advance, self._fill_frame = load_kernels()
        count = len(numbers)
        self._numbers, self._threads, self._tasks = numbers, threads, compile_tasks(rules)
        self._starter = Starter(rules, count)
        self._snapshots = snapshots.Snapshots(rules, count, self._starter.levels.fields)
        self.state = np.zeros(count, layout.WORLD_STATE_DTYPE)
        self.state["number"] = numbers
        # Looking a field up in so large a record is slow, so these views are made once.
        self._past = [snapshots.field(self.state, name) for name in PAST]
        sizes: Any = self.state["frame_sizes"][:, None]
        self._sizes, self._acting = sizes.view(np.int64), 0
        # Running totals over the worlds, after a first row of zeros
        parts = np.zeros((count + 1, len(layout.FRAME_PARTS)), np.int64)
        self._ends, self._totals, self._firsts = parts[1:], parts[-1], parts.view(layout.FRAME_SIZES).ravel()

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> Frame:
        # With one world a tick takes about as long as twenty calls of NumPy, so this makes few.
        state = self.state
        check_actions(actions.shape, self._acting)
        if actions.dtype != np.int32:
            actions = actions.clip(-1, layout.INT16_MAX).astype(np.int32)
        if starts:
            indices = [self._numbers.index(number) for number in starts]
            records = self._starter.records(indices, list(starts.values()), [field[indices] for field in self._past])
            self._prepare(len(records), state, records, threads=self._threads)
        self._advance(
            len(state), state, self._firsts, np.ascontiguousarray(actions), self._tasks, threads=self._threads
        )
        if starts:
            self._starter.check_maps(records, state["map_failed"][indices])
        return self._frame()

    def snapshot(self) -> Snapshot:
        return self._snapshots.labelled({name: snapshots.field(self.state, name).copy() for name in snapshots.FIELDS})

    def restore(self, snapshot: Snapshot) -> Frame | None:
        if (fields := self._snapshots.restore(snapshot)) is None:
            return None
        for name, values in fields.items():
            snapshots.field(self.state, name)[:] = values
        return self._frame()

    def close(self) -> None:
        pass

    def _frame(self) -> Frame:
        np.add.accumulate(self._sizes, out=self._ends)
        *lengths, self._acting = self._totals.tolist()
        frame = Frame.zeros(*lengths)
        self._fill_frame(len(self.state), self.state, self._firsts, frame.arrays, threads=self._threads)
        return frame
