"""Comparing groups of training seeds that were evaluated in one way: by task score, or by win rate."""

import itertools
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from analysis.results.groups import ResultGroup, notes_on_game, notes_on_grouping
from analysis.results.repeats import EvaluationRepeat
from analysis.results.runs import RunCurves, group_by_settings
from analysis.results.seed_groups import ScoredRun, SeedGroup
from analysis.statistics import seed_statistics
from analysis.statistics.estimates import interval_columns, interval_schema
from analysis.statistics.iqm import MIN_LIVES_FOR_IQM
from analysis.statistics.seed_statistics import MIN_SEEDS_FOR_IMPROVEMENT, MIN_SEEDS_FOR_INTERVAL, MIN_SEEDS_TO_TRUST
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from evaluation.formats.provenance import abbreviate_names
from reinforcement_learning.runs.run_files import update_number_of

_MAX_LEFT_OUT_NAMED = 10
_GROUP_SCHEMA = {
    "group": str,
    "mode": str,
    "seeds": int,
    **interval_schema("score"),
    "score_unknown": float,
    **interval_schema("iqm"),
    **interval_schema("wrong_tasks_score"),
    **interval_schema("wrong_tasks_drop"),
    "steps": int,
    "minutes": float,
}
_PAIR_SCHEMA = {
    "group": str,
    "against": str,
    "mode": str,
    **interval_schema("difference"),
    **interval_schema("improvement"),
}
_CHECKPOINT_SCHEMA = {
    "group": str,
    "mode": str,
    "run": str,
    "seed": int,
    "steps": int,
    "minutes": float,
    "score": float,
    "score_unknown": float,
}


class CheckpointResult(NamedTuple):
    """How one policy file of a run did."""

    progress: np.ndarray  # [tasks], with NaN for a task that was never drawn
    min_lives: int  # The fewest lives that it has on any task.


