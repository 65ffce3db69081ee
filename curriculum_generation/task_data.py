"""Tasks as plain data: the entries of a YAML task file, and back."""

import inspect
import itertools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from curriculum_generation.definitions import COMPOSITES, make_task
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
Importer = Callable[[str], Any]

_KEYS = ("predicate", "name", "goal", "args", "weight", "category", "reward_to")
_OPERATIONS = ("sum", "product", "threshold", "clip")
_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_LONGEST_TEXT = 100


def _value(value: Any, what: str) -> Value:
    """YAML delivers 1e3 as text."""
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        value = float(value.replace("_", ""))
        value = int(value) if value.is_integer() else value
    if (
        isinstance(value, str)
        and len(value) <= _LONGEST_TEXT
        and not re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", value)
    ):
        return value.strip()
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e15:
        raise UserError(f"{what} is {str(value)[:40]!r}, and should be a number or a short name.")
    return value


def _number(value: Any, what: str) -> float:
    if isinstance(number := _value(value, what), str):
        raise UserError(f"{what} is {number!r}, and should be a number.")
    return number


def _fields(data: Any, what: str, allowed: tuple[str, ...] | None = None, required: bool = False) -> dict[str, Any]:
    if not isinstance(data, Mapping | None):
        raise UserError(f"{what} should hold `key: value` pairs, with a space after each colon.")
    fields = {str(key): value for key, value in (data or {}).items()}
    if allowed is not None:
        for key in fields:
            if key not in allowed:
                raise UserError(f"{what} has no key {key!r}. {suggest(key, allowed)}")
        if required and (missing := [key for key in allowed if key not in fields]):
            raise UserError(f"{what} needs a value for {', '.join(missing)}.")
    return fields


def _goal(data: Any, args: Mapping[str, Value], depth: int = 0) -> Goal:
    def filled(value: Any) -> Any:
        if not (isinstance(value, str) and value.startswith("$")):
            return value
        if value[1:] not in args:
            raise UserError(f"The goal uses {value}, but `args` has no {value[1:]!r}.")
        return args[value[1:]]

    if depth > MAX_TERMS:
        raise UserError(f"The goal has more than {MAX_TERMS} terms. Make it simpler.")
    if not isinstance(data, Mapping):
        return float(_number(filled(data), "A term of the goal"))
    if len(data) != 1:
        raise UserError(f"Each term of a goal has one key: a predicate, or one of {', '.join(_OPERATIONS)}.")
    [(name, content)] = _fields(data, "The goal").items()
    if name in ("sum", "product"):
        if not isinstance(content, list | tuple) or not 0 < len(content) < MAX_TERMS:
            raise UserError(f"`{name}` should hold a list of 1 to {MAX_TERMS - 1} terms.")
        return (Sum if name == "sum" else Product)(tuple(_goal(part, args, depth + 1) for part in content))
    if name in ("threshold", "clip"):
        bounds = ("at",) if name == "threshold" else ("low", "high")
        fields = _fields(content, f"`{name}`", ("of", *bounds), required=True)
        numbers = [float(_number(filled(fields[key]), key)) for key in bounds]
        part = _goal(fields["of"], args, depth + 1)
        return Threshold(part, *numbers) if name == "threshold" else Clip(part, *numbers)
    if ":" in name:
        raise UserError(f"{name} is a custom predicate, which cannot be part of a goal. Give it as `predicate`.")
    if name not in (choices := [*SIGNATURES, *COMPOSITES, *_OPERATIONS]):
        raise UserError(f"There is no predicate {name!r}. {suggest(name, choices)}")
    return make_task(name, **{key: _value(filled(v), key) for key, v in _fields(content, name).items()}).goal


def _custom(source: Any, args: dict[str, Value], importer: Importer) -> Task:
    function = source if callable(source) else importer(source)
    name = getattr(function, "__name__", type(function).__name__)
    try:
        signature = inspect.signature(function)
        if list(signature.parameters)[:2] == ["gs", "subject"]:
            raise UserError(f"{name} takes (gs, subject). List it as an nmmo TaskSpec in a Python task file.")
        signature.bind(None, **args)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"{source if isinstance(source, str) else name} cannot take these arguments: {error}."
        ) from None
    return Task(name, args, ArrayPredicate(function, source if isinstance(source, str) else None))


def _task(fields: dict[str, Any], args: dict[str, Value], importer: Importer) -> Task:
    predicate = fields.get("predicate")
    if predicate is None:
        return Task("", args, _goal(fields["goal"], args))
    if callable(predicate) or ":" in str(predicate):
        return _custom(predicate, args, importer)
    if predicate not in (choices := [*SIGNATURES, *COMPOSITES]):
        raise UserError(f"There is no predicate {predicate!r}. {suggest(predicate, choices)}")
    return make_task(predicate, **args)


def read_entry(entry: Any, importer: Importer = import_name) -> list[Task]:
    fields = {key: value for key, value in _fields(entry, "A task", _KEYS).items() if value is not None}
    if ("predicate" in fields) == ("goal" in fields) or ("goal" in fields and "name" not in fields):
        raise UserError("A task needs either a `predicate`, or a `name` and a `goal`.")
    grid = {
        key: values if isinstance(values, list | tuple | range) else [values]
        for key, values in _fields(fields.get("args"), "`args`").items()
    }
    if not 0 < math.prod(map(len, grid.values())) <= MAX_TASKS:
        raise UserError(f"The lists in `args` should make from 1 to {MAX_TASKS:,} tasks.")
    common: dict[str, Any] = {"weight": _number(fields.get("weight", 1), "`weight`")}
    for key, field in (("name", "label"), ("category", "category"), ("reward_to", "reward_to")):
        if key in fields:
            common[field] = str(_value(fields[key], f"`{key}`"))
    return [
        replace(_task(fields, {key: _value(v, key) for key, v in zip(grid, values, strict=True)}, importer), **common)
        for values in itertools.product(*grid.values())
    ]


def goal_to_data(goal: Goal) -> Any:
    match goal:
        case Predicate(name, args):
            return {name: dict(args)}
        case Sum(parts) | Product(parts):
            return {type(goal).__name__.lower(): [goal_to_data(part) for part in parts]}
        case Threshold(part, level):
            return {"threshold": {"of": goal_to_data(part), "at": level}}
        case Clip(part, low, high):
            return {"clip": {"of": goal_to_data(part), "low": low, "high": high}}
    return goal


def task_to_entry(task: Task) -> dict[str, Any] | None:
    """What `read_entry` reads as this task, or None if only its Python module can give it."""
    goal = task.goal
    if isinstance(goal, NmmoSpec) or (isinstance(goal, ArrayPredicate) and goal.path is None):
        return None
    if isinstance(goal, ArrayPredicate):
        entry: dict[str, Any] = {"predicate": goal.path, "name": task.label}
    elif task.is_plain:
        entry = {"predicate": task.label}
    else:
        entry = {"name": task.label, "goal": goal_to_data(goal)}
    entry |= {"reward_to": "team"} if task.reward_to == "team" else {}
    return entry | {"args": dict(task.args), "weight": task.weight, "category": task.category}
