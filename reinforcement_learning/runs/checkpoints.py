"""What a run writes as it goes: its state, its policy files, their evaluations, and which of them it keeps."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from nmmo_common.errors import UserError
from reinforcement_learning.populations.trainer import AnyTrainer
from reinforcement_learning.runs.best_policy import BestPolicy, mean_progress
from reinforcement_learning.runs.callbacks import Callbacks
from reinforcement_learning.runs.run_files import EVALUATIONS_FILE, TASK_METRICS_FILE
from reinforcement_learning.runs.run_folder import RunFolder
from reinforcement_learning.trainer import Trainer


class Evaluator(Protocol):
    """Something that scores policy files elsewhere, while training goes on."""

    @property
    def busy_with(self) -> Collection[Path]:
        """The files that it has been given and has not yet scored."""

    def submit(self, policy_file: Path, facts: dict[str, Any]) -> None:
        """Queue a file to be scored, without waiting for it."""

    def results(self) -> list[dict[str, Any]]:
        """Return the results that are new since the last call. Each has the submitted facts, and a `score`."""


class Checkpoints:
    """Saves a trainer into its run's folder, and looks after the files of each policy that it trains.

    Args:
        trainer: The trainer.
        run: Its folder.
        policies: The files of its one policy, or those of each of its populations.
    """

    def __init__(self, trainer: AnyTrainer, run: RunFolder, policies: "Sequence[PolicyFiles]") -> None:
        self._trainer = trainer
        self._run = run
        self.policies = policies

    def save(self, with_model: bool, is_last: bool = False) -> None:
        """Save the trainer's state, and the policy files too if `with_model`. Every rank calls this.

        `is_last` says that the run ends here, so that its policies are evaluated whatever the interval.
        """
        trainer = self._trainer
        due = self.policies if with_model else ()
        task_results = [files.trainer.task_results.drain() for files in due]
        state = trainer.state_dict()
        opponents_by_rank = trainer.ranks.all_gather(trainer.seats.sources)

        def write() -> None:
            with explaining_write_errors(self._run):
                for files, results in zip(due, task_results, strict=True):
                    files.record_task_results(results)
                # The state goes first, so that no policy file is ever ahead of what can be continued.
                self._run.save_state(state)
                for files in due:
                    files.save_model()
            for files in due:
                files.announce_model(is_last)
                files.prune(set().union(*opponents_by_rank))

        trainer.ranks.run_on_leader(write)

    def record_evaluations(self) -> bool:
        """Log the evaluations that have ended since the last call, and return whether more are to come."""
        more_to_come = [files.record_evaluations() for files in self.policies]
        return any(more_to_come)

    def past_selves(self) -> list[str]:
        """Return the policy files from which self-play draws its opponents."""
        return [file for files in self.policies for file in files.past_selves()]


class PolicyFiles:
    """Writes one policy's files, has them evaluated, and deletes those that are not needed.

    Args:
        trainer: The policy's trainer.
        run: The run's folder, or that of the policy's population.
        callbacks: Those of the run.
        evaluator: What scores the files, if anything does.
        best: The record of the best of them.
        population: The population's name, if the run has several.
    """

    def __init__(
        self,
        trainer: Trainer,
        run: RunFolder,
        callbacks: Callbacks,
        evaluator: Evaluator | None,
        best: BestPolicy,
        population: str | None = None,
    ) -> None:
        self.trainer = trainer
        self.evaluator = evaluator
        self._settings = trainer.settings
        self._run = run
        self._callbacks = callbacks
        self._best = best
        self._label = {"population": population} if population else {}  # It is added to what callbacks are told.

    def save_model(self) -> None:
        self._run.save_model(self.trainer.policy, self.trainer.updates)

    def announce_model(self, is_last: bool) -> None:
        """Tell the callbacks and the evaluator of the policy file that has just been written."""
        self._callbacks.tell("on_checkpoint", self._run.model_path(self.trainer.updates))
        self.evaluate_latest(is_last)

    def record_task_results(self, task_results: dict[str, Any]) -> None:
        if not task_results:
            return
        update = self.trainer.updates
        line = {"update": update, **task_results}
        self._run.append(TASK_METRICS_FILE, line)
        self._callbacks.tell("on_task_results", line | self._label)
        if not self._settings.eval_interval:
            self._best.scores[update] = mean_progress(line)

    def evaluate_latest(self, is_last: bool) -> None:
        """Submit the latest policy file to the evaluator, if it is due and has no score yet."""
        update = self.trainer.updates
        path = self._run.model_path(update)
        is_due = is_last or _is_multiple(update, self._settings.eval_interval)
        if self.evaluator and is_due and update > 0 and path.exists() and update not in self._best.scores:
            self.evaluator.submit(path, self.trainer.position)

    def record_evaluations(self) -> bool:
        """Log the evaluations that have ended since the last call, and return whether more are to come."""
        if not self.evaluator:
            return False
        for result in self.evaluator.results():
            self._run.append(EVALUATIONS_FILE, result)
            self._best.scores[result["update"]] = result["score"]
            self._callbacks.tell("on_evaluation", result | self._label)
            self._best.record()
        return bool(self.evaluator.busy_with)

    def prune(self, opponents_in_play: Collection[str]) -> None:
        """Record which policy file is the best, and delete those beyond `keep_checkpoints` that nothing needs."""
        needed = set(self._best.record())
        num_kept = self._settings.keep_checkpoints
        if not num_kept:
            return
        needed.update(map(Path, opponents_in_play))
        if self.evaluator:
            needed.update(self.evaluator.busy_with)
        if self.trainer.seats.num_opponents:
            needed.update(self._regular_checkpoints())
        for path in self._run.models()[:-num_kept]:
            if path not in needed:
                path.unlink()

    def past_selves(self) -> list[str]:
        """Return the policy files from which self-play draws its opponents.

        They are the regular checkpoints. Those written on stopping would make a continued run differ from a whole one.
        """
        if not self._run.models():  # The first opponent is the learner as it starts.
            self.save_model()
        return [str(path) for path in self._regular_checkpoints() or self._run.models()]

    def _regular_checkpoints(self) -> list[Path]:
        """Return the latest `keep_checkpoints` policy files of those that are written every `checkpoint_interval`."""
        updates = range(0, self.trainer.updates + 1, self._settings.checkpoint_interval)
        if self._settings.keep_checkpoints:
            updates = updates[-self._settings.keep_checkpoints :]
        return [path for path in map(self._run.model_path, updates) if path.exists()]


def checkpoint_is_due(trainer: AnyTrainer) -> bool:
    """Return whether the latest update should write a policy file, as a regular checkpoint or to be evaluated."""
    intervals = (trainer.settings.checkpoint_interval, trainer.settings.eval_interval)
    return any(_is_multiple(trainer.updates, interval) for interval in intervals)


def _is_multiple(update: int, interval: int | None) -> bool:
    return interval is not None and update % interval == 0


@contextmanager
def explaining_write_errors(run: RunFolder) -> Iterator[None]:
    """Turn a failure to write in the run's folder, such as a full disk, into a message that says how to go on."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write in {run.path}: {error.strerror}. The last checkpoint is untouched: make room, "
            "and the same command continues from it."
        ) from error
