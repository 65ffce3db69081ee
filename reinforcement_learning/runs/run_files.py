"""The names of a run's files, and reading its logs. This needs no torch."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

METRICS_FILE, TASK_METRICS_FILE, EVALUATIONS_FILE = "metrics.jsonl", "task_metrics.jsonl", "evaluations.jsonl"
BEST_FILE, STATE_FILE, LOCK_FILE = "best.json", "trainer_state.pt", ".lock"
PREVIOUS_STATE_FILE, WANDB_FILE = f"{STATE_FILE}.previous", "wandb.json"


def parse_lines(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """A line cut short by a kill is passed over."""
    for text in lines:
        try:
            line = json.loads(text.decode("utf-8-sig", errors="replace"))
        except ValueError:
            continue
        if isinstance(line, dict) and isinstance(line.get("update"), int):
            yield line


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Nothing if there is no such file."""
    if path.is_file():
        with path.open("rb") as file:
            yield from parse_lines(file)


def update_number_of(name: str) -> int | None:
    """120 for model_000120.pt, and None for what is not a run's policy file."""
    return int(match[1]) if (match := re.fullmatch(r"model_(\d+)\.pt", name)) else None


def read_best(run: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((run / BEST_FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):  # it is written again from the scores
        return {}


def model_files(run: Path) -> list[Path]:
    """Oldest first."""
    numbered = ((update_number_of(path.name), path) for path in run.glob("model_*.pt"))
    return [path for _, path in sorted(pair for pair in numbered if pair[0] is not None)]


def latest_policy(path: str | Path) -> Path:
    """Of a run's folder, its last policy file. Any other path is returned as it is."""
    files = model_files(Path(path))
    return files[-1] if files else Path(path)


def is_in_use(run: Path) -> bool:
    if not (run / LOCK_FILE).exists():
        return False
    try:
        with FileLock(run / LOCK_FILE, blocking=False):
            return False
    except Timeout:
        return True
