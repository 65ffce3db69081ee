"""Comparing groups of training seeds that were evaluated in one way: by task score, or by win rate."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from analysis.results.groups import ResultGroup, notes_on_game, notes_on_grouping
from analysis.results.repeats import EvaluationRepeat
from analysis.results.runs import RunCurves, group_by_settings, notes_on_histories
from analysis.results.seed_groups import ScoredRun, SeedGroup
from analysis.statistics import seed_statistics
from analysis.statistics.estimates import interval_columns, interval_schema
from analysis.statistics.iqm import MIN_LIVES_FOR_IQM
from analysis.statistics.seed_statistics import MIN_SEEDS_FOR_IMPROVEMENT, MIN_SEEDS_FOR_INTERVAL, MIN_SEEDS_TO_TRUST
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from evaluation.formats.provenance import abbreviate_names
from reinforcement_learning.runs.run_files import update_number_of

MAX_GROUPS_FOR_ALL_PAIRS = 12
_MAX_LEFT_OUT_NAMED = 10
# A run's clock leaves out the time in which it logs and saves, so at its time limit it shows only most of that.
_MIN_FRACTION_OF_LIMIT = 0.8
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

    A run is described by its history up to its last policy file that was scored, and runs are pooled as seeds of one
    setting if `group_by_settings` puts them together. A run is left out if it has no results here, if that policy was
    not the end of a training, or if it repeats another run's seed.

    Args:
        results: The runs' result files that played the same thing.
        runs: All the runs by their folders, including those that have no such results.

    Attributes:
        groups: The groups, ranked as a leaderboard is: by the fraction that each won of the points that are known.
        control: The same comparison with the agents shown wrong tasks, if that was evaluated too.
    """

    def __init__(self, results: ResultGroup, runs: dict[Path, RunCurves]) -> None:
        self.results = results
        self.mode = results.name
        self.tasks = list(results.weights)
        self.control: Comparison | None = None
        self._left_out: list[str] = []  # Each is a run's name, with the reason in brackets.
        self._trained_further: list[str] = []  # Each is a run's name, with the steps at which it counts in brackets.

        self._repeats_by_run: dict[Path, list[EvaluationRepeat]] = defaultdict(list)
        for repeat in results.repeats:
            self._repeats_by_run[repeat.path.parent].append(repeat)
        scored_runs = {}
        for path, run in runs.items():
            scored = self._score_run(run, self._repeats_by_run[path])
            if scored:
                scored_runs[path] = scored

        groups = []
        curves = [scored.curves for scored in scored_runs.values()]
        unscored = [run for path, run in runs.items() if path not in scored_runs]
        for name, members in group_by_settings(curves, other_runs=unscored).items():
            distinct = [scored_runs[run.path] for run in self._one_run_per_seed(members)]
            groups.append(SeedGroup(name, distinct, self.weights))
        self.groups = sorted(groups, key=lambda group: -group.fraction_won)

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

    def _score_run(self, run: RunCurves, repeats: list[EvaluationRepeat]) -> ScoredRun | None:
        """Return a run with its checkpoints' results, or leave it out if the last did not end a training."""
        by_policy = self._checkpoint_results(repeats) if repeats else {}
        by_update = {update_number_of(f"{policy}.pt"): result for policy, result in by_policy.items()}
        updates = sorted(update for update in run.updates if update in by_update)
        if not updates:
            self._leave_out(run, "it has no such results")
            return None

        steps, seconds = np.array([run.updates[update] for update in updates]).T
        scored_steps = steps[-1]
        has_trained_further = scored_steps < run.steps
        run = run.with_history(run.history.up_to(updates[-1]))
        if run.run_steps.get(updates[-1], scored_steps) < run.history.stretches[-1].total_steps:
            minutes = _time_budget(run, updates[-1])
            if minutes is None:
                advice = "evaluate it again" if has_trained_further else "it is unfinished"
                self._leave_out(run, f"scored at {scored_steps:,.0f} steps: {advice}")
                return None
            run = replace(run, settings=run.settings | {"train.max_minutes": minutes})
        if has_trained_further:
            self._trained_further.append(f"{run.path.name} (at {scored_steps:,.0f} steps)")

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
        other = self.control._groups_by_checkpoints.get(_last_checkpoints(group))
        return other if other and np.array_equal(other.is_known, group.is_known) else None

    @cached_property
    def _groups_by_checkpoints(self) -> dict[tuple[tuple[Path, float], ...], SeedGroup]:
        return {_last_checkpoints(group): group for group in self.groups}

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

    def pairs(self, all_pairs: bool = False) -> pl.DataFrame:
        """Return a row for each pair of groups, which names the one with the higher rank first.

        Of many groups, each is set only against the best and against the next, unless `all_pairs` asks for more.
        """
        max_score = float(self.weights.sum())
        rows = []
        for first, second in self._pairs_of_groups(all_pairs):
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

    def _pairs_of_groups(self, all_pairs: bool) -> Iterable[tuple[SeedGroup, SeedGroup]]:
        if all_pairs or len(self.groups) <= MAX_GROUPS_FOR_ALL_PAIRS:
            return itertools.combinations(self.groups, 2)
        best, *others = self.groups
        return [*((best, other) for other in others), *itertools.pairwise(others)]

    def notes_on_pairs(self) -> list[str]:
        """Return a sentence on the pairs that `pairs` leaves out unless it is asked for all, if there are any."""
        if len(self.groups) <= MAX_GROUPS_FOR_ALL_PAIRS:
            return []
        return [
            f"Each of the {len(self.groups)} groups of {self.mode} is set only against the best and against the next. "
            "`nmmo-lab summarize --all-pairs` compares every pair."
        ]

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
            *self._notes_on_runs(),
            *self._notes_on_missing_figures(),
            *self._notes_on_seeds(),
        ]

    def _notes_on_runs(self) -> list[str]:
        notes = []
        if self._left_out:
            notes.append(f"Left out of {self.mode}: {abbreviate_names(self._left_out, _MAX_LEFT_OUT_NAMED)}.")
        if self._trained_further:
            notes.append(
                f"These have trained further, and count in {self.mode} as they were when they were scored: "
                f"{abbreviate_names(self._trained_further, _MAX_LEFT_OUT_NAMED)}."
            )
        curves = {group.name: [run.curves for run in group.runs] for group in self.groups}
        return notes + self._notes_on_episodes() + notes_on_histories(curves)

    @property
    def played_same_episodes(self) -> bool:
        """Whether all the runs played the same episodes. If not, the luck of those lies between their scores."""
        return len(self._runs_by_episodes()) <= 1

    def _runs_by_episodes(self) -> dict[str, list[str]]:
        """Return the runs' names, by a description of the episodes that they played."""
        runs_by_episodes = defaultdict(list)
        for run in (run.curves for group in self.groups for run in group.runs):
            played = sorted(_describe_episodes(repeat) for repeat in self._repeats_by_run[run.path])
            runs_by_episodes[" and ".join(played)].append(run.path.name)
        return runs_by_episodes

    def _notes_on_episodes(self) -> list[str]:
        if self.played_same_episodes:
            return []
        clauses = [f"{abbreviate_names(names)} had {played}" for played, names in self._runs_by_episodes().items()]
        return [
            f"The runs of {self.mode} did not all play the same episodes: {'; '.join(clauses)}. A lead may then be "
            "the luck of the episodes, which the intervals leave out. Evaluate all with the same -n, -s and -r."
        ]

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

    def pairs(self, all_pairs: bool = False) -> pl.DataFrame:
        lead = _renamed_interval("difference", "win_rate_lead")
        return super().pairs(all_pairs).select("group", "against", "mode", *lead)

    def checkpoints(self) -> pl.DataFrame:
        return super().checkpoints().drop("score_unknown").rename({"score": "win_rate"})

    def warnings(self) -> list[str]:
        return [
            *notes_on_grouping(self.results),
            *notes_on_game(self.results),
            *self._notes_on_runs(),
            *self._notes_on_seeds(),
        ]


