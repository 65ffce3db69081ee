"""Training runs with their evaluation results, in groups that differ only in their seed."""

from dataclasses import dataclass

import numpy as np

from analysis.results.runs import RunCurves
from analysis.statistics import seed_statistics
from analysis.statistics.estimates import Interval
from analysis.statistics.iqm import MIN_LIVES_FOR_IQM

# Checkpoints of different runs count as one if they lie within this fraction of a whole run of each other.
_MAX_CHECKPOINT_SPREAD = 0.05


@dataclass(frozen=True)
class ScoredRun:
    """A training run with the results of those of its checkpoints that were evaluated, oldest first."""

    curves: RunCurves
    steps: np.ndarray  # [checkpoints]
    seconds: np.ndarray  # [checkpoints]
    progress: np.ndarray  # [checkpoints, tasks], with NaN for a task that was never drawn
    min_lives: int  # The fewest lives that the last checkpoint has on any task.


@dataclass(frozen=True)
class SeedGroup:
    """Runs whose settings differ only in the seed. Each counts with its last checkpoint."""

    name: str
    runs: list[ScoredRun]
    weights: np.ndarray  # [tasks]

    @property
    def progress(self) -> np.ndarray:
        """Each run's mean progress on each task, as [runs, tasks]."""
        return np.stack([run.progress[-1] for run in self.runs])

    @property
    def is_known(self) -> np.ndarray:
        """Whether every run drew a task, as [tasks]."""
        return np.isfinite(self.progress).all(axis=0)

    @property
    def unknown_points(self) -> float:
        """The most that the tasks which some run never drew could add to the score."""
        return float(self.weights @ ~self.is_known)

    @property
    def can_rank_tasks(self) -> bool:
        """Whether every task has enough lives for the IQM, the profile and the probability of improvement.

        With fewer, noise in the tasks' means would bias those.
        """
        return min(run.min_lives for run in self.runs) >= MIN_LIVES_FOR_IQM

    @property
    def scores(self) -> np.ndarray:
        """Each run's score, as [runs]."""
        return self.score_of(self.progress)

    @property
    def fraction_won(self) -> float:
        """The mean score as a fraction of what the known tasks could give, so that a missing task costs no rank."""
        known_points = float(self.weights @ self.is_known)
        return float(self.scores.mean()) / known_points if known_points else -1.0

    def score_of(self, progress: np.ndarray) -> np.ndarray:
        """Return the scores of `progress` [..., tasks], counting only the tasks that every run drew."""
        return progress[..., self.is_known] @ self.weights[self.is_known]

    def mean_score(self) -> Interval:
        """Return the mean of the runs' scores, with an interval whose high end takes in the unknown points."""
        known_points = float(self.weights @ self.is_known)
        score = seed_statistics.mean(self.scores).clipped(0, known_points)
        if score.high is None:
            return score
        return score._replace(high=score.high + self.unknown_points)

    def shared_checkpoints(self) -> np.ndarray:
        """Return the indices of the checkpoints at which every run was scored, as [runs, points].

        Seeds reach an update after slightly different numbers of steps, so checkpoints are matched by nearness: in
        steps, or in time if a time limit ended the runs. The last ones always match, since they give the group's score.
        """
        is_timed = "train.max_minutes" in self.runs[0].curves.settings
        positions = [run.seconds if is_timed else run.steps for run in self.runs]
        tolerance = _MAX_CHECKPOINT_SPREAD * max(own[-1] for own in positions)
        last = np.array([len(own) - 1 for own in positions])

        points = []
        previous = np.full(len(self.runs), -1)
        for position in positions[0][:-1]:
            nearest = np.array([abs(own - position).argmin() for own in positions])
            spread = np.ptp([own[index] for own, index in zip(positions, nearest, strict=True)])
            scores = [self.score_of(run.progress[index]) for run, index in zip(self.runs, nearest, strict=True)]
            is_new = ((previous < nearest) & (nearest < last)).all()
            if spread <= tolerance and is_new and np.isfinite(scores).all():
                points.append(nearest)
                previous = nearest
        return np.stack([*points, last], axis=1)
