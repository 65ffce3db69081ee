"""`study.json`, which records the conditions under which each of a study's combinations began."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from nmmo_common.errors import UserError
from nmmo_common.files import require_small, write_text
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.experiments.conditions import Conditions, with_recorded_edits
from nmmo_lab.experiments.studies.plan import Plan, PlannedRun
from reinforcement_learning.history.grouping import group_alike
from reinforcement_learning.runs.run_files import STATE_FILE

STUDY_FILE = "study.json"
STUDY_VERSION = 2
_MAX_MEGABYTES = 64


def record_conditions(plan: Plan) -> None:
    """Write down the conditions of each of the plan's combinations, beside those of any earlier ones.

    It is refused if a combination has runs that began under other conditions, since its seeds would then be unlike.
    """
    planned = {name: _conditions_of(request) for name, request in plan.requests.items()}
    names = list(planned)
    for first, *others in group_alike([conditions.facts for conditions in planned.values()]):
        if others:  # The plan could not tell, since their files differ in name alone.
            raise UserError(
                f"{names[first].rstrip(',')} and {names[others[0]].rstrip(',')} would train alike. "
                "Remove one, or vary a setting of learning."
            )

    plan.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(plan.folder / ".study.lock"):
        recorded = _read_conditions(plan.folder / STUDY_FILE)
        for name, conditions in planned.items():
            has_begun = any(plan.folder.glob(f"{name}seed=*/{STATE_FILE}"))
            earlier = recorded.get(name) if has_begun else None
            recorded[name] = conditions.checked_against(earlier, f"The runs in {plan.folder} began otherwise")
        write_text(plan.folder / STUDY_FILE, json.dumps({"version": STUDY_VERSION, "conditions": recorded}) + "\n")


def checked_request(run: PlannedRun) -> TrainingRequest:
    """Return a run's request, or raise a `UserError` if it would not train as its study has recorded.

    A study can take days, in which its files may be edited, or one of its runs be continued with other settings.
    """
    request = run.spec.request()
    recorded = _read_conditions(run.path.with_name(STUDY_FILE)).get(run.combination)
    if recorded is None:
        raise UserError(f"{run.path.with_name(STUDY_FILE)} has gone since the study began. Run the study again.")
    request = with_recorded_edits(request, recorded)
    _conditions_of(request).checked_against(recorded, f"{run.path.name} would be unlike the study's other runs")
    return request


def _conditions_of(request: TrainingRequest) -> Conditions:
    return Conditions(request, varied=["train.seed"], with_measurement=False)


def _read_conditions(path: Path) -> dict[str, dict[str, Any]]:
    """Return the recorded conditions, by the name of their combination."""
    if not path.exists():
        return {}
    require_small(path, _MAX_MEGABYTES, "a study's record")
    try:
        content = json.loads(path.read_bytes())
        version = content["version"]
        if version not in range(1, STUDY_VERSION + 1):
            raise UserError(f"{path} has version {version}, and this nmmo-lab reads up to {STUDY_VERSION}. Upgrade it.")
        return {name: dict(conditions) for name, conditions in content["conditions"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged. Delete it, and the study goes on without checking its settings.") from None
