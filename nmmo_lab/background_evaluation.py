"""Evaluation during training: `nmmo-lab evaluate` on a copy of a policy file, in a process of its own."""

import logging
import os
import shutil
import sys
import tempfile
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from agent_zoo.policy import Policy
from nmmo_lab.config.request import Request
from nmmo_sim.processes import kill_child, start_child

log = logging.getLogger(__name__)

Job = tuple[Path, dict[str, Any]]
_OUTPUT = "output.txt"


def _evaluate(folder: str, flags: list[str]) -> None:
    import torch

    from nmmo_lab.cli import main

    torch.set_num_threads(1)
    os.environ.pop("NMMO_LAB_ERROR_FILE", None)
    sys.stdout = sys.stderr = Path(folder, _OUTPUT).open("w", buffering=1)  # noqa: SIM115
    sys.exit(main(["evaluate", folder, "pve", "--train.device=cpu", "--vectorization=serial", *flags]))


class BackgroundEvaluator:
    """One at a time. If it falls behind, it passes over all but the newest policy that is waiting."""

    def __init__(self, request: Request, policy: Policy) -> None:
        train, options = request.settings.train, request.options
        tasks = request.load_tasks(train.eval_tasks)
        tasks.vectors(policy.task_encoder, policy.network.shape.task_width)  # a mismatch is found now, not hours in
        self._flags = [f"--task-file={train.eval_tasks}", f"--num-episode={train.eval_episodes}"]
        self._flags += [
            f"--engine={request.settings.run.engine}",
            *(f"--allow-import={m}" for m in options.allow_import),
        ]
        self._flags += [f"--agent={options.agent}"] * bool(options.agent)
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
            self._running, self._waiting = (
                (self._waiting, start_child(_evaluate, str(folder), self._flags), folder),
                None,
            )

    def results(self) -> list[dict[str, Any]]:
        if not self._running or self._running[1].is_alive():
            return []
        (policy_file, facts), process, folder = self._running
        results = []
        if process.exitcode == 0:
            from analysis.scores import headline_figures

            results.append(facts | {"policy": policy_file.name} | headline_figures(folder))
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
