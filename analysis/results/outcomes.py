"""What each policy got from each episode of a game that is played to win."""

import polars as pl

from evaluation.formats.episode_files import EpisodeTable
from evaluation.formats.meta_mmo_files import meta_scores

_FROM_LIVES = {
    "win": pl.Float64,
    "share": pl.Float64,
    "decided": pl.Boolean,
    "episode_length": pl.Int32,
    "level": pl.Int32,
}


def outcomes_of(episodes: EpisodeTable) -> pl.DataFrame:
    """`win` is the policy's part of the winning teams, so an episode is worth one win. `share` is its part of all."""
    team, winners = pl.col("team"), pl.col("winners").first()
    own = episodes.rows.group_by(pl.col("episode").rank("dense").cast(pl.Int64) - 1, "policy").agg(
        win=team.filter("won").n_unique() / winners.clip(1),
        share=team.n_unique() / episodes.facts["teams"],
        decided=winners > 0,
        episode_length=pl.col("episode_length").first(),
        level=pl.col("level").first(),
    )
    return meta_scores(episodes.rows).join(own, on=["episode", "policy"], maintain_order="left")


def without_lives(scores: pl.DataFrame) -> pl.DataFrame:
    """The outcomes that a JSON file gives alone. Its scores mix wins with progress, so who won is unknown."""
    return scores.with_columns(pl.lit(None, kind).alias(name) for name, kind in _FROM_LIVES.items())
