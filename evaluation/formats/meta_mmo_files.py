"""Result files in Meta MMO's format: a list with, for each episode, {policy: the mean score of its agents}."""

import json
import re
from pathlib import Path

import polars as pl
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from nmmo_common.errors import UserError
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.games.definition import Game

WIN_BONUS = 16  # on top of the task's highest progress
_NAME_OF_CLASS = {
    "DefaultGame": "survive",
    "TeamBattle": "battle",
    "AgentTraining": "task",
    "ProtectTheKing": "ptk",
    "RacetoCenter": "race",
    "KingoftheHill": "koh",
    "Sandwich": "sandwich",
}
_CONTENT = TypeAdapter(list[dict[str, FiniteFloat]])


def meta_name(game: Game) -> str | None:
    """What Meta MMO calls its result files, if it has the game."""
    return None if game.name == DEFAULT_GAME else _NAME_OF_CLASS.get(game.nmmo_class)


def is_in_meta_format(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")


def is_from_meta_mmo(path: Path) -> bool:
    return bool(re.fullmatch(rf"({'|'.join(_NAME_OF_CLASS.values())})_\d+", path.stem)) and is_in_meta_format(path)


def meta_scores(rows: pl.DataFrame) -> pl.DataFrame:
    """From lives to a `meta_score` for each episode, counted from 0, and each policy."""
    # Rounded, so that a tie is not broken by the order of a sum.
    score = (pl.col("progress") + WIN_BONUS * pl.col("won").fill_null(False)).mean().round(12)
    scores = rows.group_by(pl.col("episode").rank("dense").cast(pl.Int64) - 1, pl.col("policy").cast(pl.String))
    return scores.agg(meta_score=score).sort("episode", "policy")


def as_meta_json(rows: pl.DataFrame) -> bytes:
    episodes = meta_scores(rows).partition_by("episode", include_key=False)
    return json.dumps([dict(episode.iter_rows()) for episode in episodes]).encode()


def parse_meta_scores(content: object, path: Path) -> pl.DataFrame:
    """Like `meta_scores`, from a file's parsed content."""
    try:
        episodes = _CONTENT.validate_python(content, strict=True)
    except ValidationError as error:
        place = "/".join(map(str, error.errors()[0]["loc"]))
        raise UserError(
            f"{path} is not a result file: at {place}: a list should hold, for each episode, an object with a finite "
            "score for each policy. Remove it, or evaluate again."
        ) from None
    if not (scores := [(number, *pair) for number, episode in enumerate(episodes) for pair in episode.items()]):
        raise UserError(f"{path} holds no results. Remove it, or evaluate again.")
    return pl.DataFrame(scores, {"episode": int, "policy": str, "meta_score": float}, orient="row").sort(
        "episode", "policy"
    )
