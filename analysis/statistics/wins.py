"""How the policies of one group compare in a game that is played to win. An episode is the unit of every figure."""

import itertools

import numpy as np
import polars as pl
from scipy import special

from analysis.results.groups import ResultGroup, notes_on_game, notes_on_grouping
from analysis.statistics.estimates import TAIL, interval_schema
from analysis.statistics.ratings import Round, elo, plackett_luce
from evaluation.formats.provenance import abbreviate_names
from evaluation.settings import OPPONENT

_DECIMALS = 9  # Sums of fractions are rounded to this, so that a tie is not broken by the order of a sum.
_LEADERBOARD_SCHEMA = {
    "policy_name": str,
    "mode": str,
    "game": str,
    "opponent": str,
    "seeds": int,
    "episodes": int,
    "undecided": int,
    "wins": float,
    **interval_schema("win_rate"),
    "chance": float,
    "elo": float,
    "rating": float,
    "rating_sigma": float,
    "meta_score": float,
    "lifespan": float,
    "episode_length": float,
    "level": float,
}
_PAIR_SCHEMA = {
    "policy_name": str,
    "opponent": str,
    "mode": str,
    "episodes": int,
    "wins": float,
    "opponent_wins": float,
    "chance_better": float,
}
_PairRow = tuple[str, str, str, int, float, float, float]


def win_interval(wins: float, episodes: int) -> tuple[float, float]:
    """Return the exact 95% interval of a win rate, whose ends are quantiles of two beta distributions.

    It is from Clopper and Pearson (1934), "The Use of Confidence or Fiducial Limits Illustrated in the Case of the
    Binomial". Shared wins vary less than whole ones, so with those it errs on the wide side.
    """
    losses = episodes - wins
    low = special.betaincinv(wins, losses + 1, TAIL) if wins > 0 else 0
    high = special.betaincinv(wins + 1, losses, 1 - TAIL) if losses > 0 else 1
    return float(low), float(high)


def confidence_of_lead(leads: np.ndarray, team_fraction: float) -> float:
    """Return the confidence that one policy is better than another: 1 minus the two-sided p-value of a sign test.

    It is never less than a half.

    Args:
        leads: [episodes], the policy's wins minus the other's.
        team_fraction: The policy's part of the teams that the two held. If they are equally good, this is the
            probability that an episode which one of them wins goes to this one.
    """
    ahead = leads.clip(0).sum()
    behind = (-leads).clip(0).sum()
    if not ahead:
        return 0.5
    # This is the binomial probability of at least `ahead` successes in `ahead + behind` trials. As an incomplete beta
    # function, it takes the fractions that shared wins give.
    one_sided_p = float(special.betainc(ahead, behind + 1, team_fraction))
    return max(1 - 2 * one_sided_p, 0.5)


