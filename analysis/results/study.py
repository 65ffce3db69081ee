"""Comparing settings over training seeds. A group is the runs that differ only in their seed."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from analysis.figures.learning_curves import RunCurves, by_settings
from analysis.results.groups import ResultGroup, why_apart
from analysis.results.repeats import EvaluationRepeat
from analysis.statistics import seed_statistics as statistics
from analysis.statistics.intervals import IQM_LIVES
from analysis.statistics.seed_statistics import SEEDS_FOR_IMPROVEMENT, SEEDS_FOR_INTERVAL, SEEDS_TO_TRUST, Interval
from analysis.statistics.standings import Standings
from evaluation.formats.provenance import abbreviate_names
from reinforcement_learning.runs.run_files import update_number_of


@dataclass(frozen=True)
class ScoredRun:
    run: RunCurves
    steps: np.ndarray  # [checkpoints], those that were evaluated, oldest first
    seconds: np.ndarray
    progress: np.ndarray  # [checkpoints, tasks], NaN for a task that was never drawn
    fewest_lives: int  # on any task, of the last checkpoint


@dataclass(frozen=True)
class SeedGroup:
    name: str
    runs: list[ScoredRun]
    weights: np.ndarray  # [tasks]

    @property
    def progress(self) -> np.ndarray:
        """[runs, tasks], of each run's last checkpoint."""
        return np.stack([run.progress[-1] for run in self.runs])

    @property
    def known(self) -> np.ndarray:
        """The tasks that every run drew."""
        return np.isfinite(self.progress).all(axis=0)

    @property
    def unknown(self) -> float:
        return float(self.weights @ ~self.known)

    @property
    def can_rank_tasks(self) -> bool:
        """With few lives, noise in the tasks' means would bias the IQM, the profile and the chance of improvement."""
        return min(run.fewest_lives for run in self.runs) >= IQM_LIVES

    def score_of(self, progress: np.ndarray) -> np.ndarray:
        return progress[..., self.known] @ self.weights[self.known]

    @property
    def scores(self) -> np.ndarray:
        return self.score_of(self.progress)

    def score(self) -> Interval:
        """Its interval takes in all that is unknown."""
        value, low, high = statistics.mean(self.scores).within(0, float(self.weights @ self.known))
        return Interval(value, low, None if high is None else high + self.unknown)


def _columns(name: str, interval: Interval | None) -> dict[str, float | None]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval or (None, None, None), strict=True))


def _schema(*intervals: str) -> dict[str, type]:
    return {column: float for name in intervals for column in _columns(name, None)}


