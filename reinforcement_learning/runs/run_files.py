"""The names of a run's files, and reading its logs. This needs no torch."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError

METRICS_FILE = "metrics.jsonl"  # a line for each update
TASK_METRICS_FILE = "task_metrics.jsonl"  # a line for each policy file, with the results on each task
EVALUATIONS_FILE = "evaluations.jsonl"  # a line for each evaluation during training
HISTORY_FILE = "history.json"  # what each stretch of steps was trained with
BEST_FILE = "best.json"
STATE_FILE = "trainer_state.pt"
PREVIOUS_STATE_FILE = f"{STATE_FILE}.previous"
WANDB_FILE = "wandb.json"
LOCK_FILE = ".lock"
POPULATIONS_FOLDER = "populations"  # In a run of several populations, it has a folder for each.
POPULATION_NAME = "[A-Za-z0-9][A-Za-z0-9_-]{0,63}"  # the pattern of those folders' names


def parse_lines(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects in the lines of a log. Any other line, such as one cut short by a kill, is passed over."""
    for text in lines:
        try:
            line = json.loads(text.decode("utf-8-sig", errors="replace"))
        except ValueError:
            continue
        if isinstance(line, dict) and isinstance(line.get("update"), int):
            yield line


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the lines of one of a run's logs, or nothing if there is no such file."""
    if path.is_file():
        with path.open("rb") as file:
            yield from parse_lines(file)


def read_best(run: Path) -> dict[str, Any]:
    """Return a run's best.json, or an empty dict if it is missing or damaged. Training writes it again."""
    try:
        return dict(json.loads((run / BEST_FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def model_name(update: int) -> str:
    """Return the name of an update's policy file without its suffix, such as "model_000120"."""
    return f"model_{update:06d}"


def update_number_of(name: str) -> int | None:
    """Return 120 for "model_000120.pt", and None for a name that is not that of a run's policy file."""
    match = re.fullmatch(r"model_(\d+)\.pt", name)
    return int(match[1]) if match else None


def model_files(run: Path) -> list[Path]:
    """Return a run's policy files, oldest first."""
    numbered = [(update_number_of(path.name), path) for path in run.glob("model_*.pt")]
    return [path for _, path in sorted((update, path) for update, path in numbered if update is not None)]


def population_folders(run: Path) -> list[Path]:
    """Return the folder of each of a run's populations, which is laid out like a run. A run of one policy has none."""
    if not (run / HISTORY_FILE).is_file() and not (run / STATE_FILE).is_file():
        return []  # Any folder may hold a run or a study that is called `populations`.
    return sorted(path for path in run.glob(f"{POPULATIONS_FOLDER}/*") if path.is_dir())


def require_single_policy(run: Path) -> None:
    """Refuse a run of several populations where the files of one policy are wanted."""
    folders = population_folders(run)
    if folders:
        raise UserError(f"{run} has several populations. Give the folder of one, such as {folders[0]}.")


def latest_policy(path: str | Path) -> Path:
    """Return the last policy file of a run's folder. Any other path is returned as it is."""
    require_single_policy(Path(path))
    files = model_files(Path(path))
    return files[-1] if files else Path(path)


def is_in_use(run: Path) -> bool:
    """Return whether some process is training in a run's folder."""
    if not (run / LOCK_FILE).exists():
        return False
    try:
        with FileLock(run / LOCK_FILE, blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # The folder is read-only, and filelock needs to write.
        return _is_locked_by_another(run / LOCK_FILE)


def _is_locked_by_another(lock_file: Path) -> bool:
    """Return whether a lock file is held, as far as reading it can tell. On Windows it cannot."""
    try:
        import fcntl

        with lock_file.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (ImportError, OSError) as error:
        return isinstance(error, BlockingIOError)
    return False
