"""Result files, in upstream's format: {policy: {"length": [...], "curriculum/<task>": [...]}}."""

import itertools
import json
import logging
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from nmmo_sim.errors import UserError
from nmmo_sim.files import write_text

log = logging.getLogger(__name__)

Results = dict[str, dict[str, list[float]]]

LENGTH, TASK_PREFIX = "length", "curriculum/"
MAX_MEGABYTES = 512
_RESULTS = TypeAdapter(Results, config=ConfigDict(allow_inf_nan=False))


def task_key(name: str) -> str:
    return TASK_PREFIX + name


def write_results(path: Path, results: Results) -> None:
    """An earlier file of the same name, if it differs, is kept under another."""
    text = json.dumps(results)
    if path.exists() and path.read_bytes() != text.encode():
        backups = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
        kept = path.rename(next(backup for backup in backups if not backup.exists()))
        log.warning("%s already existed. It is kept as %s.", path, kept.name)
    write_text(path, text)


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
