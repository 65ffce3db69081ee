"""Evaluation during training, which plays a copy of a policy file in a process of its own."""

import logging
import shutil
import sys
import tempfile
from dataclasses import replace
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

import torch

from agent_zoo.core.policies.policy import Policy
from evaluation.formats.provenance import Provenance, changed_goals
from evaluation.request import EvaluationRequest
from evaluation.settings import OPPONENT, contests_of, task_game_of
from nmmo_common.errors import UserError
from nmmo_common.partial_files import is_disk_full
from nmmo_lab.config.request import TrainingRequest
from nmmo_sim.vector.process_workers import kill_child, start_child

log = logging.getLogger(__name__)

_OUTPUT_FILE = "output.txt"  # All that the child process prints goes to this file in its folder.


class _Job(NamedTuple):
    """A policy file to evaluate, and what its line of results says besides the scores."""

    policy_file: Path
    facts: dict[str, Any]


class _RunningJob(NamedTuple):
    job: _Job
    process: BaseProcess
    folder: Path  # A temporary folder, with the copy of the policy file and the results.


class BackgroundEvaluator:
    """An evaluator of a run's policy files, one at a time. The run waits for it only after its last update.

    If it falls behind, it passes over all but the newest policy file that is waiting.

    Attributes:
        curriculum: The tasks on which the policies are evaluated.
    """

    def __init__(self, request: TrainingRequest, policy: Policy) -> None:
        settings = request.settings
        # A run that has contests is judged by them alone. Any other has None here, and is judged on tasks.
        self._contests = contests_of(settings.env)
        has_own_tasks = settings.train.eval_tasks != "heldout"
        if self._contests:
            log.info(
                "Evaluations play %s against %s, and the best policy is by win rate.", self._contests.game, OPPONENT
            )
            if has_own_tasks:
                log.info("These settings have no effect here: train.eval_tasks.")

        self._request = EvaluationRequest(
            folder=Path(),  # Each job replaces this with its own.
            mode="pve",
            episodes=settings.train.eval_episodes,
            tasks=settings.train.eval_tasks if has_own_tasks and not self._contests else None,
            env=self._contests or task_game_of(settings.env),
            agent_sources=request.options.agent_sources,
            allow_import=request.options.allow_import,
            engine=settings.run.engine,
            vectorization="serial",
            device="cpu",
        )
        self.curriculum = request.load_tasks(self._request.task_set).for_games(self._request.game)
        # If the policy cannot read these tasks, this refuses the run at its start, and not hours into it.
        self.curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)
        # The child compares this with one that it reads from a file, so it takes the same trip through JSON.
        expected = Provenance.of("pve", {}, self.curriculum.tasks, self._request.game)
        self._expected = Provenance.model_validate_json(expected.model_dump_json())
        self._agent_code = policy.agent.code
        self._running: _RunningJob | None = None
        self._waiting: _Job | None = None

    @property
    def busy_with(self) -> list[Path]:
        """The policy files that are being evaluated, or are waiting to be."""
        files = []
        if self._running:
            files.append(self._running.job.policy_file)
        if self._waiting:
            files.append(self._waiting.policy_file)
        return files

    def submit(self, policy_file: Path, facts: dict[str, Any]) -> None:
        """Have a policy file evaluated. Its line of results will begin with `facts`."""
        if policy_file not in self.busy_with:
            self._waiting = _Job(policy_file, facts)
            self._start_next()

    def results(self) -> list[dict[str, Any]]:
        """Return the line of results of an evaluation that has ended, if there is one, and start the next."""
        if not self._running or self._running.process.is_alive():
            return []
        job, process, folder = self._running
        lines = []
        if process.exitcode == 0:
            lines.append(job.facts | {"policy": job.policy_file.name} | self._scores_in(folder))
        else:
            reason = _last_output_line(folder)
            log.warning("Evaluating %s failed with exit code %s. %s", job.policy_file.name, process.exitcode, reason)
        self.close()
        self._start_next()
        return lines

    def close(self) -> None:
        """End the running evaluation, if there is one, and delete its folder."""
        if self._running:
            kill_child(self._running.process)
            shutil.rmtree(self._running.folder)
            self._running = None

    def _start_next(self) -> None:
        if self._running or not self._waiting:
            return
        job = self._waiting
        self._waiting = None
        try:
            folder = _temporary_folder_with(job.policy_file)
        except OSError as error:
            if not is_disk_full(error):
                raise
            # The run's own disk may have room, so the run goes on.
            log.warning("%s is not evaluated. %s: %s.", job.policy_file.name, tempfile.gettempdir(), error.strerror)
            return
        process = start_child(_evaluate, replace(self._request, folder=folder), self._expected, self._agent_code)
        self._running = _RunningJob(job, process, folder)

    def _scores_in(self, folder: Path) -> dict[str, float]:
        from analysis.statistics.scores import headline_figures, headline_wins

        if self._contests:
            game_weights = {setup.game.name: setup.weight for setup in self._contests.setups}
            return headline_wins(folder, game_weights)
        return headline_figures(folder)


def _temporary_folder_with(policy_file: Path) -> Path:
    """Return a new temporary folder that holds a copy of a policy file."""
    folder = Path(tempfile.mkdtemp(prefix="nmmo-lab-evaluation-"))
    try:
        shutil.copy(policy_file, folder)
    except OSError:
        shutil.rmtree(folder)
        raise
    return folder


def _last_output_line(folder: Path) -> str:
    output = folder / _OUTPUT_FILE
    lines = output.read_text().splitlines() if output.exists() else []
    return lines[-1] if lines else ""


def _evaluate(request: EvaluationRequest, expected: Provenance, agent_code: str | None) -> None:
    """Run an evaluation in the child process, and exit with a message if it fails or what it plays was edited."""
    from evaluation.formats.episode_files import read_episodes
    from evaluation.formats.result_files import episodes_path
    from evaluation.running import evaluate

    torch.set_num_threads(1)
    sys.stdout = sys.stderr = (request.folder / _OUTPUT_FILE).open("w", buffering=1)
    try:
        exit_code = evaluate(request)
        if exit_code:
            sys.exit(exit_code)
        actual = read_episodes(episodes_path(request.result_files[0])).provenance
    except UserError as error:
        sys.exit(str(error))
    assert actual
    if any(code != agent_code for code in (actual.agent_code or {}).values()):
        sys.exit("The agent's code is not what the run trains with, so its score cannot be compared. Put it back.")
    if changed_goals(actual, expected) or actual.sampling_weights != expected.sampling_weights:
        sys.exit(f"{request.task_set} has changed, so its score cannot be compared. Put it back, or restart the run.")
