"""Upstream's task files: dill pickles of nmmo TaskSpecs. Reading one needs neither, and runs nothing."""

from pathlib import Path
from typing import Any

import numpy as np

from curriculum_generation.definitions import make_task
from curriculum_generation.inert_pickle import Inert, InertUnpickler
from nmmo_sim.errors import UserError
from nmmo_sim.tasks import Task

MAX_MEGABYTES = 512


def _function_name(function: Any) -> str:
    if isinstance(function, Inert):  # dill stored the whole function: (code, globals, name, ...)
        return str(function.args[2])
    return function.__name__


def _task(spec: dict[str, Any]) -> Task:
    if spec["predicate"] is not None or spec["task_cls"].__name__ != "Task" or spec["task_kwargs"]:
        raise UserError("Only plain tasks are supported, with no `predicate`, `task_cls` or `task_kwargs`.")
    args = {key: value.__name__ if isinstance(value, type) else value for key, value in spec["eval_fn_kwargs"].items()}
    return make_task(_function_name(spec["eval_fn"]), float(spec["sampling_weight"]), **args)


def _vector(array: Inert) -> np.ndarray:
    # dill wraps the state that plain pickle gives an array.
    *_, dtype, _, data = array.args[2] if array.state is None else array.state
    return np.frombuffer(data, {"f2": "<f2", "f4": "<f4", "f8": "<f8"}[dtype.args[0]]).astype(np.float16)


def read_task_file(path: Path) -> tuple[list[Task], np.ndarray | None]:
    """The tasks for single agents, which are those that nmmo draws from, and their vectors if all have one."""
    if path.stat().st_size > MAX_MEGABYTES << 20:
        raise UserError(f"{path} is too large for a task file. The limit is {MAX_MEGABYTES} MB.")
    try:
        with path.open("rb") as file:
            specs = [spec.state for spec in InertUnpickler(file).load() if spec.state["reward_to"] == "agent"]
        tasks = [_task(spec) for spec in specs]
        embedded = specs and all(spec["embedding"] is not None for spec in specs)
        vectors = np.stack([_vector(spec["embedding"]) for spec in specs]) if embedded else None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(
            f"{path} is not a task file, or is damaged. It should be a pickled list of nmmo TaskSpecs."
        ) from error
    if not any(task.weight for task in tasks):
        raise UserError(f"{path} has no task for a single agent with a sampling weight above 0.")
    return tasks, vectors
