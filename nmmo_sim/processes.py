"""Worlds spread over worker processes. Stepping stays synchronous, so results do not change."""

import multiprocessing
import signal
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from nmmo_sim.errors import UserError
from nmmo_sim.frame import Frame
from nmmo_sim.worlds import Start, Worlds

ANSWER_SECONDS = 300


def _serve(pipe: Connection, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    with suppress(EOFError, ConnectionError):  # the parent has gone
        try:
            worlds = make_worlds(numbers)
            while True:
                method, arguments = pipe.recv()
                pipe.send(getattr(worlds, method)(*arguments))
        except UserError as error:
            pipe.send(error)
        except Exception:
            pipe.send(RuntimeError(f"A worker failed:\n{traceback.format_exc()}"))


class ProcessWorlds:
    def __init__(
        self, make_worlds: Callable[[range], Worlds], shares: Sequence[range], timeout: float = ANSWER_SECONDS
    ) -> None:
        self._shares, self.timeout = shares, timeout
        self._acting = [0] * len(shares)
        self._pipes, self.processes = [], []
        context = multiprocessing.get_context("spawn")  # forking is unsafe once there are threads
        for share in shares:
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, make_worlds, share), daemon=True)
            process.start()
            theirs.close()
            self._pipes.append(ours)
            self.processes.append(process)

    def step(self, actions: np.ndarray, starts: Mapping[int, Start]) -> Frame:
        split = np.split(actions, np.cumsum(self._acting)[:-1])
        own_starts = [{number: starts[number] for number in share if number in starts} for share in self._shares]
        return self._join(self._call("step", list(zip(split, own_starts, strict=True))))

    def snapshot(self) -> np.ndarray | None:
        parts = self._call("snapshot", [()] * len(self._shares))
        return None if parts[0] is None else np.concatenate(parts)

    def restore(self, snapshot: np.ndarray) -> Frame | None:
        if len(snapshot) != self._shares[-1].stop:
            return None
        frames = self._call("restore", [(snapshot[share.start : share.stop],) for share in self._shares])
        return None if frames[0] is None else self._join(frames)

    def close(self) -> None:
        for pipe, process in zip(self._pipes, self.processes, strict=True):
            pipe.close()
            process.kill()  # a worker holds nothing that needs saving
            process.join()

    def _join(self, frames: list[Frame]) -> Frame:
        self._acting = [int(np.count_nonzero(~frame.ended)) for frame in frames]
        return Frame.join(frames)

    def _call(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        for pipe, own_arguments in zip(self._pipes, arguments, strict=True):
            with suppress(ConnectionError):  # reading its answer says what happened
                pipe.send((method, own_arguments))
        return [self._answer(worker) for worker in range(len(self._pipes))]

    def _answer(self, worker: int) -> Any:
        share, process = self._shares[worker], self.processes[worker]
        name = f"The worker for worlds {share[0]} to {share[-1]}"
        try:
            if not self._pipes[worker].poll(self.timeout):
                raise UserError(f"{name} gave no answer in {self.timeout:g} seconds.")
            answer = self._pipes[worker].recv()
        except (EOFError, ConnectionError):
            process.join(5)
            raise UserError(f"{name} ended with exit code {process.exitcode}. It may have run out of memory.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer
