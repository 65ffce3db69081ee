"""How the policies of one group compare: scores with intervals, head-to-head chances, and ratings."""

import itertools
import math
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from analysis.results.groups import ResultGroup, notes_on_game, why_apart
from analysis.results.repeats import EvaluationRepeat
from analysis.statistics.intervals import IQM_LIVES, Estimate, Lives, Sample, episodes_needed
from analysis.statistics.ratings import plackett_luce
from curriculum_generation.builtin import team, training
from evaluation.formats.provenance import abbreviate_names
from evaluation.formats.result_files import LENGTH_KEY, task_key
from evaluation.protocol.dealing import lives_needed
from evaluation.protocol.scoring import TaskWeights
from nmmo_sim.game import MAX_AGENTS


def _spread(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    value, _, low, high = estimate or (None, None, None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


class Standings:
    def __init__(self, group: ResultGroup, weights: TaskWeights | None = None) -> None:
        """`weights` are those of a larger group, if this is a part of one."""
        self.group, self.mode, self.repeats, weights = group, group.name, group.repeats, weights or group.weights
        self.tasks, self.categories = list(weights), np.array([category for category, _ in weights.values()])
        self.weights = np.array([weight for _, weight in weights.values()])
        self.weights_are_equal = not self.weights.any()
        if self.weights_are_equal:
            self.weights = np.full(len(weights), 100 / len(weights))
        self.has_episodes = all(repeat.rows is not None for repeat in self.repeats)
        self._game = self.repeats[-1].provenance.game or {}
        self._dealt = bool(self._game.get("deal_tasks"))
        self._lives: dict[str, list[Lives]] = defaultdict(list)
        for repeat in self.repeats:
            for policy in repeat.results:
                self._lives[policy].append(self._lives_of(repeat, policy))
        self.samples = {policy: self._sample(lives) for policy, lives in self._lives.items()}
        self.policies = sorted(self.samples, key=lambda policy: (-self._pace(self.samples[policy]), policy))
        self._rounds = self._scores_by_round()

    def _lives_of(self, repeat: EvaluationRepeat, policy: str) -> Lives:
        if repeat.rows is None or not self.has_episodes:
            lists = [repeat.results[policy].get(task_key(task), np.zeros(0)) for task in self.tasks]
            task = np.repeat(np.arange(len(lists)), [*map(len, lists)])
            return Lives(repeat.seed, 1, np.zeros(len(task), np.int32), task, np.concatenate(lists))
        own = repeat.rows.filter(pl.col("policy") == policy)
        task = own["task"].cast(pl.String).cast(pl.Enum(self.tasks)).to_physical().cast(pl.Int32).to_numpy()
        episodes = int(repeat.rows["episode"].to_numpy().max()) + 1
        return Lives(repeat.seed, episodes, own["episode"].to_numpy(), task, own["progress"].to_numpy())

    def _sample(self, lives: list[Lives]) -> Sample:
        return Sample(lives, len(self.tasks), self.has_episodes, self._dealt)

    def _pace(self, sample: Sample) -> float:
        """The score as a share of what its sampled tasks could give, so that a missing task costs no place."""
        possible = self.weights @ sample.sampled
        return float(self.weights @ sample.means / possible) if possible else -1.0

    def _scores_by_round(self) -> dict[tuple[int, int], dict[str, float]]:
        """A round is an episode, or else a seed. A policy's score in it is over the tasks that it drew there."""
        rounds: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
        for policy, seeds in self._lives.items():
            for lives in seeds:
                cells = lives.round.astype(np.int64) * len(self.tasks) + lives.task
                _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
                worth = self.weights[lives.task] / counts[cell]  # a task's lives in a round share its weight
                total, possible = np.bincount(lives.round, worth * lives.progress), np.bincount(lives.round, worth)
                for number in np.flatnonzero(possible):
                    # Rounded, so that a tie is not broken by the order of a sum.
                    rounds[lives.seed, int(number)][policy] = round(100 * total[number] / possible[number], 9)
        return rounds

    def ratings(self) -> dict[str, Any]:
        return plackett_luce([scores for _, scores in sorted(self._rounds.items())])

    def lifespans(self, policy: str) -> np.ndarray:
        return np.concatenate(
            [repeat.results[policy][LENGTH_KEY] for repeat in self.repeats if policy in repeat.results]
        )

    def _episodes_for(self, tasks: np.ndarray, lives: int) -> int:
        """After which each policy will very likely have so many lives on each of these tasks."""
        last = self.repeats[-1]
        odds = np.array([(last.provenance.sampling_weights or {}).get(task, 1.0) for task in self.tasks])
        seats = last.facts.get("teams") or self._game.get("num_agents", MAX_AGENTS)
        players = 1 if last.provenance.mode == "pve" else len(self.policies)
        if self._dealt:  # each repeat deals from the start, so these are the episodes of one
            return max(2, math.ceil(lives_needed(self.weights, tasks, lives) * players / seats))
        needed = episodes_needed((odds / odds.sum())[tasks], [seats / players] * len(self.policies), lives)
        # If so many were played and the draw was unlucky, the same seeds would draw the same again.
        played = max((s.rounds for s in self.samples.values() if s.counts[tasks].min() < lives), default=0)
        return needed + played if self.has_episodes and played >= needed else needed

    @cached_property
    def episodes_needed(self) -> int:
        """For a score with no unknown points, and with an interval."""
        return self._episodes_for(self.weights > 0, 1)

    @cached_property
    def episodes_for_iqm(self) -> int:
        return self._episodes_for(np.ones(len(self.tasks), bool), IQM_LIVES)

    def leaderboard(self) -> pl.DataFrame:
        unseen = self.weights * ~np.isin(self.tasks, [task.name for task in (*training(), *team())])
        ratings, rows = self.ratings(), []
        for policy in self.policies:
            sample, rating = self.samples[policy], ratings.get(policy)
            score = sample.estimate(self.weights)
            on_unseen = sample.estimate(100 * unseen / unseen.sum()) if unseen @ sample.sampled else None
            unit = "none" if score.low is None else "episodes" if self.has_episodes else "seeds"
            rows.append(
                {"policy_name": policy, "mode": self.mode, "seeds": len(self._lives[policy])}
                | {"lives": len(self.lifespans(policy)), "interval_over": unit}
                | _spread("score", score)
                | _spread("unseen_score", on_unseen)
                | _spread("iqm", sample.interquartile_mean())
                | {"rating": rating and rating.mu, "rating_sigma": rating and rating.sigma}
                | {"lifespan": float(self.lifespans(policy).mean()), "tasks": len(self.tasks)}
                | {"tasks_sampled": int(sample.sampled.sum()), "tasks_with_progress": int((sample.means > 0).sum())}
                | {"complete": not score.unknown, "score_unknown": score.unknown}
                | {"unseen_score_unknown": on_unseen and on_unseen.unknown, "episodes_needed": self.episodes_needed}
            )
        numbers = [name for name in rows[0] if name.startswith(("score", "unseen", "iqm", "rating"))]
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(numbers, pl.Float64))

    def by_category(self) -> pl.DataFrame:
        """Mean progress in percent, over the tasks that were sampled. `unknown` is the share of the others."""
        rows = []
        for policy, category in itertools.product(self.policies, dict.fromkeys(self.categories.tolist())):
            own, sample = self.categories == category, self.samples[policy]
            whole, sampled = sample.estimate(100 * own / own.sum()), own & sample.sampled
            mean = whole._replace(value=100 * float(sample.means[sampled].mean())) if sampled.any() else None
            row = {"policy_name": policy, "mode": self.mode, "category": category}
            rows.append(row | _spread("progress", mean) | {"unknown": whole.unknown})
        numbers = ("progress", "progress_low", "progress_high")
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(numbers, pl.Float64))

    def _sample_beside(self, policy: str, other: str) -> Sample:
        """Of the seeds that both played."""
        seeds = {lives.seed for lives in self._lives[other]}
        shared = [lives for lives in self._lives[policy] if lives.seed in seeds]
        return self.samples[policy] if len(shared) == len(self._lives[policy]) else self._sample(shared)

    def head_to_head(self) -> pl.DataFrame:
        """Each pair once, the one with the higher score first."""
        rows = []
        for pair in itertools.combinations(self.policies, 2):
            if met := [scores for scores in self._rounds.values() if all(policy in scores for policy in pair)]:
                # On the seeds that they share, the order can be another than on all of their seeds.
                samples = {policy: self._sample_beside(policy, other) for policy, other in (pair, pair[::-1])}
                first, second = sorted(pair, key=lambda policy: -self._pace(samples[policy]))
                won = (np.sign([scores[first] - scores[second] for scores in met]).mean() + 1) / 2
                higher = samples[first].confidence_above(samples[second], self.weights)
                rows.append((first, second, self.mode, len(met), won, higher))
        schema = {"policy_name": str, "opponent": str, "mode": str}
        return pl.DataFrame(rows, schema | {"rounds": int, "win_rate": float, "chance_better": float}, orient="row")

    def warnings(self) -> list[str]:
        return [*why_apart(self.group), *self.on_protocol(), *self._on_missing_data()]

    def on_protocol(self) -> list[str]:
        control = f"{self.mode} is a control: each agent was shown another task's vector."
        return [*[control] * self.repeats[-1].wrong_tasks, *self._on_game(), *self._on_weights()]

    def _on_game(self) -> list[str]:
        dealt = f"The {self.mode} tasks were dealt. The competition draws them at random."
        return notes_on_game(self.group) + [dealt] * self._dealt

    def _on_weights(self) -> list[str]:
        if self.weights_are_equal:
            return [f"No {self.mode} task has a category or is the competition's, so all count the same in the score."]
        if self.weights.sum() < 99.999:
            return [
                f"The highest {self.mode} score is {self.weights.sum():.1f}: {np.count_nonzero(self.weights)} of the "
                f"{len(self.tasks)} tasks have the competition's weights. Give tasks a `category` to score out of 100."
            ]
        return []

    def _on_missing_data(self) -> list[str]:
        """What the data cannot support, and how many episodes would."""
        found, samples = [], [self.samples[policy] for policy in self.policies]
        episodes = "episodes in one repeat" if self._dealt else "episodes"
        unknown = {policy: self.weights @ ~self.samples[policy].sampled for policy in self.policies}
        if incomplete := [policy for policy, points in unknown.items() if points]:
            found.append(
                f"The {self.mode} score of {abbreviate_names(incomplete)} is incomplete: up to {max(unknown.values()):.1f} "
                f"points are unknown, for tasks that were never drawn. {self.episodes_needed} {episodes} would do."
            )
        if any((self.weights > 0) @ ~sample.in_every_seed for sample in samples):
            found.append(
                f"Upstream's weighted_score for {self.mode} is too low: it counts as 0 a task that a seed did not draw."
            )
        if any(sample.rounds < 2 for sample in samples):
            need = f"2 episodes, and {self.episodes_needed} would also draw every task"
            found.append(
                f"Intervals, chances and ratings for {self.mode} need "
                f"{need if self.has_episodes else '2 seeds, or the Parquet file with its episodes'}."
            )
        if any(sample.counts.min() < IQM_LIVES for sample in samples):
            needed = self.episodes_for_iqm
            found.append(f"The {self.mode} IQM needs {IQM_LIVES} lives on every task. {needed} {episodes} would do.")
        return found
