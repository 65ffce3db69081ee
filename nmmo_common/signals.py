"""Letting a command stop cleanly when it gets a signal, or when nobody reads its output any more."""

import errno
import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

STOP_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGHUP") if hasattr(signal, name)
)
# These are given by number, because Windows has no names for them.
_SIGHUP = 1
_SIGPIPE = 13
_IS_WINDOWS = sys.platform == "win32"
_STANDARD_DESCRIPTORS = (1, 2)  # stdout and stderr
# Launchers pass a terminal's Ctrl-C on, so one press can arrive twice. Within this time, it counts once.
_SAME_PRESS_SECONDS = 0.5

# The signals received so far, while the main thread is inside `defer_stop_signals`.
_deferred: dict[int, float] | None = None


def is_closed_pipe(error: OSError) -> bool:
    """Return whether an error says that a pipe's reader has gone.

    Windows says so with EINVAL. It gives the same for a bad file name, but that error has the name with it.
    """
    return error.errno == errno.EPIPE or (_IS_WINDOWS and error.errno == errno.EINVAL and error.filename is None)


def _file_identity(descriptor: int) -> tuple[int, int, int]:
    """Return what tells open files apart. Windows numbers neither pipes nor consoles, so the kind counts too."""
    status = os.fstat(descriptor)
    return status.st_dev, status.st_ino, stat.S_IFMT(status.st_mode)


class _GuardedStream:
    """An output stream whose reader may go away. That is recorded as a signal, and later output is dropped."""

    def __init__(self, stream: TextIO, received: dict[int, float]) -> None:
        self._stream = stream
        self._received = received

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._guarded(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._guarded(self._stream.flush)

    def _guarded(self, call: Callable[..., object], *arguments: str) -> None:
        try:
            call(*arguments)
        except OSError as error:
            is_closed_terminal = error.errno == errno.EIO
            if not is_closed_terminal and not is_closed_pipe(error):
                raise
            self._received.setdefault(_SIGHUP if is_closed_terminal else _SIGPIPE, time.monotonic())
            self._drop_later_output()

    def _drop_later_output(self) -> None:
        """Point the stream at the null device, and with it any standard stream that shares its file, as in `2>&1`."""
        own = self._stream.fileno()
        descriptors = [
            number for number in {own, *_STANDARD_DESCRIPTORS} if _file_identity(number) == _file_identity(own)
        ]
        with open(os.devnull, "wb") as null_device:  # noqa: PTH123
            for descriptor in descriptors:
                os.dup2(null_device.fileno(), descriptor)


@contextmanager
def defer_stop_signals() -> Iterator[dict[int, float]]:
    """Record the stop signals instead of letting them end the process. A second Ctrl-C does end it.

    Only the main thread gets signals. While it is inside this block, a nested use on any thread sees the same ones.
    If the reader of stdout or stderr goes away, that is recorded too, as SIGPIPE or SIGHUP.

    Yields:
        A dict that gains each signal's number as it arrives, with the `time.monotonic()` of its first arrival.
    """
    global _deferred
    if _deferred is not None:
        yield _deferred
        return
    if threading.current_thread() is not threading.main_thread():
        yield {}
        return
    received: dict[int, float] = {}

    def record_signal(number: int, _frame: object) -> None:
        now = time.monotonic()
        first_arrival = received.setdefault(number, now)
        if number == signal.SIGINT and now - first_arrival > _SAME_PRESS_SECONDS:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            if number == _SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
                continue  # `nohup` has asked for the process to go on.
            previous_handler = signal.signal(number, record_signal)
            stack.callback(signal.signal, number, previous_handler)
        # A process without a console has None for these streams.
        if sys.stdout:
            stack.enter_context(redirect_stdout(_GuardedStream(sys.stdout, received)))
        if sys.stderr:
            stack.enter_context(redirect_stderr(_GuardedStream(sys.stderr, received)))
        _deferred = received
        try:
            yield received
        finally:
            _deferred = None
