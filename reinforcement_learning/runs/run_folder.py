"""A run's files. Each is whole at every moment, so a run can be killed at any time and continued."""

import json
import logging
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import torch
from filelock import FileLock, Timeout

from agent_zoo.core.policies.policy import Policy
from agent_zoo.core.policies.policy_file import DamagedFile, is_intact, load_versioned, save_policy, save_versioned
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_common.locks import unlock_hint
from reinforcement_learning.runs import run_files as files

log = logging.getLogger(__name__)

STATE_FORMAT, STATE_VERSION = "nmmo-lab trainer state", 2
_LOCK_SECONDS = 0.5  # `nmmo-lab status` holds it for a moment


class RunFolder:
    """Held by one process at a time, as a context manager."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / files.LOCK_FILE, timeout=_LOCK_SECONDS)
        self._state, self._previous_state = path / files.STATE_FILE, path / files.PREVIOUS_STATE_FILE

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(
                f"Another process is training in {self.path}. Stop it, or choose another -n."
                + unlock_hint(self.path / files.LOCK_FILE)
            ) from None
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
        return files.model_files(self.path)

    def save_model(self, policy: Policy, update: int) -> None:
        if not is_intact(self.model_path(update)):
            save_policy(policy, self.model_path(update))

    def save_state(self, state: dict[str, Any]) -> None:
        save_versioned(self._state, STATE_FORMAT, STATE_VERSION, state, keep_as=self._previous_state)

    def load_state(self) -> dict[str, Any] | None:
        """None if the run has not got as far as saving one. A damaged state gives way to the one before."""
        trained = [model for model in self.models() if model != self.model_path(0)]
        way_out = ""
        if trained:
            latest = shlex.quote(f"./{trained[-1]}" if str(trained[-1]).startswith("-") else str(trained[-1]))
            way_out = f" To go on from its weights, start a new run with --init-from {latest}"
        if self._previous_state.exists() and not is_intact(self._state) and is_intact(self._previous_state):
            if self._state.exists():
                kept = self._state.replace(self._state.with_name(f"{self._state.name}.damaged"))
                log.warning("%s is damaged, and is kept as %s. Using the one before.", self._state, kept.name)
            self._previous_state.replace(self._state)
        if not self._state.exists():
            if trained:
                raise UserError(
                    f"{self.path} has policies but no {self._state.name}, so it cannot be continued.{way_out}"
                )
            return None
        try:
            return load_versioned(self._state, STATE_FORMAT, STATE_VERSION)
        except DamagedFile as error:
            raise UserError(f"{error}{way_out}") from None

    def map_state(self) -> dict[str, Any]:
        """For the other ranks, once the leader has loaded it. Each then reads only its own worlds from the disk."""
        return torch.load(self._state, map_location="cpu", weights_only=True, mmap=True)

    def append(self, name: str, line: dict[str, Any]) -> None:
        with (self.path / name).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")

    def rewind(self, update: int) -> None:
        """Drop the lines of updates that were not saved, which will be played again, and set their policies aside."""
        for name in (files.METRICS_FILE, files.TASK_METRICS_FILE, files.EVALUATIONS_FILE):
            if (path := self.path / name).exists():
                with atomic_write(path) as file:
                    kept = (line for line in files.read_lines(path) if line["update"] <= update)
                    file.writelines(f"{json.dumps(line)}\n".encode() for line in kept)
        for model in self.models():
            if int(model.stem.removeprefix("model_")) > update:
                model.replace(model.with_name(f"{model.name}.superseded"))
