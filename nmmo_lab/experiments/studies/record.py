"""`study.json`, which records the conditions under which each of a study's combinations began."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from nmmo_common.errors import UserError
from nmmo_common.files import require_small, write_text
from nmmo_lab.experiments.conditions import changed_conditions, conditions_of
from nmmo_lab.experiments.studies.plan import Plan
from reinforcement_learning.runs.run_files import STATE_FILE

STUDY_FILE = "study.json"
STUDY_VERSION = 1
_MAX_MEGABYTES = 64


def record_conditions(plan: Plan) -> None:
    """Write down the conditions of each of the plan's combinations, beside those of any earlier ones.

    It is refused if a combination has runs that began under other conditions, since its seeds would then be unlike.
    """
    planned = {
        name: {"agent": request.settings.agent.name, **conditions_of(request, varied=["train.seed"])}
        for name, request in plan.requests.items()
    }
    plan.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(plan.folder / ".study.lock"):
        recorded = _read_conditions(plan.folder / STUDY_FILE)
        for name, conditions in planned.items():
            has_begun = any(plan.folder.glob(f"{name}seed=*/{STATE_FILE}"))
            changes = changed_conditions(recorded.get(name, {}), conditions)
            if has_begun and changes:
                raise UserError(
                    f"The runs in {plan.folder} began with other settings: {'; '.join(changes)}. "
                    "Put that back, or choose another name."
                )
        content = {"version": STUDY_VERSION, "conditions": recorded | planned}
        write_text(plan.folder / STUDY_FILE, json.dumps(content) + "\n")


def _read_conditions(path: Path) -> dict[str, dict[str, Any]]:
    """Return the recorded conditions, by the name of their combination."""
    if not path.exists():
        return {}
    require_small(path, _MAX_MEGABYTES, "a study's record")
    try:
        content = json.loads(path.read_bytes())
        version = content["version"]
        if version != STUDY_VERSION:
            raise UserError(f"{path} has version {version}, and this nmmo-lab reads up to {STUDY_VERSION}. Upgrade it.")
        return {name: dict(conditions) for name, conditions in content["conditions"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged. Delete it, and the study goes on without checking its settings.") from None
