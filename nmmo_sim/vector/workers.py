"""Worlds spread over workers. Stepping stays synchronous, so results do not change. A failed worker is replaced."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.frame import WORLD_INFO_DTYPE, Frame
from nmmo_sim.worlds import EpisodeStart, Snapshot

log = logging.getLogger(__name__)

ANSWER_SECONDS = 300
_MOST_FAILURES, _FAILURE_MEMORY = 3, 6  # in as many times the timeout


class WorkerFailed(Exception):
    """Its message finishes the sentence "The worker ..."."""


class Worker(Protocol):
    """Holds some worlds somewhere else, and calls their methods."""

    def ask(self, method: str, arguments: tuple[Any, ...]) -> None: ...

    def answer(self, seconds: float) -> Any:
        """Raises TimeoutError, WorkerFailed, or the UserError that the worlds raised."""

    def kill(self) -> None: ...


class _Share:
    """A worker, and what is needed to cut its episodes off if it fails."""

    def __init__(self, numbers: range, worker: Worker) -> None:
        self.numbers, self.worker = numbers, worker
        self.last = Frame.zeros()
        self.failures: list[float] = []
        self.lost = False  # its worker is new, and the loss is not yet reported

    def cut_off(self, starts: Mapping[int, EpisodeStart]) -> Frame:
        """The last frame again, as the end of every episode that was under way or about to begin."""
        frame = self.last.select(~self.last.ended)
        frame.agents["cut_off"] = True
        for field in ("born", "task_reward", "new_events", "revived", "cause", "killer"):
            frame.agents[field] = 0
        numbers = sorted({*self.last.worlds["world"][~self.last.worlds["over"]].tolist(), *starts})
        worlds = np.zeros(len(numbers), WORLD_INFO_DTYPE)
        worlds["world"], worlds["over"], worlds["lost"] = numbers, True, True
        return replace(frame, events=frame.events[:0], worlds=worlds)


class DistributedWorlds:
    takes_tensors = False

    def __init__(
        self, make_worker: Callable[[range], Worker], shares: Sequence[range], timeout: float = ANSWER_SECONDS
    ) -> None:
        self._make_worker, self.timeout = make_worker, timeout
        self.shares = [_Share(numbers, make_worker(numbers)) for numbers in shares]

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> Frame:
        acting = [np.count_nonzero(~share.last.ended) for share in self.shares]
        own_starts = [{n: starts[n] for n in share.numbers if n in starts} for share in self.shares]
        frames = self._call("step", list(zip(np.split(actions, np.cumsum(acting)[:-1]), own_starts, strict=True)))
        for share, frame, own in zip(self.shares, frames, own_starts, strict=True):
            share.last, share.lost = share.cut_off(own) if share.lost else frame, False
        return Frame.join([share.last for share in self.shares])

    def snapshot(self) -> Snapshot | None:
        parts = self._call("snapshot", [()] * len(self.shares))
        if any(part is None for part in parts):
            return None
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def restore(self, snapshot: Snapshot) -> Frame | None:
        if any(len(array) != self.shares[-1].numbers.stop for array in snapshot.values()):
            return None
        parts = [{name: array[share.numbers] for name, array in snapshot.items()} for share in self.shares]
        frames = self._call("restore", [(part,) for part in parts])
        for share, frame in zip(self.shares, frames, strict=True):
            share.last = Frame.zeros() if frame is None else frame
        return None if any(frame is None for frame in frames) else Frame.join(frames)

    def close(self) -> None:
        for share in self.shares:
            share.worker.kill()  # it holds nothing that needs saving

    def _call(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        """None stands for the answer of a worker that has failed."""
        for share, own_arguments in zip(self.shares, arguments, strict=True):
            if not share.lost:
                share.worker.ask(method, own_arguments)
        deadline = time.monotonic() + self.timeout
        return [None if share.lost else self._answer(share, deadline) for share in self.shares]

    def _answer(self, share: _Share, deadline: float) -> Any:
        try:
            return share.worker.answer(max(deadline - time.monotonic(), 1))
        except TimeoutError:
            reason = f"gave no answer in {self.timeout:g} seconds"
        except WorkerFailed as failure:
            reason = str(failure)
        share.worker.kill()
        what, now = f"The worker for worlds {share.numbers[0]} to {share.numbers[-1]} {reason}.", time.monotonic()
        share.failures = [when for when in share.failures if now - when < _FAILURE_MEMORY * self.timeout] + [now]
        if len(share.failures) > _MOST_FAILURES:
            raise UserError(f"{what} It has failed {len(share.failures)} times running, so it is not replaced again.")
        log.warning("%s It is replaced and its episodes are cut off, so this run cannot be repeated exactly.", what)
        share.worker, share.lost = self._make_worker(share.numbers), True
        return None
