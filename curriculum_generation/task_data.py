"""Tasks as plain data: reading an entry of a task file, and writing a task as one.

An entry names a predicate, or gives a name and a goal. Each list among its `args` makes a task for each value:

    - {predicate: CountEvent, args: {event: EAT_FOOD, N: [5, 10]}}
    - {name: Slow, args: {ticks: 100}, goal: {product: [0.5, {TickGE: {num_tick: $ticks}}]}}

An entry may also give its tasks a `description`, in which `$ticks` stands for an argument too, and a `vector`.
"""

import inspect
import itertools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from string import Template
from typing import Any

from curriculum_generation.definitions import COMPOSITES, make_task
from curriculum_generation.own_vectors import read_vectors
from nmmo_common.errors import UserError, suggest
from nmmo_common.imports import import_name
from nmmo_sim.tasks.definition import (
    MAX_TERMS,
    SIGNATURES,
    ArrayPredicate,
    Clip,
    Goal,
    NmmoSpec,
    Predicate,
    Product,
    Sum,
    Task,
    Threshold,
    Value,
)

MAX_TASKS = 20_000
Importer = Callable[[str], Any]  # It returns the function that FILE.py:NAME or MODULE:NAME names.

_ENTRY_KEYS = ("predicate", "name", "goal", "args", "weight", "category", "reward_to", "description", "vector")
_TASK_FIELD_OF_TEXT_KEY = {"name": "label", "category": "category", "reward_to": "reward_to"}
_OPERATIONS = ("sum", "product", "threshold", "clip")

_NUMBER_PATTERN = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_UNPRINTABLE_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # control characters and lone surrogates
_MAX_TEXT_LENGTH = 100
_MAX_DESCRIPTION_LENGTH = 2000
_MAX_MAGNITUDE = 1e15


def read_entry(entry: Any, importer: Importer = import_name) -> list[Task]:
    """Return the tasks of one entry, with one for each combination of the lists in its `args`, or raise a UserError."""
    fields = _read_mapping(entry, "A task", allowed=_ENTRY_KEYS)
    fields = {key: value for key, value in fields.items() if value is not None}
    has_predicate = "predicate" in fields
    has_goal = "goal" in fields
    if has_predicate == has_goal or (has_goal and "name" not in fields):
        raise UserError("A task needs either a `predicate`, or a `name` and a `goal`.")

    grid = {
        key: values if isinstance(values, list | tuple | range) else [values]
        for key, values in _read_mapping(fields.get("args"), "`args`").items()
    }
    num_tasks = math.prod(len(values) for values in grid.values())
    if not 0 < num_tasks <= MAX_TASKS:
        raise UserError(f"The lists in `args` should make from 1 to {MAX_TASKS:,} tasks.")

    shared: dict[str, Any] = {"weight": _read_number(fields.get("weight", 1), "`weight`")}
    for key, task_field in _TASK_FIELD_OF_TEXT_KEY.items():
        if key in fields:
            shared[task_field] = _read_name(fields[key], f"`{key}`")

    tasks = []
    for combination in itertools.product(*grid.values()):
        args = {key: _read_value(value, key) for key, value in zip(grid, combination, strict=True)}
        description = _read_description(fields["description"], args) if "description" in fields else None
        tasks.append(replace(_read_task(fields, args, importer), description=description, **shared))
    if "vector" in fields:
        vectors = read_vectors(fields["vector"], num_tasks)
        tasks = [replace(task, vector=vector) for task, vector in zip(tasks, vectors, strict=True)]
    return tasks


