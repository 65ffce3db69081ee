"""A run's files. Each is whole at every moment, so a run can be killed at any time and continued."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from agent_zoo.policy import Policy
from agent_zoo.policy_file import TRAINER_STATE_FILE, load_versioned, policy_files, save_policy, save_versioned
from nmmo_sim.errors import UserError
from nmmo_sim.files import write_text

STATE_FORMAT, STATE_VERSION = "nmmo-lab trainer state", 1
METRICS_FILE, TASK_METRICS_FILE = "metrics.jsonl", "task_metrics.jsonl"


class RunFolder:
    """Held by one process at a time, as a context manager."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / ".lock", blocking=False)

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another process is training in {self.path}. Stop it, or choose another -n.") from None
        for leftover in self.path.glob(".*.partial"):
            leftover.unlink()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
        lock_file = Path(self._lock.lock_file)
        if all(path == lock_file for path in self.path.iterdir()):  # the run was refused before it began
            lock_file.unlink(missing_ok=True)
            with suppress(OSError):
                self.path.rmdir()

    def model_path(self, update: int) -> Path:
        return self.path / f"model_{update:06d}.pt"

    def models(self) -> list[Path]:
        return [path for path in policy_files(self.path) if path.name.startswith("model_")]

    def save_model(self, policy: Policy, update: int) -> None:
        if not self.model_path(update).exists():
            save_policy(policy, self.model_path(update))

    def save_state(self, state: dict[str, Any]) -> None:
        save_versioned(self.path / TRAINER_STATE_FILE, STATE_FORMAT, STATE_VERSION, state)

    def load_state(self) -> dict[str, Any] | None:
        """None if the run has not got as far as saving one."""
        path = self.path / TRAINER_STATE_FILE
        trained = [model for model in self.models() if model != self.model_path(0)]
        way_out = f" To go on from its weights, start a new run with --init-from {trained[-1]}" if trained else ""
        if not path.exists():
            if trained:
                raise UserError(f"{self.path} has policies but no {path.name}, so it cannot be continued.{way_out}")
            return None
        try:
            return load_versioned(path, STATE_FORMAT, STATE_VERSION)
        except UserError as error:
            raise UserError(f"{error}{way_out}") from None

    def append(self, name: str, line: dict[str, Any]) -> None:
        with (self.path / name).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")

    def rewind(self, update: int) -> None:
        """Drop the lines of updates that were not saved, which will be played again."""
        for path in (self.path / METRICS_FILE, self.path / TASK_METRICS_FILE):
            if path.exists():
                lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
                write_text(path, "".join(f"{line}\n" for line in lines if _was_saved(line, update)))


def _was_saved(line: str, last_update: int) -> bool:
    try:
        return json.loads(line)["update"] <= last_update
    except (ValueError, KeyError, TypeError):  # cut short by a kill
        return False
