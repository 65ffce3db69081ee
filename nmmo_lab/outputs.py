"""Checking a file that the user has named for a command to write, before any work is done.

A command may replace an earlier file of the kind that it writes. It never replaces its input, or any other kind.
"""

import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from nmmo_common.errors import UserError
from nmmo_common.files import require_folder_for
from nmmo_common.partial_files import naming_full_disk, partial_file

_START_BYTES = 4096
_PROBE_BYTES = 64 * 1024
# A page or an animation may have any name, except one that would pass it off as one of these kinds of file.
_KNOWN_SUFFIXES = {
    *(".gif", ".htm", ".html", ".pdf", ".png", ".svg"),
    *(".json", ".jsonl", ".lzma", ".npz", ".parquet", ".pkl", ".pt", ".py", ".yaml", ".yml"),
    *(".md", ".tex", ".tsv"),
}


class FileKind(NamedTuple):
    """A kind of file that a command writes.

    Attributes:
        name: What a message calls it.
        suffixes: How its name ends.
        is_one: Whether a file that exists is of this kind.
        needs_suffix: Whether the suffix is what says how to read or write it, so that no other will do.
    """

    name: str
    suffixes: tuple[str, ...]
    is_one: Callable[[Path], bool]
    needs_suffix: bool = True


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _real_suffix(path: Path) -> str:
    """Return a file's suffix, or for a link that of the file that it leads to."""
    return path.resolve().suffix.lower()


def _is_page(path: Path) -> bool:
    return _real_suffix(path) in PAGE.suffixes or _start_of(path).lower().startswith(b"<!doctype html")


def _is_animation(path: Path) -> bool:
    return _real_suffix(path) in ANIMATION.suffixes or _start_of(path).startswith(b"GIF8")


def _is_figure(path: Path) -> bool:
    return _real_suffix(path) in FIGURE.suffixes


def _is_embedded_tasks(path: Path) -> bool:
    """Tell a task file from a recording, which has the same suffix."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {"header.npy", "vectors_0.npy"} <= set(archive.namelist())
    except zipfile.BadZipFile:
        return False


def _is_task_pickle(path: Path) -> bool:
    """Tell a pickle of tasks from any other, such as the metadata of nmmo's replays, without loading it."""
    return b"TaskSpec" in _start_of(path)


PAGE = FileKind("an HTML page", (".html", ".htm"), _is_page, needs_suffix=False)
ANIMATION = FileKind("a GIF", (".gif",), _is_animation, needs_suffix=False)
FIGURE = FileKind("a figure", (".png", ".pdf", ".svg"), _is_figure)
EMBEDDED_TASKS = FileKind("a task file", (".npz",), _is_embedded_tasks)
TASK_PICKLE = FileKind("a pickle of tasks", (".pkl",), _is_task_pickle)


def check_output(path: Path, kind: FileKind, flag: str = "-o", inputs: Iterable[Path] = ()) -> None:
    """Raise a `UserError` unless a file of this kind may be written at `path`.

    Args:
        path: The file to write. If it is a link, what it leads to is checked.
        kind: What will be written.
        flag: The flag that names the file, for messages.
        inputs: The files that the command reads. Any that does not exist is passed over.
    """
    if path.is_dir():
        example = path / f"NAME{kind.suffixes[0]}"
        raise UserError(f"{path} is a folder. Give {flag} the name of a file, such as {example}.")
    require_folder_for(path)

    if path.exists():
        for source in inputs:
            if source.exists() and path.samefile(source):
                raise UserError(f"That would write over {source}, which this command reads. Choose another {flag}.")

    suffix = path.suffix.lower()
    if suffix not in kind.suffixes and (kind.needs_suffix or suffix in _KNOWN_SUFFIXES):
        raise UserError(f"{flag} is {path}, and should end in {' or '.join(kind.suffixes)}, since it is {kind.name}.")

    if path.exists() and not _may_replace(path, kind):
        raise UserError(f"{path} is there already, and is not {kind.name}. Remove it, or choose another {flag}.")


def _may_replace(path: Path, kind: FileKind) -> bool:
    if not path.is_file():  # It is a device or a pipe.
        return False
    return path.stat().st_size == 0 or kind.is_one(path)


def require_room(folder: Path) -> None:
    """Raise the error of a full disk if a small file cannot be written in a folder."""
    with partial_file(folder / "room") as probe, naming_full_disk(folder):
        probe.write_bytes(bytes(_PROBE_BYTES))
