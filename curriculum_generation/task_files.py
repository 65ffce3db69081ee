"""The task files that users write: YAML, or a Python module.

Both hold a list of entries, which `task_data.py` reads. A module's list may also hold `Task`s and nmmo's `TaskSpec`s.
"""

import inspect
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.definitions import make_task
from curriculum_generation.task_data import MAX_TASKS, Importer, read_entry
from nmmo_common.errors import UserError, suggest
from nmmo_common.imports import import_name
from nmmo_common.yaml_files import read_yaml
from nmmo_sim.settings import parse_count
from nmmo_sim.tasks.definition import SIGNATURES, NmmoSpec, Task
from nmmo_sim.tasks.task_modules import tasks_listed_in

TASK_FILE_VERSION = 2  # Version 2 added `description` and `vector`, which are read in a file of either version.
MAX_KILOBYTES = 1024
_FILE_KEYS = ("version", "include", "tasks")

OnProblem = Callable[[str], None]  # It is told what is wrong with an entry. If it returns, reading goes on.


def refuse(problem: str) -> None:
    """Raise a problem as a UserError. This is the usual `OnProblem`."""
    raise UserError(problem)


def guarded_importer(folder: Path, allowed: Collection[str]) -> Importer:
    """Return an importer of the `allowed` sources alone. A data file can name code, but only a user can run it."""

    def importer(path: str) -> Any:
        source, _, _ = str(path).rpartition(":")
        if source not in allowed:
            flag = f"--allow-import {shlex.quote(source)}"
            raise UserError(f"Its predicate is code, in {source}. If you trust that, pass {flag}")
        return import_name(path, folder)

    return importer


def _read_entries(
    source: str, entries: Iterable[Any], read: Callable[[Any], list[Task]], on_problem: OnProblem
) -> list[Task]:
    """Return the tasks of some entries. No two may share a name, because results are filed under a task's name."""
    tasks = []
    entry_number_of: dict[str, int] = {}
    for number, entry in enumerate(entries, 1):
        try:
            for task in read(entry):
                if task.name in entry_number_of:
                    raise UserError(f"{task.name} is already in entry {entry_number_of[task.name]}. Remove one.")
                entry_number_of[task.name] = number
                tasks.append(task)
                if len(tasks) > MAX_TASKS:
                    break
        except UserError as error:
            on_problem(f"{source}, entry {number}: {error}")
        if len(tasks) > MAX_TASKS:
            raise UserError(f"{source} has too many tasks. The limit is {MAX_TASKS:,}.")
    return tasks


def read_yaml_tasks(path: Path, allow_import: Collection[str], on_problem: OnProblem) -> list[Task]:
    """Return the tasks of a YAML file: those of the sets that it includes, and its own, which replace any namesakes."""
    content = read_yaml(path, "task file", MAX_KILOBYTES, text_keys=("name", "category", "description"))
    if isinstance(content, list):
        content = {"tasks": content}
    if not isinstance(content, dict) or not isinstance(content.get("tasks") or [], list):
        raise UserError(f"{path} should have `tasks:`, followed by a list of entries that each start with `- `.")
    for key in content:
        if key not in _FILE_KEYS:
            raise UserError(f"{path}: a task file has no key {key!r}. {suggest(key, _FILE_KEYS)}")
    version = content.get("version", TASK_FILE_VERSION)
    if parse_count(str(version)) not in range(1, TASK_FILE_VERSION + 1):
        raise UserError(f"{path} has version {version}, and this nmmo-lab reads up to {TASK_FILE_VERSION}. Upgrade it.")

    included = _included_tasks(path, content.get("include"))
    importer = guarded_importer(path.parent, allow_import)
    own = _read_entries(str(path), content.get("tasks") or [], lambda entry: read_entry(entry, importer), on_problem)
    by_name = {task.name: task for task in included + own}
    return list(by_name.values())


def _included_tasks(path: Path, include: Any) -> list[Task]:
    """Return the tasks of the built-in sets that a file's `include` names, which may be one set or a list."""
    if include is None:
        return []
    names = include if isinstance(include, list) else [include]
    tasks: list[Task] = []
    for name in map(str, names):
        if name not in BUILTIN_SETS:
            raise UserError(f"{path}: there is no task set {name!r} to include. {suggest(name, BUILTIN_SETS)}")
        tasks += BUILTIN_SETS[name]()
    return tasks


def read_python_tasks(source: str, on_problem: OnProblem) -> list[Task]:
    """Import a Python file or a dotted module, and return the tasks that it lists."""
    entries = tasks_listed_in(source)
    if any(_is_task_spec(entry) for entry in entries):
        return _read_entries_with_specs(source, entries, on_problem)
    return _read_entries(source, entries, _read_python_entry, on_problem)


def _is_task_spec(entry: Any) -> bool:
    return hasattr(entry, "eval_fn_kwargs")  # This needs no import of nmmo.


def _read_python_entry(entry: Any) -> list[Task]:
    return [entry] if isinstance(entry, Task) else read_entry(entry)


