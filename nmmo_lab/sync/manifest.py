"""The manifest of a store, which names the files of one whole state of a run, and the names that those files have.

An upload never changes the content of an intact file that the current manifest names. It puts a random *tag* into the
new file's name, as in `trainer_state.sync-1a2b3c4d.pt`, and the next manifest says under which name each file is
stored. A policy file drops its tag once it has arrived whole, unless a different file has its name.
"""

import re
import uuid
from pathlib import PurePosixPath
from typing import Self

from pydantic import BaseModel, model_validator

from nmmo_lab.config.files import CONFIG_FILE
from reinforcement_learning.runs import run_files

MANIFEST_FILE = "manifest.json"
MANIFEST_VERSION = 4  # Version 3 added history.json to the files, and version 4 the files of populations.
SINGLE_POLICY_VERSION = 3

# All of a run's files but its policy files. The state comes first, so that it is read first, and the logs that are
# copied from a live run are never behind it.
CHANGING_FILES = (
    run_files.STATE_FILE,
    run_files.HISTORY_FILE,
    CONFIG_FILE,
    run_files.METRICS_FILE,
    run_files.TASK_METRICS_FILE,
    run_files.EVALUATIONS_FILE,
    run_files.BEST_FILE,
    run_files.WANDB_FILE,
)

_TAG = re.compile(r"\.sync-[0-9a-f]{8}(?=\.\w+$)")
_POPULATION_FOLDER = re.compile(f"^{run_files.POPULATIONS_FOLDER}/{run_files.POPULATION_NAME}/")


def with_new_tag(name: str) -> str:
    """Return a file's name with a random tag before its suffix."""
    path = PurePosixPath(name)
    return str(path.with_stem(f"{path.stem}.sync-{uuid.uuid4().hex[:8]}"))


def without_tag(stored_name: str) -> str:
    return _TAG.sub("", stored_name)


def is_changing(name: str) -> bool:
    """Return whether a name is that of one of the `CHANGING_FILES`, in a run's folder or in a population's."""
    return _POPULATION_FOLDER.sub("", name) in CHANGING_FILES


def update_of_policy(name: str) -> int | None:
    """Return the update of a policy file in a run's folder or in a population's, and None for any other name."""
    return run_files.update_number_of(_POPULATION_FOLDER.sub("", name))


def is_run_file(name: str) -> bool:
    """Return whether a file of this name belongs to a run, and so may be copied."""
    return is_changing(name) or update_of_policy(name) is not None


class Manifest(BaseModel):
    """The content of a store's `manifest.json`.

    Version 1 has no `mark`, `upload` or `stored_as`, and its `update` is the last that was logged.

    Attributes:
        run: The mark of the run's first update, which identifies the run. `lineage.py` explains marks.
        update: The update after which the trainer's state was saved.
        mark: The mark of that update.
        upload: A random id, by which an upload can tell that another one has ended before it.
        best: The name of the run's best policy file.
        best_of_populations: The name of each population's, if the run has several. It is written only then.
        files: The checksum of each file, by its name in the run.
        stored_as: The name in the store of each file that has another name there.
    """

    version: int = SINGLE_POLICY_VERSION
    run: str | None
    update: int
    mark: str | None = None
    upload: str | None = None
    best: str | None = None
    best_of_populations: list[str] = []
    files: dict[str, str]
    stored_as: dict[str, str] = {}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        """Refuse other names than a run's, since a fetch would write, and an upload delete, whatever they point at."""
        for name in self.files:
            if not is_run_file(name) or without_tag(self.stored_name(name)) != name:
                raise ValueError("it names a file that no run has")
        return self

    def as_json(self) -> str:
        return self.model_dump_json(indent=1, exclude=None if self.best_of_populations else {"best_of_populations"})

    def stored_name(self, name: str) -> str:
        """Return the name that one of the run's files has in the store."""
        return self.stored_as.get(name, name)

    @property
    def stored_names(self) -> set[str]:
        """The names in the store of all the run's files."""
        return {self.stored_name(name) for name in self.files}
