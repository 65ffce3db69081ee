"""The Parquet file beside each JSON result file. It has a row for each life, and metadata on how they were played."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from evaluation.formats.provenance import PROVENANCE_VERSION, Provenance
from evaluation.protocol.scoring import TaskWeights, correct_legacy_weights
from nmmo_common.errors import UserError
from nmmo_common.files import require_small

VERSION = 2
# The two keys of the file's metadata. Each holds JSON.
FORMAT_KEY = "nmmo-lab episodes"
PROVENANCE_KEY = "nmmo-lab provenance"

MAX_ROWS = 10_000_000
MAX_MEGABYTES = 256
_ROWS_PER_GROUP = 4096

_TEXT_COLUMNS = ("policy", "policy_hash", "task", "cause_of_death")
_NUMBER_COLUMNS = ("seed", "episode", "map", "seat", "progress", "lifespan")
# Version 1 has none of these. In later versions, a cell is empty where the game has no such thing.
_OPTIONAL_COLUMNS = {
    "killer": pl.Int32(),
    "team": pl.Int32(),
    "level": pl.Int32(),
    "episode_length": pl.Int32(),
    "winners": pl.Int32(),
    "won": pl.Boolean(),
}
# A game that is played to win must have these of the optional columns.
_CONTEST_COLUMNS = ("team", "episode_length", "winners", "won")

# The `killer` of a life that was played before killers were recorded. It becomes an empty cell.
UNRECORDED_KILLER = np.iinfo(np.int16).min


@dataclass(frozen=True)
class EpisodeTable:
    """The contents of a Parquet file: the results of one game in one repeat."""

    rows: pl.DataFrame  # one for each life
    weights: TaskWeights
    facts: dict[str, Any]  # how it was played: the mode, the seed, the engine, the game and so on
    provenance: Provenance | None = None  # The files of release 0.1 have none.

    @property
    def is_contest(self) -> bool:
        """Whether the game has a goal of its own, and so is scored by wins and not by tasks."""
        return self.facts.get("scored_by") == "wins"

    @property
    def scored(self) -> pl.DataFrame:
        """The rows that count in a task score. A team shares one task, so it has one row."""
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
    """Return a row for each life, with names in place of the numbers of players, tasks and causes of death.

    Args:
        lives: `LIFE` records.
        seed: The seed of their repeat.
        policies: Each player's name and hash, in the order in which `lives` numbers the players.
        tasks: The names of the tasks, by number.
        causes: The names of the causes of death, by number.
        is_contest: Whether the game is played to win. If not, the columns `winners` and `won` are left empty.
    """
    columns: dict[str, Any] = {
        "policy": _look_up(list(policies), lives["player"]),
        "policy_hash": _look_up(list(policies.values()), lives["player"]),
        "seed": np.full(len(lives), seed),
        "episode": lives["episode"].astype(np.int32),
        "map": lives["map"].astype(np.int32),
        "seat": lives["seat"].astype(np.int32),
        "task": _look_up(tasks, lives["task"]),
        "progress": lives["progress"].copy(),
        "lifespan": lives["lifespan"].astype(np.int32),
        "cause_of_death": _look_up(causes, lives["cause"]),
    }
    for name, dtype in _OPTIONAL_COLUMNS.items():
        columns[name] = pl.Series(lives[name].copy()).cast(dtype)

    # A NumPy record cannot have an empty field, so these values stood for one.
    rows = pl.DataFrame(columns).with_columns(
        pl.col("killer").replace(UNRECORDED_KILLER, None),
        pl.col("level", "episode_length").replace(0, None),
    )
    if not is_contest:
        rows = rows.with_columns(_empty_column("winners"), _empty_column("won"))
    return rows


def _look_up(names: Sequence[str], indices: np.ndarray) -> pl.Series:
    """Return `names[indices]` as an Enum, which stores each distinct name only once."""
    distinct_names = list(dict.fromkeys(names))
    return pl.Series(names, dtype=pl.Enum(distinct_names)).gather(indices)


def _empty_column(name: str) -> pl.Expr:
    return pl.lit(None, _OPTIONAL_COLUMNS[name]).alias(name)


def as_parquet(episodes: EpisodeTable) -> bytes:
    """Return the bytes of a Parquet file, of which there are about 10 for each life.

    The file is made in memory because polars, if it wrote to a full disk, would raise errors of its own and no OSError.
    """
    header = {"weights": episodes.weights, **episodes.facts, "version": VERSION}
    metadata = {FORMAT_KEY: json.dumps(header)}
    if episodes.provenance:
        metadata[PROVENANCE_KEY] = episodes.provenance.model_dump_json()
    with io.BytesIO() as buffer, pl.Config(streaming_chunk_size=_ROWS_PER_GROUP):
        with_plain_text = episodes.rows.lazy().with_columns(pl.col(_TEXT_COLUMNS).cast(pl.String))
        with_plain_text.sink_parquet(buffer, metadata=metadata, row_group_size=_ROWS_PER_GROUP)
        return buffer.getvalue()


def read_episodes(path: Path) -> EpisodeTable:
    """Read a Parquet file of any version. One that is damaged, too large or too new is refused with a UserError."""
    require_small(path, MAX_MEGABYTES, "a result file")
    try:
        # The file is opened here because polars would take a [ or * in a path for a pattern.
        with path.open("rb") as file:
            return _read_table(file, path)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, KeyError, ValueError, TypeError) as error:
        raise UserError(
            f"{path} is damaged, or is not from `nmmo-lab evaluate`. Remove it, or evaluate again."
        ) from error


def _read_table(file: BinaryIO, path: Path) -> EpisodeTable:
    """Read an open Parquet file. Values are converted to their types here, so that a damaged one fails at once."""
    metadata = pl.read_parquet_metadata(file)
    facts = _parse_versioned(metadata[FORMAT_KEY], VERSION, path)
    stored_weights = facts.pop("weights")
    weights = {str(name): (str(category), float(weight)) for name, (category, weight) in stored_weights.items()}
    if "impossible" in facts:
        maps_of_task = dict(facts["impossible"])
        facts["impossible"] = {task: [int(map_id) for map_id in maps] for task, maps in maps_of_task.items()}

    provenance = None
    if PROVENANCE_KEY in metadata:
        provenance = Provenance.model_validate(_parse_versioned(metadata[PROVENANCE_KEY], PROVENANCE_VERSION, path))
    else:
        weights = correct_legacy_weights(weights)

    file.seek(0)
    rows = _read_rows(file, path, facts["version"])
    required_columns = [*_TEXT_COLUMNS, *_NUMBER_COLUMNS]
    if facts.get("scored_by") == "wins":
        required_columns += _CONTEST_COLUMNS
        facts["teams"] = int(facts["teams"])
    has_empty_cells = any(rows[required_columns].null_count().row(0))
    if has_empty_cells or not set(rows["task"].unique()) <= weights.keys():
        raise ValueError("It has empty cells, or tasks that its header lacks.")
    return EpisodeTable(rows, weights, facts, provenance)


def _parse_versioned(text: str, newest_version: int, path: Path) -> dict[str, Any]:
    content = json.loads(text)
    version = content["version"]
    if version not in range(1, newest_version + 1):
        raise UserError(f"{path} has version {version}, and this nmmo-lab reads up to {newest_version}. Upgrade it.")
    return content


def _read_rows(file: BinaryIO, path: Path, version: int) -> pl.DataFrame:
    scan = pl.scan_parquet(file.read())
    num_rows = scan.select(pl.len()).collect().item()  # The file's footer has this count, so no row is read for it.
    if num_rows > MAX_ROWS:
        raise UserError(f"{path} is too large. The limit is {MAX_ROWS:,} rows. Evaluate with a lower -n and more -r.")
    if version == 1:
        scan = scan.with_columns(_empty_column(name) for name in _OPTIONAL_COLUMNS)
    return scan.select(*_TEXT_COLUMNS, *_NUMBER_COLUMNS, *_OPTIONAL_COLUMNS).collect()
