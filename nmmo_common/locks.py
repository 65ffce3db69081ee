"""Lock files, and saying who holds one."""

from pathlib import Path


def lock_holder(lock_file: Path) -> str | None:
    """Known only where there is no flock, as on some Lustre mounts: filelock then writes its process and host there."""
    try:
        process, host, *_ = lock_file.read_text(errors="replace").splitlines()
    except (OSError, ValueError):
        return None
    return f"process {process} on {host}"


def unlock_hint(lock_file: Path) -> str:
    """A sentence to end a message with. An flock ends with its process, and so needs none."""
    if not (holder := lock_holder(lock_file)):
        return ""
    return f" The lock is held by {holder}. If that has ended, delete {lock_file}"
