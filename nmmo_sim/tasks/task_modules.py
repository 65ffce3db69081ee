"""Finding the list of tasks in a user's Python module."""

from typing import Any

from nmmo_common.errors import UserError
from nmmo_common.imports import import_code

_LIST_NAMES = ("curriculum", "tasks")  # the first is upstream's custom


def tasks_listed_in(source: str) -> list[Any]:
    module = import_code(source)
    for name in _LIST_NAMES:
        if isinstance(listed := getattr(module, name, None), list | tuple):
            return list(listed)
    raise UserError(f"{source} should set `curriculum` or `tasks` to a list of tasks.")
