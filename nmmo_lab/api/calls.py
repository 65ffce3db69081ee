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
from nmmo_common.imports import forgetting_named_objects, name_of_object
from nmmo_common.user_code.loader import one_version_of_code
from nmmo_lab.config.files import RESERVED_NAMES
from nmmo_lab.config.settings import with_rules_in_env
from nmmo_lab.notices import as_user_errors, showing_notices
from reinforcement_learning.algorithms.spec import OWN_LEARNER_SECTION

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SIGNAL_EXIT_BASE = 128  # A process that a signal stopped exits with this plus the signal's number.


def public_api(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Wrap a function of the Python API, so that bad input and failures of the machine raise `UserError`.

    Each argument is checked against its annotation, and each extra keyword must be a section of settings. Notices are
    shown during the call, unless its argument `quiet` is true.
    """
    signature = inspect.signature(function)
    keywords = [name for name, parameter in signature.parameters.items() if parameter.kind is not parameter.VAR_KEYWORD]

    def check(parameter: inspect.Parameter, value: Any) -> Any:
        if parameter.kind is parameter.VAR_KEYWORD:
            sections = {name: _checked_section(name, values, keywords) for name, values in value.items()}
            return with_rules_in_env(sections)
        if parameter.kind is parameter.VAR_POSITIONAL:
            return tuple(_checked_argument(function.__name__, parameter, item) for item in value)
        return _checked_argument(function.__name__, parameter, value)

    @functools.wraps(function)
    @forgetting_named_objects()
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            bound.arguments[name] = check(signature.parameters[name], value)
        notices = nullcontext() if bound.arguments.get("quiet") else showing_notices(only_unhandled=True)
        with notices, as_user_errors(), one_version_of_code():
            return function(*bound.args, **bound.kwargs)

    return call


def _checked_argument(function_name: str, parameter: inspect.Parameter, value: Any) -> Any:
    """Return the value as the parameter's annotation reads it, or raise a `UserError` that names the parameter."""
    adapter = TypeAdapter(parameter.annotation, config=ConfigDict(arbitrary_types_allowed=True))
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        problem, *other_problems = error.errors()

    if other_problems:  # A union gives a reason for each of its types, and no single one helps.
        reason = f"See help(nmmo_lab.{function_name})"
    elif problem["type"] == "sequence_str":
        reason = f"Give a list, as in [{value!r}]"
    else:
        reason = problem["msg"].replace("Input should", "It should")
    bad_value = problem["input"] if parameter.kind is parameter.VAR_POSITIONAL else value
    raise UserError(f"`{parameter.name}` cannot be {reprlib.repr(bad_value)}. {reason}.")


def _checked_section(name: str, values: Any, keywords: list[str]) -> dict[str, Any]:
    """Return an extra keyword argument as a section of settings. `keywords` are the function's own, for the hint."""
    if name not in RESERVED_NAMES:
        hint = suggest(name, [*keywords, *RESERVED_NAMES], "A setting goes in its section, as in env={'num_maps': 4}.")
        raise UserError(f"`{name}` is neither an argument nor a section of settings. {hint}")
    if not isinstance(values, Mapping):
        hint = ' To choose the learner, pass run={"learner": ...}.' if name == OWN_LEARNER_SECTION else ""
        raise UserError(f"`{name}` is {reprlib.repr(values)}, and should be a dict of that section's settings.{hint}")
    return {str(key).replace("-", "_"): plain(value) for key, value in values.items()}


def plain(value: Any) -> Any:
    """Return a value as a config file would hold it.

    NumPy's numbers and arrays become Python's, a path becomes text, and a class of the user's own becomes its name.
    """
    if isinstance(value, type):
        return name_of_object(value)
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def reraise_signal(exit_code: int) -> NoReturn:
    """Deliver the signal that was held back while the work was saved, so that a caller's loop of calls stops too."""
    number = exit_code - _SIGNAL_EXIT_BASE
    if number in signal.valid_signals():  # A closed pipe counts as SIGPIPE, which Windows does not have.
        signal.raise_signal(number)
    # The caller has a handler of its own, which returned. The call still has no result to give.
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    raise SystemExit(exit_code)
