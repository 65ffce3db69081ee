"""Reading a pickle as plain data. Nothing that it names is imported or called."""

import pickle
from collections.abc import Callable, Mapping
from typing import Any, ClassVar


class Inert:
    """Stands in for any class or function. Calling it only records the arguments."""

    module: ClassVar[str]
    args: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *args: Any, **_keywords: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


class InertUnpickler(pickle.Unpickler):
    """Subclasses list in `trusted` the few functions that must really run."""

    trusted: ClassVar[Mapping[tuple[str, str], Callable[..., Any]]] = {}

    def find_class(self, module: str, name: str) -> Any:
        return self.trusted.get((module, name)) or type(name, (Inert,), {"module": module})
