"""Evaluation during training: of a copy of a policy file, in a process of its own."""

import logging
import shutil
import sys
import tempfile
from dataclasses import replace
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import torch

from agent_zoo.core.policies.policy import Policy
from evaluation.formats.provenance import Provenance
from evaluation.request import EvaluationRequest
from evaluation.settings import OPPONENT, contests_of, task_game_of
from nmmo_common.errors import UserError
from nmmo_lab.config.request import TrainingRequest
from nmmo_sim.vector.process_workers import kill_child, start_child

log = logging.getLogger(__name__)

Job = tuple[Path, dict[str, Any]]
_OUTPUT = "output.txt"


def _evaluate(request: EvaluationRequest, expected: Provenance) -> None:
    from evaluation.formats.episode_files import read_episodes
    from evaluation.formats.result_files import episodes_path
    from evaluation.running import evaluate

    torch.set_num_threads(1)
    sys.stdout = sys.stderr = (request.folder / _OUTPUT).open("w", buffering=1)
    try:
        if stopped := evaluate(request):
            sys.exit(stopped)
        played = read_episodes(episodes_path(request.result_files[0])).provenance
    except UserError as error:
        sys.exit(str(error))
    if played and (played.goals, played.sampling_weights) != (expected.goals, expected.sampling_weights):
        sys.exit(f"{request.task_set} has changed, so its score cannot be compared. Put it back, or restart the run.")


class BackgroundEvaluator:
    """One at a time. If it falls behind, it passes over all but the newest policy that is waiting."""

    def __init__(self, request: TrainingRequest, policy: Policy) -> None:
        train, options = request.settings.train, request.options
        self._contests = contests = contests_of(request.settings.env)
        if contests:
            log.info("Evaluations play %s against %s, and the best policy is by win rate.", contests.game, OPPONENT)
            if train.eval_tasks != "heldout":
                log.info("These settings have no effect here: train.eval_tasks.")
        self._request = EvaluationRequest(
            folder=Path(),  # each job has its own
            mode="pve",
            episodes=train.eval_episodes,
            tasks=None if contests or train.eval_tasks == "heldout" else train.eval_tasks,
            env=contests or task_game_of(request.settings.env),
            agent_sources=[options.agent] if options.agent else [],
            allow_import=options.allow_import,
            engine=request.settings.run.engine,
            vectorization="serial",
            device="cpu",
        )
        self.curriculum = tasks = request.load_tasks(self._request.task_set).for_games(self._request.game)
        tasks.vectors(policy.task_encoder, policy.network.shape.task_width)  # a mismatch is found now, not hours in
        expected = Provenance.of("pve", {}, tasks.tasks, self._request.game)
        self._expected = Provenance.model_validate_json(expected.model_dump_json())  # as it is read from a file
        self._running: tuple[Job, BaseProcess, Path] | None = None
        self._waiting: Job | None = None

    @property
    def busy_with(self) -> list[Path]:
        return [job[0] for job in (self._running and self._running[0], self._waiting) if job]

    def submit(self, policy_file: Path, facts: dict[str, Any]) -> None:
        if policy_file not in self.busy_with:
            self._waiting = policy_file, facts
            self._start_next()

    def _start_next(self) -> None:
        if self._waiting and not self._running:
            folder = Path(tempfile.mkdtemp(prefix="nmmo-lab-evaluation-"))
            shutil.copy(self._waiting[0], folder)
            process = start_child(_evaluate, replace(self._request, folder=folder), self._expected)
            self._running, self._waiting = (self._waiting, process, folder), None

    def _figures_in(self, folder: Path) -> dict[str, float]:
        from analysis.statistics.scores import headline_figures, headline_wins

        if self._contests:
            return headline_wins(folder, {setup.game.name: setup.weight for setup in self._contests.setups})
        return headline_figures(folder)

    def results(self) -> list[dict[str, Any]]:
        if not self._running or self._running[1].is_alive():
            return []
        (policy_file, facts), process, folder = self._running
        results = []
        if process.exitcode == 0:
            results.append(facts | {"policy": policy_file.name} | self._figures_in(folder))
        else:
            said = (folder / _OUTPUT).read_text().splitlines()[-1:] if (folder / _OUTPUT).exists() else []
            log.warning("Evaluating %s failed with exit code %s. %s", policy_file.name, process.exitcode, *said or [""])
        self.close()
        self._start_next()
        return results

    def close(self) -> None:
        if self._running:
            kill_child(self._running[1])
            shutil.rmtree(self._running[2])
            self._running = None
