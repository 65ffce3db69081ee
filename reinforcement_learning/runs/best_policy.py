"""Which of a run's policy files is the best, among those that were scored in the same way."""

import json
import logging
from pathlib import Path
from typing import Any

from nmmo_common.files import write_text
from reinforcement_learning.runs.run_files import BEST_FILE, EVALUATIONS_FILE, TASK_METRICS_FILE, read_best, read_lines
from reinforcement_learning.runs.run_folder import RunFolder

log = logging.getLogger(__name__)


def mean_progress(line: dict[str, Any]) -> float:
    tasks = [figures for figures in line.values() if isinstance(figures, dict)]
    return sum(task["count"] * task["max_progress"] for task in tasks) / sum(task["count"] for task in tasks)


class BestPolicy:
    """The scores are those of the run's evaluations, or else its mean task progress in training."""

    def __init__(self, run: RunFolder, by_evaluation: bool) -> None:
        self._run, self._by = run, "evaluation" if by_evaluation else "training progress"
        self._lines = run.path / (EVALUATIONS_FILE if by_evaluation else TASK_METRICS_FILE)
        self._stored = stored = read_best(run.path)
        self._measure, self._earlier = stored.get("measure"), list(stored.get("earlier_best", ()))
        self._count_from(stored.get("lines_passed_over", 0))

    def _count_from(self, first: int | None) -> None:
        """The first line of scores that counts. None is the next to be written."""
        scores = [
            (line["update"], line["score"] if "score" in line else mean_progress(line))
            for line in read_lines(self._lines)
        ]
        self._first = len(scores) if first is None else min(first, len(scores))
        self.scores: dict[int, float] = dict(scores[self._first :])

    def compare_by(self, measure: str, unrecorded_is_alike: bool) -> None:
        """`measure` stands for all that a score depends on besides the policy. Release 0.1 did not record it."""
        stored, self._measure = self._stored, measure
        alike = stored["measure"] == measure if "measure" in stored else unrecorded_is_alike
        if (alike and stored.get("by", self._by) == self._by) or not (stored or self.scores):
            return
        self._count_from(None)
        was = ""
        if "policy" in stored:
            was, self._earlier = f" The best so far, {stored['policy']}, is kept.", [*self._earlier, stored["policy"]]
            # The run's config is about to change, and after that nothing would show that these scores are unlike.
            write_text(self._run.path / BEST_FILE, json.dumps({"measure": None} | stored) + "\n")
        log.warning("Earlier scores were measured in another way, so %s starts its comparison anew.%s", BEST_FILE, was)

    def note(self) -> list[Path]:
        """Writes the best into the run's folder. Returns its file, and the best of each earlier comparison."""
        earlier = [self._run.path / name for name in self._earlier]
        if not (scores := {u: score for u, score in self.scores.items() if self._run.model_path(u).exists()}):
            return earlier
        # Win rates often tie, and then the policy that has trained for longer is the better guess.
        best = self._run.model_path(update := max(scores, key=lambda update: (scores[update], update)))
        facts = {"version": 1, "policy": best.name, "update": update, "score": scores[update], "by": self._by}
        facts |= {"measure": self._measure, "lines_passed_over": self._first, "earlier_best": self._earlier}
        write_text(self._run.path / BEST_FILE, json.dumps(facts) + "\n")
        return [best, *earlier]
