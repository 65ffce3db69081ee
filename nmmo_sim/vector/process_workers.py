"""Workers that are processes on this machine."""

import atexit
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure
from nmmo_common.signals import STOP_SIGNALS
from nmmo_sim.vector.workers import WorkerFailed
from nmmo_sim.worlds import Worlds

_CONTEXT = multiprocessing.get_context("spawn")  # forking is unsafe once there are threads


def _as_child(target: Callable[..., None], *arguments: Any) -> None:
    # A terminal or a scheduler signals the whole group, and the parent still needs this one in order to save.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    target(*arguments)


def start_child(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    """A process that only `kill_child` or its parent's end can stop."""
    process = _CONTEXT.Process(target=_as_child, args=(target, *arguments), daemon=True)
    process.start()
    atexit.register(process.kill)  # or multiprocessing would send it SIGTERM, and wait
    return process


def kill_child(process: BaseProcess) -> None:
    process.kill()
    process.join()
    atexit.unregister(process.kill)


def _serve(pipe: Connection, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
    with suppress(EOFError, ConnectionError):  # the parent has gone
        try:
            worlds = make_worlds(numbers)
            while True:
                method, arguments = pipe.recv()
                pipe.send(getattr(worlds, method)(*arguments))
        except UserError as error:
            pipe.send(UserError(str(error)))
        except Exception as error:
            pipe.send(WorkerFailed(f"raised {describe_failure(error)}"))


class ProcessWorker:
    _call: Future[Any]

    def __init__(self, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
        self._pipe, theirs = _CONTEXT.Pipe()
        self.process = start_child(_serve, theirs, make_worlds, numbers)
        theirs.close()
        self._caller = ThreadPoolExecutor(1, "worker")  # sending to a stopped process blocks too

    def _exchange(self, request: tuple[str, tuple[Any, ...]]) -> Any:
        with suppress(ConnectionError):  # reading its answer says what happened
            self._pipe.send(request)
        return self._pipe.recv()

    def ask(self, method: str, arguments: tuple[Any, ...]) -> None:
        self._call = self._caller.submit(self._exchange, (method, arguments))

    def answer(self, seconds: float) -> Any:
        if self._call.exception(seconds):
            self.process.join(5)
            raise WorkerFailed(f"ended with exit code {self.process.exitcode}, perhaps for want of memory")
        if isinstance(answer := self._call.result(), Exception):
            raise answer
        return answer

    def kill(self) -> None:
        kill_child(self.process)
        self._caller.shutdown()
        self._pipe.close()