def _read_description(value: Any, args: Mapping[str, Value]) -> str:
    """Return a description as one line, with each `$name` replaced by that argument and each `$$` by `$`."""
    if not isinstance(value, str):
        raise UserError("`description` should be text. If it has a colon or begins with a bracket, put it in quotes.")
    # Joining the words makes a description the same however its lines were broken.
    template = Template(" ".join(value.split()))
    for key in template.get_identifiers():
        if key not in args:
            raise UserError(f"The description uses ${key}, but `args` has no {key!r}. For a dollar sign, write $$.")
    description = template.safe_substitute(args)
    if not 0 < len(description) <= _MAX_DESCRIPTION_LENGTH or _UNPRINTABLE_PATTERN.search(description):
        raise UserError(f"`description` should have from 1 to {_MAX_DESCRIPTION_LENGTH:,} printable characters.")
    return description


def _read_task(fields: dict[str, Any], args: dict[str, Value], importer: Importer) -> Task:
    """Return an entry's task for one combination of arguments, before its name, weight and category are set."""
    predicate = fields.get("predicate")
    if predicate is None:
        return Task("", args, _read_goal(fields["goal"], args))
    if callable(predicate) or ":" in str(predicate):
        return _read_custom_task(predicate, args, importer)
    _require_known_predicate(predicate, [*SIGNATURES, *COMPOSITES])
    return make_task(predicate, **args)


def _require_known_predicate(name: Any, known: list[str]) -> None:
    if name not in known:
        raise UserError(f"There is no predicate {name!r}. {suggest(name, known)}")


def _read_custom_task(predicate: Any, args: dict[str, Value], importer: Importer) -> Task:
    """Return the task of a user's predicate over arrays, which is given as a function or by its path."""
    function = predicate if callable(predicate) else importer(predicate)
    path = predicate if isinstance(predicate, str) else None
    name = getattr(function, "__name__", type(function).__name__)
    try:
        signature = inspect.signature(function)
        if list(signature.parameters)[:2] == ["gs", "subject"]:
            raise UserError(f"{name} takes (gs, subject). List it as an nmmo TaskSpec in a Python task file.")
        signature.bind(None, **args)  # None stands for the agents.
    except (TypeError, ValueError) as error:
        raise UserError(f"{path or name} cannot take these arguments: {error}.") from None
    return Task(name, args, ArrayPredicate(function, path))


def _read_goal(data: Any, args: Mapping[str, Value], depth: int = 0) -> Goal:
    """Return the goal that some data describes: a number, or a mapping whose one key is an operation or a predicate."""
    if depth > MAX_TERMS:
        raise UserError(f"The goal has more than {MAX_TERMS} terms. Make it simpler.")
    if not isinstance(data, Mapping):
        return _read_constant(data, args, "A term of the goal")
    if len(data) != 1:
        raise UserError(f"Each term of a goal has one key: a predicate, or one of {', '.join(_OPERATIONS)}.")
    [(name, content)] = _read_mapping(data, "The goal").items()

    if name in ("sum", "product"):
        if not isinstance(content, list | tuple) or not 0 < len(content) < MAX_TERMS:
            raise UserError(f"`{name}` should hold a list of 1 to {MAX_TERMS - 1} terms.")
        parts = tuple(_read_goal(part, args, depth + 1) for part in content)
        return Sum(parts) if name == "sum" else Product(parts)
    if name == "threshold":
        fields = _read_mapping(content, "`threshold`", allowed=("of", "at"), all_required=True)
        level = _read_constant(fields["at"], args, "at")
        return Threshold(_read_goal(fields["of"], args, depth + 1), level)
    if name == "clip":
        fields = _read_mapping(content, "`clip`", allowed=("of", "low", "high"), all_required=True)
        low = _read_constant(fields["low"], args, "low")
        high = _read_constant(fields["high"], args, "high")
        return Clip(_read_goal(fields["of"], args, depth + 1), low, high)

    if ":" in name:
        raise UserError(f"{name} is a custom predicate, which cannot be part of a goal. Give it as `predicate`.")
    _require_known_predicate(name, [*SIGNATURES, *COMPOSITES, *_OPERATIONS])
    given = _read_mapping(content, name)
    return make_task(name, **{key: _read_value(_substitute(value, args), key) for key, value in given.items()}).goal


