"""The native engine on a CPU: many worlds in one array, stepped on several threads."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_sim.actions import LEFT_OUT
from nmmo_sim.frame import Frame
from nmmo_sim.native.episodes.starts import CARRIED_OVER, EpisodeStarter, require_maps_fit
from nmmo_sim.native.kernels import load_kernels
from nmmo_sim.native.output.overview import overview_of
from nmmo_sim.native.state import layout, snapshots
from nmmo_sim.native.tasks.task_table import compile_tasks
from nmmo_sim.own_games import referee
from nmmo_sim.worlds import EpisodeStart, Snapshot, WorldConfig, WorldOverview, check_actions


class NativeWorlds:
    """`Worlds` on the native engine, whose actions and frames are NumPy arrays.

    With one world, a tick takes about as long as twenty calls of NumPy. So `step` makes as few of those as it can, and
    the views that it needs are made here, once.

    Args:
        world_config: What the worlds play.
        numbers: The worlds' numbers, by which frames and `starts` name them.
        threads: The most threads to step them on.

    Attributes:
        state: A record of `layout.WORLD_STATE_DTYPE` for each world.
    """

    takes_tensors = False

    def __init__(self, world_config: WorldConfig, numbers: range, threads: int = 1) -> None:
        num_worlds = len(numbers)
        self._numbers = numbers
        self._threads = threads
        self._prepare, self._advance, self._fill_frame = load_kernels()
        self._tasks = compile_tasks(world_config)
        self._starter = EpisodeStarter(world_config, num_worlds)
        self._snapshot_format = snapshots.SnapshotFormat(
            world_config, num_worlds, self._starter.difficulty.stored_arrays
        )
        self._num_acting = 0
        self._setups = world_config.setups
        self._has_referee = any(callable(setup.game.winners) for setup in self._setups)

        self.state = np.zeros(num_worlds, layout.WORLD_STATE_DTYPE)
        self.state["number"] = numbers
        self._carried_over = [snapshots.field(self.state, name) for name in CARRIED_OVER]
        size_records: Any = self.state["frame_sizes"][:, None]
        self._frame_sizes = size_records.view(np.int64)  # [worlds, FRAME_PARTS]

        # A row of zeros, and then running totals of the sizes. So row i is where world i's parts of a frame begin.
        running_totals = np.zeros((num_worlds + 1, len(layout.FRAME_PARTS)), np.int64)
        self._offsets = running_totals.view(layout.FRAME_SIZES_DTYPE).ravel()
        self._ends = running_totals[1:]
        self._totals = running_totals[-1]

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> Frame:
        state = self.state
        check_actions(actions.shape, self._num_acting)
        if actions.dtype != np.int32:
            actions = actions.clip(LEFT_OUT, layout.INT16_MAX).astype(np.int32)
        actions = np.ascontiguousarray(actions)

        if starts:
            indices = [self._numbers.index(number) for number in starts]
            carried_over = [field[indices] for field in self._carried_over]
            records = self._starter.make_records(indices, list(starts.values()), carried_over)
            self._prepare(len(records), state, records, threads=self._threads)
        self._advance(len(state), state, self._offsets, actions, self._tasks, threads=self._threads)
        if starts:
            require_maps_fit(records, state["map_failed"][indices])
        frame = self._make_frame()
        if self._has_referee and self._decide_games(frame):
            return self._make_frame()
        return frame

    def overviews(self) -> list[WorldOverview]:
        """Return the whole of each world as it is on this tick."""
        return [overview_of(world) for world in self.state]

    def snapshot(self) -> Snapshot:
        fields = {name: snapshots.field(self.state, name).copy() for name in snapshots.FIELDS}
        return self._snapshot_format.to_snapshot(fields)

    def restore(self, snapshot: Snapshot) -> Frame | None:
        fields = self._snapshot_format.restore(snapshot)
        if fields is None:
            return None
        for name, values in fields.items():
            snapshots.field(self.state, name)[:] = values
        return self._make_frame()

    def close(self) -> None:
        pass

    def _decide_games(self, frame: Frame) -> bool:
        """End the episodes that their games' own functions say are won, and return whether there were any."""
        any_decided = False
        for world_info in frame.worlds:
            setup = self._setups[world_info["setup"]]
            if not referee.is_due(setup, world_info):
                continue
            index = self._numbers.index(int(world_info["world"]))
            verdict = referee.judge(setup, self._copy_of_world(frame, index))
            if verdict:
                world = self.state[index]
                world["players"]["won"][np.array(verdict.winner_ids) - 1] = True
                world["decided"] = True
                world["winning_score"] = verdict.score
                world["running"] = False
                world["frame_sizes"]["actions"] = 0
                any_decided = True
        return any_decided

    def _copy_of_world(self, frame: Frame, index: int) -> Frame:
        """Return one world's part of the latest frame as a frame of its own."""
        first, end = self._offsets[index], self._offsets[index + 1]
        arrays = frame.arrays._asdict()
        # `take` copies records whole, where `copy` would go field by field.
        part = Frame(**{name: array.take(np.arange(first[name], end[name]), axis=0) for name, array in arrays.items()})
        part.seen[:] -= first["entities"]
        for field in ("seen_start", "heard_start"):
            part.agents[field] -= first["seen"]
        for field in ("inventory_start", "market_start"):
            part.agents[field] -= first["items"]
        return part

    def _make_frame(self) -> Frame:
        np.add.accumulate(self._frame_sizes, out=self._ends)  # This updates `_offsets` and `_totals` too.
        *lengths, self._num_acting = self._totals.tolist()
        frame = Frame.zeros(*lengths)
        self._fill_frame(len(self.state), self.state, self._offsets, frame.arrays, threads=self._threads)
        return frame
