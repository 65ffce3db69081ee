"""Telling the user that Numba is compiling, which is slow, as opposed to loading from its cache."""

import logging
from contextlib import AbstractContextManager

from numba.core import event

log = logging.getLogger(__name__)


class _Notice(event.Listener):
    """A listener that logs a message when the first compilation begins."""

    def __init__(self, message: str) -> None:
        self._message = message
        self._has_spoken = False

    def on_start(self, compilation: event.Event) -> None:
        if not self._has_spoken:
            log.warning(self._message)
        self._has_spoken = True

    def on_end(self, compilation: event.Event) -> None:
        """Numba requires this method of every listener."""


def notice_if_compiling(message: str) -> AbstractContextManager[None]:
    """Return a context in which `message` is logged once if Numba compiles anything, and not if it only loads."""
    return event.install_listener("numba:compile", _Notice(message))
