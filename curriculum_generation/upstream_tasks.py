"""Reading upstream's task files, and those that we export: dill pickles of nmmo's `TaskSpec`s.

Reading one needs neither dill nor nmmo, and runs no code. A spec is read as the dict of its attributes.
"""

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
FILE_ENCODER = "task-file"  # the encoder of vectors whose making is unknown, as upstream's is

# The specs that we export have two tags, which start in these ways.
ENCODER_TAG = "nmmo-lab encoder: "
ENTRY_TAG = "nmmo-lab task 1: "

Spec = dict[str, Any]
# A spec from an older nmmo lacks the attributes that came later. nmmo then finds these defaults on its class.
_SPEC_DEFAULTS: Spec = {"reward_to": "agent", "sampling_weight": 1.0, "embedding": None, "predicate": None}


def read_pickled_tasks(path: Path) -> tuple[list[Task], dict[str, np.ndarray]]:
    """Return a pickle's tasks, and their vectors by encoder if every task has one."""
    require_small(path, MAX_MEGABYTES, "a task file")
    try:
        with path.open("rb") as file:
            all_specs = [_SPEC_DEFAULTS | spec.state for spec in InertUnpickler(file).load()]
        specs, tasks = _read_specs(all_specs, path)
        return tasks, _read_vectors(specs)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(
            f"{path} is not a task file, or is damaged. It should be a pickled list of nmmo TaskSpecs."
        ) from error


def _all_have_vectors(specs: list[Spec]) -> bool:
    return bool(specs) and all(spec["embedding"] is not None for spec in specs)


def _read_specs(specs: list[Spec], path: Path) -> tuple[list[Spec], list[Task]]:
    """Return the specs that can be read, and their tasks.

    A team's task that cannot be read is left out with a warning, so that it does not stand in the way of the agents'.
    """
    specs_for_agents = [spec for spec in specs if spec["reward_to"] == "agent"]
    needs_vectors = _all_have_vectors(specs_for_agents)
    readable = []
    tasks = []
    errors = []
    for spec in specs:
        try:
            if needs_vectors and spec["embedding"] is None:
                raise UserError("It has no vector, and those for agents do.")
            tasks.append(_read_task(spec))
            readable.append(spec)
        except UserError as error:
            if spec["reward_to"] == "agent" or not specs_for_agents:
                raise
            errors.append(error)
    if errors:
        log.warning("%s: %d tasks for teams are left out. Of the first: %s", path, len(errors), errors[0])
    return readable, tasks


def _read_task(spec: Spec) -> Task:
    """Return a spec's task, from the tag that we gave it or else from the name of its function."""
    weight = float(spec["sampling_weight"])
    entry = _read_tag(spec, ENTRY_TAG)
    if entry:
        task = read_entry(json.loads(entry), importer=_refuse_import)[0]
        return replace(task, weight=weight)

    if spec["predicate"] is not None or spec["task_cls"].__name__ != "Task" or spec["task_kwargs"]:
        raise UserError("Only plain tasks are supported, with no `predicate`, `task_cls` or `task_kwargs`.")
    args = {key: value.__name__ if isinstance(value, type) else value for key, value in spec["eval_fn_kwargs"].items()}
    name = _function_name(spec["eval_fn"])
    if name not in SIGNATURES and name not in COMPOSITES:
        raise UserError(
            f"Its predicate {name!r} is code, which is never run from a pickle. Pass the Python module that "
            "lists the specs instead, with --engine nmmo."
        )
    return replace(make_task(name, weight, **args), reward_to=spec["reward_to"])


def _read_vectors(specs: list[Spec]) -> dict[str, np.ndarray]:
    """Return the specs' vectors under the name of their encoder, or an empty dict if any spec has none."""
    if not _all_have_vectors(specs):
        return {}
    encoders = {_read_tag(spec, ENCODER_TAG) or FILE_ENCODER for spec in specs}
    if len(encoders) > 1:
        raise UserError(f"It mixes the vectors of {' and '.join(sorted(encoders))}. Embed its tasks again.")
    vectors = np.stack([inert_array(spec["embedding"]).ravel() for spec in specs])
    return {encoders.pop(): vectors.astype(np.float16)}


def _read_tag(spec: Spec, prefix: str) -> str | None:
    """Return the rest of the spec's first tag that starts with `prefix`, or None if it has no such tag."""
    for tag in spec.get("tags") or ():
        if str(tag).startswith(prefix):
            return tag.removeprefix(prefix)
    return None


def _function_name(function: Any) -> str:
    if isinstance(function, InertObject):
        # dill stored the whole function, and not just a reference to it.
        _code, _globals, name, *_ = function.args
        return str(name)
    return function.__name__


def _refuse_import(path: str) -> None:
    raise UserError(f"Its predicate {path!r} is code, which is never run from a pickle.")
