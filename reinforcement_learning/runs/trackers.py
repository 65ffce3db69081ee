"""Copies of a run's metrics for Weights & Biases and TensorBoard. The run's own files are always written too."""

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
from reinforcement_learning.populations.metrics import of_population
from reinforcement_learning.runs.callbacks import Callback
from reinforcement_learning.runs.run_files import WANDB_FILE

log = logging.getLogger(__name__)

# How long W&B may take to start, to upload a finished run, and to upload one that was stopped
_START_SECONDS = 30
_FINISH_SECONDS = 120
_HURRIED_SECONDS = 10


def wandb_is_set_up() -> bool:
    """Return whether W&B is installed, and is either logged in or offline.

    wandb itself is asked, since it knows its own hosts, settings files and credentials. This contacts no server.
    """
    if os.environ.get("WANDB_MODE") == "disabled" or importlib.util.find_spec("wandb") is None:
        return False
    wandb = import_extra("wandb", "tracking")
    from wandb.sdk import wandb_setup
    from wandb.sdk.lib import wbauth

    try:
        settings = wandb_setup.singleton().settings
        if settings.mode == "disabled":
            return False
        if settings.mode in ("offline", "dryrun"):
            return True
        return wbauth.authenticate_session(host=settings.base_url, source="nmmo-lab", prompt=False) is not None
    except (wandb.Error, ValueError):  # It is set up wrongly, which starting the run will report.
        return True


class _Tracker(Callback):
    """A callback that logs a run's numbers against its agent steps."""

    _agent_step = 0  # that of the latest update

    def _log(self, figures: dict[str, float], step: int) -> None:
        raise NotImplementedError

    def on_update(self, metrics: dict[str, Any]) -> None:
        self._agent_step = metrics["agent_step"]
        self._log(_flat_numbers(metrics), self._agent_step)

    def on_task_results(self, results: dict[str, Any]) -> None:
        progress = {key: value for key, value in _flat_numbers(results).items() if key.endswith("/max_progress")}
        self._log(_named_for_population(progress, results), self._agent_step)

    def on_evaluation(self, result: dict[str, Any]) -> None:
        # An evaluation ends some updates after its policy file was written, so it brings its own step.
        figures = {f"eval/{key}": value for key, value in _flat_numbers(result).items()}
        self._log(_named_for_population(figures, result), result.get("run_step", result["agent_step"]))


def _named_for_population(figures: dict[str, float], line: dict[str, Any]) -> dict[str, float]:
    """Return the figures of a line under the prefix of its population, if it has one."""
    return of_population(line["population"], figures) if "population" in line else figures


def _flat_numbers(line: dict[str, Any]) -> dict[str, float]:
    """Return the numbers in a line of a log. Those in a nested dict, such as a task's, get keys of their own."""
    flat = {key: value for key, value in line.items() if isinstance(value, int | float)}
    nested = {key: value for key, value in line.items() if isinstance(value, dict)}
    return flat | {f"{key}/{name}": value for key, figures in nested.items() for name, value in figures.items()}


class WeightsAndBiases(_Tracker):
    """Logs to one W&B run however often the run is continued, and uploads its final policy file."""

    def __init__(self, project: str | None, entity: str | None, group: str | None) -> None:
        self._destination = {
            "project": project or os.environ.get("WANDB_PROJECT", "nmmo-lab"),
            "entity": entity,
            "group": group,
        }
        self._latest_policies: dict[Path, Path] = {}  # by their folders, of which each population has one
        self._exit_code = 0

    def on_start(self, run: Path, settings: dict[str, Any]) -> None:
        self._wandb = import_extra("wandb", "tracking")
        self._run = self._wandb.init(
            id=_wandb_id_of(run),
            resume="allow",
            name=run.name,
            dir=run,
            config=settings,
            allow_val_change=True,
            settings=self._wandb.Settings(init_timeout=_START_SECONDS, console="off", quiet=True),
            **self._destination,
        )
        # W&B's own step can only go up, and a continued run may repeat a few updates.
        self._run.define_metric("*", step_metric="global_step")

    def _log(self, figures: dict[str, float], step: int) -> None:
        self._run.log(figures | {"global_step": step})

    def on_checkpoint(self, policy_file: Path) -> None:
        self._latest_policies[policy_file.parent] = policy_file

    def on_failure(self, reason: str) -> None:
        self._exit_code = 1

    def on_interrupt(self) -> None:
        # With this mark and any exit code but 0, W&B shows the run as preempted, and a sweep hands it out again.
        self._run.mark_preempting()
        self._exit_code = 1

    def on_stop(self, finished: bool) -> None:
        try:
            if finished and self._latest_policies:
                artifact = self._wandb.Artifact(f"{self._run.id}_model", type="model")
                for folder, file in self._latest_policies.items():
                    is_one_of_several = len(self._latest_policies) > 1
                    artifact.add_file(str(file), name=f"{folder.name}/{file.name}" if is_one_of_several else None)
                self._run.log_artifact(artifact)
        finally:
            self._finish_within(_FINISH_SECONDS if finished else _HURRIED_SECONDS)

    def _finish_within(self, seconds: float) -> None:
        """End the W&B run from another thread, so that a server that does not answer cannot hold up the process."""
        finishing = threading.Thread(target=self._run.finish, args=(self._exit_code,), daemon=True)
        finishing.start()
        finishing.join(seconds)
        if finishing.is_alive():
            log.warning("W&B has not finished uploading. `wandb sync` on the run's wandb folder sends the rest.")


def _wandb_id_of(run: Path) -> str:
    """Return a run's W&B id, which is chosen once and then kept in its folder."""
    file = run / WANDB_FILE
    if not file.exists():
        new_id = os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12]
        write_text(file, json.dumps({"version": 1, "id": new_id}))
    return json.loads(file.read_bytes())["id"]


class TensorBoard(_Tracker):
    """Writes TensorBoard's event files in the run's folder."""

    def __init__(self, steps_done: int) -> None:
        import_extra("tensorboard", "tracking")
        # A continued run plays its unsaved updates again, so TensorBoard must forget what those logged.
        self._first_new_step = steps_done + 1

    def on_start(self, run: Path, settings: dict[str, Any]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(run / "tensorboard"), purge_step=self._first_new_step)

    def _log(self, figures: dict[str, float], step: int) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(name, value, step)

    def on_stop(self, finished: bool) -> None:
        self._writer.close()
