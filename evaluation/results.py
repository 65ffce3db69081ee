"""Result files, in upstream's format: {policy: {"length": [...], "curriculum/<task>": [...]}}."""

import io
import itertools
import json
import logging
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from evaluation.episode_files import Episodes, write_episodes
from nmmo_sim.errors import UserError
from nmmo_sim.files import replacing

log = logging.getLogger(__name__)

Results = dict[str, dict[str, list[float]]]

LENGTH, TASK_PREFIX = "length", "curriculum/"
MAX_MEGABYTES = 512
_RESULTS = TypeAdapter(Results, config=ConfigDict(allow_inf_nan=False))


def task_key(name: str) -> str:
    return TASK_PREFIX + name


def _as_json(episodes: Episodes) -> bytes:
    """A list at a time, so that a long evaluation takes no more memory to write than to hold."""
    text, names = io.StringIO(), list(episodes.rows["policy"].dtype.categories)  # type: ignore[attr-defined]
    for index, ((policy,), lives) in enumerate(
        sorted(episodes.rows.group_by("policy"), key=lambda group: names.index(group[0][0]))
    ):
        text.write(f'{", " if index else "{"}{json.dumps(policy)}: {{"{LENGTH}": {lives["lifespan"].to_list()}')
        for (task,), own in lives.select("task", "progress").group_by("task", maintain_order=True):
            text.write(f", {json.dumps(task_key(task))}: {json.dumps(own['progress'].to_list())}")
        text.write("}")
    return f"{text.getvalue()}}}".encode()


def episodes_path(results: Path) -> Path:
    return results.with_suffix(".parquet")


def write_results(path: Path, episodes: Episodes) -> None:
    """Upstream's JSON, and the Parquet file beside it. Earlier ones, if they differ, are kept under other names."""
    content, pair = _as_json(episodes), (path, episodes_path(path))
    if path.exists() and path.read_bytes() != content:
        number = next(n for n in itertools.count(1) if not any(Path(f"{old}.{n}.bak").exists() for old in pair))
        for old in filter(Path.exists, pair):
            old.rename(f"{old}.{number}.bak")
        log.warning("%s already existed. It is kept as %s.%d.bak.", path, path.name, number)
    write_episodes(episodes_path(path), episodes)
    with replacing(path) as file:
        file.write(content)


def read_results(path: Path) -> Results:
    if path.stat().st_size > MAX_MEGABYTES << 20:
        raise UserError(f"{path} is too large for a result file. The limit is {MAX_MEGABYTES} MB.")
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