class WinStandings:
    """The policies of one group of results, ranked by their wins for each team that they held.

    Results with no Parquet file do not say who won, so they are ranked by Elo, and have no win rates.

    Attributes:
        policies: The policies' names, with the best first.
    """

    def __init__(self, group: ResultGroup) -> None:
        self.group = group
        self.mode = group.name
        self.repeats = group.repeats
        self.has_episodes = group.has_episodes

        last = self.repeats[-1]
        self.game = last.facts.get("game")
        self.opponent = last.game_settings.get("opponent")
        self.is_pve = last.provenance.mode == "pve"

        self._outcomes = pl.concat(
            repeat.outcomes.with_columns(seed=pl.lit(repeat.seed, pl.Int64))
            for repeat in self.repeats
            if repeat.outcomes is not None
        )
        self._outcomes_of = {str(rows["policy"][0]): rows for rows in self._outcomes.partition_by("policy")}

        # Ratings need policies that meet, and on equal terms.
        rounds = [] if self.is_pve or group.has_unequal_seats else self._scores_by_episode()
        self._elo = elo(rounds)
        self._ratings = plackett_luce(rounds)
        self.policies = sorted(self._outcomes_of, key=self._rank_key)

    def _scores_by_episode(self) -> list[Round]:
        episodes = self._outcomes.group_by("seed", "episode", maintain_order=True).agg("policy", "meta_score")
        return [dict(zip(policies, scores, strict=True)) for _, _, policies, scores in episodes.iter_rows()]

    def _rank_key(self, policy: str) -> tuple[float, float, str]:
        """Return what policies are sorted by. Wins are divided by the teams held, so a spare team gains no rank."""
        wins_per_team = 0.0
        if self.has_episodes:
            outcomes = self._outcomes_of[policy]
            wins_per_team = round(float(outcomes["win"].sum()) / float(outcomes["team_fraction"].sum()), _DECIMALS)
        return -wins_per_team, -self._elo.get(policy, 0), policy

    def leaderboard(self) -> pl.DataFrame:
        """Return a row for each policy, with the best first. These are the rows of win_rates.tsv."""
        return pl.DataFrame([self._leaderboard_row(policy) for policy in self.policies], _LEADERBOARD_SCHEMA)

    def _leaderboard_row(self, policy: str) -> dict[str, object]:
        outcomes = self._outcomes_of[policy]
        rating = self._ratings.get(policy)
        num_episodes = len(outcomes)
        row: dict[str, object] = {
            "policy_name": policy,
            "mode": self.mode,
            "game": self.game,
            "opponent": self.opponent,
            "seeds": outcomes["seed"].n_unique(),
            "episodes": num_episodes,
            "elo": self._elo.get(policy),
            "rating": rating.mu if rating else None,
            "rating_sigma": rating.sigma if rating else None,
            "meta_score": outcomes["meta_score"].mean(),
        }
        if not self.has_episodes:
            return row

        wins = round(float(outcomes["win"].sum()), _DECIMALS)
        low, high = win_interval(wins, num_episodes)
        return row | {
            "wins": wins,
            "win_rate": wins / num_episodes,
            "win_rate_low": low,
            "win_rate_high": high,
            "undecided": (~outcomes["decided"]).sum(),
            # By chance, a policy wins its fraction of the teams in each episode that has a winner.
            "chance": (outcomes["team_fraction"] * outcomes["decided"]).mean(),
            "episode_length": outcomes["episode_length"].mean(),
            "level": outcomes["level"].mean(),
            "lifespan": float(self.group.lifespans(policy).mean()),
        }

    def head_to_head(self) -> pl.DataFrame:
        """Return a row for each pair that played each other, which names the one that did better first.

        In PvE the policies never meet, so each is paired with the opponent alone.
        """
        rows: list[_PairRow | None] = []
        if self.has_episodes and self.is_pve:
            rows = [self._against_opponent(policy) for policy in self.policies]
        elif self.has_episodes:
            rows = [self._pair(first, second) for first, second in itertools.combinations(self.policies, 2)]
        return pl.DataFrame([row for row in rows if row], _PAIR_SCHEMA, orient="row")

    def confidence_above(self, first: str, second: str) -> float | None:
        """Return the confidence that one policy wins more than another, or None if they have no episodes in common.

        In PvE, episodes are in common if they have the same seed and number, and so began alike.
        """
        row = self._pair(first, second) if self.has_episodes else None
        return row[-1] if row else None

    def _pair(self, first: str, second: str) -> _PairRow | None:
        shared = self._outcomes_of[first].join(self._outcomes_of[second], on=["seed", "episode"], suffix="_second")
        if shared.is_empty():
            return None
        our_wins = shared["win"].to_numpy()
        their_wins = shared["win_second"].to_numpy()
        our_teams = shared["team_fraction"].to_numpy()
        their_teams = shared["team_fraction_second"].to_numpy()
        confidence = confidence_of_lead(our_wins - their_wins, our_teams.sum() / (our_teams + their_teams).sum())
        return first, second, self.mode, len(shared), our_wins.sum(), their_wins.sum(), confidence

    def _against_opponent(self, policy: str) -> _PairRow:
        """Return a policy's match in PvE. The opponent's lives are not recorded, but it has all the other wins."""
        outcomes = self._outcomes_of[policy]
        names = [policy, f"{self.opponent or OPPONENT} (opponent)"]
        our_wins = outcomes["win"].to_numpy()
        wins = [our_wins, outcomes["decided"].to_numpy() - our_wins]
        team_fraction = float(outcomes["team_fraction"].to_numpy().mean())
        if our_wins.sum() * (1 - team_fraction) < wins[1].sum() * team_fraction:
            names.reverse()
            wins.reverse()
            team_fraction = 1 - team_fraction
        confidence = confidence_of_lead(wins[0] - wins[1], team_fraction)
        return names[0], names[1], self.mode, len(outcomes), wins[0].sum(), wins[1].sum(), confidence

    def warnings(self) -> list[str]:
        """Return all that a reader of these standings should be told, as sentences."""
        notes = [*notes_on_grouping(self.group), *notes_on_game(self.group)]
        if not self.has_episodes:
            files = abbreviate_names([repeat.path.name for repeat in self.repeats if repeat.rows is None])
            notes.append(f"Without a Parquet file, {files} gives ratings, but no win rates.")
            return notes

        if not self._outcomes["decided"].any():
            notes.append(f"No {self.mode} episode had a winner, so any ratings rest on progress alone.")
        teams_held = self._outcomes.group_by("seed", "policy").agg(pl.col("team_fraction").mean().round(_DECIMALS))
        if self.group.has_unequal_seats:
            notes.append(f"In {self.mode}, compare each win rate with its own chance level.")
        elif teams_held["team_fraction"].n_unique() > 1:
            notes.append(
                f"In {self.mode}, some policies held more teams than others, so compare each win rate with its own "
                "chance level. A multiple of the number of policies, as each game's episodes, evens that out."
            )
        return notes
