"""Cutting an evaluation's matches into shards, which are played independently of each other."""

from collections.abc import Collection
from typing import NamedTuple

from evaluation.settings import WORLDS_AT_ONCE


class Shard(NamedTuple):
    """Some consecutive episodes of one match."""

    seed: int  # that of the repeat
    match: int  # counted from 0 within the repeat
    first_episode: int
    num_episodes: int


def shards_of_match(seed: int, match: int, episodes: int, keep_whole: bool, saved: Collection[Shard]) -> list[Shard]:
    """Return the shards of a match, in the order of their episodes.

    Args:
        seed: The seed of the match's repeat.
        match: Its number within that repeat.
        episodes: How many episodes it has.
        keep_whole: Whether it should be a single shard.
        saved: The shards of which a stopped evaluation has saved something. A match goes on as it was cut then.
    """
    whole = [Shard(seed, match, 0, episodes)]
    pieces = [
        Shard(seed, match, first, min(WORLDS_AT_ONCE, episodes - first)) for first in range(0, episodes, WORLDS_AT_ONCE)
    ]
    for shards in (whole, pieces):
        if any(shard in saved for shard in shards):
            return shards
    return whole if keep_whole else pieces
