"""Stopping politely."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name))


@contextmanager
def noting_signals() -> Iterator[dict[int, float]]:
    """The stop signals are noted, with their time, instead of ending the process. A second Ctrl-C does end it."""
    received: dict[int, float] = {}

    def note(number: int, _frame: object) -> None:
        # Launchers pass a terminal's Ctrl-C on, so one press can arrive twice at once.
        if time.monotonic() - received.setdefault(number, time.monotonic()) > 0.5 and number == signal.SIGINT:
            raise KeyboardInterrupt

    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
