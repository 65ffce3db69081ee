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
from reinforcement_learning.run_files import model_files

log = logging.getLogger(__name__)


def spread_over(files: Sequence[Path], count: int) -> list[Path]:
    """Up to `count` of them, evenly spaced, and ending with the last."""
    count = min(count, len(files))
    return [files[math.ceil(len(files) * part / count) - 1] for part in range(1, count + 1)]


def evaluate_folders(
    request: EvaluationRequest, folders: Sequence[Path], checkpoints: int | None = None, progress: Progress = unwatched
) -> int:
    """Like `evaluate`, with `folders` in place of the request's own: one folder of policies, or runs and their folders.

    Each run plays its last policy file, or `checkpoints` of them. Results that a run already has are not played again.
    """
    if not (runs := runs_to_compare(folders)):
        if checkpoints:
            raise UserError(f"--checkpoints is for a folder of runs. Leave it out: all of {folders[0]} is played.")
        return evaluate(replace(request, folder=folders[0]), progress)
    if request.mode != "pve":
        raise UserError(
            "Runs are compared in pve, where one's score does not depend on the others. "
            "For pvp, copy their policy files into one folder."
        )
    if request.yardsticks:
        raise UserError("A yardstick has no training seeds to compare. Evaluate it in an empty folder of its own.")
    if not any(map(model_files, runs)):
        raise UserError(f"No run in {folders[0]} has a policy file yet. Train for longer.")
    for number, run in enumerate(runs, 1):
        if not (files := spread_over(model_files(run), checkpoints or 1)):
            log.warning("%s has no policy file yet, and is passed over.", run)
            continue
        log.info("Run %d of %d: %s", number, len(runs), run)
        own = replace(request, folder=run, policies={file.stem: file for file in files}, keep_results=True)
        if stopped := evaluate(own, progress):
            return stopped
    return 0
