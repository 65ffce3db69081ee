"""A sweep whose trials W&B's server chooses."""

import logging
import os
from pathlib import Path
from typing import Any

import yaml

from nmmo_common.errors import UserError
from nmmo_common.imports import import_extra
from nmmo_lab.config.request import Request
from nmmo_lab.sweeps.space import Space
from nmmo_lab.sweeps.trials import trial_request
from nmmo_lab.training import run_training
from reinforcement_learning.trackers import wandb_is_set_up

log = logging.getLogger(__name__)


def _for_wandb(space: Space) -> dict[str, Any]:
    parameters = {
        name: parameter.model_dump(mode="json", exclude_unset=True) for name, parameter in space.parameters.items()
    }
    return {"name": space.name, "method": space.method, "metric": space.metric.model_dump(), "parameters": parameters}


def _drawn_values() -> dict[str, Any]:
    """From the file that W&B's agent writes. Starting a run to read them would count one that does not fit."""
    content = yaml.safe_load(Path(os.environ["WANDB_SWEEP_PARAM_PATH"]).read_text())
    return {name: entry["value"] for name, entry in content.items() if isinstance(entry, dict)}


def run_wandb_sweep(request: Request, space: Space, folder: Path) -> int:
    if request.options.no_track or not wandb_is_set_up():
        raise UserError("--wandb-sweep needs W&B. Run `wandb login` and leave out --no-track, or sweep without it.")
    wandb, place = import_extra("wandb", "tracking"), request.settings.wandb
    where = {"entity": place.entity, "project": place.project or os.environ.get("WANDB_PROJECT", "nmmo-lab")}
    refusals: list[UserError] = []

    def trial() -> None:
        try:
            values = {name: value for name, value in _drawn_values().items() if name in space.parameters}
            own = trial_request(request, values, folder / f"trial_{os.environ['WANDB_RUN_ID']}")
        except UserError as error:
            log.info("Not starting this trial: %s", error)
            return
        try:
            run_training(own)
        except UserError as error:
            log.warning("The trial failed: %s", error)
            refusals.append(error)

    folder.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("WANDB_DIR", str(folder.resolve()))
    try:
        given = request.options.wandb_sweep
        sweep = wandb.sweep(_for_wandb(space), **where) if given == "new" else given
        log.info("More workers can join with --wandb-sweep %s", sweep)
        wandb.agent(sweep, trial, count=request.options.trials or space.trials, **where)
    except wandb.errors.Error as error:
        raise UserError(f"W&B refused the sweep: {' '.join(str(error).split())[:200]}") from error
    if refusals:
        raise UserError(f"{len(refusals)} trials failed. The last: {refusals[-1]}")
    return 0