def _read_entries_with_specs(source: str, entries: Sequence[Any], on_problem: OnProblem) -> list[Task]:
    """Return the tasks of a list that has nmmo's `TaskSpec`s, in which names may repeat as nmmo allows.

    A task that is listed again is drawn more often. Different tasks with the same name are given longer names.
    """
    # Workers import the module again, so its path must hold in any working directory.
    module = str(Path(source).resolve()) if source.endswith(".py") else source
    tasks_by_name: dict[str, list[Task]] = defaultdict(list)
    order: list[tuple[str, int]] = []  # each task's name, and its index among the tasks with that name
    for index, entry in enumerate(entries):
        try:
            tasks = [_task_from_spec(entry, module, index)] if _is_task_spec(entry) else _read_python_entry(entry)
            for task in tasks:
                namesakes = tasks_by_name[task.name]
                if _merge_with_twin(task, namesakes, entries):
                    continue
                # Only a spec can be renamed, so one task at most of each name may be anything else.
                if not _is_nmmo_only(task) and not all(_is_nmmo_only(other) for other in namesakes):
                    raise UserError(f"An earlier entry is also called {task.name}, and has another goal. Rename one.")
                order.append((task.name, len(namesakes)))
                namesakes.append(task)
        except UserError as error:
            on_problem(f"{source}, entry {index + 1}: {error}")
    renamed = {name: _with_distinct_names(namesakes, entries) for name, namesakes in tasks_by_name.items()}
    return [renamed[name][index] for name, index in order]


def _is_nmmo_only(task: Task) -> bool:
    return isinstance(task.goal, NmmoSpec)


def _task_from_spec(spec: Any, module: str, index: int) -> Task:
    """Return a spec as a task. One of nmmo's own predicates runs on both engines, and any other is left to nmmo."""
    label = spec.eval_fn.__name__ if spec.predicate is None else spec.predicate.name
    args = {key: _plain_argument(value) for key, value in spec.eval_fn_kwargs.items()}
    weight = float(spec.sampling_weight)

    is_nmmo_predicate = getattr(spec.eval_fn, "__module__", "") == "nmmo.task.base_predicates" and label in SIGNATURES
    is_plain_class = spec.task_cls.__module__ == "nmmo.task.task_api" and spec.task_cls.__name__ == "Task"
    if is_nmmo_predicate and is_plain_class:
        # It is made even if it will not be used, since that checks its arguments.
        task = replace(make_task(label, weight, **args), reward_to=spec.reward_to)
        if not spec.task_kwargs:
            return task
    goal = NmmoSpec(module, index, spec.name, code=_source_code(spec.eval_fn))
    return Task(label, _as_numbers_or_text(args), goal, weight, reward_to=spec.reward_to)


def _plain_argument(value: Any) -> Any:
    """Return a class such as nmmo's Hat by its name, and a NumPy scalar as a Python number."""
    if isinstance(value, type):
        return value.__name__
    return value.item() if hasattr(value, "item") else value


def _as_numbers_or_text(args: dict[str, Any]) -> dict[str, Any]:
    return {key: value if isinstance(value, int | float) else str(value) for key, value in args.items()}


def _source_code(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""


def _merge_with_twin(task: Task, namesakes: list[Task], entries: Sequence[Any]) -> bool:
    """Add a task's weight to the namesake that plays just as it does, and return whether there is one."""
    for index, other in enumerate(namesakes):
        if _behaviour(other, entries) == _behaviour(task, entries):
            namesakes[index] = replace(other, weight=other.weight + task.weight)
            return True
    return False


def _behaviour(task: Task, entries: Sequence[Any]) -> object:
    """Return a value that is equal for two tasks of one name only if they play alike."""
    if not isinstance(task.goal, NmmoSpec):
        return task.goal
    spec = entries[task.goal.index]
    return spec.eval_fn, id(spec.predicate), spec.task_cls, repr(sorted(spec.task_kwargs.items()))


def _with_distinct_names(namesakes: list[Task], entries: Sequence[Any]) -> list[Task]:
    """Return tasks that had one name under names that differ.

    nmmo's name for a spec leaves out its `task_kwargs`, so those are added first. Two functions can have one name too,
    and then the tasks are numbered.
    """
    if len(namesakes) == 1:
        return namesakes
    tasks = []
    for task in namesakes:
        task_kwargs = entries[task.goal.index].task_kwargs if isinstance(task.goal, NmmoSpec) else {}
        tasks.append(_with_more_arguments(task, task_kwargs))
    if len({task.name for task in tasks}) == len(tasks):
        return tasks
    return [_with_more_arguments(task, {"variant": number}) for number, task in enumerate(tasks, 1)]


def _with_more_arguments(task: Task, more: dict[str, Any]) -> Task:
    """Add arguments to a spec's name, under which results are filed, and to its `args`, which make its vector."""
    if not isinstance(task.goal, NmmoSpec) or not more:
        return task
    more = _as_numbers_or_text(more)
    addition = "_".join(f"{key}:{value}" for key, value in more.items())
    if task.args:
        addition = f"_{addition}"
    before, end_of_arguments, after = task.name.rpartition(")_reward_to:")
    name = before + addition + end_of_arguments + after
    return replace(task, args={**task.args, **more}, goal=replace(task.goal, name=name))
