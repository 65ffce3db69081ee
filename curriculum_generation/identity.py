"""What tasks are, as opposed to what they are called: each one's definition, and a hash of them all."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from curriculum_generation.curriculum import Curriculum
from curriculum_generation.task_data import goal_to_data
from nmmo_common.imports import code_hash, import_code
from nmmo_common.user_code.loader import UNKNOWN_CODE
from nmmo_sim.tasks.definition import ArrayPredicate, NmmoSpec, Task

_HASH_LENGTH = 16


def goal_definitions(tasks: Iterable[Task]) -> dict[str, Any]:
    """Return each task's goal as data that JSON can hold, by the task's name.

    A goal that is code has, under "user_code", the hash of its module and of the user's modules that it imports, since
    it may call anything in there. That is `UNKNOWN_CODE` for a function of a notebook or of the running script.
    """
    hashes: dict[object, str | None] = {}  # Thousands of tasks may share one module.

    def define(task: Task) -> Any:
        goal = task.goal
        if not isinstance(goal, NmmoSpec | ArrayPredicate):
            return goal_to_data(goal)
        origin = _origin(task, goal)
        if origin not in hashes:
            hashes[origin] = code_hash(import_code(origin) if isinstance(origin, str) else origin)
        return {"function": _function_name(task), "user_code": hashes[origin]}

    return {task.name: define(task) for task in tasks}


def _function_name(task: Task) -> str:
    """Return the name by which a task file gave a goal's function, or else the function's own."""
    if not isinstance(task.goal, ArrayPredicate):
        return task.label
    if task.goal.path:
        return task.goal.path.rpartition(":")[2]
    return getattr(task.goal.function, "__qualname__", task.label)


def _origin(task: Task, goal: NmmoSpec | ArrayPredicate) -> Any:
    """Return the name of the Python task file that made a goal, or else its function."""
    if isinstance(goal, NmmoSpec):
        return goal.source
    return task.module if task.module and goal.path is None else goal.function


def has_unknown_code(definition: Any) -> bool:
    """Return whether one of `goal_definitions` is code that could not be hashed."""
    return isinstance(definition, dict) and definition.get("user_code") == UNKNOWN_CODE


def own_input_hashes(tasks: Iterable[Task]) -> dict[str, str]:
    """Return a hash of the description and the vector of each task whose author gave it either, by the task's name."""
    hashes = {}
    for task in tasks:
        if task.description or task.vector is not None:
            vector = b"" if task.vector is None else task.vector.tobytes()
            digest = hashlib.sha256(json.dumps(task.description).encode() + vector)
            hashes[task.name] = digest.hexdigest()[:_HASH_LENGTH]
    return hashes


def tasks_hash(curriculum: Curriculum) -> str:
    """Return a hash of the tasks that can be drawn: their order, names, goals, weights and stored vectors.

    The name and the place of their file do not count. Pass `curriculum.for_games(env)` to hash only what is played.
    """
    tasks = curriculum.drawn
    content = [list(goal_definitions(tasks).items()), [(float(task.weight), task.reward_to) for task in tasks]]
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    if curriculum.stored:
        digest.update(curriculum.stored[curriculum.encoder].tobytes())
    return digest.hexdigest()[:_HASH_LENGTH]
