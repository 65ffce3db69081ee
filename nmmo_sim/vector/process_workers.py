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

_CONTEXT = multiprocessing.get_context("spawn")  # Forking is unsafe once there are threads.
_EXIT_SECONDS = 5  # how long to wait for the exit code of a process whose pipe has closed


def _exit_when_parent_ends() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)


def _run_as_child(target: Callable[..., None], *arguments: Any) -> None:
    # A terminal or a scheduler signals the whole process group, and the parent still needs this child in order to save.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_when_parent_ends, daemon=True).start()
    target(*arguments)


def start_child(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    """Call a function in a new process, which only `kill_child` or the end of its parent can stop."""
    process = _CONTEXT.Process(target=_run_as_child, args=(target, *arguments), daemon=True)
    process.start()
    # At exit, multiprocessing would send it SIGTERM, which it ignores, and then wait for ever.
    atexit.register(process.kill)
    return process


def kill_child(process: BaseProcess) -> None:
    """End a process from `start_child`, and wait until it has gone."""
    process.kill()
    process.join()
    atexit.unregister(process.kill)


def _serve(pipe: Connection, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
    """Make some worlds in a worker's process, and answer calls of their methods until one of them raises."""
    with suppress(EOFError, ConnectionError):  # These mean that the parent has gone.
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
    """A `Worker` that is a child process, reached through a pipe."""

    _pending_call: Future[Any]

    def __init__(self, make_worlds: Callable[[range], Worlds], numbers: range) -> None:
        self._pipe, childs_end = _CONTEXT.Pipe()
        self.process = start_child(_serve, childs_end, make_worlds, numbers)
        childs_end.close()
        # Calls are made on a thread so that they can time out: even sending blocks if the process has been stopped.
        self._caller = ThreadPoolExecutor(max_workers=1, thread_name_prefix="worker")

    def _send_and_receive(self, request: tuple[str, tuple[Any, ...]]) -> Any:
        with suppress(ConnectionError):  # If the worker has gone, reading its last answer says why.
            self._pipe.send(request)
        return self._pipe.recv()

    def ask(self, method: str, arguments: tuple[Any, ...]) -> None:
        self._pending_call = self._caller.submit(self._send_and_receive, (method, arguments))

    def answer(self, seconds: float) -> Any:
        pipe_error = self._pending_call.exception(timeout=seconds)
        if pipe_error:
            self.process.join(_EXIT_SECONDS)
            raise WorkerFailed(f"ended with exit code {self.process.exitcode}, perhaps for want of memory")
        answer = self._pending_call.result()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def kill(self) -> None:
        kill_child(self.process)
        self._caller.shutdown()
        self._pipe.close()
