"""Checking that a sweep is continued as it began, against what its Optuna study has recorded.

The caller holds the study's lock, since these functions also write the record.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmmo_common.errors import UserError
from nmmo_lab.config.files import CONFIG_FILE, read_config
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.experiments.conditions import Conditions, with_recorded_edits
from nmmo_lab.experiments.setting_names import values_by_name
from nmmo_lab.experiments.sweeps.space import SearchSpace
from nmmo_lab.experiments.sweeps.trials import trial_folder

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
        self._conditions = Conditions(request, varied=space.parameters)
        self._refusal = f"New trials could not be compared with those in {folder}"
        self._record: dict[str, Any] = {}

    def record_in(self, study: Any, started_trials: Sequence[Any]) -> None:
        """Write all this into an Optuna study, or raise a `UserError` if it conflicts with what is there."""
        self._record_search(study)
        recorded = study.user_attrs.get("conditions")
        earlier = (recorded or self._settings_of_a_trial(started_trials)) if started_trials else None
        self._record = self._conditions.checked_against(earlier, self._refusal)
        if self._record != recorded:
            study.set_user_attr("conditions", self._record)

    def request_for_next_trial(self) -> TrainingRequest:
        """Return what holds for all trials, or raise a `UserError` if a file has been edited since `record_in`."""
        request = with_recorded_edits(self._request, self._record)
        Conditions(request, varied=self._space.parameters).checked_against(self._record, self._refusal)
        return request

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

    def _settings_of_a_trial(self, trials: Sequence[Any]) -> dict[str, Any] | None:
        """Return the settings in a trial's config file, for a sweep that did not record its conditions."""
        for trial in trials:
            path = trial_folder(self._folder, trial.number) / CONFIG_FILE
            if path.is_file():
                log.info("This sweep did not record its tasks' goals, so only its settings can be checked.")
                return values_by_name(read_config(path).general)
        log.info("This sweep did not record its fixed settings, so they cannot be checked.")
        return None
