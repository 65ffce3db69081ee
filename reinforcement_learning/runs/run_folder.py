"""Writing a run's files, so that the run can be killed at any time and continued.

A state or a policy file takes its name only once it is whole. A log is appended to, so a kill may cut its last line
short, or leave it ahead of the state. `rewind` drops such lines.
"""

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
from nmmo_common.partial_files import naming_full_disk
from reinforcement_learning.runs import run_files

log = logging.getLogger(__name__)

STATE_FORMAT = "nmmo-lab trainer state"
STATE_VERSION = 4  # Version 4 added populations.
_SINGLE_POLICY_STATE_VERSION = 3
_LOCK_SECONDS = 0.5  # It is worth a short wait, because `nmmo-lab status` holds the lock for a moment.


class RunFolder:
    """A run's folder. As a context manager, it is locked against any other process that would train in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock_file = path / run_files.LOCK_FILE
        self._lock = FileLock(self._lock_file, timeout=_LOCK_SECONDS)
        self._state_file = path / run_files.STATE_FILE
        self._previous_state_file = path / run_files.PREVIOUS_STATE_FILE

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise UserError(
                f"Another process is training in {self.path}. Stop it, or choose another -n."
                + unlock_hint(self._lock_file)
            ) from None
        # Only the lock's holder writes these files, so one that is half written was left by a killed process.
        for pattern in (f".{run_files.STATE_FILE}.*.partial", ".model_*.partial", ".*.jsonl.*.partial"):
            for folder in (self.path, *run_files.population_folders(self.path)):
                for leftover in folder.glob(pattern):
                    leftover.unlink()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
        # A run that was refused before it began leaves no folder behind.
        if all(path == self._lock_file for path in self.path.iterdir()):
            self._lock_file.unlink(missing_ok=True)
            with suppress(OSError):
                self.path.rmdir()

    def of_population(self, name: str) -> "RunFolder":
        """Return the folder of one population's logs and policy files. The run's own lock and state cover it."""
        return RunFolder(self.path / run_files.POPULATIONS_FOLDER / name)

    def model_path(self, update: int) -> Path:
        """Return the path of an update's policy file, whether or not there is one."""
        return self.path / f"{run_files.model_name(update)}.pt"

    def models(self) -> list[Path]:
        """Return the policy files, oldest first."""
        return run_files.model_files(self.path)

    def save_model(self, policy: Policy, update: int) -> None:
        """Write an update's policy file, unless an intact one is there already."""
        if not is_intact(self.model_path(update)):
            save_policy(policy, self.model_path(update))

    def save_state(self, state: dict[str, Any]) -> None:
        """Write the trainer's state, and keep the one before in case this is later found damaged."""
        version = STATE_VERSION if "populations" in state else _SINGLE_POLICY_STATE_VERSION
        save_versioned(self._state_file, STATE_FORMAT, version, state, keep_as=self._previous_state_file)

    def load_state(self) -> dict[str, Any] | None:
        """Return the trainer's state, or None if the run has not got as far as saving one."""
        self._fall_back_to_previous_state()
        folders = (self.path, *run_files.population_folders(self.path))
        models = [model for folder in folders for model in run_files.model_files(folder)]
        trained = [model for model in models if model.name != self.model_path(0).name]
        way_out = _init_from_hint(trained[-1]) if trained else ""

        if not self._state_file.exists():
            if trained:
                raise UserError(
                    f"{self.path} has policies but no {self._state_file.name}, so it cannot be continued.{way_out}"
                )
            return None
        try:
            return load_versioned(self._state_file, STATE_FORMAT, STATE_VERSION)
        except DamagedFile as error:
            raise UserError(f"{error}{way_out}") from None

    def _fall_back_to_previous_state(self) -> None:
        """Put the state before in the place of one that is missing or damaged, if that one is intact."""
        latest = self._state_file
        previous = self._previous_state_file
        if not previous.exists() or is_intact(latest) or not is_intact(previous):
            return
        if latest.exists():
            kept = latest.replace(latest.with_name(f"{latest.name}.damaged"))
            log.warning("%s is damaged, and is kept as %s. Using the one before.", latest, kept.name)
        previous.replace(latest)

    def map_state(self) -> dict[str, Any]:
        """Return the state that the leader has loaded, mapped so that another rank reads only its own part of it."""
        return torch.load(self._state_file, map_location="cpu", weights_only=True, mmap=True)

    def append(self, name: str, line: dict[str, Any]) -> None:
        """Add a line to the log called `name`."""
        with naming_full_disk(self.path / name), (self.path / name).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")

    def rewind(self, update: int) -> None:
        """Drop the logged lines of later updates, which will be played again, and set their policy files aside."""
        for name in (run_files.METRICS_FILE, run_files.TASK_METRICS_FILE, run_files.EVALUATIONS_FILE):
            path = self.path / name
            if path.exists():
                with atomic_write(path) as file:
                    kept = (line for line in run_files.read_lines(path) if line["update"] <= update)
                    file.writelines(f"{json.dumps(line)}\n".encode() for line in kept)
        for model in self.models():
            if int(model.stem.removeprefix("model_")) > update:
                model.replace(model.with_name(f"{model.name}.superseded"))


def _init_from_hint(policy_file: Path) -> str:
    # A path that begins with a dash would be read as a flag.
    argument = f"./{policy_file}" if str(policy_file).startswith("-") else str(policy_file)
    return f" To go on from its weights, start a new run with --init-from {shlex.quote(argument)}"
