"""From settings to an evaluation, for the command line and the Python API alike."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent_zoo.core.players.naming import is_own_player
from agent_zoo.core.players.own.code import PlayerCode
from agent_zoo.core.policies.builtin import is_builtin
from agent_zoo.core.policies.policy_file import load_policy, read_policy_bytes
from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import load_curriculum
from curriculum_generation.identity import tasks_hash
from evaluation.many_runs import evaluate_all
from evaluation.protocol.seats import mark_of_seats
from evaluation.request import EvaluationRequest
from evaluation.settings import EvaluationMode
from nmmo_common.errors import UserError
from nmmo_lab.config.play import play_env, play_settings, warn_of_other_training_game
from nmmo_lab.config.settings import Layer
from nmmo_lab.progress import progress_bar
from reinforcement_learning.hardware.devices import own_torch_settings

EVALUATIONS_FOLDER = Path("evaluations")  # Results go under here if the caller names no folder for them.


def evaluation_request(
    folder: Path | None, mode: EvaluationMode, config: Path | None, flags: Layer, **fields: Any
) -> EvaluationRequest:
    """Return an evaluation's request, with its game and its hardware taken from settings.

    Args:
        folder: The folder of policies. If there is none, `with_results_in` must give the request one afterwards.
        mode: "pve" or "pvp".
        config: A config file, if one was named.
        flags: The settings that were typed or passed, which override the file.
        **fields: The other fields of `EvaluationRequest`.
    """
    settings = play_settings(config, flags, fields.get("agent_sources", ()))
    return EvaluationRequest(
        folder=folder or EVALUATIONS_FOLDER,
        mode=mode,
        env=play_env(config, flags, mode, folder, fields.get("allow_import", ())),
        engine=settings.run.engine,
        vectorization=settings.run.vectorization,
        device=settings.train.device,
        worker_timeout=settings.run.worker_timeout,
        **fields,
    )


def with_results_in(folder: Path | None, request: EvaluationRequest, policies: Mapping[str, Path]) -> EvaluationRequest:
    """Return a copy of `request` that plays these policy files, and make the folder for its results.

    If no folder is given, its name is a hash of the request, the files, and the user's own code and tasks. So the
    same call finds its unfinished evaluation again, and no other call overwrites its results.
    """
    if not policies and not request.yardsticks and not request.seats:
        raise UserError("There is nothing to evaluate. Give at least one policy file or yardstick.")
    for file in policies.values():
        if file.is_dir():
            raise UserError(f"{file} is a folder. Give it alone, or list the policy files in it.")
    hashes = {name: hashlib.sha256(read_policy_bytes(file)).hexdigest() for name, file in policies.items()}

    # `evaluation_request` has already looked at the request's own folder.
    source_folders = {file.parent for file in policies.values() if not is_builtin(file)}
    for source_folder in source_folders - {request.folder}:
        warn_of_other_training_game(source_folder, request.game)

    if folder is None:
        identity = (request, hashes, *_own_code_and_tasks(request, policies.values()))
        if request.seats:
            identity += (mark_of_seats(request.seats),)
        request_hash = hashlib.sha256(repr(identity).encode()).hexdigest()[:10]
        folder = EVALUATIONS_FOLDER / f"{request.mode}_{request_hash}"
    folder.mkdir(parents=True, exist_ok=True)
    return replace(request, folder=folder, policies=policies)


def _own_code_and_tasks(request: EvaluationRequest, files: Iterable[Path]) -> list[str]:
    """Return the hashes of the agents, the players and the tasks, apart from those that come with nmmo-lab."""
    hashes = [load_policy(file, request.agent_sources).agent.code for file in files]
    own_tasks = []
    if request.task_set not in BUILTIN_SETS:
        curriculum = load_curriculum(request.task_set, request.allow_import)
        own_tasks = curriculum.tasks
        hashes.append(tasks_hash(curriculum))
    hashes += [PlayerCode.load(source, own_tasks).version for source in request.yardsticks if is_own_player(source)]
    return [value for value in hashes if value]


def run_evaluations(requests: Sequence[EvaluationRequest], quiet: bool = False) -> int:
    """Run evaluations one after another. Return 0, or 128 plus the number of a signal that stopped them."""
    try:
        with own_torch_settings():
            return evaluate_all(requests) if quiet else evaluate_all(requests, progress_bar)
    finally:
        _remove_unused_folder(requests[0])


def _remove_unused_folder(request: EvaluationRequest) -> None:
    """Remove the folder that `with_results_in` made, if it is empty because the evaluation was refused."""
    if request.folder.parent == EVALUATIONS_FOLDER and request.policies is not None:
        with suppress(OSError):
            request.folder.rmdir()
