"""Worlds that are spread over workers.

Every step waits for all the workers, so the results are the same as in one process. A worker that fails is replaced,
and its episodes are reported as `lost`.
"""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.frame import WORLD_INFO_DTYPE, Frame
from nmmo_sim.worlds import EpisodeStart, Snapshot, WorldOverview

log = logging.getLogger(__name__)

ANSWER_SECONDS = 300

# A worker is not replaced again once it has failed more than _MAX_FAILURES times within this many timeouts.
_MAX_FAILURES = 3
_FAILURE_WINDOW_TIMEOUTS = 6

# The fields of an agent's record that tell what has just happened, and so must not be repeated.
_FIELDS_OF_ONE_TICK = ("born", "task_reward", "new_events", "revived", "cause", "killer")


class WorkerFailed(Exception):
    """A worker's failure, with a message that finishes the sentence "The worker ..."."""


class Worker(Protocol):
    """A handle on some worlds in another process, through which their methods are called."""

    def ask(self, method: str, arguments: tuple[Any, ...]) -> None:
        """Begin a call of one of the worlds' methods, without waiting for it."""

    def answer(self, seconds: float) -> Any:
        """Wait for the call's result. Raise TimeoutError, WorkerFailed, or a UserError that the worlds raised."""

    def kill(self) -> None:
        """End the worker at once."""


class _Shard:
    """One worker's part of the worlds, and what is needed to cut their episodes off if it fails."""

    def __init__(self, numbers: range, worker: Worker) -> None:
        self.numbers = numbers
        self.worker = worker
        self.last_frame = Frame.zeros()
        self.failure_times: list[float] = []
        self.is_lost = False  # Its worker was replaced, and no frame has reported the loss yet.

    def cut_off(self, starts: Mapping[int, EpisodeStart]) -> Frame:
        """Return the last frame again, as the end of every episode that was under way or about to begin."""
        frame = self.last_frame.select(~self.last_frame.ended)
        frame.agents["cut_off"] = True
        for field in _FIELDS_OF_ONE_TICK:
            frame.agents[field] = 0

        under_way = frame.worlds["world"][~frame.worlds["over"]].tolist()
        numbers = sorted({*under_way, *starts})
        worlds = np.zeros(len(numbers), WORLD_INFO_DTYPE)
        worlds["world"] = numbers
        worlds["over"] = True
        worlds["lost"] = True
        return replace(frame, events=frame.events[:0], worlds=worlds)


class DistributedWorlds:
    """`Worlds` that are held by several workers.

    Args:
        make_worker: A function that starts a worker for the worlds with some numbers.
        shards: The numbers of each worker's worlds, in order from 0.
        timeout: The seconds after which a worker that has not answered is replaced.
    """

    takes_tensors = False

    def __init__(
        self, make_worker: Callable[[range], Worker], shards: Sequence[range], timeout: float = ANSWER_SECONDS
    ) -> None:
        self._make_worker = make_worker
        self.timeout = timeout
        self.shards = [_Shard(numbers, make_worker(numbers)) for numbers in shards]

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> Frame:
        num_acting = [np.count_nonzero(~shard.last_frame.ended) for shard in self.shards]
        actions_by_shard = np.split(actions, np.cumsum(num_acting)[:-1])
        starts_by_shard = [
            {number: starts[number] for number in shard.numbers if number in starts} for shard in self.shards
        ]
        frames = self._call_all("step", list(zip(actions_by_shard, starts_by_shard, strict=True)))
        for shard, frame, shard_starts in zip(self.shards, frames, starts_by_shard, strict=True):
            shard.last_frame = shard.cut_off(shard_starts) if shard.is_lost else frame
            shard.is_lost = False
        return Frame.join([shard.last_frame for shard in self.shards])

    def overviews(self) -> list[WorldOverview]:
        """Return the whole of each world as it is on this tick."""
        parts = self._call_all("overviews", [()] * len(self.shards))
        has_lost_worlds = any(shard.is_lost or shard.last_frame.worlds["lost"].any() for shard in self.shards)
        if has_lost_worlds:
            raise UserError("A worker has failed, so the state of its worlds is lost until they begin again.")
        return [overview for part in parts for overview in part]

    def snapshot(self) -> Snapshot | None:
        parts = self._call_all("snapshot", [()] * len(self.shards))
        if any(part is None for part in parts):
            return None
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def restore(self, snapshot: Snapshot) -> Frame | None:
        num_worlds = self.shards[-1].numbers.stop
        if any(len(array) != num_worlds for array in snapshot.values()):
            return None
        parts = [{name: array[shard.numbers] for name, array in snapshot.items()} for shard in self.shards]
        frames = self._call_all("restore", [(part,) for part in parts])
        for shard, frame in zip(self.shards, frames, strict=True):
            shard.last_frame = Frame.zeros() if frame is None else frame
        if any(frame is None for frame in frames):
            return None
        return Frame.join(frames)

    def close(self) -> None:
        for shard in self.shards:
            shard.worker.kill()  # A worker holds nothing that needs saving.

    def _call_all(self, method: str, arguments_by_shard: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Call a method of every shard's worlds at once, and return the results, with None for a shard that is lost."""
        for shard, arguments in zip(self.shards, arguments_by_shard, strict=True):
            if not shard.is_lost:
                shard.worker.ask(method, arguments)
        deadline = time.monotonic() + self.timeout
        return [None if shard.is_lost else self._await_answer(shard, deadline) for shard in self.shards]

    def _await_answer(self, shard: _Shard, deadline: float) -> Any:
        """Return a worker's answer, or replace the worker and return None."""
        # A worker gets a second even if an earlier one has used up all the time.
        seconds = max(deadline - time.monotonic(), 1)
        try:
            return shard.worker.answer(seconds)
        except TimeoutError:
            reason = f"gave no answer in {self.timeout:g} seconds"
        except WorkerFailed as failure:
            reason = str(failure)
        self._replace_worker(shard, reason)
        return None

    def _replace_worker(self, shard: _Shard, reason: str) -> None:
        """Start a new worker in place of one that has failed, or raise a UserError if it keeps failing."""
        shard.worker.kill()
        now = time.monotonic()
        window = _FAILURE_WINDOW_TIMEOUTS * self.timeout
        shard.failure_times = [when for when in shard.failure_times if now - when < window]
        shard.failure_times.append(now)

        failure = f"The worker for worlds {shard.numbers[0]} to {shard.numbers[-1]} {reason}."
        num_failures = len(shard.failure_times)
        if num_failures > _MAX_FAILURES:
            raise UserError(f"{failure} It has failed {num_failures} times running, so it is not replaced again.")
        log.warning("%s It is replaced and its episodes are cut off, so this run cannot be repeated exactly.", failure)
        shard.worker = self._make_worker(shard.numbers)
        shard.is_lost = True
