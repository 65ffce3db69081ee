"""The *conditions* of a study or a sweep: the facts that its runs must share for their scores to be compared.

They are recorded when it begins, and checked whenever it is continued and before each of its runs.
"""

import hashlib
import json
import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from curriculum_generation.meanings import task_prompt
from nmmo_common.errors import UserError
from nmmo_common.likeness import UNKNOWN, Facts
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import with_rules_in_env
from nmmo_lab.experiments.setting_names import with_values
from nmmo_lab.workflows.training_facts import hash_of_policy, training_facts
from reinforcement_learning.history.edits import HarmlessEdit
from reinforcement_learning.history.facts import (
    HASH,
    HASH_LENGTH,
    StoredFacts,
    compare_trainings,
    declare_harmless,
    facts_of_earlier_release,
    facts_to_store,
    read_facts,
)
from reinforcement_learning.history.wording import describe_changes, describe_edit, harmless_edit_hint, label_of

log = logging.getLogger(__name__)

_VERSION_1_HASH_LENGTH = 12


class _Record(BaseModel):
    """Conditions as they are stored. Version 1 was a flat dict of settings as they were written, with a few hashes."""

    version: Literal[2] = 2
    facts: StoredFacts
    harmless_edits: list[HarmlessEdit] = []


def conditions_of(request: TrainingRequest, varied: Collection[str], with_measurement: bool = True) -> dict[str, Any]:
    """Return the facts of a request that are not varied, as JSON can hold them. `Conditions` has the arguments."""
    settings = request.settings
    curriculum = request.load_tasks(settings.run.curriculum).for_games(settings.env)
    facts = training_facts(request, curriculum, varied, with_measurement)
    if request.options.init_from:
        # It is unknown if the file is missing, so that a worker without it can still report, or continue a run.
        facts["parent"] = hash_of_policy(request.options.init_from)
    return facts_to_store(facts)


def changed_conditions(before: Facts, now: Facts) -> list[str]:
    """Return a phrase for each condition that differs between two results of `conditions_of`."""
    return describe_changes(compare_trainings(read_facts(before), read_facts(now)).differences)


class Conditions:
    """The conditions that a request would train under. Building one hashes the files that its settings name.

    Args:
        request: What holds for all the runs.
        varied: The settings in which the runs differ, by their full names.
        with_measurement: Whether the runs are judged by the figures that they log, as a sweep's trials are.
    """

    def __init__(self, request: TrainingRequest, varied: Collection[str], with_measurement: bool = True) -> None:
        self._request = request
        self._varied = varied
        self._with_measurement = with_measurement
        self.facts = read_facts(conditions_of(request, varied, with_measurement))

    def checked_against(self, stored: Mapping[str, Any] | None, refusal: str) -> dict[str, Any]:
        """Return the record to store from here on, or raise a `UserError` if the conditions have changed.

        Args:
            stored: The record under which earlier runs began, or None if none has.
            refusal: How the error's message begins.
        """
        if not stored:
            return _Record(facts=self.facts).model_dump(mode="json")
        record = self._read(stored)
        new_edits = declare_harmless(
            record.facts, self.facts, self._request.options.harmless_edit, record.harmless_edits
        )
        edits = [*record.harmless_edits, *new_edits]
        differences = compare_trainings(record.facts, self.facts, edits).differences
        if differences:
            changes = "; ".join(describe_changes(differences))
            raise UserError(
                f"{refusal}: {changes}. Put that back, or choose another name.{harmless_edit_hint(differences)}"
            )

        for edit in new_edits:
            log.info("It is recorded that %s", describe_edit(edit))
        known_before = {name: value for name, value in record.facts.items() if self.facts.get(name) is UNKNOWN}
        return _Record(facts=self.facts | known_before, harmless_edits=edits).model_dump(mode="json")

    def _read(self, stored: Mapping[str, Any]) -> _Record:
        try:
            return _Record.model_validate(stored) if "version" in stored else _Record(facts=self._upgrade(stored))
        except (ValidationError, TypeError, AttributeError):
            raise UserError(
                "The record of the earlier runs' conditions is damaged, or is from a later nmmo-lab. "
                "Upgrade it, or choose another name."
            ) from None

    def _upgrade(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Return the facts that a record of version 1 tells."""
        request = self._request
        settings = {name: value for name, value in stored.items() if "." in name and " " not in name}
        config = {"agent": stored.get("agent", request.settings.agent.name)} | dict(
            with_rules_in_env(with_values({}, settings))
        )
        facts = facts_of_earlier_release(config, self._varied, self._with_measurement)

        for name in ("imitation.teacher", "imitation.recording"):
            if f"the hash of {name}" in stored and HASH + name in facts:
                facts[HASH + name] = stored[f"the hash of {name}"][:HASH_LENGTH]
        parent = stored.get("the hash of --init-from", UNKNOWN)
        if parent:
            facts["parent"] = parent if parent is UNKNOWN else parent[:HASH_LENGTH]

        # It hashed tasks in another way. Its hash is kept only if it shows an edit, and then matches none of today's.
        for name in ("run.curriculum", "train.eval_tasks"):
            recorded_hash = stored.get(f"the hash of the tasks in {name}")
            is_same_source = HASH + name in facts and facts[name] == self.facts.get(name)
            if recorded_hash and is_same_source and recorded_hash != _version_1_hash_of_tasks(request, facts[name]):
                facts[HASH + name] = recorded_hash

        unrecorded = ["train.keep_checkpoints"] if "train.keep_checkpoints" not in stored else []
        if request.load_tasks(request.settings.run.curriculum).width:
            unrecorded.append("env.task_size")  # Such tasks set it when a run begins, whatever was recorded.
        facts |= {name: UNKNOWN for name in unrecorded if name in facts}

        code = [label_of(name) for name in (f"{HASH}agent", f"{HASH}run.learner") if name in facts]
        if code:
            log.warning("The earlier runs did not record %s, so an edit since then cannot be seen.", " or ".join(code))
        return facts


def with_recorded_edits(request: TrainingRequest, stored: Mapping[str, Any]) -> TrainingRequest:
    """Return the request of one run, with the harmless edits of a record that `checked_against` returned.

    The run declares none of its own, so an edit that is made while the experiment trains is never waved through.
    """
    edits = _Record.model_validate(stored).harmless_edits
    return replace(request, options=replace(request.options, harmless_edit=None, declared_edits=edits))


def _version_1_hash_of_tasks(request: TrainingRequest, source: str) -> str:
    goals = [(task_prompt(task), float(task.weight), task.category) for task in request.load_tasks(source).tasks]
    return hashlib.sha256(json.dumps(goals).encode()).hexdigest()[:_VERSION_1_HASH_LENGTH]
