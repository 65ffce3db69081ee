"""A run's history.json: what each stretch of its steps was trained with.

A stretch is written before its first update, so no weights are ever ahead of their history. The history may be ahead of
the weights, after a kill or a return to an earlier state. So whoever reads it asks for it `up_to` some update.
"""

from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from nmmo_common.errors import UserError
from nmmo_common.files import require_small, write_text
from nmmo_common.likeness import UNKNOWN, Difference
from nmmo_common.versions import refuse_later_version
from nmmo_common.yaml_files import read_yaml
from nmmo_sim.settings import parse_count
from reinforcement_learning.history.edits import HarmlessEdit, without_harmless_edits
from reinforcement_learning.history.facts import StoredFacts, compare_trainings, facts_of_earlier_release
from reinforcement_learning.runs.run_files import HISTORY_FILE

# A fact that one history lacks is a difference. So a release that adds a setting must raise this version, and give the
# stretches of earlier ones the value that they had.
HISTORY_VERSION = 1
_MAX_MEGABYTES = 64
_MAX_CONFIG_KILOBYTES = 256


class Stretch(BaseModel):
    """Some consecutive updates that were trained in one way. It lasts until the next stretch begins.

    Attributes:
        update: The updates that the run had taken when it began.
        agent_step: The steps that the run had taken by then.
        nmmo_lab: The version that trained it, or None for one from before histories. The facts are then those of the
            run's latest config file, and earlier changes are not known.
        facts: What it was trained with, as facts.py describes.
        files: Where the files that its settings name were found. They are not compared.
    """

    model_config = ConfigDict(frozen=True)

    update: int
    agent_step: int
    nmmo_lab: str | None
    facts: StoredFacts
    files: dict[str, str] = {}

    @field_validator("facts")
    @classmethod
    def _check_facts(cls, facts: dict[str, Any]) -> dict[str, Any]:
        if "agent" not in facts or not isinstance(facts.get("train.total_timesteps"), int | float):
            raise ValueError("it lacks the agent or the total steps")
        return facts

    @property
    def total_steps(self) -> float:
        """The steps after which the run was to end."""
        return self.facts["train.total_timesteps"]


class TimedStop(BaseModel):
    """A call that began after the update `began`, and that `train.max_minutes` ended after the update `ended`."""

    model_config = ConfigDict(frozen=True)

    began: int
    ended: int
    minutes: float


class History(BaseModel):
    """The content of a run's history.json."""

    model_config = ConfigDict(frozen=True)

    version: int = HISTORY_VERSION
    stretches: list[Stretch] = []
    timed_stops: list[TimedStop] = []
    harmless_edits: list[HarmlessEdit] = []

    @property
    def is_complete(self) -> bool:
        """Whether all of the run was trained by releases that keep a history."""
        return all(stretch.nmmo_lab for stretch in self.stretches)

    def up_to(self, update: int) -> Self:
        """Return the history of the weights after an update. The first stretch stays, even if it has not begun."""
        first, *later = self.stretches
        stretches = [first, *(stretch for stretch in later if stretch.update < update)]
        timed_stops = [stop for stop in self.timed_stops if stop.ended <= update]
        return self.model_copy(update={"stretches": stretches, "timed_stops": timed_stops})

    def continued_with(self, stretch: Stretch) -> Self:
        """Return the history of a run that goes on from `stretch.update`. Whatever lay beyond that is dropped."""
        earlier = self.up_to(stretch.update)
        last = earlier.stretches[-1]
        if stretch.update == 0:
            stretches = [stretch]
        elif (last.nmmo_lab, last.facts) == (stretch.nmmo_lab, stretch.facts):
            stretches = [*earlier.stretches[:-1], last.model_copy(update={"files": stretch.files})]
        else:
            stretches = [*earlier.stretches, stretch]
        return earlier.model_copy(update={"stretches": stretches})

    def with_edits(self, edits: list[HarmlessEdit]) -> Self:
        """Return the history with some more declarations of harmless edits."""
        return self.model_copy(update={"harmless_edits": list(dict.fromkeys([*self.harmless_edits, *edits]))})

    def with_timed_stop(self, stop: TimedStop) -> Self:
        return self.model_copy(update={"timed_stops": [*self.timed_stops, stop]})

    def changes(self, before: Stretch, after: Stretch) -> list[Difference]:
        """Return what sets a run that went from one stretch to the next apart from a run that had only the next."""
        differences = compare_trainings(before.facts, after.facts, self.harmless_edits).differences
        # At a constant learning rate, the total only says where to stop.
        anneals = any(value for name, value in before.facts.items() if name.endswith("train.anneal_lr"))
        only_stops = [] if anneals else ["train.total_timesteps"]
        return [difference for difference in differences if difference.name not in only_stops]

    def facts(self) -> dict[str, Any]:
        """Return the facts of the whole run. One that changed has a value such as "0.5 then 0.99 from step 900"."""
        values = defaultdict(list)
        for before, after in pairwise(self.stretches):
            # The steps of an update vary with the seed, so seeds that changed alike must be told by something else.
            was_finished = after.agent_step >= before.total_steps
            moment = f"step {before.total_steps}" if was_finished else f"update {after.update + 1}"
            for change in self.changes(before, after):
                if change.name not in values:
                    values[change.name].append(str(change.ours))
                values[change.name].append(f"{change.theirs} from {moment}")
        last_facts = without_harmless_edits(self.stretches[-1].facts, self.harmless_edits)
        return last_facts | {name: " then ".join(sequence) for name, sequence in values.items()}


def read_history(run: Path) -> History:
    """Return a run's history. A run from before histories gets one stretch, from its config file."""
    path = run / HISTORY_FILE
    if not path.is_file():
        return _history_from_config(run)
    require_small(path, _MAX_MEGABYTES, "a run's history")
    content = path.read_bytes()
    with suppress(ValidationError):
        refuse_later_version(content, HISTORY_VERSION, path)
        history = History.model_validate_json(content)
        if history.stretches:
            return history
    raise UserError(f"{path} is damaged. Restore it, or delete it, and then only the run's latest settings are known.")


def write_history(run: Path, history: History) -> None:
    write_text(run / HISTORY_FILE, history.model_dump_json(indent=1) + "\n")


def read_run_config(run: Path) -> dict[str, Any]:
    """Return the content of a run's config.yaml, unchecked. A run without one counts as an agent of its own."""
    path = run / "config.yaml"
    config = read_yaml(path, "config file", _MAX_CONFIG_KILOBYTES) if path.is_file() else None
    return {"agent": run.name} | (config if isinstance(config, dict) else {})


def _history_from_config(run: Path) -> History:
    try:
        facts = facts_of_earlier_release(read_run_config(run)) | {"ranks": UNKNOWN}
        facts["train.total_timesteps"] = parse_count(facts["train.total_timesteps"])
        return History(stretches=[Stretch(update=0, agent_step=0, nmmo_lab=None, facts=facts)])
    except (AttributeError, TypeError, ValueError):
        raise UserError(f"{run / 'config.yaml'} does not hold a run's settings. Leave that folder out.") from None
