"""What each policy got from each episode of a game that is played to win."""

import polars as pl

from evaluation.formats.episode_files import EpisodeTable
from evaluation.formats.meta_mmo_files import meta_scores

_COLUMNS_FROM_LIVES = {
    "win": pl.Float64,
    "team_fraction": pl.Float64,
    "decided": pl.Boolean,
    "episode_length": pl.Int32,
    "level": pl.Int32,
}


def outcomes_from_lives(episodes: EpisodeTable) -> pl.DataFrame:
    """Return a row for each policy in each episode, with its `meta_score` and what its lives tell.

    `meta_score` is Meta MMO's score: the mean over the policy's lives of their progress, plus a bonus for a winner.
    `win` is the policy's fraction of the winning teams, so an episode is worth one win in all. `team_fraction` is its
    fraction of all the teams. Episodes are counted from 0.
    """
    episode = pl.col("episode").rank("dense").cast(pl.Int64) - 1
    team = pl.col("team")
    num_winners = pl.col("winners").first()
    outcomes = episodes.rows.group_by(episode, "policy").agg(
        win=team.filter("won").n_unique() / num_winners.clip(1),
        team_fraction=team.n_unique() / episodes.facts["teams"],
        decided=num_winners > 0,
        episode_length=pl.col("episode_length").first(),
        level=pl.col("level").first(),
    )
    return meta_scores(episodes.rows).join(outcomes, on=["episode", "policy"], maintain_order="left")


def outcomes_from_scores(scores: pl.DataFrame) -> pl.DataFrame:
    """Return the outcomes that a JSON file gives alone. Its scores mix wins with progress, so who won is unknown."""
    return scores.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in _COLUMNS_FROM_LIVES.items())
