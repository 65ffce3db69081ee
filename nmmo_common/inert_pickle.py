"""Reading an untrusted pickle as plain data. Nothing that the pickle names is imported or called."""

import pickle
import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np


class InertObject:
    """A stand-in for whatever class or function a pickle names. It only records what it is given.

    `InertUnpickler` makes a subclass for each name, so `type(thing).__name__` and `thing.module` say what it stands
    for. `args` holds the arguments that it was called with, and `state` what the pickle would have restored.
    """

    module: ClassVar[str]
    args: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *args: Any, **_keywords: Any) -> None:
        self.args = args

    def __call__(self, *args: Any, **_keywords: Any) -> "InertObject":
        return InertObject(*args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """Drop an entry that the pickle puts into a subclass of dict."""

    def extend(self, values: Any) -> None:
        """Drop the values that the pickle puts into a subclass of list."""


def inert_array(array: InertObject) -> np.ndarray:
    """Return the NumPy array that `array` stands for. Raise a `ValueError` unless it holds plain numbers."""
    if type(array).__name__ == "_frombuffer":  # Pickle's protocol 5 builds arrays with this function.
        data, dtype, shape, order = array.args
    else:
        # Plain pickle gives an array a state. dill passes the same state as an argument.
        state = array.args[2] if array.state is None else array.state
        _, shape, dtype, is_column_major, data = state
        order = "F" if is_column_major else "C"
    type_code = dtype.args[0]
    if not re.fullmatch("[fiu][1248]", type_code):
        raise ValueError("not an array of numbers")
    return np.frombuffer(data, f"<{type_code}").reshape(shape, order=order)


class InertUnpickler(pickle.Unpickler):
    """An unpickler that builds an `InertObject` in place of anything that the pickle names.

    A subclass lists in `trusted`, by module and name, the few functions that must really run.
    """

    trusted: ClassVar[Mapping[tuple[str, str], Callable[..., Any]]] = {}

    def find_class(self, module: str, name: str) -> Any:
        return self.trusted.get((module, name)) or type(name, (InertObject,), {"module": module})
