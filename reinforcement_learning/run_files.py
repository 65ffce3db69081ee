"""The names of a run's files, and reading its logs. This needs no torch."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

METRICS_FILE, TASK_METRICS_FILE, EVALUATIONS_FILE = "metrics.jsonl", "task_metrics.jsonl", "evaluations.jsonl"
BEST_FILE, STATE_FILE, LOCK_FILE = "best.json", "trainer_state.pt", ".lock"
PREVIOUS_STATE_FILE = f"{STATE_FILE}.previous"


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Nothing if there is no such file. A line cut short by a kill is passed over."""
    if not path.is_file():
        return
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for text in file:
            try:
                line = json.loads(text)
            except ValueError:
                continue
            if isinstance(line, dict) and isinstance(line.get("update"), int):
                yield line


def model_files(run: Path) -> list[Path]:
    """Oldest first."""
    numbered = {path: re.fullmatch(r"model_(\d+)\.pt", path.name) for path in run.glob("model_*.pt")}
    return [path for _, path in sorted((int(match[1]), path) for path, match in numbered.items() if match)]


def is_in_use(run: Path) -> bool:
    if not (run / LOCK_FILE).exists():
        return False
    try:
        with FileLock(run / LOCK_FILE, blocking=False):
            return False
    except Timeout:
        return True
