"""What every call of the Python API does around its work: checking arguments, and passing on a stop signal."""

import functools
import inspect
import os
import reprlib
import signal
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, NoReturn, ParamSpec, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.files import RESERVED_NAMES
from nmmo_lab.config.settings import with_rules_in_env
from nmmo_lab.notices import as_user_errors, showing_notices

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _checked(function: str, parameter: inspect.Parameter, value: Any) -> Any:
    try:
        return TypeAdapter(parameter.annotation, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value)
    except ValidationError as error:
        first, *others = error.errors()  # a union gives a reason for each of its types
        reason = f"See help(nmmo_lab.{function})" if others else first["msg"].replace("Input should", "It should")
        if first["type"] == "sequence_str" and not others:
            reason = f"Give a list, as in [{value!r}]"
        shown = reprlib.repr(first["input"] if parameter.kind is parameter.VAR_POSITIONAL else value)
        raise UserError(f"`{parameter.name}` cannot be {shown}. {reason}.") from None


def plain(value: Any) -> Any:
    """As a config file would hold it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _section(name: str, values: Any, keywords: list[str]) -> dict[str, Any]:
    if name not in RESERVED_NAMES:
        hint = suggest(name, [*keywords, *RESERVED_NAMES], "A setting goes in its section, as in env={'num_maps': 4}.")
        raise UserError(f"`{name}` is neither an argument nor a section of settings. {hint}")
    if not isinstance(values, Mapping):
        raise UserError(f"`{name}` is {reprlib.repr(values)}, and should be a dict of that section's settings.")
    return {str(key).replace("-", "_"): plain(value) for key, value in values.items()}


def public_api(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Arguments are checked against their annotations, and extra keywords are sections. Notices show unless `quiet`."""
    signature = inspect.signature(function)
    keywords = [name for name, each in signature.parameters.items() if each.kind is not each.VAR_KEYWORD]

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                sections = {key: _section(key, values, keywords) for key, values in value.items()}
                bound.arguments[name] = with_rules_in_env(sections)
            elif parameter.kind is parameter.VAR_POSITIONAL:
                bound.arguments[name] = tuple(_checked(function.__name__, parameter, each) for each in value)
            else:
                bound.arguments[name] = _checked(function.__name__, parameter, value)
        notices = nullcontext() if bound.arguments.get("quiet") else showing_notices(only_unhandled=True)
        with notices, as_user_errors():
            return function(*bound.args, **bound.kwargs)

    return call


def reraise_signal(exit_code: int) -> NoReturn:
    """A signal was held back until the work was saved. It now reaches the caller, so that a loop of calls stops."""
    signal.raise_signal(number := exit_code - 128)
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(exit_code)  # the caller's handler returned
