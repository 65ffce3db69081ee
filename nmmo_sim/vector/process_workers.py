"""Workers that are processes on this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from multiprocessing.util import Finalize
from typing import Any

from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure
from nmmo_common.signals import STOP_SIGNALS
from nmmo_sim.vector.workers import WorkerFailed
from nmmo_sim.worlds import Worlds

_CONTEXT = multiprocessing.get_context("spawn")  # Forking is unsafe once there are threads.
_EXIT_SECONDS = 5  # how long to wait for the exit code of a process whose pipe has closed
_KILL_AT_EXIT: dict[BaseProcess, Finalize] = {}


def exit_with_parent() -> None:
    """Have this process, which multiprocessing started, end as soon as its parent does."""

    def wait_for_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()


def _run_as_child(target: Callable[..., None], *arguments: Any) -> None:
    # A terminal or a scheduler signals the whole process group, and the parent still needs this child in order to save.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    exit_with_parent()
    target(*arguments)


@contextmanager
def children_allowed() -> Iterator[None]:
    """Let even a daemonic process, such as a worker of a `multiprocessing.Pool`, start children in this block.

    Python forbids that because they would be orphaned when the daemon is terminated. So use this only for children
    that call `exit_with_parent`.
    """
    process = multiprocessing.current_process()
    was_daemon = process.daemon
    process.daemon = False
    try:
        yield
    finally:
        process.daemon = was_daemon


def start_child(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    """Call a function in a new process, which only `kill_child` or the end of its parent can stop."""
    process = _CONTEXT.Process(target=_run_as_child, args=(target, *arguments), daemon=True)
    with children_allowed():
        process.start()
    # At exit, multiprocessing would send it SIGTERM, which it ignores, and then wait for ever. A finalizer runs before
    # that, also in a process that multiprocessing has started, where the functions of `atexit` come too late or never.
    _KILL_AT_EXIT[process] = Finalize(None, process.kill, exitpriority=0)
    return process


def kill_child(process: BaseProcess) -> None:
    """End a process from `start_child`, and wait until it has gone."""
    process.kill()
    process.join()
    if process in _KILL_AT_EXIT:  # A worker may be killed twice.
        _KILL_AT_EXIT.pop(process).cancel()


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
