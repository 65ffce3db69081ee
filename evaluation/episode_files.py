"""The Parquet file beside each result file: a row for each agent's episode, and how they were played."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from evaluation import provenance
from evaluation.provenance import Provenance
from evaluation.scoring import Weights, corrected
from nmmo_common.errors import UserError
from nmmo_common.files import require_small

FORMAT_KEY, VERSION = "nmmo-lab episodes", 1
PROVENANCE_KEY = "nmmo-lab provenance"
MAX_ROWS, MAX_MEGABYTES = 10_000_000, 256
_ROWS_AT_ONCE = 4096
_NUMBERS = ("seed", "episode", "map", "seat", "progress", "lifespan")
_TEXTS = ("policy", "policy_hash", "task", "cause_of_death")


@dataclass(frozen=True)
class Episodes:
    rows: pl.DataFrame
    weights: Weights
    facts: dict[str, Any]
    provenance: Provenance | None = None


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


def as_parquet(episodes: Episodes) -> bytes:
    """Made in memory, at about 10 bytes a life, since polars turns a full disk into errors of its own."""
    metadata = {FORMAT_KEY: json.dumps({"version": VERSION, "weights": episodes.weights, **episodes.facts})}
    if episodes.provenance:
        metadata[PROVENANCE_KEY] = episodes.provenance.model_dump_json()
    with io.BytesIO() as buffer, pl.Config(streaming_chunk_size=_ROWS_AT_ONCE):
        as_text = episodes.rows.lazy().with_columns(pl.col(_TEXTS).cast(pl.String))
        as_text.sink_parquet(buffer, metadata=metadata, row_group_size=_ROWS_AT_ONCE)
        return buffer.getvalue()


def _versioned(text: str, newest: int, path: Path) -> dict[str, Any]:
    content = json.loads(text)
    if content["version"] != newest:
        raise UserError(f"{path} has version {content['version']}, and this nmmo-lab reads up to {newest}. Upgrade it.")
    return content


def _read(file: BinaryIO, path: Path) -> Episodes:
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
    rows = scan.select(*_TEXTS, *_NUMBERS).collect()
    if any(rows.null_count().row(0)) or not set(rows["task"].unique()) <= weights.keys():
        raise ValueError("It has empty cells, or tasks that its header lacks.")
    return Episodes(rows, weights if record else corrected(weights), header, record)


def read_episodes(path: Path) -> Episodes:
    require_small(path, MAX_MEGABYTES, "a result file")
    try:
        with path.open("rb") as file:  # given a path, polars would read [ and * in it as a pattern
            return _read(file, path)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, KeyError, ValueError, TypeError) as error:
        raise UserError(
            f"{path} is damaged, or is not from `nmmo-lab evaluate`. Remove it, or evaluate again."
        ) from error
