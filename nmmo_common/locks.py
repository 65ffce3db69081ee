"""Taking turns at some files with other processes, and telling the user who holds a lock file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)

_TURN_SECONDS = 120  # A turn is short, so a longer wait is reported.


@contextmanager
def taking_turn(lock_file: Path) -> Iterator[None]:
    """Wait until no other process holds a lock, and hold it while the block runs. No file is left behind."""
    lock = FileLock(lock_file)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_TURN_SECONDS)
        except Timeout:
            log.warning("Waiting for another process to release %s.%s", lock_file, unlock_hint(lock_file))
    try:
        yield
    finally:
        # A process that was waiting on the deleted file notices that, and locks a new one. Windows refuses to delete
        # a file that is open, and there filelock does it.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()


def lock_holder(lock_file: Path) -> str | None:
    """Return which process on which host holds a lock, or None if the file does not say.

    It says so only where there is no `flock`, as on some Lustre mounts. There filelock writes both into the file.
    """
    try:
        process, host, *_ = lock_file.read_text(errors="replace").splitlines()
    except (OSError, ValueError):
        return None
    return f"process {process} on {host}"


def unlock_hint(lock_file: Path) -> str:
    """Return sentences, to end a message with, that say how to free a stale lock.

    An `flock` ends with its process and is never stale, so for one of those the hint is empty.
    """
    holder = lock_holder(lock_file)
    if not holder:
        return ""
    return f" The lock is held by {holder}. If that has ended, delete {lock_file}"
