"""From settings to an evaluation, for the command line and the Python API alike."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent_zoo.core.policies.policy_file import read_policy_bytes
from evaluation.many_runs import evaluate_all
from evaluation.request import EvaluationRequest
from evaluation.settings import EvaluationMode
from nmmo_common.errors import UserError
from nmmo_lab.config.games import game_of, note_training_game
from nmmo_lab.config.request import play_settings
from nmmo_lab.config.settings import Layer
from nmmo_lab.progress import progress_bar
from reinforcement_learning.hardware.devices import own_torch_settings

EVALUATIONS_FOLDER = Path("evaluations")


def evaluation_request(
    folder: Path | None, mode: EvaluationMode, config: Path | None, given: Layer, **fields: Any
) -> EvaluationRequest:
    """`given` overrides the file `config`, and `fields` are the request's own. With no `folder`, choose one later."""
    settings = play_settings(config, given, fields.get("agent_sources", ()))
    return EvaluationRequest(
        folder=folder or EVALUATIONS_FOLDER,
        mode=mode,
        env=game_of(config, given, mode, folder),
        engine=settings.run.engine,
        vectorization=settings.run.vectorization,
        device=settings.train.device,
        worker_timeout=settings.run.worker_timeout,
        **fields,
    )


def with_results_in(folder: Path | None, request: EvaluationRequest, policies: Mapping[str, Path]) -> EvaluationRequest:
    """The request for these files. With no `folder`, it gets one that only the same request would get again."""
    if not policies and not request.yardsticks:
        raise UserError("There is nothing to evaluate. Give at least one policy file or yardstick.")
    if folders := [file for file in policies.values() if file.is_dir()]:
        raise UserError(f"{folders[0]} is a folder. Give it alone, or list the policy files in it.")
    hashes = {name: hashlib.sha256(read_policy_bytes(file)).hexdigest() for name, file in policies.items()}
    for run in {file.parent for file in policies.values()} - {request.folder}:
        note_training_game(run, request.game)
    if folder is None:
        mark = hashlib.sha256(repr((request, hashes)).encode()).hexdigest()[:10]
        folder = EVALUATIONS_FOLDER / f"{request.mode}_{mark}"
    folder.mkdir(parents=True, exist_ok=True)
    return replace(request, folder=folder, policies=policies)


def run_evaluations(requests: Sequence[EvaluationRequest], quiet: bool = False) -> int:
    """Returns 0, or 128 plus the number of a signal that stopped them."""
    try:
        with own_torch_settings():
            return evaluate_all(requests) if quiet else evaluate_all(requests, progress_bar)
    finally:
        if requests[0].folder.parent == EVALUATIONS_FOLDER and requests[0].policies is not None:
            with suppress(OSError):  # it is empty only if the evaluation was refused
                requests[0].folder.rmdir()
