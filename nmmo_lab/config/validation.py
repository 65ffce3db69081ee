"""Checking a section's values, with a message that names the key, the value and the fix."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from nmmo_common.errors import UserError, suggest
from nmmo_sim.settings import Section

SomeSection = TypeVar("SomeSection", bound=Section)

# A bad value can be huge, so messages show only its start.
_SHORT_REPR = reprlib.Repr()
_SHORT_REPR.maxlevel = 2
_SHORT_REPR.maxstring = 80


def validate(
    section: type[SomeSection], name: str, values: Mapping[str, Any], origins: Mapping[str, str] | None = None
) -> SomeSection:
    """Return the section with these values, or raise a `UserError` with a line for each bad one.

    Args:
        section: The section's class.
        name: Its name in a config file.
        values: Raw values, by key.
        origins: Where some of the keys came from, such as a file's path. That starts the line about such a key.
    """
    try:
        return section.model_validate(dict(values))
    except ValidationError as error:
        lines = [_describe(problem, section, name, origins or {}) for problem in error.errors()]
        raise UserError("\n".join(lines)) from None


def _describe(problem: Any, section: type[Section], name: str, origins: Mapping[str, str]) -> str:
    """Return one of pydantic's errors as a sentence for the user."""
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:  # It is about several settings, and already names them.
        return reason

    key = str(problem["loc"][0])
    value = _SHORT_REPR.repr(problem["input"])
    setting = f"{origins[key]}: {name}.{key}" if origins.get(key) else f"{name}.{key}"
    if problem["type"] in ("extra_forbidden", "invalid_key"):
        return f"{setting} (set to {value}) is not a setting. {suggest(key, section.model_fields)}"
    if problem["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        return f"{setting} cannot be {value}. {suggest(problem['input'], choices)}"
    if problem["type"] == "string_type" and isinstance(problem["input"], bool):
        return f"{setting} is {value}, but should be text. In a config file, put a word such as no in quotes."
    return f"{setting} is {value}, but {reason}."
