"""Finding the list of tasks in a user's Python module."""

from typing import Any

from nmmo_common.errors import UserError
from nmmo_common.imports import import_code

_LIST_NAMES = ("curriculum", "tasks")  # Upstream's modules use the first.


def tasks_listed_in(source: str) -> list[Any]:
    """Import a Python file or a dotted module, and return the entries of its list of tasks."""
    module = import_code(source)
    for name in _LIST_NAMES:
        entries = getattr(module, name, None)
        if isinstance(entries, list | tuple):
            return list(entries)
    raise UserError(f"{source} should set `curriculum` or `tasks` to a list of tasks.")
