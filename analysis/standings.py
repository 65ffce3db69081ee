"""How the policies of one mode compare: scores with intervals, head-to-head chances, and ratings."""

import itertools
import logging
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from openskill.models import PlackettLuce

from analysis.bootstrap import Estimate, Resamples, Tallies, interquartile_mean, weighted_sum
from analysis.repeats import Repeat
from curriculum_generation.builtin import training
from evaluation.results import LENGTH, task_key

log = logging.getLogger(__name__)


def _spread(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    value, low, high = estimate or (None, None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


class Standings:
    def __init__(self, repeats: list[Repeat]) -> None:
        self.mode, self.repeats = repeats[0].mode, repeats
        weights = {task: weight for repeat in repeats for task, weight in repeat.weights.items()}
        self.tasks, self.categories = list(weights), np.array([category for category, _ in weights.values()])
        self.weights = np.array([weight for _, weight in weights.values()])
        if not self.weights.any():  # with no category at all, every task counts the same
            self.weights = np.full(len(weights), 100 / len(weights))
        self.has_episodes = all(repeat.episodes for repeat in repeats)
        self._tallies: dict[str, list[Tallies]] = defaultdict(list)
        for repeat in repeats:
            for policy in repeat.results:
                self._tallies[policy].append(self._tally(repeat, policy))
        self._score = weighted_sum(self.weights)
        self.means = {policy: self._resamples(policy).means for policy in self._tallies}
        self.policies = sorted(self.means, key=lambda policy: (-self._score(self.means[policy]), policy))
        self._rounds = self._scores_by_round()

    def _tally(self, repeat: Repeat, policy: str) -> Tallies:
        if not (self.has_episodes and repeat.episodes):
            lists = [repeat.results[policy].get(task_key(task), ()) for task in self.tasks]
            return Tallies(repeat.seed, np.array([list(map(sum, lists))], float), np.array([list(map(len, lists))]))
        rows = repeat.episodes.rows.with_columns(pl.col("episode").rank("dense") - 1)
        shape, own = (rows["episode"].n_unique(), len(self.tasks)), rows.filter(pl.col("policy") == policy)
        task = own["task"].replace_strict(self.tasks, range(len(self.tasks))).to_numpy()
        cell = np.ravel_multi_index((own["episode"].to_numpy(), task), shape)
        sums, counts = (np.bincount(cell, values, np.prod(shape)) for values in (own["progress"].to_numpy(), None))
        return Tallies(repeat.seed, sums.reshape(shape), counts.reshape(shape))

    def _resamples(self, policy: str, shared_with: str | None = None) -> Resamples:
        seeds = {tally.seed for tally in self._tallies[shared_with or policy]}
        return Resamples.of([tally for tally in self._tallies[policy] if tally.seed in seeds])

    def _scores_by_round(self) -> dict[tuple[int, int], dict[str, float]]:
        """A round is an episode, or else a seed. A policy's score in it is over the tasks that it drew there."""
        rounds: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
        for policy, tallies in self._tallies.items():
            for tally in tallies:
                totals = (tally.sums / np.maximum(tally.counts, 1)) @ self.weights
                for episode, (total, possible) in enumerate(
                    zip(totals, (tally.counts > 0) @ self.weights, strict=True)
                ):
                    if possible:
                        rounds[tally.seed, episode][policy] = 100 * total / possible
        return rounds

    def ratings(self) -> dict[str, Any]:
        # Without drift, since a policy does not change, and in a shuffled order, since late rounds weigh less.
        model, rounds = PlackettLuce(tau=0), [scores for _, scores in sorted(self._rounds.items()) if len(scores) > 1]
        ratings = {policy: model.rating() for scores in rounds for policy in scores}
        for index in np.random.default_rng(0).permutation(len(rounds)):
            teams = model.rate(
                [[ratings[policy]] for policy in rounds[index]], scores=[*map(float, rounds[index].values())]
            )
            ratings |= {policy: team[0] for policy, team in zip(rounds[index], teams, strict=True)}
        return ratings

    def lifespans(self, policy: str) -> np.ndarray:
        return np.concatenate([repeat.results[policy][LENGTH] for repeat in self.repeats if policy in repeat.results])

    def missing_tasks(self, policy: str) -> int:
        """Those with a weight of which some repeat has no sample."""
        return int((np.isnan(self.means[policy]).any(axis=0) & (self.weights > 0)).sum())

    def leaderboard(self) -> pl.DataFrame:
        unseen = self.weights * ~np.isin(self.tasks, [task.name for task in training()])
        ratings, rows = self.ratings(), []
        for policy in self.policies:
            resamples, rating = self._resamples(policy), ratings.get(policy)
            on_unseen = resamples.estimate(weighted_sum(100 * unseen / unseen.sum())) if unseen.any() else None
            best = np.fmax.reduce(resamples.means, axis=0)
            rows.append(
                {"policy_name": policy, "mode": self.mode, "seeds": len(resamples.means)}
                | {"lives": len(self.lifespans(policy)), "interval_over": resamples.unit}
                | _spread("score", resamples.estimate(self._score, self.weights.sum()))
                | _spread("unseen_score", on_unseen)
                | _spread("iqm", resamples.estimate(interquartile_mean))
                | {"rating": rating and rating.mu, "rating_sigma": rating and rating.sigma}
                | {"lifespan": float(self.lifespans(policy).mean()), "tasks": len(self.tasks)}
                | {"tasks_sampled": int((~np.isnan(best)).sum()), "tasks_with_progress": int((best > 0).sum())}
                | {"complete": not self.missing_tasks(policy)}
            )
        numbers = [name for name in rows[0] if name.startswith(("score", "unseen", "iqm", "rating"))]
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(numbers, pl.Float64))

    def by_category(self) -> pl.DataFrame:
        """Mean progress, in percent."""
        rows = []
        for policy in self.policies:
            resamples = self._resamples(policy)
            sampled = ~np.isnan(resamples.means).all(axis=0)
            for category in dict.fromkeys(self.categories[sampled].tolist()):
                own = self.categories == category

                def mean_progress(means: np.ndarray, own: np.ndarray = own) -> np.ndarray:
                    counts = (~np.isnan(means[..., own])).sum(axis=-2)
                    by_task = np.nansum(means[..., own], axis=-2) / np.maximum(counts, 1)
                    return 100 * by_task.sum(axis=-1) / np.maximum((counts > 0).sum(axis=-1), 1)

                row = {"policy_name": policy, "mode": self.mode, "category": category}
                rows.append(row | _spread("progress", resamples.estimate(mean_progress)))
        return pl.DataFrame(rows, schema_overrides={"progress_low": pl.Float64, "progress_high": pl.Float64})

    def head_to_head(self) -> pl.DataFrame:
        """Each pair once, the better first."""
        rows, scores = [], dict[tuple[str, frozenset[int]], Resamples]()

        def score_draws(policy: str, other: str) -> Resamples:
            key = policy, frozenset(tally.seed for tally in self._tallies[other])
            if key not in scores:  # only the score is kept, as a table of one task, so that many policies fit in memory
                whole = self._resamples(policy, other)
                draws = None if whole.draws is None else self._score(whole.draws)[:, None, None]
                scores[key] = Resamples(
                    self._score(whole.means).reshape(1, 1), draws, whole.unit, whole.size, whole.freedom
                )
            return scores[key]

        for first, second in itertools.combinations(self.policies, 2):
            leads = [r[first] - r[second] for r in self._rounds.values() if first in r and second in r]
            if leads:
                higher = score_draws(first, second).chance_above(score_draws(second, first), weighted_sum(np.ones(1)))
                rows.append((first, second, self.mode, len(leads), (np.sign(leads).mean() + 1) / 2, higher))
        schema = {
            "policy_name": str,
            "opponent": str,
            "mode": str,
            "rounds": int,
            "win_rate": float,
            "chance_better": float,
        }
        return pl.DataFrame(rows, schema, orient="row")

    def warnings(self) -> list[str]:
        found = [
            f"The score of {policy} is incomplete: in some {self.mode} repeat it drew no sample of {missing} tasks."
            for policy in self.policies
            if (missing := self.missing_tasks(policy))
        ]
        played = [repeat.episodes for repeat in self.repeats if repeat.episodes]
        if len({frozenset(episodes.weights) for episodes in played}) > 1:
            found.append(f"The {self.mode} repeats were played on different tasks. Give each set its own prefix.")
        hashes = {pair for episodes in played for pair in episodes.rows["policy", "policy_hash"].unique().iter_rows()}
        names = [name for name, _ in hashes]
        return found + [
            f"{name} was not the same file in every repeat." for name in self.policies if names.count(name) > 1
        ]
