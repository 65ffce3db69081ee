"""Stored worlds: their state by field name, with the settings and tasks that it belongs to."""

import functools
import hashlib
import json
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from nmmo_sim.native import layout, version_1
from nmmo_sim.tasks import Clip, Goal, Predicate, Product, Sum, Threshold, walk
from nmmo_sim.worlds import Rules, Snapshot

TASKS = "tasks"  # the entry that holds a hash of the tasks and of which maps are played


def _leaves(name: str, dtype: np.dtype) -> Iterator[str]:
    if not dtype.base.names:
        yield name
    for part in dtype.base.names or ():
        if part != "columns":  # it lies over other fields
            yield from _leaves(f"{name}.{part}", dtype.base[part])


FIELDS = [leaf for name, *_ in layout.STATE for leaf in _leaves(name, layout.WORLD[name])]


def field(worlds: Any, name: str) -> Any:
    """A view, of an array or of `Records`, by a name such as "entities.skills.exp"."""
    return functools.reduce(operator.getitem, name.split("."), worlds)


def _definition(term: Goal) -> Any:
    match term:
        case Predicate(name, args):
            return [name, {key: value if isinstance(value, str) else float(value) for key, value in args.items()}]
        case Sum(parts):
            return ["sum", len(parts)]
        case Product(parts):
            return ["product", len(parts)]
        case Threshold(_, level):
            return ["threshold", float(level)]
        case Clip(_, low, high):
            return ["clip", float(low), float(high)]
    assert isinstance(term, int | float), "custom predicates are dealt with before the engine"
    return float(term)


class Snapshots:
    def __init__(self, rules: Rules, settings: dict[str, int], count: int) -> None:
        self._rules, self._settings, self._count = rules, settings, count

    @functools.cached_property
    def _tasks_hash(self) -> np.ndarray:
        tasks = [[float(task.weight), *map(_definition, walk(task.goal))] for task in self._rules.tasks]
        text = json.dumps([self._rules.evaluation_maps, tasks], sort_keys=True)
        return np.frombuffer(hashlib.sha256(text.encode()).digest(), np.uint8)

    def labelled(self, fields: Snapshot) -> Snapshot:
        return fields | {TASKS: np.tile(self._tasks_hash, (self._count, 1))}

    def fields_of(self, snapshot: Snapshot) -> Snapshot | None:
        """A value for each of FIELDS, or None if it is of other settings, tasks or sizes."""
        if version_1.FINGERPRINT in snapshot:
            same_tasks = snapshot[version_1.FINGERPRINT] == version_1.fingerprint(self._rules, self._settings)
        else:
            same_tasks = snapshot[TASKS] == self._tasks_hash
        fields, blank = {}, np.zeros(0, layout.WORLD)
        for name in FIELDS:
            shape, dtype = (self._count, *field(blank, name).shape[1:]), field(blank, name).dtype
            fields[name] = snapshot[name] if name in snapshot else np.full(shape, layout.DEFAULTS[name], dtype)
            if fields[name].shape != shape:
                return None
        same_settings = all((fields[f"settings.{name}"] == value).all() for name, value in self._settings.items())
        return fields if same_tasks.all() and same_settings else None
