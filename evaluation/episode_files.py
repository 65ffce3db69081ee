"""The Parquet file beside each result file: a row for each agent's episode, and how they were played."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evaluation.scoring import Weights
from nmmo_common.errors import UserError
from nmmo_common.files import replacing

FORMAT_KEY, VERSION = "nmmo-lab episodes", 1
MAX_ROWS = 20_000_000
_ROWS_AT_ONCE = 4096
_NUMBERS = ("seed", "episode", "map", "seat", "progress", "lifespan")
_TEXTS = ("policy", "policy_hash", "task", "cause_of_death")


@dataclass(frozen=True)
class Episodes:
    rows: pl.DataFrame
    weights: Weights
    facts: dict[str, Any]


def episode_rows(
    lives: np.ndarray, seed: int, policies: Mapping[str, str], tasks: Sequence[str], causes: Sequence[str]
) -> pl.DataFrame:
    """`policies` gives each player's name and hash, in the order in which `lives` numbers them."""

    def named(names: Sequence[str], field: str) -> pl.Series:
        return pl.Series(names, dtype=pl.Enum(list(dict.fromkeys(names)))).gather(lives[field])

    return pl.DataFrame(
        {
            "policy": named(list(policies), "player"),
            "policy_hash": named(list(policies.values()), "player"),
            "seed": np.full(len(lives), seed),
            **{name: lives[name].astype(np.int32) for name in ("episode", "map", "seat")},
            "task": named(tasks, "task"),
            "progress": lives["progress"].copy(),
            "lifespan": lives["lifespan"].astype(np.int32),
            "cause_of_death": named(causes, "cause"),
        }
    )


def write_episodes(path: Path, episodes: Episodes) -> None:
    header = json.dumps({"version": VERSION, "weights": episodes.weights, **episodes.facts})
    with replacing(path) as file, pl.Config(streaming_chunk_size=_ROWS_AT_ONCE):
        as_text = episodes.rows.lazy().with_columns(pl.col(_TEXTS).cast(pl.String))
        as_text.sink_parquet(file, metadata={FORMAT_KEY: header}, row_group_size=_ROWS_AT_ONCE)


def read_episodes(path: Path) -> Episodes:
    try:
        with path.open("rb") as file:  # given a path, polars would read [ and * in it as a pattern
            header = json.loads(pl.read_parquet_metadata(file)[FORMAT_KEY])
            if header["version"] != VERSION:
                raise UserError(f"{path} has version {header['version']}, and this nmmo-lab reads up to {VERSION}.")
            file.seek(0)
            rows = pl.read_parquet(file, columns=[*_TEXTS, *_NUMBERS], n_rows=MAX_ROWS + 1)
        weights = {
            str(name): (str(category), float(weight)) for name, (category, weight) in header.pop("weights").items()
        }
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, KeyError, ValueError, TypeError) as error:
        raise UserError(
            f"{path} is damaged, or is not from `nmmo-lab evaluate`. Remove it, or evaluate again."
        ) from error
    if len(rows) > MAX_ROWS:
        raise UserError(f"{path} is too large. The limit is {MAX_ROWS:,} rows.")
    return Episodes(rows, weights, header)
