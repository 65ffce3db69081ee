"""Result files, in upstream's format: {policy: {"length": [...], "curriculum/<task>": [...]}}.

A game that is played to win has no task score, so its JSON file is in Meta MMO's format instead.
"""

import itertools
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from evaluation.formats.episode_files import EpisodeTable, as_parquet
from evaluation.formats.meta_mmo_files import as_meta_json
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write

log = logging.getLogger(__name__)

Results = dict[str, dict[str, np.ndarray]]

LENGTH_KEY, TASK_PREFIX = "length", "curriculum/"
# Parsed, a byte of numbers takes up to 20 bytes, and each list or object about 100 more.
MAX_MEGABYTES, _MAX_CONTAINERS = 128, 3_000_000
_WAY_OUT = "Remove it, or evaluate again."


def task_key(name: str) -> str:
    return TASK_PREFIX + name


def _as_json(episodes: EpisodeTable) -> Iterator[bytes]:
    """A list at a time, so that a long evaluation takes no more memory to write than to hold."""
    if episodes.is_contest:
        yield as_meta_json(episodes.rows)
        return
    rows: Any = episodes.rows
    living, lifespan = (rows[name].to_physical().to_numpy() for name in ("policy", "lifespan"))
    policy, task, progress = (episodes.scored[name].to_physical().to_numpy() for name in ("policy", "task", "progress"))
    for index, name in enumerate(rows["policy"].dtype.categories):
        own = policy == index
        yield f'{", " if index else "{"}{json.dumps(name)}: {{"{LENGTH_KEY}": {lifespan[living == index].tolist()}'.encode()
        for number, task_name in enumerate(rows["task"].dtype.categories):
            if values := progress[own & (task == number)].tolist():
                yield f", {json.dumps(task_key(task_name))}: {json.dumps(values)}".encode()
        yield b"}"
    yield b"}"


def _holds(path: Path, pieces: Iterator[bytes]) -> bool:
    with path.open("rb") as file:
        return all(file.read(len(piece)) == piece for piece in pieces) and not file.read(1)


def episodes_path(results: Path) -> Path:
    return results.with_suffix(".parquet")


def _backups(path: Path, episodes: EpisodeTable) -> tuple[Path, Path] | tuple[None, None]:
    """Free names for an earlier JSON file and its Parquet file, unless the results are the same."""
    if not path.exists() or _holds(path, _as_json(episodes)):
        return None, None
    names = ((Path(f"{path}.{n}.bak"), Path(f"{episodes_path(path)}.{n}.bak")) for n in itertools.count(1))
    return next(pair for pair in names if not any(name.exists() for name in pair))


def write_results(path: Path, episodes: EpisodeTable) -> None:
    """The JSON file, and the Parquet file beside it. Earlier ones, if they differ, are kept under other names."""
    json_backup, parquet_backup = _backups(path, episodes)
    try:
        # Nested, so that no earlier file is moved until both new ones are whole on the disk.
        with atomic_write(path, json_backup) as json_file:
            json_file.writelines(_as_json(episodes))
            json_file.flush()
            os.fsync(json_file.fileno())
            with atomic_write(episodes_path(path), parquet_backup) as parquet_file:
                parquet_file.write(as_parquet(episodes))
    except OSError as error:
        raise UserError(
            f"{path} could not be written: {error.strerror or error}. Earlier results are kept. "
            "Make room, and the same command continues."
        ) from None
    if json_backup:
        log.warning("%s already existed. It is kept as %s.", path, json_backup.name)


def read_json(path: Path) -> Any:
    if path.stat().st_size > MAX_MEGABYTES << 20:
        raise UserError(f"{path} is too large. The limit is {MAX_MEGABYTES} MB. Evaluate with a lower -n and more -r.")
    content = path.read_bytes()
    if content.count(b"[") + content.count(b"{") > _MAX_CONTAINERS:
        raise UserError(f"{path} is too large. The limit is {_MAX_CONTAINERS:,} lists. {_WAY_OUT}")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}). {_WAY_OUT}") from None


def _numbers(values: Any) -> np.ndarray | None:
    try:
        numbers = np.fromiter(values, float) if isinstance(values, list) else None
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if numbers is not None and np.isfinite(numbers).all() else None


def read_results(path: Path) -> Results:
    """Without the records of policies that never played, such as upstream's `"learner": {}`."""

    def malformed(place: str, problem: str) -> UserError:
        return UserError(f"{path} is not a result file: at {place}: {problem}. {_WAY_OUT}")

    if not isinstance(content := read_json(path), dict):
        raise malformed("the top", "it should be an object with a record for each policy")
    results: Results = {}
    for policy, record in content.items():
        if not isinstance(record, dict):
            raise malformed(policy, "it should be an object of lists")
        lists = {}
        for key, values in record.items():
            if (numbers := _numbers(values)) is None:
                raise malformed(f"{policy}/{key}", "it should be a list of finite numbers")
            if key.startswith(TASK_PREFIX) and ((numbers < 0) | (numbers > 1)).any():
                raise malformed(f"{policy}/{key}", "progress should be from 0 to 1")
            if len(numbers):
                lists[key] = numbers
        if lists:
            if LENGTH_KEY not in lists or not any(key.startswith(TASK_PREFIX) for key in lists):
                raise UserError(f"{path} has no lifespans or no task results for {policy!r}. {_WAY_OUT}")
            results[policy] = lists
    if not results:
        raise UserError(f"{path} holds no results. {_WAY_OUT}")
    return results
