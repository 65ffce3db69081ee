"""Result files, in upstream's format: {policy: {"length": [...], "curriculum/<task>": [...]}}."""

import itertools
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from evaluation.episode_files import Episodes, write_episodes
from nmmo_common.errors import UserError
from nmmo_common.files import replacing, require_small

log = logging.getLogger(__name__)

Results = dict[str, dict[str, list[float]]]

LENGTH, TASK_PREFIX = "length", "curriculum/"
MAX_MEGABYTES = 512
_RESULTS = TypeAdapter(Results, config=ConfigDict(allow_inf_nan=False))


def task_key(name: str) -> str:
    return TASK_PREFIX + name


def _as_json(episodes: Episodes) -> Iterator[bytes]:
    """A list at a time, so that a long evaluation takes no more memory to write than to hold."""
    rows: Any = episodes.rows
    policy, task, lifespan, progress = (
        rows[c].to_physical().to_numpy() for c in ("policy", "task", "lifespan", "progress")
    )
    for index, name in enumerate(rows["policy"].dtype.categories):
        own = policy == index
        yield f'{", " if index else "{"}{json.dumps(name)}: {{"{LENGTH}": {lifespan[own].tolist()}'.encode()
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


def write_results(path: Path, episodes: Episodes) -> None:
    """Upstream's JSON, and the Parquet file beside it. Earlier ones, if they differ, are kept under other names."""
    pair = path, episodes_path(path)
    if path.exists() and not _holds(path, _as_json(episodes)):
        number = next(n for n in itertools.count(1) if not any(Path(f"{old}.{n}.bak").exists() for old in pair))
        for old in filter(Path.exists, pair):
            old.rename(f"{old}.{number}.bak")
        log.warning("%s already existed. It is kept as %s.%d.bak.", path, path.name, number)
    write_episodes(episodes_path(path), episodes)
    with replacing(path) as file:
        file.writelines(_as_json(episodes))


def read_results(path: Path) -> Results:
    require_small(path, MAX_MEGABYTES, "a result file")
    way_out = "Remove it, or evaluate again."
    try:
        results = _RESULTS.validate_python(json.loads(path.read_bytes()))
    except ValidationError as error:
        problem = error.errors()[0]
        place = "/".join(map(str, problem["loc"])) or "the top"
        raise UserError(f"{path} is not a result file: at {place}: {problem['msg']}. {way_out}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}). {way_out}") from None
    if not results:
        raise UserError(f"{path} holds no results. {way_out}")
    for policy, record in results.items():
        if not record.get(LENGTH) or not any(key.startswith(TASK_PREFIX) and record[key] for key in record):
            raise UserError(f"{path} has no lifespans or no task results for {policy!r}. {way_out}")
    return results
