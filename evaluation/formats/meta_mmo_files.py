"""Result files in Meta MMO's format: a list that has, for each episode, {policy: the mean score of its agents}.

See Choe, Sullivan and Suárez, 2024, "Massively Multiagent Minigames for Training Generalist Agents".
"""

import codecs
import json
import re
from pathlib import Path

import polars as pl
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from nmmo_common.errors import UserError
from nmmo_sim.games import DEFAULT_GAME, GAMES
from nmmo_sim.games.definition import Game

WIN_BONUS = 16  # An agent's score is its highest progress, plus this if it won.

# What Meta MMO calls the result files of each of nmmo's classes of game.
_NAME_OF_CLASS = {
    "DefaultGame": "survive",
    "TeamBattle": "battle",
    "AgentTraining": "task",
    "ProtectTheKing": "ptk",
    "RacetoCenter": "race",
    "KingoftheHill": "koh",
    "Sandwich": "sandwich",
}
_FILE_CONTENT = TypeAdapter(list[dict[str, FiniteFloat]])


def meta_name(game: Game) -> str | None:
    """Return what Meta MMO calls a game's result files, or None if it does not have the game."""
    is_own_game = game.name not in GAMES
    return None if is_own_game or game.name == DEFAULT_GAME else _NAME_OF_CLASS.get(game.nmmo_class)


def is_in_meta_format(path: Path) -> bool:
    """Return whether a JSON file holds a list. A result file in upstream's format holds an object."""
    with path.open("rb") as file:
        start = file.read(256)
    return start.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"[")


def is_from_meta_mmo(path: Path) -> bool:
    """Return whether a file has both Meta MMO's format and one of its names, such as `koh_1.json`."""
    any_name = "|".join(_NAME_OF_CLASS.values())
    has_meta_name = re.fullmatch(rf"({any_name})_\d+", path.stem) is not None
    return has_meta_name and is_in_meta_format(path)


def meta_scores(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the columns `episode`, `policy` and `meta_score`, given a row for each life.

    The episodes are renumbered from 0, since one game of a mix has only some of them.
    """
    episode = pl.col("episode").rank("dense").cast(pl.Int64) - 1
    policy = pl.col("policy").cast(pl.String)
    score_of_life = pl.col("progress") + WIN_BONUS * pl.col("won").fill_null(False)
    # The mean is rounded so that the order of its sum cannot break a tie.
    mean_score = score_of_life.mean().round(12)
    return rows.group_by(episode, policy).agg(meta_score=mean_score).sort("episode", "policy")


def as_meta_json(rows: pl.DataFrame) -> bytes:
    """Return the bytes of a result file in Meta MMO's format, given a row for each life."""
    episodes = meta_scores(rows).partition_by("episode", include_key=False)
    return json.dumps([dict(episode.iter_rows()) for episode in episodes]).encode()


def parse_meta_scores(content: object, path: Path) -> pl.DataFrame:
    """Return a table like that of `meta_scores`, given the parsed JSON of the file at `path`."""
    try:
        episodes = _FILE_CONTENT.validate_python(content, strict=True)
    except ValidationError as error:
        location = "/".join(str(key) for key in error.errors()[0]["loc"])
        raise UserError(
            f"{path} is not a result file: at {location}: a list should hold, for each episode, an object with a "
            "finite score for each policy. Remove it, or evaluate again."
        ) from None

    rows = [(episode, policy, score) for episode, scores in enumerate(episodes) for policy, score in scores.items()]
    if not rows:
        raise UserError(f"{path} holds no results. Remove it, or evaluate again.")
    schema = {"episode": int, "policy": str, "meta_score": float}
    return pl.DataFrame(rows, schema, orient="row").sort("episode", "policy")
