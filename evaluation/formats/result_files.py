"""Writing and reading the JSON result file of a repeat.

It is in upstream's format. For each policy, it lists the ticks of every life, and under each task the highest progress
of each life that had the task:

    {"<policy>": {"length": [31, 1024], "curriculum/<task>": [0.25, 1.0]}}

A game that is played to win has no task score, so its JSON file is in Meta MMO's format instead.
"""

import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from evaluation.formats.episode_files import EpisodeTable, as_parquet
from evaluation.formats.meta_mmo_files import as_meta_json
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_common.locks import taking_turn

log = logging.getLogger(__name__)

Results = dict[str, dict[str, np.ndarray]]  # a file's lists, by policy and then by key

LENGTH_KEY = "length"
TASK_PREFIX = "curriculum/"

# These limit the memory that parsing takes: up to 20 bytes for a byte of numbers, and about 100 for a list or object.
MAX_MEGABYTES = 128
_MAX_CONTAINERS = 3_000_000

_ADVICE = "Remove it, or evaluate again."


def task_key(name: str) -> str:
    """Return the key under which a policy's record lists its progress on a task."""
    return TASK_PREFIX + name


def episodes_path(results: Path) -> Path:
    """Return the Parquet file that goes with a JSON result file."""
    return results.with_suffix(".parquet")


def write_results(path: Path, episodes: EpisodeTable) -> None:
    """Write a JSON result file and the Parquet file beside it. Earlier results, if they differ, are kept as `*.bak`."""
    try:
        # Of two evaluations that end at once, the second must see the first one's files, and keep them.
        with taking_turn(path.with_name(f".{path.name}.lock")):
            json_backup = _write_both_files(path, episodes)
    except OSError as error:
        raise UserError(
            f"{path} could not be written: {error.strerror or error}. Earlier results are kept. "
            "Make room, and the same command continues."
        ) from None
    if json_backup:
        log.warning("%s already existed. It is kept as %s.", path, json_backup.name)


def _write_both_files(path: Path, episodes: EpisodeTable) -> Path | None:
    """Write the JSON file and the Parquet file, and return the new name of an earlier JSON file that was kept."""
    json_backup: Path | None = None
    parquet_backup: Path | None = None
    if path.exists() and not _file_equals(path, _json_pieces(episodes)):
        json_backup, parquet_backup = _free_backup_names(path)

    # The writes are nested so that no earlier file is moved until both new ones are whole on the disk.
    with atomic_write(path, json_backup) as json_file:
        json_file.writelines(_json_pieces(episodes))
        json_file.flush()
        os.fsync(json_file.fileno())
        with atomic_write(episodes_path(path), parquet_backup) as parquet_file:
            parquet_file.write(as_parquet(episodes))
    return json_backup


def _json_pieces(episodes: EpisodeTable) -> Iterator[bytes]:
    """Yield the JSON file a list at a time, so that writing a long evaluation takes no more memory than holding it."""
    if episodes.is_contest:
        yield as_meta_json(episodes.rows)
        return

    # Every life has a lifespan, but a team's task is scored once, so the two kinds of list come from different rows.
    lives = episodes.rows
    policy_of_life = _enum_codes(lives["policy"])
    lifespans = lives["lifespan"].to_numpy()
    scored = episodes.scored
    policy_of_scored = _enum_codes(scored["policy"])
    task_of_scored = _enum_codes(scored["task"])
    progress = scored["progress"].to_numpy()

    for policy, policy_name in enumerate(_enum_names(lives["policy"])):
        yield b", " if policy else b"{"
        yield json.dumps(policy_name).encode() + b": {"
        yield _json_entry(LENGTH_KEY, lifespans[policy_of_life == policy])
        is_policys = policy_of_scored == policy
        for task, task_name in enumerate(_enum_names(lives["task"])):
            task_progress = progress[is_policys & (task_of_scored == task)]
            if len(task_progress):
                yield b", " + _json_entry(task_key(task_name), task_progress)
        yield b"}"
    yield b"}"


def _json_entry(key: str, values: np.ndarray) -> bytes:
    return f"{json.dumps(key)}: {json.dumps(values.tolist())}".encode()


def _enum_names(column: pl.Series) -> pl.Series:
    return cast(pl.Enum, column.dtype).categories


def _enum_codes(column: pl.Series) -> np.ndarray:
    """Return the index of each row's value among the `_enum_names`."""
    return column.to_physical().to_numpy()


def _file_equals(path: Path, pieces: Iterator[bytes]) -> bool:
    with path.open("rb") as file:
        has_all_pieces = all(file.read(len(piece)) == piece for piece in pieces)
        return has_all_pieces and not file.read(1)


def _free_backup_names(path: Path) -> tuple[Path, Path]:
    """Return unused names, with the same number, for an earlier JSON file and its Parquet file."""
    number = 1
    while True:
        json_backup = Path(f"{path}.{number}.bak")
        parquet_backup = Path(f"{episodes_path(path)}.{number}.bak")
        if not json_backup.exists() and not parquet_backup.exists():
            return json_backup, parquet_backup
        number += 1


def read_json(path: Path) -> Any:
    """Parse a result file in either format. One that would take too much memory is refused before it is parsed."""
    if path.stat().st_size > MAX_MEGABYTES * 2**20:
        raise UserError(f"{path} is too large. The limit is {MAX_MEGABYTES} MB. Evaluate with a lower -n and more -r.")
    content = path.read_bytes()
    if content.count(b"[") + content.count(b"{") > _MAX_CONTAINERS:
        raise UserError(f"{path} is too large. The limit is {_MAX_CONTAINERS:,} lists. {_ADVICE}")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}). {_ADVICE}") from None


def read_results(path: Path) -> Results:
    """Read and check a result file in upstream's format.

    Empty lists are left out, and so are policies that never played, such as upstream's `"learner": {}`.
    """
    content = read_json(path)
    if not isinstance(content, dict):
        raise _malformed(path, "the top", "it should be an object with a record for each policy")

    results: Results = {}
    for policy, record in content.items():
        lists = _read_record(path, policy, record)
        if not lists:
            continue
        if LENGTH_KEY not in lists or not any(key.startswith(TASK_PREFIX) for key in lists):
            raise UserError(f"{path} has no lifespans or no task results for {policy!r}. {_ADVICE}")
        results[policy] = lists
    if not results:
        raise UserError(f"{path} holds no results. {_ADVICE}")
    return results


def _read_record(path: Path, policy: str, record: Any) -> dict[str, np.ndarray]:
    """Check one policy's record, and return those of its lists that are not empty."""
    if not isinstance(record, dict):
        raise _malformed(path, policy, "it should be an object of lists")
    lists = {}
    for key, values in record.items():
        numbers = _finite_numbers(values)
        if numbers is None:
            raise _malformed(path, f"{policy}/{key}", "it should be a list of finite numbers")
        if key.startswith(TASK_PREFIX) and ((numbers < 0) | (numbers > 1)).any():
            raise _malformed(path, f"{policy}/{key}", "progress should be from 0 to 1")
        if len(numbers):
            lists[key] = numbers
    return lists


def _finite_numbers(values: Any) -> np.ndarray | None:
    """Return a list of finite numbers as an array, or None if `values` is anything else."""
    if not isinstance(values, list):
        return None
    try:
        numbers = np.fromiter(values, float)
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if np.isfinite(numbers).all() else None


def _malformed(path: Path, location: str, problem: str) -> UserError:
    return UserError(f"{path} is not a result file: at {location}: {problem}. {_ADVICE}")