class Comparison:
    """The groups of seeds whose runs were evaluated in one way, compared by their task score.

    Runs are pooled as seeds of one setting if `group_by_settings` puts them together. A run is left out if it has no
    results here, was not scored at its end, or repeats another run's seed.

    Args:
        results: The runs' result files that played the same thing.
        runs: All the runs by their folders, including those that have no such results.

    Attributes:
        groups: The groups, with the highest score first.
        control: The same comparison with the agents shown wrong tasks, if that was evaluated too.
    """

    def __init__(self, results: ResultGroup, runs: dict[Path, RunCurves]) -> None:
        self.results = results
        self.mode = results.name
        self.tasks = list(results.weights)
        self.control: Comparison | None = None
        self._left_out: list[str] = []  # Each is a run's name, with the reason in brackets.

        scored_runs = {}
        for path, run in runs.items():
            scored = self._score_run(run)
            if scored:
                scored_runs[path] = scored

        groups = []
        curves = [scored.curves for scored in scored_runs.values()]
        for name, members in group_by_settings(curves, other_runs=list(runs.values())).items():
            distinct = [scored_runs[run.path] for run in self._one_run_per_seed(members)]
            groups.append(SeedGroup(name, distinct, self.weights))
        self.groups = sorted(groups, key=lambda group: -group.scores.mean())

    @cached_property
    def standings(self) -> Standings:
        """The standings of the first result file, which tell the tasks and the protocol that all of them share."""
        return Standings(replace(self.results, repeats=self.results.repeats[:1]), self.results.weights)

    @property
    def weights(self) -> np.ndarray:
        """The points that full progress on each task gives."""
        return self.standings.weights

    def _checkpoint_results(self, repeats: list[EvaluationRepeat]) -> dict[str, CheckpointResult]:
        """Return the result of each policy in one run's result files, by the policy's name."""
        samples = Standings(replace(self.results, repeats=repeats), self.results.weights).samples
        return {
            policy: CheckpointResult(sample.means_or_nan, min_lives=int(sample.counts.min()))
            for policy, sample in samples.items()
        }

    def _score_run(self, run: RunCurves) -> ScoredRun | None:
        """Return a run with its checkpoints' results, or leave it out if it was not scored at its end."""
        repeats = [repeat for repeat in self.results.repeats if repeat.path.parent == run.path]
        by_policy = self._checkpoint_results(repeats) if repeats else {}
        by_update = {update_number_of(f"{policy}.pt"): result for policy, result in by_policy.items()}
        updates = sorted(update for update in run.updates if update in by_update)
        if not updates:
            self._leave_out(run, "it has no such results")
            return None

        steps, seconds = np.array([run.updates[update] for update in updates]).T
        scored_steps = steps[-1]
        planned_steps = float(run.settings.get("train.total_timesteps", run.steps))
        if scored_steps < planned_steps:
            if scored_steps < run.steps:
                self._leave_out(run, f"scored at {scored_steps:,.0f} steps: evaluate it again")
                return None
            if not run.max_minutes:
                self._leave_out(run, f"scored at {scored_steps:,.0f} steps: it is unfinished")
                return None
            # Its time limit is taken to have ended it, so that limit is a setting which sets it apart.
            run = replace(run, settings=run.settings | {"train.max_minutes": run.max_minutes})

        progress = np.stack([by_update[update].progress for update in updates])
        return ScoredRun(run, steps, seconds, progress, min_lives=by_update[updates[-1]].min_lives)

    def _one_run_per_seed(self, runs: list[RunCurves]) -> list[RunCurves]:
        """Return the first run of each seed. A second is no new evidence, and would narrow the intervals."""
        first_of_seed: dict[int | Path, RunCurves] = {}
        for run in runs:
            seed = run.path if run.seed is None else run.seed  # An unknown seed is taken to be unlike all others.
            if seed in first_of_seed:
                self._leave_out(run, f"it has the settings and the seed of {first_of_seed[seed].path.name}")
            else:
                first_of_seed[seed] = run
        return list(first_of_seed.values())

    def _leave_out(self, run: RunCurves, reason: str) -> None:
        self._left_out.append(f"{run.path.name} ({reason})")

    def _control_group(self, group: SeedGroup) -> SeedGroup | None:
        """Return the group's results with wrong tasks, if they are of the same runs, checkpoints and drawn tasks."""
        if self.control is None or self.control.tasks != self.tasks:
            return None
        for other in self.control.groups:
            if _last_checkpoints(other) == _last_checkpoints(group) and np.array_equal(other.is_known, group.is_known):
                return other
        return None

    # Tables

    def table(self) -> pl.DataFrame:
        """Return a row for each group, with the best first. These are the rows of groups.tsv."""
        return pl.DataFrame([self._group_row(group) for group in self.groups], _GROUP_SCHEMA)

    def _group_row(self, group: SeedGroup) -> dict[str, object]:
        iqm = seed_statistics.pooled_iqm(group.progress) if group.can_rank_tasks else None

        wrong_tasks_score = None
        wrong_tasks_drop = None
        control = self._control_group(group)
        if control:
            wrong_tasks_score = control.mean_score()
            if not group.unknown_points:
                # The drop is taken run by run, so that the luck of a seed cancels.
                wrong_tasks_drop = seed_statistics.mean(group.scores - control.scores)

        steps, seconds = np.mean([(run.steps[-1], run.seconds[-1]) for run in group.runs], axis=0)
        return {
            "group": group.name,
            "mode": self.mode,
            "seeds": len(group.runs),
            **interval_columns("score", group.mean_score()),
            "score_unknown": group.unknown_points,
            **interval_columns("iqm", iqm),
            **interval_columns("wrong_tasks_score", wrong_tasks_score),
            **interval_columns("wrong_tasks_drop", wrong_tasks_drop),
            "steps": round(steps),
            "minutes": seconds / 60,
        }

    def pairs(self) -> pl.DataFrame:
        """Return a row for each pair of groups, which names the one with the higher score first."""
        max_score = float(self.weights.sum())
        rows = []
        for first, second in itertools.combinations(self.groups, 2):
            lead = None
            if not first.unknown_points and not second.unknown_points:
                lead = seed_statistics.difference(first.scores, second.scores).clipped(-max_score, max_score)
            improvement = None
            if first.can_rank_tasks and second.can_rank_tasks:
                improvement = seed_statistics.probability_of_improvement(first.progress, second.progress)
            rows.append(
                {
                    "group": first.name,
                    "against": second.name,
                    "mode": self.mode,
                    **interval_columns("difference", lead),
                    **interval_columns("improvement", improvement),
                }
            )
        return pl.DataFrame(rows, _PAIR_SCHEMA)

    def checkpoints(self) -> pl.DataFrame:
        """Return a row for each policy file that was scored. These are the points of the score curves."""
        rows = []
        for group in self.groups:
            for run in group.runs:
                names = (group.name, self.mode, run.curves.path.name, run.curves.seed)
                for steps, seconds, score in zip(run.steps, run.seconds, group.score_of(run.progress), strict=True):
                    rows.append((*names, int(steps), seconds / 60, score, group.unknown_points))
        return pl.DataFrame(rows, _CHECKPOINT_SCHEMA, orient="row").fill_nan(None)

    # Warnings

    def warnings(self) -> list[str]:
        """Return all that a reader of this comparison should be told, as sentences."""
        return [
            *notes_on_grouping(self.results),
            *self.standings.notes_on_protocol(),
            *self._notes_on_left_out(),
            *self._notes_on_missing_figures(),
            *self._notes_on_seeds(),
        ]

    def _notes_on_left_out(self) -> list[str]:
        if not self._left_out:
            return []
        return [f"Left out of {self.mode}: {abbreviate_names(self._left_out, _MAX_LEFT_OUT_NAMED)}."]

    def _notes_on_missing_figures(self) -> list[str]:
        notes = []
        without_control = [group.name for group in self.groups if self._control_group(group) is None]
        if self.control and without_control:
            notes.append(
                f"The score with wrong tasks is not shown for {abbreviate_names(without_control)}: the control has "
                "other runs, checkpoints or drawn tasks. Evaluate both again, with the same flags."
            )
        incomplete = [group.name for group in self.groups if not group.is_known.all()]
        if incomplete:
            notes.append(
                f"Some {self.mode} tasks were never drawn for {abbreviate_names(incomplete)}. Their points are "
                "unknown. Evaluate with --deal-tasks, or a higher -n."
            )
        with_few_lives = [group.name for group in self.groups if not group.can_rank_tasks]
        if with_few_lives:
            notes.append(
                f"The IQM, profile and probability of improvement of {abbreviate_names(with_few_lives)} need "
                f"{MIN_LIVES_FOR_IQM} lives of each run on every {self.mode} task. "
                f"-n {self.standings.episodes_for_iqm} would do."
            )
        if len(self.groups) > 1 and any(len(group.runs) < MIN_SEEDS_FOR_IMPROVEMENT for group in self.groups):
            notes.append(
                "Too few seeds for an interval on the probability of improvement, which needs "
                f"{MIN_SEEDS_FOR_IMPROVEMENT} in both groups."
            )
        return notes

    def _notes_on_seeds(self) -> list[str]:
        notes = []
        too_small = [group.name for group in self.groups if len(group.runs) < MIN_SEEDS_FOR_INTERVAL]
        if too_small:
            notes.append(
                f"Too few seeds for an interval, which needs {MIN_SEEDS_FOR_INTERVAL}: {abbreviate_names(too_small)}."
            )
        sizes = [len(group.runs) for group in self.groups]
        doubtful_sizes = [size for size in sizes if MIN_SEEDS_FOR_INTERVAL <= size < MIN_SEEDS_TO_TRUST]
        if doubtful_sizes:
            size = min(doubtful_sizes)
            prob_of_no_failure = 0.8**size
            notes.append(
                f"An interval from {size} seeds assumes that no seed fails outright. If 1 in 5 does, {size} seeds show "
                f"none of that {prob_of_no_failure:.0%} of the time. "
                f"Train {MIN_SEEDS_TO_TRUST} or more for a firm claim."
            )
        return notes