class Comparison:
    """The groups whose runs were evaluated in one way, the highest score first."""

    def __init__(self, results: ResultGroup, runs: dict[Path, RunCurves]) -> None:
        self.results, self.mode, self.tasks = results, results.name, list(results.weights)
        self.control: Comparison | None = None
        self._left_out: list[str] = []
        scored = {path: own for path, run in runs.items() if (own := self._scored(run))}
        groups = [
            SeedGroup(name, [scored[run.path] for run in self._one_for_each_seed(members)], self.weights)
            for name, members in by_settings([own.run for own in scored.values()], list(runs.values())).items()
        ]
        self.groups = sorted(groups, key=lambda group: -group.scores.mean())

    @cached_property
    def standings(self) -> Standings:
        return Standings(replace(self.results, repeats=self.results.repeats[:1]), self.results.weights)

    @property
    def weights(self) -> np.ndarray:
        return self.standings.weights

    def _progress(self, repeats: list[EvaluationRepeat]) -> dict[str, tuple[np.ndarray, int]]:
        """For each policy of one run: its progress on each task, and the fewest lives behind any of those."""
        samples = Standings(replace(self.results, repeats=repeats), self.results.weights).samples
        return {
            name: (np.where(own.sampled, own.means, np.nan), int(own.counts.min())) for name, own in samples.items()
        }

    def _scored(self, run: RunCurves) -> ScoredRun | None:
        repeats = [repeat for repeat in self.results.repeats if repeat.path.parent == run.path]
        by_update = (
            {update_number_of(f"{name}.pt"): own for name, own in self._progress(repeats).items()} if repeats else {}
        )
        if not (updates := sorted(update for update in run.updates if update in by_update)):
            self._left_out.append(f"{run.path.name} (it has no such results)")
            return None
        steps, seconds = np.array([run.updates[update] for update in updates]).T
        if steps[-1] < float(run.settings.get("train.total_timesteps", run.steps)):
            if not run.max_minutes or steps[-1] < run.steps:
                cure = "evaluate it again" if steps[-1] < run.steps else "it is unfinished"
                self._left_out.append(f"{run.path.name} (scored at {steps[-1]:,.0f} steps: {cure})")
                return None
            run = replace(run, settings=run.settings | {"train.max_minutes": run.max_minutes})
        progress = np.stack([by_update[update][0] for update in updates])
        return ScoredRun(run, steps, seconds, progress, by_update[updates[-1]][1])

    def _one_for_each_seed(self, runs: list[RunCurves]) -> list[RunCurves]:
        """A second run of a seed is no new evidence, and would narrow the intervals."""
        by_seed: dict[object, RunCurves] = {}
        for run in runs:
            if (first := by_seed.setdefault(run.path if run.seed is None else run.seed, run)) is not run:
                self._left_out.append(f"{run.path.name} (it has the settings and the seed of {first.path.name})")
        return list(by_seed.values())

    def _against_control(self, group: SeedGroup) -> tuple[Interval | None, Interval | None]:
        """Its score with wrong tasks, and the points that this costs. Both need the same runs, steps and tasks."""

        def played(own: SeedGroup) -> list[object]:
            return [own.known.tolist(), *((run.run.path, run.steps[-1]) for run in own.runs)]

        if self.control and self.control.tasks == self.tasks:
            for other in self.control.groups:
                if played(other) == played(group):
                    return other.score(), None if group.unknown else statistics.mean(group.scores - other.scores)
        return None, None

    def table(self) -> pl.DataFrame:
        rows = []
        for group in self.groups:
            wrong, cost = self._against_control(group)
            steps, seconds = np.mean([(run.steps[-1], run.seconds[-1]) for run in group.runs], axis=0)
            rows.append(
                {"group": group.name, "mode": self.mode, "seeds": len(group.runs)}
                | _columns("score", group.score())
                | {"score_unknown": group.unknown}
                | _columns("iqm", statistics.interquartile_mean(group.progress) if group.can_rank_tasks else None)
                | _columns("wrong_tasks_score", wrong)
                | _columns("wrong_tasks_drop", cost)
                | {"steps": round(steps), "minutes": seconds / 60}
            )
        schema = {"group": str, "mode": str, "seeds": int, **_schema("score"), "score_unknown": float}
        schema |= _schema("iqm", "wrong_tasks_score", "wrong_tasks_drop") | {"steps": int, "minutes": float}
        return pl.DataFrame(rows, schema)

    def pairs(self) -> pl.DataFrame:
        """Each pair once, the one with the higher score first."""
        rows, most = [], float(self.weights.sum())
        for first, second in itertools.combinations(self.groups, 2):
            lead = None if first.unknown or second.unknown else statistics.difference(first.scores, second.scores)
            complete = first.can_rank_tasks and second.can_rank_tasks
            chance = statistics.probability_of_improvement(first.progress, second.progress) if complete else None
            names = {"group": first.name, "against": second.name, "mode": self.mode}
            rows.append(
                names | _columns("difference", lead and lead.within(-most, most)) | _columns("improvement", chance)
            )
        return pl.DataFrame(rows, {"group": str, "against": str, "mode": str, **_schema("difference", "improvement")})

    def checkpoints(self) -> pl.DataFrame:
        """A row for each policy file that was scored: the data of the curves."""
        rows = [
            (group.name, self.mode, own.run.path.name, own.run.seed, int(steps), seconds / 60, score, group.unknown)
            for group in self.groups
            for own in group.runs
            for steps, seconds, score in zip(own.steps, own.seconds, group.score_of(own.progress), strict=True)
        ]
        schema = {"group": str, "mode": str, "run": str, "seed": int, "steps": int, "minutes": float}
        return pl.DataFrame(rows, schema | {"score": float, "score_unknown": float}, orient="row").fill_nan(None)

    def warnings(self) -> list[str]:
        found = [*why_apart(self.results), *self.standings.on_protocol(), *self._on_left_out()]
        if self.control and (apart := [g.name for g in self.groups if self._against_control(g)[0] is None]):
            found.append(
                f"The score with wrong tasks is not shown for {abbreviate_names(apart)}: the control has other runs, "
                "checkpoints or drawn tasks. Evaluate both again, with the same flags."
            )
        if incomplete := [group.name for group in self.groups if not group.known.all()]:
            found.append(
                f"Some {self.mode} tasks were never drawn for {abbreviate_names(incomplete)}. Their points are unknown. "
                "Evaluate with --deal-tasks, or a higher -n."
            )
        if thin := [group.name for group in self.groups if not group.can_rank_tasks]:
            found.append(
                f"The IQM, profile and probability of improvement of {abbreviate_names(thin)} need {IQM_LIVES} lives of each "
                f"run on every {self.mode} task. -n {self.standings.episodes_for_iqm} would do."
            )
        if len(self.groups) > 1 and min(len(group.runs) for group in self.groups) < SEEDS_FOR_IMPROVEMENT:
            found.append(
                f"Too few seeds for an interval on the probability of improvement, which needs "
                f"{SEEDS_FOR_IMPROVEMENT} in both groups."
            )
        return found + self._on_seeds()

    def _on_left_out(self) -> list[str]:
        return [f"Left out of {self.mode}: {abbreviate_names(self._left_out, 10)}."] * bool(self._left_out)

    def _on_seeds(self) -> list[str]:
        sizes, found = {group.name: len(group.runs) for group in self.groups}, []
        if few := [name for name, size in sizes.items() if size < SEEDS_FOR_INTERVAL]:
            found.append(f"Too few seeds for an interval, which needs {SEEDS_FOR_INTERVAL}: {abbreviate_names(few)}.")
        if size := min((size for size in sizes.values() if SEEDS_FOR_INTERVAL <= size < SEEDS_TO_TRUST), default=0):
            found.append(
                f"An interval from {size} seeds assumes that no seed fails outright. If 1 in 5 does, {size} seeds show "
                f"none of that {0.8**size:.0%} of the time. Train {SEEDS_TO_TRUST} or more for a firm claim."
            )
        return found
