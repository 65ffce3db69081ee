"""How the policies of one group of results compare: scores with intervals, head-to-head confidence, and ratings."""

import itertools
import math
from collections import defaultdict
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from openskill.models import PlackettLuceRating

from analysis.results.groups import ResultGroup, notes_on_game, notes_on_grouping
from analysis.results.repeats import EvaluationRepeat
from analysis.statistics.estimates import interval_columns
from analysis.statistics.intervals import MIN_ROUNDS, Lives, Sample, episodes_needed
from analysis.statistics.iqm import MIN_LIVES_FOR_IQM
from analysis.statistics.ratings import plackett_luce
from curriculum_generation.builtin import team, training
from evaluation.formats.provenance import abbreviate_names
from evaluation.formats.result_files import task_key
from evaluation.protocol.dealing import lives_needed
from evaluation.protocol.scoring import TaskWeights
from nmmo_sim.game import MAX_AGENTS

_MIN_FULL_WEIGHT = 99.999  # This is 100, with room for rounding.
_TIE_DECIMALS = 9  # Scores are rounded to this, so that a tie is not broken by the order of a sum.
_PAIR_SCHEMA = {
    "policy_name": str,
    "opponent": str,
    "mode": str,
    "rounds": int,
    "win_rate": float,
    "chance_better": float,
}


