"""What a run writes as it goes: its state, its policy files, their evaluations, and which of them it keeps."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Protocol

from nmmo_common.errors import UserError
from reinforcement_learning.runs.best_policy import BestPolicy, mean_progress
from reinforcement_learning.runs.callbacks import Callbacks
from reinforcement_learning.runs.run_files import EVALUATIONS_FILE, TASK_METRICS_FILE
from reinforcement_learning.runs.run_folder import RunFolder
from reinforcement_learning.trainer import Trainer


class Evaluator(Protocol):
    """Scores policy files elsewhere, while training goes on."""

    @property
    def busy_with(self) -> Collection[Path]: ...

    def submit(self, policy_file: Path, facts: dict[str, Any]) -> None: ...

    def results(self) -> list[dict[str, Any]]:
        """Those that are new: the facts that were submitted, and a `score`."""


def checkpoint_is_due(trainer: Trainer) -> bool:
    intervals = (trainer.settings.checkpoint_interval, trainer.settings.eval_interval)
    return any(interval and trainer.updates % interval == 0 for interval in intervals)


class Checkpoints:
    def __init__(
        self,
        trainer: Trainer,
        run: RunFolder,
        callbacks: Callbacks,
        evaluator: Evaluator | None,
        best: BestPolicy | None = None,
    ) -> None:
        self._trainer, self._run, self._callbacks, self._evaluator = trainer, run, callbacks, evaluator
        self._settings = trainer.settings
        self._best = best or BestPolicy(run, bool(self._settings.eval_interval))
        self._scores = self._best.scores

    def past_selves(self) -> list[str]:
        """The regular checkpoints. Those written on stopping would make a continued run differ."""
        if not self._run.models():  # the first opponent is the learner as it starts
            self._run.save_model(self._trainer.policy, self._trainer.updates)
        return [str(path) for path in self._regular() or self._run.models()]

    def _regular(self) -> list[Path]:
        updates = range(0, self._trainer.updates + 1, self._settings.checkpoint_interval)
        latest = updates[-(self._settings.keep_checkpoints or len(updates)) :]
        return [path for path in map(self._run.model_path, latest) if path.exists()]

    def save(self, with_model: bool, last: bool = False) -> None:
        """Every rank calls this."""
        trainer = self._trainer
        results = trainer.task_results.drain() if with_model else {}
        state, seated = trainer.state_dict(), trainer.ranks.all_gather(trainer.seats.sources)
        trainer.ranks.run_on_leader(lambda: self._write(state, results, with_model, last, set().union(*seated)))

    def _write(self, state: dict[str, Any], results: dict[str, Any], model: bool, last: bool, seated: set[str]) -> None:
        run, update = self._run, self._trainer.updates
        try:
            if results:
                run.append(TASK_METRICS_FILE, line := {"update": update, **results})
                self._callbacks.tell("on_task_results", line)
                if not self._settings.eval_interval:
                    self._scores[update] = mean_progress(line)
            # The state goes first: a policy file is never ahead of what can be continued.
            run.save_state(state)
            if model:
                run.save_model(self._trainer.policy, update)
        except OSError as error:
            raise UserError(cannot_write(run, error)) from error
        if model:
            self._callbacks.tell("on_checkpoint", run.model_path(update))
            self.evaluate_latest(last)
            self.tidy(seated)

    def evaluate_latest(self, last: bool) -> None:
        trainer, interval = self._trainer, self._settings.eval_interval
        path, due = self._run.model_path(trainer.updates), last or (interval and trainer.updates % interval == 0)
        if self._evaluator and due and trainer.updates and path.exists() and trainer.updates not in self._scores:
            self._evaluator.submit(path, {"update": trainer.updates, "agent_step": trainer.agent_steps})

    def note_evaluations(self) -> bool:
        """Whether more are to come."""
        for result in self._evaluator.results() if self._evaluator else ():
            self._run.append(EVALUATIONS_FILE, result)
            self._scores[result["update"]] = result["score"]
            self._callbacks.tell("on_evaluation", result)
            self._best.note()
        return bool(self._evaluator and self._evaluator.busy_with)

    def tidy(self, seated: Collection[str]) -> None:
        best, keep = self._best.note(), self._settings.keep_checkpoints
        if keep:
            needed = {*best, *map(Path, seated), *(self._evaluator.busy_with if self._evaluator else ())}
            needed.update(self._regular() if self._trainer.seats.num_opponents else ())
            for path in self._run.models()[:-keep]:
                if path not in needed:
                    path.unlink()


def cannot_write(run: RunFolder, error: OSError) -> str:
    return (
        f"Cannot write in {run.path}: {error.strerror}. The last checkpoint is untouched: make room, "
        "and the same command continues from it."
    )
