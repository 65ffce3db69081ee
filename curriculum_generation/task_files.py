"""Task files that users write: YAML, or a Python module."""

import inspect
import logging
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.definitions import make_task
from curriculum_generation.task_data import MAX_TASKS, Importer, read_entry
from nmmo_common.errors import UserError, suggest
from nmmo_common.imports import import_name
from nmmo_common.yaml_files import read_yaml
from nmmo_sim.tasks.definition import SIGNATURES, NmmoSpec, Task
from nmmo_sim.tasks.task_modules import tasks_listed_in

log = logging.getLogger(__name__)

TASK_FILE_VERSION = 1
MAX_KILOBYTES = 1024
_KEYS = ("version", "include", "tasks")

OnProblem = Callable[[str], None]


def refuse(problem: str) -> None:
    raise UserError(problem)


def guarded_importer(folder: Path, allowed: Collection[str]) -> Importer:
    """A data file can name code, but only the user can have it run."""

    def importer(path: str) -> Any:
        if (source := str(path).rpartition(":")[0]) not in allowed:
            flag = f"--allow-import {shlex.quote(source)}"
            raise UserError(f"Its predicate is code, in {source}. If you trust that, pass {flag}")
        return import_name(path, folder)

    return importer


def collect(
    source: str, entries: Iterable[Any], read: Callable[[int, Any], Iterable[Task]], on_problem: OnProblem
) -> Iterator[Task]:
    """Results are filed under a task's name, so no two may share one."""
    places: dict[str, int] = {}
    for index, entry in enumerate(entries):
        try:
            for task in read(index, entry):
                if task.name in places:
                    raise UserError(f"{task.name} is already in entry {places[task.name] + 1}. Remove one.")
                places[task.name] = index
                if len(places) > MAX_TASKS:
                    break
                yield task
        except UserError as error:
            on_problem(f"{source}, entry {index + 1}: {error}")
        if len(places) > MAX_TASKS:
            raise UserError(f"{source} has too many tasks. The limit is {MAX_TASKS:,}.")


def _included(path: Path, names: Any) -> dict[str, Task]:
    included: dict[str, Task] = {}
    for name in map(str, names if isinstance(names, list) else [names] * (names is not None)):
        if name not in BUILTIN_SETS:
            raise UserError(f"{path}: there is no task set {name!r} to include. {suggest(name, BUILTIN_SETS)}")
        included |= {task.name: task for task in BUILTIN_SETS[name]()}
    return included


def read_yaml_tasks(path: Path, allow_import: Collection[str], on_problem: OnProblem) -> list[Task]:
    content = read_yaml(path, "task file", MAX_KILOBYTES)
    content = {"tasks": content} if isinstance(content, list) else content
    if not isinstance(content, dict) or not isinstance(content.get("tasks") or [], list):
        raise UserError(f"{path} should have `tasks:`, followed by a list of entries that each start with `- `.")
    for key in content:
        if key not in _KEYS:
            raise UserError(f"{path}: a task file has no key {key!r}. {suggest(key, _KEYS)}")
    if str(version := content.get("version", TASK_FILE_VERSION)) != str(TASK_FILE_VERSION):
        raise UserError(f"{path} has version {version}, and this nmmo-lab reads up to {TASK_FILE_VERSION}. Upgrade it.")
    importer = guarded_importer(path.parent, allow_import)
    own = collect(str(path), content.get("tasks") or [], lambda _, entry: read_entry(entry, importer), on_problem)
    return list((_included(path, content.get("include")) | {task.name: task for task in own}).values())