def _describe_episodes(repeat: EvaluationRepeat) -> str:
    """Return which episodes a result file played, as in "4 of seed 1"."""
    episodes = repeat.facts.get("episodes") or ("some" if repeat.rows is None else repeat.rows["episode"].n_unique())
    return f"{episodes} of seed {repeat.seed}"


def _time_budget(run: RunCurves, update: int) -> float | None:
    """Return the minutes that a run was given up to an update, or None unless a time limit stopped it there."""
    stops = run.history.timed_stops

    def minutes_after(update: int) -> float:
        return run.updates.get(update, (0, 0))[1] / 60

    if stops and stops[-1].ended == update:
        # The calls that something else stopped count with the time that they took.
        within_limits = sum(minutes_after(stop.ended) - minutes_after(stop.began) for stop in stops)
        return sum(stop.minutes for stop in stops) + round(minutes_after(update) - within_limits, 1)

    # A run from before histories does not say what stopped it, so its clock decides.
    is_unrecorded = not run.history.stretches[-1].nmmo_lab and update == max(run.updates)
    if is_unrecorded and run.max_minutes and minutes_after(update) >= _MIN_FRACTION_OF_LIMIT * run.max_minutes:
        return run.max_minutes
    return None


def _last_checkpoints(group: SeedGroup) -> tuple[tuple[Path, float], ...]:
    """Return each run's folder, and the steps at which it was last scored."""
    return tuple((run.curves.path, run.steps[-1]) for run in group.runs)


def _renamed_interval(old: str, new: str) -> list[pl.Expr]:
    """Return the three columns of a value and its interval, under another name."""
    return [pl.col(old + suffix).alias(new + suffix) for suffix in ("", "_low", "_high")]
