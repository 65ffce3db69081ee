"""Upstream's task files: dill pickles of nmmo TaskSpecs. Reading one needs neither, and runs nothing."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from curriculum_generation.definitions import COMPOSITES, make_task
from curriculum_generation.task_data import read_entry
from nmmo_common.errors import UserError
from nmmo_common.files import require_small
from nmmo_common.inert_pickle import InertObject, InertUnpickler, inert_array
from nmmo_sim.tasks.definition import SIGNATURES, Task

log = logging.getLogger(__name__)

MAX_MEGABYTES = 512
FILE_ENCODER = "task-file"  # vectors of unknown making, as upstream's are
ENCODER_TAG, ENTRY_TAG = "nmmo-lab encoder: ", "nmmo-lab task 1: "  # on the specs that we export


def _function_name(function: Any) -> str:
    if isinstance(function, InertObject):  # dill stored the whole function: (code, globals, name, ...)
        return str(function.args[2])
    return function.__name__


def _tagged(spec: dict[str, Any], prefix: str) -> str | None:
    return next((tag.removeprefix(prefix) for tag in spec.get("tags") or () if str(tag).startswith(prefix)), None)


def _task(spec: dict[str, Any]) -> Task:
    if entry := _tagged(spec, ENTRY_TAG):
        return replace(read_entry(json.loads(entry), _no_code)[0], weight=float(spec["sampling_weight"]))
    if spec["predicate"] is not None or spec["task_cls"].__name__ != "Task" or spec["task_kwargs"]:
        raise UserError("Only plain tasks are supported, with no `predicate`, `task_cls` or `task_kwargs`.")
    args = {key: value.__name__ if isinstance(value, type) else value for key, value in spec["eval_fn_kwargs"].items()}
    if (name := _function_name(spec["eval_fn"])) not in (*SIGNATURES, *COMPOSITES):
        raise UserError(
            f"Its predicate {name!r} is code, which is never run from a pickle. Pass the Python module that "
            "lists the specs instead, with --engine nmmo."
        )
    return replace(make_task(name, float(spec["sampling_weight"]), **args), reward_to=spec["reward_to"])


def _readable(specs: list[dict[str, Any]], path: Path) -> list[tuple[dict[str, Any], Task]]:
    """A team's task that cannot be read does not stand in the way of those for agents."""
    for_agents, read, left_out = [spec for spec in specs if spec["reward_to"] == "agent"], [], []
    embedded = for_agents and all(spec["embedding"] is not None for spec in for_agents)
    for spec in specs:
        try:
            if embedded and spec["embedding"] is None:
                raise UserError("It has no vector, and those for agents do.")
            read.append((spec, _task(spec)))
        except UserError as error:
            if spec["reward_to"] == "agent" or not for_agents:
                raise
            left_out.append(error)
    if left_out:
        log.warning("%s: %d tasks for teams are left out. Of the first: %s", path, len(left_out), left_out[0])
    return read


def _no_code(path: str) -> None:
    raise UserError(f"Its predicate {path!r} is code, which is never run from a pickle.")


def read_task_file(path: Path) -> tuple[list[Task], dict[str, np.ndarray]]:
    """Its tasks, and their vectors if all have one."""
    require_small(path, MAX_MEGABYTES, "a task file")
    try:
        with path.open("rb") as file:
            read = _readable([spec.state for spec in InertUnpickler(file).load()], path)
        specs, tasks = [spec for spec, _ in read], [task for _, task in read]
        embedded = specs and all(spec["embedding"] is not None for spec in specs)
        vectors = {}
        if embedded:
            encoders = {_tagged(spec, ENCODER_TAG) or FILE_ENCODER for spec in specs}
            if len(encoders) > 1:
                raise UserError(f"It mixes the vectors of {' and '.join(sorted(encoders))}. Embed its tasks again.")
            vectors[encoders.pop()] = np.stack([inert_array(spec["embedding"]).ravel() for spec in specs]).astype(
                np.float16
            )
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(
            f"{path} is not a task file, or is damaged. It should be a pickled list of nmmo TaskSpecs."
        ) from error
    return tasks, vectors
