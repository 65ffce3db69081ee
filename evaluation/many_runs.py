"""Evaluating several training runs in the same way, each into its own folder."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evaluation.request import EvaluationRequest
from evaluation.run_folders import runs_to_compare
from evaluation.running import Progress, evaluate, no_progress_bar
from nmmo_common.errors import UserError
from reinforcement_learning.runs.run_files import model_files

log = logging.getLogger(__name__)


def spread_over(files: Sequence[Path], count: int) -> list[Path]:
    """Return up to `count` of the files, evenly spaced and ending with the last one."""
    count = min(count, len(files))
    indices = [math.ceil(len(files) * part / count) - 1 for part in range(1, count + 1)]
    return [files[index] for index in indices]


def run_requests(request: EvaluationRequest, runs: Sequence[Path], checkpoints: int | None) -> list[EvaluationRequest]:
    """Return a copy of `request` for each training run that has a policy file.

    Each run plays its last policy file, or `checkpoints` evenly spaced ones. It keeps the results that it already has.
    """
    if request.mode != "pve":
        raise UserError(
            "Runs are compared in pve, where one's score does not depend on the others. "
            "For pvp, copy their policy files into one folder."
        )
    if request.yardsticks:
        raise UserError("A yardstick has no training seeds to compare. Evaluate it in an empty folder of its own.")
    if not any(model_files(run) for run in runs):
        raise UserError(f"No run in {runs[0].parent} has a policy file yet. Train for longer.")

    requests = []
    for run in runs:
        files = spread_over(model_files(run), checkpoints or 1)
        if not files:
            log.warning("%s has no policy file yet, and is passed over.", run)
            continue
        policies = {file.stem: file for file in files}
        requests.append(replace(request, folder=run, policies=policies, keep_results=True))
    return requests


def folder_requests(
    request: EvaluationRequest, folders: Sequence[Path], checkpoints: int | None = None
) -> list[EvaluationRequest]:
    """Return the requests that evaluate `folders` in place of the request's own folder.

    `folders` is either one folder of policies, or any number of runs and folders of runs.
    """
    runs = runs_to_compare(folders)
    if runs:
        return run_requests(request, runs, checkpoints)
    if checkpoints:
        raise UserError(f"--checkpoints is for a folder of runs. Leave it out: all of {folders[0]} is played.")
    return [replace(request, folder=folders[0])]


def evaluate_all(requests: Sequence[EvaluationRequest], progress: Progress = no_progress_bar) -> int:
    """Evaluate the requests one after another. Return 0, or 128 plus the number of a signal that stopped them."""
    for number, request in enumerate(requests, 1):
        if request.keep_results:  # Only the requests of training runs set this.
            log.info("Run %d of %d: %s", number, len(requests), request.folder)
        exit_code = evaluate(request, progress)
        if exit_code:
            return exit_code
    return 0
