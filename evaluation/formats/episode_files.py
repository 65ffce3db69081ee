"""The Parquet file beside each result file: a row for each agent's episode, and how they were played."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from evaluation.formats import provenance
from evaluation.formats.provenance import Provenance
from evaluation.protocol.scoring import TaskWeights, corrected
from nmmo_common.errors import UserError
from nmmo_common.files import require_small

FORMAT_KEY, VERSION = "nmmo-lab episodes", 2
PROVENANCE_KEY = "nmmo-lab provenance"
MAX_ROWS, MAX_MEGABYTES = 10_000_000, 256
_ROWS_AT_ONCE = 4096
_NUMBERS = ("seed", "episode", "map", "seat", "progress", "lifespan")
_TEXTS = ("policy", "policy_hash", "task", "cause_of_death")
# Version 1 has none of these, and a cell is empty where the game has no such thing.
_OPTIONAL = dict.fromkeys(("killer", "team", "level", "episode_length", "winners"), pl.Int32()) | {"won": pl.Boolean()}
UNRECORDED = np.iinfo(np.int16).min  # as a life's killer


@dataclass(frozen=True)
class EpisodeTable:
    rows: pl.DataFrame
    weights: TaskWeights
    facts: dict[str, Any]
    provenance: Provenance | None = None

    @property
    def is_contest(self) -> bool:
        """Whether its game has a goal of its own, and so is scored by wins and not by tasks."""
        return self.facts.get("scored_by") == "wins"

    @property
    def scored(self) -> pl.DataFrame:
        """The rows that count in a task score: a team's task counts once."""
        if self.facts.get("team_size", 1) == 1:
            return self.rows
        return self.rows.unique(["policy", "episode", "team"], keep="first", maintain_order=True)


def episode_rows(
    lives: np.ndarray,
    seed: int,
    policies: Mapping[str, str],
    tasks: Sequence[str],
    causes: Sequence[str],
    is_contest: bool = False,
) -> pl.DataFrame:
    """`policies` gives each player's name and hash, in the order in which `lives` numbers them."""

    def named(names: Sequence[str], field: str) -> pl.Series:
        return pl.Series(names, dtype=pl.Enum(list(dict.fromkeys(names)))).gather(lives[field])

    rows = pl.DataFrame(
        {
            "policy": named(list(policies), "player"),
            "policy_hash": named(list(policies.values()), "player"),
            "seed": np.full(len(lives), seed),
            **{name: lives[name].astype(np.int32) for name in ("episode", "map", "seat")},
            "task": named(tasks, "task"),
            "progress": lives["progress"].copy(),
            "lifespan": lives["lifespan"].astype(np.int32),
            "cause_of_death": named(causes, "cause"),
            **{name: pl.Series(lives[name].copy()).cast(kind) for name, kind in _OPTIONAL.items()},
        }
    )
    return rows.with_columns(
        pl.col("killer").replace(UNRECORDED, None),
        pl.col("level", "episode_length").replace(0, None),
        *(pl.lit(None, _OPTIONAL[name]).alias(name) for name in ("winners", "won") if not is_contest),
    )


def as_parquet(episodes: EpisodeTable) -> bytes:
    """Made in memory, at about 10 bytes a life, since polars turns a full disk into errors of its own."""
    metadata = {FORMAT_KEY: json.dumps({"weights": episodes.weights, **episodes.facts, "version": VERSION})}
    if episodes.provenance:
        metadata[PROVENANCE_KEY] = episodes.provenance.model_dump_json()
    with io.BytesIO() as buffer, pl.Config(streaming_chunk_size=_ROWS_AT_ONCE):
        as_text = episodes.rows.lazy().with_columns(pl.col(_TEXTS).cast(pl.String))
        as_text.sink_parquet(buffer, metadata=metadata, row_group_size=_ROWS_AT_ONCE)
        return buffer.getvalue()


def _versioned(text: str, newest: int, path: Path) -> dict[str, Any]:
    content = json.loads(text)
    if content["version"] not in range(1, newest + 1):
        raise UserError(f"{path} has version {content['version']}, and this nmmo-lab reads up to {newest}. Upgrade it.")
    return content


def _read(file: BinaryIO, path: Path) -> EpisodeTable:
    metadata = pl.read_parquet_metadata(file)
    header = _versioned(metadata[FORMAT_KEY], VERSION, path)
    weights = {str(name): (str(category), float(weight)) for name, (category, weight) in header.pop("weights").items()}
    if "impossible" in header:
        header["impossible"] = {task: [*map(int, maps)] for task, maps in dict(header["impossible"]).items()}
    record = None
    if PROVENANCE_KEY in metadata:
        record = Provenance.model_validate(_versioned(metadata[PROVENANCE_KEY], provenance.VERSION, path))
    file.seek(0)
    scan = pl.scan_parquet(file.read())
    if scan.select(pl.len()).collect().item() > MAX_ROWS:  # the footer has the count, so no row is read for it
        raise UserError(f"{path} is too large. The limit is {MAX_ROWS:,} rows. Evaluate with a lower -n and more -r.")
    if header["version"] == 1:
        scan = scan.with_columns(pl.lit(None, kind).alias(name) for name, kind in _OPTIONAL.items())
    rows = scan.select(*_TEXTS, *_NUMBERS, *_OPTIONAL).collect()
    needed = [*_TEXTS, *_NUMBERS]
    if header.get("scored_by") == "wins":
        needed += ["team", "episode_length", "winners", "won"]
        header["teams"] = int(header["teams"])
    if any(rows[needed].null_count().row(0)) or not set(rows["task"].unique()) <= weights.keys():
        raise ValueError("It has empty cells, or tasks that its header lacks.")
    return EpisodeTable(rows, weights if record else corrected(weights), header, record)


def read_episodes(path: Path) -> EpisodeTable:
    require_small(path, MAX_MEGABYTES, "a result file")
    try:
        with path.open("rb") as file:  # given a path, polars would read [ and * in it as a pattern
            return _read(file, path)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, KeyError, ValueError, TypeError) as error:
        raise UserError(
            f"{path} is damaged, or is not from `nmmo-lab evaluate`. Remove it, or evaluate again."
        ) from error