def _definition(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""


def _from_spec(spec: Any, source: str, index: int) -> Task:
    """One of nmmo's own predicates becomes our task. Anything else is left for nmmo to run."""
    label = spec.eval_fn.__name__ if spec.predicate is None else spec.predicate.name
    args = {key: value.__name__ if isinstance(value, type) else value for key, value in spec.eval_fn_kwargs.items()}
    args = {key: value.item() if hasattr(value, "item") else value for key, value in args.items()}
    weight = float(spec.sampling_weight)
    is_nmmos = getattr(spec.eval_fn, "__module__", "") == "nmmo.task.base_predicates" and label in SIGNATURES
    if is_nmmos and spec.task_cls.__module__ == "nmmo.task.task_api" and spec.task_cls.__name__ == "Task":
        task = replace(make_task(label, weight, **args), reward_to=spec.reward_to)
        if not spec.task_kwargs:
            return task
    args = {key: value if isinstance(value, int | float) else str(value) for key, value in args.items()}
    return Task(
        label, args, NmmoSpec(source, index, spec.name, _definition(spec.eval_fn)), weight, reward_to=spec.reward_to
    )


def _essence(task: Task, listed: Sequence[Any]) -> object:
    """Equal for two tasks of one name only if they play alike."""
    if not isinstance(task.goal, NmmoSpec):
        return task.goal
    spec = listed[task.goal.index]
    return spec.eval_fn, id(spec.predicate), spec.task_cls, repr(sorted(spec.task_kwargs.items()))


def _with_arguments(task: Task, more: dict[str, Any]) -> Task:
    """They go into its name, by which results are filed, and its arguments, from which its vector is made."""
    if not isinstance(task.goal, NmmoSpec) or not more:
        return task
    more = {key: value if isinstance(value, int | float) else str(value) for key, value in more.items()}
    head, ending, tail = task.name.rpartition(")_reward_to:")
    words = "_" * bool(task.args) + "_".join(f"{key}:{value}" for key, value in more.items())
    return replace(task, args={**task.args, **more}, goal=replace(task.goal, name=head + words + ending + tail))


def _told_apart(namesakes: list[Task], listed: Sequence[Any]) -> list[Task]:
    """nmmo's name for a spec leaves out its `task_kwargs`, and two functions can have one name too."""
    if len(namesakes) == 1:
        return namesakes
    tasks = [
        _with_arguments(task, listed[task.goal.index].task_kwargs if isinstance(task.goal, NmmoSpec) else {})
        for task in namesakes
    ]
    if len({task.name for task in tasks}) == len(tasks):
        return tasks
    return [_with_arguments(task, {"variant": number}) for number, task in enumerate(tasks, 1)]


def read_python_tasks(source: str, on_problem: OnProblem) -> list[Task]:
    where = str(Path(source).resolve()) if source.endswith(".py") else source  # workers import it again
    listed = tasks_listed_in(source)

    def read(index: int, entry: Any) -> list[Task]:
        if isinstance(entry, Task):
            return [entry]
        if not hasattr(entry, "eval_fn_kwargs"):
            return read_entry(entry)
        return [_from_spec(entry, where, index)]

    if not any(hasattr(entry, "eval_fn_kwargs") for entry in listed):
        return list(collect(source, listed, read, on_problem))
    # nmmo lets a spec be listed twice, to be drawn more often.
    by_name: dict[str, list[Task]] = defaultdict(list)
    places: list[tuple[str, int]] = []
    for index, entry in enumerate(listed):
        try:
            for task in read(index, entry):
                namesakes = by_name[task.name]
                twins = [i for i, other in enumerate(namesakes) if _essence(other, listed) == _essence(task, listed)]
                if twins:
                    first = namesakes[twins[0]]
                    namesakes[twins[0]] = replace(first, weight=first.weight + task.weight)
                    continue
                if not isinstance(task.goal, NmmoSpec) and any(not isinstance(t.goal, NmmoSpec) for t in namesakes):
                    raise UserError(f"An earlier entry is also called {task.name}, and has another goal. Rename one.")
                places.append((task.name, len(namesakes)))
                namesakes.append(task)
        except UserError as error:
            on_problem(f"{source}, entry {index + 1}: {error}")
    named = {name: _told_apart(namesakes, listed) for name, namesakes in by_name.items()}
    return [named[name][place] for name, place in places]