def _substitute(value: Any, args: Mapping[str, Value]) -> Any:
    """Return the argument that a value such as `$ticks` refers to. Any other value is returned as it is."""
    if not (isinstance(value, str) and value.startswith("$")):
        return value
    key = value.removeprefix("$")
    if key not in args:
        raise UserError(f"The goal uses {value}, but `args` has no {key!r}.")
    return args[key]


def _read_constant(value: Any, args: Mapping[str, Value], what: str) -> float:
    return float(_read_number(_substitute(value, args), what))


def _read_value(value: Any, what: str) -> Value:
    """Return a number or a short name. `what` says which value it is, for the error if it is neither."""
    # YAML delivers numbers such as 1e3 and 0050 as text.
    if isinstance(value, str) and _NUMBER_PATTERN.fullmatch(value.strip()):
        number = float(value.replace("_", ""))
        value = int(number) if number.is_integer() else number

    if _is_short_name(value):
        return value.strip()
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if is_number and abs(value) < _MAX_MAGNITUDE:  # NaN fails this too.
        return value
    raise UserError(f"{what} is {str(value)[:40]!r}, and should be a number or a short name.")


def _is_short_name(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _MAX_TEXT_LENGTH and not _UNPRINTABLE_PATTERN.search(value)


def _read_name(value: Any, what: str) -> str:
    """Return a short name as it was written, even if it looks like a number."""
    return value.strip() if _is_short_name(value) else str(_read_value(value, what))


def _read_number(value: Any, what: str) -> float:
    number = _read_value(value, what)
    if isinstance(number, str):
        raise UserError(f"{what} is {number!r}, and should be a number.")
    return number


def _read_mapping(
    data: Any, what: str, allowed: tuple[str, ...] | None = None, all_required: bool = False
) -> dict[str, Any]:
    """Return a mapping with text for keys, which must be among `allowed` if that is given. None counts as empty."""
    if not isinstance(data, Mapping | None):
        raise UserError(f"{what} should hold `key: value` pairs, with a space after each colon.")
    fields = {str(key): value for key, value in (data or {}).items()}
    if allowed is None:
        return fields
    for key in fields:
        if key not in allowed:
            raise UserError(f"{what} has no key {key!r}. {suggest(key, allowed)}")
    missing = [key for key in allowed if key not in fields]
    if all_required and missing:
        raise UserError(f"{what} needs a value for {', '.join(missing)}.")
    return fields


def goal_to_data(goal: Goal) -> Any:
    """Return a goal as the data that a task file would give for it."""
    match goal:
        case Predicate(name, args):
            return {name: dict(args)}
        case Sum(parts):
            return {"sum": [goal_to_data(part) for part in parts]}
        case Product(parts):
            return {"product": [goal_to_data(part) for part in parts]}
        case Threshold(part, level):
            return {"threshold": {"of": goal_to_data(part), "at": level}}
        case Clip(part, low, high):
            return {"clip": {"of": goal_to_data(part), "low": low, "high": high}}
    return goal


def task_to_entry(task: Task) -> dict[str, Any] | None:
    """Return the entry that `read_entry` reads as this task, or None if only the task's Python module can give it.

    The entry has no `vector`, since the files that hold entries keep the vectors beside them.
    """
    goal = task.goal
    if isinstance(goal, NmmoSpec) or (isinstance(goal, ArrayPredicate) and goal.path is None):
        return None
    entry: dict[str, Any]
    if isinstance(goal, ArrayPredicate):
        entry = {"predicate": goal.path, "name": task.label}
    elif task.is_plain:
        entry = {"predicate": task.label}
    else:
        entry = {"name": task.label, "goal": goal_to_data(goal)}
    if task.reward_to == "team":
        entry["reward_to"] = "team"
    if task.description:
        entry["description"] = task.description.replace("$", "$$")
    return entry | {"args": dict(task.args), "weight": task.weight, "category": task.category}
