"""The file in a sweep's folder by which a command finds its W&B sweep, and that sweep's stopped trials, again."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_common.locks import taking_turn
from nmmo_common.versions import refuse_later_version
from nmmo_lab.experiments.conditions import changed_conditions

log = logging.getLogger(__name__)

RECORD_FILE = "wandb_sweeps.json"
VERSION = 1


class WandbTrial(BaseModel):
    """A trial that W&B's server has handed to a worker of this folder."""

    run_id: str = Field(pattern=r"^[^/\\]+$")  # It is a part of the name of the trial's folder.
    # These three say where W&B files the trial, as its agent gave them.
    sweep: str
    entity: str | None
    project: str | None
    values: dict[str, Any]  # of the varied settings, by their full names
    has_ended: bool = False
    metric_value: float | None = None


class _Sweep(BaseModel):
    """One sweep, as the workers with one set of conditions have played it."""

    id: str
    search: dict[str, Any] | None  # what W&B was told to create, or None for a sweep that was joined by its id
    conditions: dict[str, Any]
    trials: dict[str, WandbTrial] = {}  # by run id


class _Content(BaseModel):
    version: int
    sweeps: list[_Sweep]


class WandbRecord:
    """What a folder knows of one command's sweep. Call `begin` or `join` first. Many workers may share the file.

    Attributes:
        sweep_id: W&B's id of the sweep.
    """

    def __init__(self, folder: Path, conditions: dict[str, Any]) -> None:
        self._path = folder / RECORD_FILE
        self._conditions = _as_stored(conditions)
        self._index = 0  # among the file's sweeps, which are only ever added to
        self.sweep_id = ""

    def begin(self, search: dict[str, Any], create: Callable[[], str]) -> None:
        """Take up the sweep that the same command has begun here. If there is none, `create` makes one."""
        search = _as_stored(search)
        with self._editing() as sweeps:
            if self._take_up(sweeps, lambda sweep: sweep.search == search):
                log.info("Continuing the sweep %s. For a new one, choose another -n.", self.sweep_id)
                return
            if sweeps:
                log.info("The sweeps in %s have another search or other settings, so this is a new one.", self._path)
            self._add(sweeps, create(), search)

    def join(self, sweep_id: str) -> None:
        """Take up the sweep that has this id."""
        with self._editing() as sweeps:
            if not self._take_up(sweeps, lambda sweep: sweep.id == sweep_id):
                self._add(sweeps, sweep_id, search=None)

    def trials(self) -> dict[str, WandbTrial]:
        """Return the sweep's trials by run id, in the order in which they were handed out."""
        return self._read().sweeps[self._index].trials

    def enter(self, trial: WandbTrial) -> None:
        """Record a trial, in place of any earlier entry of it."""
        with self._editing() as sweeps:
            sweeps[self._index].trials[trial.run_id] = trial

    def _take_up(self, sweeps: list[_Sweep], is_wanted: Callable[[_Sweep], bool]) -> bool:
        """Choose a wanted sweep whose conditions are this command's, and return whether there is one."""
        for index, sweep in enumerate(sweeps):
            if is_wanted(sweep) and not changed_conditions(sweep.conditions, self._conditions):
                self._index = index
                self.sweep_id = sweep.id
                return True
        return False

    def _add(self, sweeps: list[_Sweep], sweep_id: str, search: dict[str, Any] | None) -> None:
        self._index = len(sweeps)
        self.sweep_id = sweep_id
        sweeps.append(_Sweep(id=sweep_id, search=search, conditions=self._conditions))

    @contextmanager
    def _editing(self) -> Iterator[list[_Sweep]]:
        """Yield the file's sweeps while no other worker can change them, and then write them back."""
        with taking_turn(self._path.with_name(f".{RECORD_FILE}.lock")):
            content = self._read()
            yield content.sweeps
            write_text(self._path, content.model_dump_json(indent=1) + "\n")

    def _read(self) -> _Content:
        if not self._path.exists():
            return _Content(version=VERSION, sweeps=[])
        text = self._path.read_bytes()
        try:
            refuse_later_version(text, VERSION, self._path)
            return _Content.model_validate_json(text)
        except ValidationError:
            raise UserError(f"{self._path} is damaged. Remove it, and join the sweep with --wandb-sweep ID.") from None


def _as_stored(content: dict[str, Any]) -> dict[str, Any]:
    """Return a dict as it will be read back, so that the two compare equal. A tuple becomes a list, for example."""
    return json.loads(json.dumps(content))
