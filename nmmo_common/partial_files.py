"""The hidden file in which something is written until it is whole, and removing those that killed processes leave.

A partial file's name says which process writes it, as in `.report.html.<machine>-<process id>-<random>.partial`. A lock
could not say that, since on some shared file systems it holds only within one node.
"""

import errno
import functools
import hashlib
import os
import re
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_SUFFIX = ".partial"
# The files of release 0.1 have only the random part.
_NAME = re.compile(r"\..+\.((?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-)?[0-9a-f]{8}\.partial", re.DOTALL)
_MAX_NAME_CHARACTERS = 50  # So many of the real name are used. File systems limit a name to 255 bytes.
# Whether a process on another machine lives cannot be asked. Its file is taken as abandoned once it has not changed
# for this long, which is ample even for a job that the scheduler has suspended.
_ABANDONED_SECONDS = 7 * 24 * 3600

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_disk_full(error: BaseException) -> bool:
    """Return whether an error says that there is no room: on the disk, in a quota or under a limit on a file's size."""
    return isinstance(error, OSError) and error.errno in _NO_ROOM


@contextmanager
def naming_full_disk(path: Path | str) -> Iterator[None]:
    """Give `path` as the file name of a full disk's error. The system names no file when a write to it fails."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error) and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def partial_file(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path` to write under. That file is deleted at the end, unless it has been renamed.

    The folder is first cleared of abandoned partial files. An error in writing names `path`, and not the hidden file.
    """
    remove_abandoned_partials(path.parent)
    writer = f"{_this_machine()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    partial = path.with_name(f".{path.name[:_MAX_NAME_CHARACTERS]}.{writer}{_SUFFIX}")
    try:
        with naming_full_disk(path):
            yield partial
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # If it cannot be deleted, the error that matters is the one in writing it.
            partial.unlink()


def remove_abandoned_partials(folder: Path) -> None:
    """Delete the partial files in a folder whose writers have ended. One that cannot be deleted is left."""
    names = []
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 - A cache has thousands of files, and strings are quicker than paths.
    for name in names:
        parts = _NAME.fullmatch(name) if name.endswith(_SUFFIX) else None
        if not parts:
            continue
        with suppress(OSError):
            if _is_abandoned(folder / name, parts["machine"], parts["process"]):
                (folder / name).unlink()


def _is_abandoned(partial: Path, machine: str | None, process_id: str | None) -> bool:
    if machine == _this_machine() and process_id:
        return _has_ended(int(process_id))
    return time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS


def _has_ended(process_id: int) -> bool:
    # Where /proc hides other users' processes, only `pid_exists` still sees them.
    if not psutil.pid_exists(process_id):
        return True
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


@functools.cache
def _this_machine() -> str:
    """Return a tag that processes share only if they know each other by the same process ids."""
    namespace = ""
    with suppress(OSError):  # On Linux, a container may have its host's name and yet ids of its own.
        namespace = str(Path("/proc/self/ns/pid").readlink())
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:8]
