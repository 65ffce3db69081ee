"""Checking a section's values, with a message that names the key, the value and the fix."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from nmmo_common.errors import UserError, suggest
from nmmo_sim.settings import Section

SomeSection = TypeVar("SomeSection", bound=Section)

_BRIEF = reprlib.Repr()
_BRIEF.maxlevel, _BRIEF.maxstring = 2, 80


def _describe(problem: Any, section: type[Section], name: str, origins: Mapping[str, str]) -> str:
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:  # about several settings
        return reason
    key, value = str(problem["loc"][0]), _BRIEF.repr(problem["input"])
    where = f"{origins[key]}: " if origins.get(key) else ""
    if problem["type"] in ("extra_forbidden", "invalid_key"):
        return f"{where}{name}.{key} (set to {value}) is not a setting. {suggest(key, section.model_fields)}"
    if problem["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        return f"{where}{name}.{key} cannot be {value}. {suggest(problem['input'], choices)}"
    return f"{where}{name}.{key} is {value}, but {reason}."


def validate(
    section: type[SomeSection], name: str, values: Mapping[str, Any], origins: Mapping[str, str] | None = None
) -> SomeSection:
    """`origins` says which file each key came from."""
    try:
        return section.model_validate(dict(values))
    except ValidationError as error:
        raise UserError("\n".join(_describe(p, section, name, origins or {}) for p in error.errors())) from None
