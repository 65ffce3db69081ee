"""How the policies of one group compare in a game that is played to win. An episode is the unit of every figure."""

import itertools

import numpy as np
import polars as pl
from scipy import special

from analysis.results.groups import ResultGroup, notes_on_game, why_apart
from analysis.statistics.intervals import TAIL
from analysis.statistics.ratings import Round, elo, plackett_luce
from evaluation.formats.provenance import abbreviate_names
from evaluation.formats.result_files import LENGTH_KEY

_BOARD = (
    {"policy_name": str, "mode": str, "game": str, "opponent": str, "seeds": int, "episodes": int, "undecided": int}
    | dict.fromkeys(("wins", "win_rate", "win_rate_low", "win_rate_high", "chance", "elo"), float)
    | dict.fromkeys(("rating", "rating_sigma", "meta_score", "lifespan", "episode_length", "level"), float)
)
_PAIRS = {"policy_name": str, "opponent": str, "mode": str, "episodes": int}
_PAIRS |= dict.fromkeys(("wins", "opponent_wins", "chance_better"), float)


def win_interval(wins: float, episodes: int) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%. Shared wins vary less than whole ones, so with those it errs on the wide side."""
    low = special.betaincinv(wins, episodes - wins + 1, TAIL) if wins > 0 else 0
    high = special.betaincinv(wins + 1, episodes - wins, 1 - TAIL) if wins < episodes else 1
    return float(low), float(high)


def confidence_of_lead(leads: np.ndarray, share: float) -> float:
    """1 minus the two-sided p-value of a sign test, and at least a half.

    `is_leader` are one policy's wins less another's, by episode, and `share` is its part of the teams that the two held.
    """
    ahead, behind = leads.clip(0).sum(), (-leads).clip(0).sum()
    return max(1 - 2 * float(special.betainc(ahead, behind + 1, share)), 0.5) if ahead else 0.5


class WinStandings:
    def __init__(self, group: ResultGroup) -> None:
        self.group, self.mode, self.repeats = group, group.name, group.repeats
        self._outcomes = pl.concat(
            repeat.outcomes.with_columns(seed=pl.lit(repeat.seed, pl.Int64))
            for repeat in self.repeats
            if repeat.outcomes is not None
        )
        last = self.repeats[-1]
        self.game, self.opponent = last.facts.get("game"), (last.provenance.game or {}).get("opponent")
        self.has_episodes = all(repeat.rows is not None for repeat in self.repeats)
        self._own = {str(policy): own for (policy,), own in self._outcomes.partition_by("policy", as_dict=True).items()}
        rounds = self._rounds() if last.provenance.mode != "pve" else []  # in PvE, policies never meet
        self._elo, self._ratings = elo(rounds), plackett_luce(rounds)
        self.policies = sorted(self._own, key=lambda policy: (-self._merit(policy), -self._elo.get(policy, 0), policy))

    def _rounds(self) -> list[Round]:
        episodes = self._outcomes.group_by("seed", "episode", maintain_order=True).agg("policy", "meta_score")
        return [dict(zip(names, scores, strict=True)) for _, _, names, scores in episodes.iter_rows()]

    def _merit(self, policy: str) -> float:
        """Wins for each team held, so that a spare team gains no place."""
        own = self._own[policy]
        return round(float(own["win"].sum()) / float(own["share"].sum()), 9) if self.has_episodes else 0

    def _lifespans(self, policy: str) -> np.ndarray:
        return np.concatenate(
            [repeat.results[policy][LENGTH_KEY] for repeat in self.repeats if policy in repeat.results]
        )

    def _row(self, policy: str) -> dict[str, object]:
        own, rating = self._own[policy], self._ratings.get(policy)
        row: dict[str, object] = {"policy_name": policy, "mode": self.mode, "game": self.game}
        row |= {"opponent": self.opponent, "seeds": own["seed"].n_unique(), "episodes": len(own)}
        row |= {"elo": self._elo.get(policy), "rating": rating and rating.mu, "rating_sigma": rating and rating.sigma}
        row["meta_score"] = own["meta_score"].mean()
        if not self.has_episodes:
            return row
        wins = round(float(own["win"].sum()), 9)
        low, high = win_interval(wins, len(own))
        row |= {"wins": wins, "win_rate": wins / len(own), "win_rate_low": low, "win_rate_high": high}
        row |= {"undecided": (~own["decided"]).sum(), "chance": (own["share"] * own["decided"]).mean()}
        means = {name: own[name].mean() for name in ("episode_length", "level")}
        return row | means | {"lifespan": float(self._lifespans(policy).mean())}

    def leaderboard(self) -> pl.DataFrame:
        return pl.DataFrame([self._row(policy) for policy in self.policies], _BOARD)

    def head_to_head(self) -> pl.DataFrame:
        """Each pair once, in the leaderboard's order, on the episodes that both played."""
        rows = []
        for first, second in itertools.combinations(self.policies, 2) if self.has_episodes else ():
            if len(met := self._own[first].join(self._own[second], on=["seed", "episode"])):
                ours, theirs, share, other = (
                    met[name].to_numpy() for name in ("win", "win_right", "share", "share_right")
                )
                better = confidence_of_lead(ours - theirs, share.sum() / (share + other).sum())
                rows.append((first, second, self.mode, len(met), ours.sum(), theirs.sum(), better))
        return pl.DataFrame(rows, _PAIRS, orient="row")

    def on_protocol(self) -> list[str]:
        return notes_on_game(self.group)

    def warnings(self) -> list[str]:
        found = [*why_apart(self.group), *self.on_protocol()]
        if not self.has_episodes:
            files = abbreviate_names([repeat.path.name for repeat in self.repeats if repeat.rows is None])
            return [*found, f"Without a Parquet file, {files} gives ratings, but no win rates."]
        if not self._outcomes["decided"].any():
            found.append(f"No {self.mode} episode had a winner, so any ratings rest on progress alone.")
        if self._outcomes.group_by("seed", "policy").agg(pl.col("share").mean().round(9))["share"].n_unique() > 1:
            found.append(
                f"In {self.mode}, some policies held more teams than others, so compare each win rate with its own "
                "chance level. A multiple of the number of policies, as each game's episodes, evens that out."
            )
        return found