class Standings:
    """The policies of one group of results, ranked by their weighted task score.

    Args:
        group: Results that played the same thing.
        weights: The tasks and weights of a larger group, if this group is a part of one.

    Attributes:
        tasks: The tasks' names, in the order of every array that has an entry for each task.
        weights: [tasks], the points that full progress on each gives.
        weights_are_equal: Whether no task had a weight, so that 100 points were shared equally among them.
        samples: Each policy's mean progress on each task, and its error.
        policies: The policies' names, with the best first.
    """

    def __init__(self, group: ResultGroup, weights: TaskWeights | None = None) -> None:
        self.group = group
        self.mode = group.name
        self.repeats = group.repeats
        self.has_episodes = group.has_episodes
        self.is_dealt = bool(self.repeats[-1].game_settings.get("deal_tasks"))
        self.is_pve = self.repeats[-1].provenance.mode == "pve"

        weights = weights or group.weights
        self.tasks = list(weights)
        self.categories = np.array([category for category, _ in weights.values()])
        self.weights = np.array([weight for _, weight in weights.values()])
        self.weights_are_equal = not self.weights.any()
        if self.weights_are_equal:
            self.weights = np.full(len(weights), 100 / len(weights))

        self._lives: dict[str, list[Lives]] = defaultdict(list)
        for repeat in self.repeats:
            for policy in repeat.results:
                self._lives[policy].append(self._read_lives(repeat, policy))
        self.samples = {policy: self._make_sample(seeds) for policy, seeds in self._lives.items()}
        self.policies = sorted(self.samples, key=lambda policy: (-self._fraction_won(self.samples[policy]), policy))
        self._round_scores = self._scores_by_round()

    def _read_lives(self, repeat: EvaluationRepeat, policy: str) -> Lives:
        """Return a policy's lives in one repeat. Unless every repeat has its episodes, the repeat is one round."""
        if repeat.rows is None or not self.has_episodes:
            record = repeat.results[policy]
            progress_by_task = [record.get(task_key(task), np.zeros(0)) for task in self.tasks]
            counts = [len(progress) for progress in progress_by_task]
            return Lives(
                seed=repeat.seed,
                rounds=1,
                round=np.zeros(sum(counts), np.int32),
                task=np.repeat(np.arange(len(self.tasks)), counts),
                progress=np.concatenate(progress_by_task),
            )

        rows = repeat.rows.filter(pl.col("policy") == policy)
        task_index = rows["task"].cast(pl.String).cast(pl.Enum(self.tasks)).to_physical()
        return Lives(
            seed=repeat.seed,
            rounds=int(repeat.rows["episode"].to_numpy().max()) + 1,
            round=rows["episode"].to_numpy(),
            task=task_index.cast(pl.Int32).to_numpy(),
            progress=rows["progress"].to_numpy(),
        )

    def _make_sample(self, seeds: list[Lives]) -> Sample:
        return Sample(seeds, len(self.tasks), by_episode=self.has_episodes, dealt=self.is_dealt)

    def _fraction_won(self, sample: Sample) -> float:
        """Return the score as a fraction of what the sampled tasks could give, so that a missing task costs no rank."""
        possible = self.weights @ sample.sampled
        if not possible:
            return -1.0
        return float(self.weights @ sample.means / possible)

    def score_on_drawn_tasks(self, policy: str) -> float | None:
        """Return what policies are ranked by: the score if a policy did as well on the tasks that it never drew."""
        fraction = self._fraction_won(self.samples[policy])
        return None if fraction < 0 else fraction * float(self.weights.sum())

    def _scores_by_round(self) -> dict[tuple[int, int], dict[str, float]]:
        """Return the policies' scores by seed and round. Each is out of 100, over the tasks that it drew there."""
        scores: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
        for policy, seeds in self._lives.items():
            for lives in seeds:
                # A cell is one task in one round, and the lives in it split the task's weight evenly.
                cells = lives.round.astype(np.int64) * len(self.tasks) + lives.task
                _, cell_of_life, cell_sizes = np.unique(cells, return_inverse=True, return_counts=True)
                life_weight = self.weights[lives.task] / cell_sizes[cell_of_life]

                won = np.bincount(lives.round, life_weight * lives.progress)
                possible = np.bincount(lives.round, life_weight)
                for number in np.flatnonzero(possible):
                    score = 100 * won[number] / possible[number]
                    scores[lives.seed, int(number)][policy] = round(score, _TIE_DECIMALS)
        return scores

    # Tables

    def leaderboard(self) -> pl.DataFrame:
        """Return a row for each policy, with the best first. These are the rows of leaderboard.tsv."""
        training_tasks = [task.name for task in (*training(), *team())]
        unseen_weights = self.weights * ~np.isin(self.tasks, training_tasks)
        rounds = [scores for _, scores in sorted(self._round_scores.items())]
        ratings = {} if self.group.has_unequal_seats else plackett_luce(rounds)
        rows = [self._leaderboard_row(policy, unseen_weights, ratings.get(policy)) for policy in self.policies]

        # A column with no values would otherwise have no type.
        may_be_empty = [name for name in rows[0] if name.startswith(("score", "unseen", "iqm", "rating"))]
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(may_be_empty, pl.Float64))

    def _leaderboard_row(
        self, policy: str, unseen_weights: np.ndarray, rating: PlackettLuceRating | None
    ) -> dict[str, Any]:
        sample = self.samples[policy]
        lifespans = self.group.lifespans(policy)
        score = sample.estimate(self.weights)
        unseen_score = None
        if unseen_weights @ sample.sampled:
            unseen_score = sample.estimate(100 * unseen_weights / unseen_weights.sum())
        round_unit = "episodes" if self.has_episodes else "seeds"
        return {
            "policy_name": policy,
            "mode": self.mode,
            "seeds": len(self._lives[policy]),
            "lives": len(lifespans),
            "interval_over": "none" if score.low is None else round_unit,
            **interval_columns("score", score),
            **interval_columns("unseen_score", unseen_score),
            **interval_columns("iqm", sample.interquartile_mean()),
            "rating": rating.mu if rating else None,
            "rating_sigma": rating.sigma if rating else None,
            "lifespan": float(lifespans.mean()),
            "tasks": len(self.tasks),
            "tasks_sampled": int(sample.sampled.sum()),
            "tasks_with_progress": int((sample.means > 0).sum()),
            "complete": not score.unknown,
            "score_unknown": score.unknown,
            "unseen_score_unknown": unseen_score.unknown if unseen_score else None,
            "episodes_needed": self.episodes_for_score,
        }

    def by_category(self) -> pl.DataFrame:
        """Return each policy's mean progress in each category, in percent, over the tasks that were sampled.

        `unknown` is the percentage of the category's tasks that were not sampled. The interval is for all its tasks.
        """
        categories = dict.fromkeys(self.categories.tolist())
        rows = []
        for policy, category in itertools.product(self.policies, categories):
            sample = self.samples[policy]
            in_category = self.categories == category
            of_all_tasks = sample.estimate(100 * in_category / in_category.sum())
            sampled_means = sample.means[in_category & sample.sampled]
            progress = None
            if len(sampled_means):
                progress = of_all_tasks._replace(value=100 * float(sampled_means.mean()))
            rows.append(
                {
                    "policy_name": policy,
                    "mode": self.mode,
                    "category": category,
                    **interval_columns("progress", progress),
                    "unknown": of_all_tasks.unknown,
                }
            )
        may_be_empty = ("progress", "progress_low", "progress_high")
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(may_be_empty, pl.Float64))

    def head_to_head(self) -> pl.DataFrame:
        """Return a row for each pair of policies that have a round in common, with the higher score's policy first."""
        rows = []
        for first, second in itertools.combinations(self.policies, 2):
            shared_rounds = [scores for scores in self._round_scores.values() if first in scores and second in scores]
            if not shared_rounds:
                continue
            samples = {first: self._sample_against(first, second), second: self._sample_against(second, first)}
            # On the seeds that they share, their order may not be the leaderboard's.
            if self._fraction_won(samples[second]) > self._fraction_won(samples[first]):
                first, second = second, first

            signs = np.sign([scores[first] - scores[second] for scores in shared_rounds])
            win_rate = None if self.group.has_unequal_seats else (signs.mean() + 1) / 2  # A tie counts half.
            confidence = samples[first].confidence_above(samples[second], self.weights)
            rows.append((first, second, self.mode, len(shared_rounds), win_rate, confidence))
        return pl.DataFrame(rows, _PAIR_SCHEMA, orient="row")

    def _sample_against(self, policy: str, opponent: str) -> Sample:
        """Return a policy's sample from only the seeds that the opponent played too."""
        opponent_seeds = {lives.seed for lives in self._lives[opponent]}
        shared = [lives for lives in self._lives[policy] if lives.seed in opponent_seeds]
        if len(shared) == len(self._lives[policy]):
            return self.samples[policy]
        return self._make_sample(shared)

    # How many episodes would do

    @cached_property
    def episodes_for_score(self) -> int:
        """The number of episodes that give a score with no unknown points, and with an interval."""
        return self._episodes_for(self.weights > 0, lives=1, is_dealt=self.is_dealt)

    @cached_property
    def episodes_for_dealt_score(self) -> int:
        """The number of episodes that would do the same if the tasks were dealt."""
        return self._episodes_for(self.weights > 0, lives=1, is_dealt=True)

    @cached_property
    def episodes_for_iqm(self) -> int:
        """The number of episodes that give every task enough lives for an IQM."""
        return self._episodes_for(np.ones(len(self.tasks), bool), lives=MIN_LIVES_FOR_IQM, is_dealt=self.is_dealt)

    def _episodes_for(self, is_needed: np.ndarray, lives: int, is_dealt: bool) -> int:
        """Return the number of episodes after which each policy very likely has `lives` lives on each needed task."""
        last = self.repeats[-1]
        tasks_of_each = self._tasks_per_episode()
        if is_dealt:
            # Each repeat deals from the start, so these must be the episodes of one repeat.
            lives_per_policy = lives_needed(self.weights, is_needed, lives)
            return max(MIN_ROUNDS, math.ceil(lives_per_policy / min(tasks_of_each)))

        sampling_weights = last.provenance.sampling_weights or {}
        odds = np.array([sampling_weights.get(task, 1.0) for task in self.tasks])
        task_probs = odds / odds.sum()
        needed = episodes_needed(task_probs[is_needed], [float(tasks) for tasks in tasks_of_each], lives)

        # If that many were played and still fell short, the same seeds would draw the same tasks again. So that many
        # are needed on top of those played.
        short_samples = [sample for sample in self.samples.values() if sample.counts[is_needed].min() < lives]
        played = max((sample.rounds for sample in short_samples), default=0)
        if self.has_episodes and played >= needed:
            return needed + played
        return needed

    def _tasks_per_episode(self) -> list[Fraction]:
        """Return how many tasks each policy gets in an episode, on average. That is one for each of its teams."""
        last = self.repeats[-1]
        num_teams = last.facts.get("teams") or last.game_settings.get("num_agents", MAX_AGENTS)
        seats = self.group.seats
        if seats:
            return [Fraction(num_teams * seats[policy], sum(seats.values())) for policy in self.policies]
        policies_per_world = 1 if self.is_pve else len(self.policies)
        return [Fraction(num_teams, policies_per_world)] * len(self.policies)

    # Warnings

    def warnings(self) -> list[str]:
        """Return all that a reader of these standings should be told, as sentences."""
        return [*notes_on_grouping(self.group), *self.notes_on_protocol(), *self._notes_on_missing_data()]

    def notes_on_protocol(self) -> list[str]:
        """Return a sentence for each way in which the evaluation or its scoring is not the competition's."""
        notes = []
        if self.repeats[-1].wrong_tasks:
            notes.append(f"{self.mode} is a control: each agent was shown another task's vector.")
        notes += notes_on_game(self.group)
        if self.is_dealt:
            notes.append(f"The {self.mode} tasks were dealt. The competition draws them at random.")
        if self.weights_are_equal:
            notes.append(
                f"No {self.mode} task has a category or is the competition's, so all count the same in the score."
            )
        elif self.weights.sum() < _MIN_FULL_WEIGHT:
            notes.append(
                f"The highest {self.mode} score is {self.weights.sum():.1f}: {np.count_nonzero(self.weights)} of the "
                f"{len(self.tasks)} tasks have the competition's weights. Give tasks a `category` to score out of 100."
            )
        return notes

    def _notes_on_missing_data(self) -> list[str]:
        """Return sentences that say which figures the data cannot support, and how many episodes would."""
        notes = []
        samples = self.samples.values()
        episodes = "episodes in one repeat" if self.is_dealt else "episodes"

        unknown_points = {policy: self.weights @ ~self.samples[policy].sampled for policy in self.policies}
        incomplete = [policy for policy, points in unknown_points.items() if points]
        if incomplete:
            notes.append(
                f"The {self.mode} score of {abbreviate_names(incomplete)} is incomplete: "
                f"up to {max(unknown_points.values()):.1f} points are unknown, for tasks that were never drawn. "
                f"{self.episodes_for_score} {episodes} would do."
            )
        if not all(sample.in_every_seed[self.weights > 0].all() for sample in samples):
            notes.append(
                f"Upstream's weighted_score for {self.mode} is too low: it counts as 0 a task that a seed did not draw."
            )
        if any(sample.rounds < MIN_ROUNDS for sample in samples):
            if self.has_episodes:
                need = f"{MIN_ROUNDS} episodes, and {self.episodes_for_score} would also draw every task"
            else:
                need = f"{MIN_ROUNDS} seeds, or the Parquet file with its episodes"
            notes.append(f"Intervals, chances and ratings for {self.mode} need {need}.")
        if any(sample.counts.min() < MIN_LIVES_FOR_IQM for sample in samples):
            notes.append(
                f"The {self.mode} IQM needs {MIN_LIVES_FOR_IQM} lives on every task. "
                f"{self.episodes_for_iqm} {episodes} would do."
            )
        return notes
