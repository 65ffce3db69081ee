"""Copies of a run's metrics for Weights & Biases and TensorBoard. The run's own files are always written."""

import importlib.util
import json
import logging
import os
import threading
import uuid
from pathlib import Path
from typing import Any

from nmmo_common.files import write_text
from nmmo_common.imports import import_extra
from reinforcement_learning.runs.callbacks import Callback
from reinforcement_learning.runs.run_files import WANDB_FILE

log = logging.getLogger(__name__)

_START_SECONDS, _FINISH_SECONDS, _HURRIED_SECONDS = 30, 120, 10


def wandb_is_set_up() -> bool:
    """wandb knows its own hosts, settings files and credentials. Asked like this, it contacts no server."""
    if os.environ.get("WANDB_MODE") == "disabled" or importlib.util.find_spec("wandb") is None:
        return False
    wandb = import_extra("wandb", "tracking")
    from wandb.sdk import wandb_setup
    from wandb.sdk.lib import wbauth

    try:
        settings = wandb_setup.singleton().settings
        if settings.mode in ("offline", "dryrun", "disabled"):
            return settings.mode != "disabled"
        return wbauth.authenticate_session(host=settings.base_url, source="nmmo-lab", prompt=False) is not None
    except (wandb.Error, ValueError):  # set up wrongly, which starting the run reports
        return True


def _numbers(line: dict[str, Any]) -> dict[str, float]:
    """Each task's figures become keys of their own."""
    flat = {key: value for key, value in line.items() if isinstance(value, int | float)}
    nested = {key: value for key, value in line.items() if isinstance(value, dict)}
    return flat | {f"{key}/{name}": value for key, figures in nested.items() for name, value in figures.items()}


class _Tracker(Callback):
    """Everything is plotted against agent steps."""

    _step = 0

    def _log(self, figures: dict[str, float], step: int) -> None:
        raise NotImplementedError

    def on_update(self, metrics: dict[str, Any]) -> None:
        self._step = metrics["agent_step"]
        self._log(_numbers(metrics), self._step)

    def on_task_results(self, results: dict[str, Any]) -> None:
        self._log({key: value for key, value in _numbers(results).items() if key.endswith("/max_progress")}, self._step)

    def on_evaluation(self, result: dict[str, Any]) -> None:
        self._log({f"eval/{key}": value for key, value in _numbers(result).items()}, result["agent_step"])


class WeightsAndBiases(_Tracker):
    _latest: Path | None = None
    _exit_code = 0

    def __init__(self, project: str | None, entity: str | None, group: str | None) -> None:
        self._place = {
            "project": project or os.environ.get("WANDB_PROJECT", "nmmo-lab"),
            "entity": entity,
            "group": group,
        }

    def on_start(self, run: Path, settings: dict[str, Any]) -> None:
        self._wandb = wandb = import_extra("wandb", "tracking")
        if not (file := run / WANDB_FILE).exists():
            write_text(file, json.dumps({"version": 1, "id": os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12]}))
        self._run = wandb.init(
            id=json.loads(file.read_bytes())["id"],
            resume="allow",
            name=run.name,
            dir=run,
            config=settings,
            allow_val_change=True,
            settings=wandb.Settings(init_timeout=_START_SECONDS, console="off", quiet=True),
            **self._place,
        )
        # Its own step only goes up, and a continued run can repeat a few updates.
        self._run.define_metric("*", step_metric="global_step")

    def _log(self, figures: dict[str, float], step: int) -> None:
        self._run.log(figures | {"global_step": step})

    def on_checkpoint(self, policy_file: Path) -> None:
        self._latest = policy_file

    def on_failure(self, reason: str) -> None:
        self._exit_code = 1

    def on_interrupt(self) -> None:
        # With any code but 0, W&B shows it as preempted, and a sweep hands it out again.
        self._run.mark_preempting()
        self._exit_code = 1

    def on_stop(self, finished: bool) -> None:
        try:
            if finished and self._latest:
                artifact = self._wandb.Artifact(f"{self._run.id}_model", type="model")
                artifact.add_file(str(self._latest))
                self._run.log_artifact(artifact)
        finally:
            self._finish(_FINISH_SECONDS if finished else _HURRIED_SECONDS)

    def _finish(self, seconds: float) -> None:
        closing = threading.Thread(target=self._run.finish, args=(self._exit_code,), daemon=True)
        closing.start()
        closing.join(seconds)
        if closing.is_alive():
            log.warning("W&B has not finished uploading. `wandb sync` on the run's wandb folder sends the rest.")


class TensorBoard(_Tracker):
    def __init__(self, steps_done: int) -> None:
        import_extra("tensorboard", "tracking")
        self._first_new_step = steps_done + 1

    def on_start(self, run: Path, settings: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(run / "tensorboard"), purge_step=self._first_new_step)

    def _log(self, figures: dict[str, float], step: int) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(name, value, step)

    def on_stop(self, finished: bool) -> None:
        self._writer.close()
