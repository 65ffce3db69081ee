"""Checks on paths, writing that never leaves half a file, and the location of the cache."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from nmmo_common.errors import UserError
from nmmo_common.partial_files import partial_file

_BYTES_PER_MEGABYTE = 2**20
_WINDOWS_RENAME_SECONDS = 60


def cache_folder() -> Path:
    """Return the folder that holds maps, locks and code for GPUs. Everything in it can be made again."""
    return Path(os.environ.get("NMMO_LAB_CACHE") or platformdirs.user_cache_dir("nmmo-lab"))


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")


def require_folder_for(path: Path) -> None:
    """Raise a `UserError` unless the folder in which `path` would be written exists."""
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to write {path.name} in.")


def require_small(path: Path, megabytes: int, kind: str) -> None:
    """Raise a `UserError` if a file is larger than `megabytes`. `kind` names the file, as in "a task file"."""
    if path.stat().st_size > megabytes * _BYTES_PER_MEGABYTE:
        raise UserError(f"{path} is too large for {kind}. The limit is {megabytes} MB.")


def rename(path: Path, new_path: Path) -> None:
    """Rename a file, replacing any that has the new name."""
    if os.name == "nt":
        # Windows refuses while another process, such as `sync`, is reading either file, so try for a while.
        deadline = time.monotonic() + _WINDOWS_RENAME_SECONDS
        while time.monotonic() < deadline:
            with suppress(PermissionError):
                path.replace(new_path)
                return
            time.sleep(0.1)
    path.replace(new_path)


def rename_to_free_name(path: Path, names: Iterable[Path]) -> Path | None:
    """Give a file the first of `names` that nothing has, and return that name, or None if all are taken.

    Of several processes that want a name at once, only one gets it.
    """
    for name in names:
        try:
            name.touch(exist_ok=False)  # This is the claim. A hard link would do too, but some file systems have none.
        except FileExistsError:
            continue
        try:
            rename(path, name)
        except OSError:
            name.unlink()
            raise
        return name
    return None


@contextmanager
def atomic_write(path: Path, keep_as: Path | None = None) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it has been written in full.

    If `keep_as` is given, the old file is moved there instead of being lost.
    """
    require_folder_for(path)
    with partial_file(path) as partial:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keep_as and path.exists():
            rename(path, keep_as)
        rename(partial, path)


def write_text(path: Path, text: str) -> None:
    """Write text as UTF-8, with `atomic_write`."""
    with atomic_write(path) as file:
        file.write(text.encode())
