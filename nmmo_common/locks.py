"""Telling the user who holds a lock file."""

from pathlib import Path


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