class WinComparison(Comparison):
    """A comparison in a game that is played to win. Winning is the one task, and the win rate is the progress on it."""

    @property
    def weights(self) -> np.ndarray:
        return np.ones(1)

    def _checkpoint_results(self, repeats: list[EvaluationRepeat]) -> dict[str, CheckpointResult]:
        board = WinStandings(replace(self.results, repeats=repeats)).leaderboard().drop_nulls("win_rate")
        # `min_lives=0` turns off the IQM, the profile and the probability of improvement, which need many tasks.
        return {
            policy: CheckpointResult(np.array([win_rate]), min_lives=0)
            for policy, win_rate in board["policy_name", "win_rate"].iter_rows()
        }

    def table(self) -> pl.DataFrame:
        win_rate = _renamed_interval("score", "win_rate")
        return super().table().select("group", "mode", "seeds", *win_rate, "steps", "minutes")

    def pairs(self) -> pl.DataFrame:
        return super().pairs().select("group", "against", "mode", *_renamed_interval("difference", "win_rate_lead"))

    def checkpoints(self) -> pl.DataFrame:
        return super().checkpoints().drop("score_unknown").rename({"score": "win_rate"})

    def warnings(self) -> list[str]:
        return [
            *notes_on_grouping(self.results),
            *notes_on_game(self.results),
            *self._notes_on_left_out(),
            *self._notes_on_seeds(),
        ]


def _last_checkpoints(group: SeedGroup) -> list[tuple[Path, float]]:
    """Return each run's folder, and the steps at which it was last scored."""
    return [(run.curves.path, run.steps[-1]) for run in group.runs]


def _renamed_interval(old: str, new: str) -> list[pl.Expr]:
    """Return the three columns of a value and its interval, under another name."""
    return [pl.col(old + suffix).alias(new + suffix) for suffix in ("", "_low", "_high")]
