"""Checking that a sweep is continued as it began, against what its Optuna study has recorded.

The caller holds the study's lock, since these functions also write the record.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nmmo_common.errors import UserError
from nmmo_lab.config.files import CONFIG_FILE, read_config
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.experiments.conditions import changed_conditions, conditions_of, fixed_settings
from nmmo_lab.experiments.sweeps.space import SearchSpace
from nmmo_lab.experiments.sweeps.trials import trial_folder, trial_request

log = logging.getLogger(__name__)

SWEEP_VERSION = 1


class SweepConditions:
    """What a worker's command says about a sweep: what is searched, and what all trials have in common.

    Building one hashes the files that the settings name. That can be slow, so it is done before the lock is taken.
    """

    def __init__(self, request: TrainingRequest, space: SearchSpace, folder: Path) -> None:
        self._request = request
        self._space = space
        self._folder = folder
        self._conditions = conditions_of(request, varied=space.parameters)

    def record_in(self, study: Any, started_trials: Sequence[Any]) -> None:
        """Write all this into an Optuna study, or raise a `UserError` if it conflicts with what is there."""
        self._record_search(study)
        recorded = study.user_attrs.get("conditions") or {}
        if started_trials:
            self._require_unchanged(recorded, started_trials)
        merged = recorded | self._conditions
        if merged != recorded:
            study.set_user_attr("conditions", merged)

    def _record_search(self, study: Any) -> None:
        """Record the agent, the metric and the parameters, which may never change, and the description, which may."""
        space = self._space
        # `mu` and `sigma` are stored only if they were given, since a sweep from before normal distributions has none.
        parameters = {
            name: parameter.model_dump(mode="json", exclude={"mu", "sigma"} - parameter.model_fields_set)
            for name, parameter in space.parameters.items()
        }
        search = {
            "version": SWEEP_VERSION,
            "agent": self._request.settings.agent.name,
            "metric": space.metric.model_dump(),
            "parameters": parameters,
        }
        for key, value in search.items():
            if key not in study.user_attrs:
                study.set_user_attr(key, value)
            elif study.user_attrs[key] != value:
                raise UserError(
                    f"The sweep in {self._folder} has another `{key}`. Put that back, or choose another -n."
                )
        if space.description and study.user_attrs.get("description") != space.description:
            study.set_user_attr("description", space.description)

    def _require_unchanged(self, recorded: Mapping[str, Any], started_trials: Sequence[Any]) -> None:
        if recorded:
            changes = changed_conditions(recorded, self._conditions)
        else:
            changes = self._changes_since_a_trial(started_trials)
        if changes:
            raise UserError(
                f"New trials could not be compared with those in {self._folder}: {'; '.join(changes)}. "
                "Put that back, or choose another -n."
            )

    def _changes_since_a_trial(self, trials: Sequence[Any]) -> list[str]:
        """Return the settings that differ from a trial's config file, for a sweep that recorded no conditions."""
        for trial in trials:
            run = trial_folder(self._folder, trial.number)
            if not (run / CONFIG_FILE).is_file():
                continue
            log.info("This sweep did not record its tasks' goals, so only its settings can be checked.")
            request = trial_request(self._request, trial.user_attrs["settings"], run)
            # A task file with vectors sets env.task_size when the run begins, whatever the request says.
            has_vectors = bool(request.load_tasks(request.settings.run.curriculum).width)
            ignored = ["env.task_size"] if has_vectors else []
            before = fixed_settings(read_config(run / CONFIG_FILE).general, ignored)
            now = fixed_settings(request.settings.as_layer(), ignored)
            return changed_conditions(before, now)
        log.info("This sweep did not record its fixed settings, so they cannot be checked.")
        return []
