"""Numba's cache of compiled code, under one key for all that the code is compiled from."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

_IMPORT = re.compile(rb"^\s*from ([\w.]+) import (\([^)]*\)|.*)|^\s*import ([\w.]+)", re.MULTILINE)


@functools.cache
def _imported_files(file: Path, root: Path) -> list[Path]:
    """Those under `root`. In `from a import b`, either `a` or `a.b` may be a module."""
    modules = []
    for package, names, module in _IMPORT.findall(file.read_bytes()):
        modules += [module or package, *(package + b"." + name for name in re.findall(rb"\w+", names))]
    paths = (root / f"{module.decode().replace('.', '/')}.py" for module in modules)
    return [path for path in paths if path.is_file()]


@functools.cache
def source_hash(module: str) -> str:
    """Changes with a module, or anything of ours that it imports. Numba alone watches only a kernel's own file."""
    first = Path(sys.modules[module].__file__ or "")
    root, files = first.parents[module.count(".")], [first]
    for file in files:
        files += [path for path in dict.fromkeys(_imported_files(file, root)) if path not in files]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()


class _Cache(FunctionCache):
    """A file that is damaged, or cannot be written, only costs time."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # a damaged pickle can raise nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def compiled(function: Callable[..., Any], module: str | None = None, **options: Any) -> Callable[..., Any]:
    """`numba.njit`, free of the GIL, and cached under the sources of `module`, which is by default its own."""
    facts = f"{source_hash(module or function.__module__)} {bool(numba.config.BOUNDSCHECK)}"
    function.__qualname__ += f"_{hashlib.sha256(facts.encode()).hexdigest()[:16]}"  # which names the cache's files
    dispatcher = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # no folder can be written
        dispatcher._cache = _Cache(function)
    return dispatcher
