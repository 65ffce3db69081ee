"""Which of a run's policy files is the best, among those that were scored in the same way."""

import json
import logging
from pathlib import Path
from typing import Any

from nmmo_common.files import write_text
from reinforcement_learning.runs.run_files import BEST_FILE, EVALUATIONS_FILE, TASK_METRICS_FILE, read_best, read_lines
from reinforcement_learning.runs.run_folder import RunFolder

log = logging.getLogger(__name__)

_BEST_FILE_VERSION = 1


def mean_progress(line: dict[str, Any]) -> float:
    """Return the mean task progress over all the lives in a line of the task metrics."""
    tasks = [figures for figures in line.values() if isinstance(figures, dict)]
    return sum(task["count"] * task["max_progress"] for task in tasks) / sum(task["count"] for task in tasks)


class BestPolicy:
    """Keeps a run's best.json. A score is that of an evaluation, or else the mean task progress in training.

    A run may be continued with other tasks or rules, and then its new scores cannot be compared with the old. So the
    comparison starts anew, and the best policy file of each earlier comparison is kept.

    Attributes:
        scores: The scores of the present comparison, by update.
    """

    def __init__(self, run: RunFolder, by_evaluation: bool) -> None:
        self._run = run
        self._scored_by = "evaluation" if by_evaluation else "training progress"
        self._scores_file = run.path / (EVALUATIONS_FILE if by_evaluation else TASK_METRICS_FILE)

        self._stored = read_best(run.path)
        self._measure = self._stored.get("measure")
        self._earlier_best = list(self._stored.get("earlier_best", ()))

        logged = self._logged_scores()
        # The first lines of the file may belong to earlier comparisons.
        self._lines_passed_over = min(self._stored.get("lines_passed_over", 0), len(logged))
        self.scores: dict[int, float] = dict(logged[self._lines_passed_over :])

    def _logged_scores(self) -> list[tuple[int, float]]:
        """Return the update and the score of each line in the file of scores."""
        return [
            (line["update"], line["score"] if "score" in line else mean_progress(line))
            for line in read_lines(self._scores_file)
        ]

    def compare_by(self, measure: str, unrecorded_is_alike: bool) -> None:
        """Say how the scores to come are measured, and start a new comparison if those so far were not.

        Args:
            measure: A hash of all that a score depends on besides the policy.
            unrecorded_is_alike: Whether to go on with scores of release 0.1, which did not record their measure.
        """
        stored = self._stored
        self._measure = measure
        has_same_measure = stored["measure"] == measure if "measure" in stored else unrecorded_is_alike
        has_same_source = stored.get("by", self._scored_by) == self._scored_by
        has_history = bool(stored or self.scores)
        if has_history and not (has_same_measure and has_same_source):
            self._start_new_comparison()

    def _start_new_comparison(self) -> None:
        self._lines_passed_over = len(self._logged_scores())
        self.scores = {}
        kept = ""
        if "policy" in self._stored:
            self._earlier_best.append(self._stored["policy"])
            kept = f" The best so far, {self._stored['policy']}, is kept."
            # The run's config file is about to change, and after that nothing would show that these scores are unlike.
            self._write({"measure": None} | self._stored)
        log.warning("Earlier scores were measured in another way, so %s starts its comparison anew.%s", BEST_FILE, kept)

    def record(self) -> list[Path]:
        """Write best.json, and return the policy files to keep: the best, and the best of each earlier comparison."""
        earlier = [self._run.path / name for name in self._earlier_best]
        updates = [update for update in self.scores if self._run.model_path(update).exists()]
        if not updates:
            return earlier

        # Win rates often tie, and then the policy that has trained for longer is the better guess.
        best_update = max(updates, key=lambda update: (self.scores[update], update))
        best_file = self._run.model_path(best_update)
        self._write(
            {
                "version": _BEST_FILE_VERSION,
                "policy": best_file.name,
                "update": best_update,
                "score": self.scores[best_update],
                "by": self._scored_by,
                "measure": self._measure,
                "lines_passed_over": self._lines_passed_over,
                "earlier_best": self._earlier_best,
            }
        )
        return [best_file, *earlier]

    def _write(self, content: dict[str, Any]) -> None:
        write_text(self._run.path / BEST_FILE, json.dumps(content) + "\n")
