"""Reading a pickle as plain data. Nothing that it names is imported or called."""

import pickle
import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np


class InertObject:
    """Stands in for any class or function. Calling it only records the arguments."""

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
        """A pickle fills a subclass of dict or list through these."""

    def extend(self, values: Any) -> None:
        pass


def inert_array(array: InertObject) -> np.ndarray:
    """The NumPy array of numbers that `array` stands for."""
    if type(array).__name__ == "_frombuffer":  # from pickle's protocol 5
        data, dtype, shape, order = array.args
    else:  # dill wraps the state that plain pickle gives an array
        _, shape, dtype, by_columns, data = array.args[2] if array.state is None else array.state
        order = "F" if by_columns else "C"
    if not re.fullmatch("[fiu][1248]", dtype.args[0]):
        raise ValueError("not an array of numbers")
    return np.frombuffer(data, f"<{dtype.args[0]}").reshape(shape, order=order)


class InertUnpickler(pickle.Unpickler):
    """Subclasses list in `trusted` the few functions that must really run."""

    trusted: ClassVar[Mapping[tuple[str, str], Callable[..., Any]]] = {}

    def find_class(self, module: str, name: str) -> Any:
        return self.trusted.get((module, name)) or type(name, (InertObject,), {"module": module})
