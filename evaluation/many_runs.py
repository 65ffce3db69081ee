"""Evaluating many runs alike, each into its own folder."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evaluation.request import EvaluationRequest
from evaluation.run_folders import runs_to_compare
from evaluation.running import Progress, evaluate, unwatched
from nmmo_common.errors import UserError
from reinforcement_learning.runs.run_files import model_files

log = logging.getLogger(__name__)


def spread_over(files: Sequence[Path], count: int) -> list[Path]:
    """Up to `count` of them, evenly spaced, and ending with the last."""
    count = min(count, len(files))
    return [files[math.ceil(len(files) * part / count) - 1] for part in range(1, count + 1)]


def run_requests(request: EvaluationRequest, runs: Sequence[Path], checkpoints: int | None) -> list[EvaluationRequest]:
    """Each run plays its last policy file, or `checkpoints` of them. Results that it already has are kept."""
    if request.mode != "pve":
        raise UserError(
            "Runs are compared in pve, where one's score does not depend on the others. "
            "For pvp, copy their policy files into one folder."
        )
    if request.yardsticks:
        raise UserError("A yardstick has no training seeds to compare. Evaluate it in an empty folder of its own.")
    if not any(map(model_files, runs)):
        raise UserError(f"No run in {runs[0].parent} has a policy file yet. Train for longer.")
    requests = []
    for run in runs:
        if files := spread_over(model_files(run), checkpoints or 1):
            requests.append(replace(request, folder=run, policies={f.stem: f for f in files}, keep_results=True))
        else:
            log.warning("%s has no policy file yet, and is passed over.", run)
    return requests


def folder_requests(
    request: EvaluationRequest, folders: Sequence[Path], checkpoints: int | None = None
) -> list[EvaluationRequest]:
    """With `folders` in place of the request's own: one folder of policies, or runs and their folders."""
    if runs := runs_to_compare(folders):
        return run_requests(request, runs, checkpoints)
    if checkpoints:
        raise UserError(f"--checkpoints is for a folder of runs. Leave it out: all of {folders[0]} is played.")
    return [replace(request, folder=folders[0])]


def evaluate_all(requests: Sequence[EvaluationRequest], progress: Progress = unwatched) -> int:
    """Like `evaluate`, for one after another."""
    for number, request in enumerate(requests, 1):
        if request.keep_results:
            log.info("Run %d of %d: %s", number, len(requests), request.folder)
        if stopped := evaluate(request, progress):
            return stopped
    return 0
