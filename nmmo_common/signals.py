"""Stopping politely: on a signal, or when nobody reads the output any more."""

import errno
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

STOP_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGHUP") if hasattr(signal, name)
)
_SIGHUP, _SIGPIPE = 1, 13  # Windows has no names for them
_SIGNAL_OF_ERROR = {errno.EPIPE: _SIGPIPE, errno.EIO: _SIGHUP}  # a closed pipe, a closed terminal

_noted: dict[int, float] | None = None  # while the main thread is in `defer_stop_signals`


class _Output:
    """A stream whose reader may go away. That is noted as a signal, and what is written from then on is dropped."""

    def __init__(self, stream: TextIO, received: dict[int, float]) -> None:
        self._stream, self._received = stream, received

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
            if error.errno not in _SIGNAL_OF_ERROR:
                raise
            self._received.setdefault(_SIGNAL_OF_ERROR[error.errno], time.monotonic())
            own = self._stream.fileno()
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                for descriptor in [number for number in {own, 1, 2} if os.path.sameopenfile(number, own)]:  # as in 2>&1
                    os.dup2(nowhere.fileno(), descriptor)


@contextmanager
def defer_stop_signals() -> Iterator[dict[int, float]]:
    """The stop signals are noted, with their time, instead of ending the process. A second Ctrl-C does end it.

    Only the main thread gets signals. While it is in here, a nested use on any thread sees the same ones.
    """
    global _noted
    if _noted is not None or threading.current_thread() is not threading.main_thread():
        yield {} if _noted is None else _noted
        return
    received: dict[int, float] = {}

    def note(number: int, _frame: object) -> None:
        # Launchers pass a terminal's Ctrl-C on, so one press can arrive twice at once.
        if time.monotonic() - received.setdefault(number, time.monotonic()) > 0.5 and number == signal.SIGINT:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            if number != _SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup asks to go on
                stack.callback(signal.signal, number, signal.signal(number, note))
        for redirect, stream in ((redirect_stdout, sys.stdout), (redirect_stderr, sys.stderr)):
            stack.enter_context(redirect(stream and _Output(stream, received)))
        _noted = received
        try:
            yield received
        finally:
            _noted = None
