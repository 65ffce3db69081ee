"""Checks on paths, safe writing, and the place of the cache."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from nmmo_common.errors import UserError


def cache_folder() -> Path:
    """Where maps and locks are kept. Everything in it can be made again."""
    return Path(os.environ.get("NMMO_LAB_CACHE") or platformdirs.user_cache_dir("nmmo-lab"))


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")


def require_folder_for(path: Path) -> None:
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} to write {path.name} in.")


def require_small(path: Path, megabytes: int, kind: str) -> None:
    if path.stat().st_size > megabytes << 20:
        raise UserError(f"{path} is too large for {kind}. The limit is {megabytes} MB.")


def _rename(path: Path, new_path: Path) -> None:
    """Windows refuses while another process, such as `sync`, is reading either file."""
    deadline = time.monotonic() + 60 * (os.name == "nt")
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            path.replace(new_path)
            return
        time.sleep(0.1)
    path.replace(new_path)


@contextmanager
def atomic_write(path: Path, keep_as: Path | None = None) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole. The old one is then moved to `keep_as`."""
    require_folder_for(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keep_as and path.exists():
            _rename(path, keep_as)
        _rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())
