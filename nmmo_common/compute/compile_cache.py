"""Caching Numba's machine code under a hash of all the source that it is compiled from."""

import ast
import functools
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


def _import_statements(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Yield every import statement under a node, including those inside functions and conditions."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child
        elif not isinstance(child, ast.expr):  # An expression cannot hold a statement.
            yield from _import_statements(child)


def _imported_paths(statement: ast.Import | ast.ImportFrom, file: Path, root: Path) -> list[Path]:
    """Return where each module that a statement may import would be, without the suffix `.py`."""
    if isinstance(statement, ast.Import):
        # `import a.b` makes the contents of `a` reachable as well as those of `a.b`.
        modules = [Path(*alias.name.split(".")) for alias in statement.names]
        return [root / path for module in modules for path in (module, *module.parents[:-1])]
    start = file.parents[statement.level - 1] if statement.level else root
    source = start.joinpath(*(statement.module or "").split("."))
    # In `from a import b`, the name `b` is either defined in `a` or is a module of its own.
    return [source, *(source / alias.name for alias in statement.names)]


@functools.cache
def _imported_files(file: Path, root: Path) -> list[Path]:
    """Return the source files under `root` that `file` imports directly."""
    candidates = []
    for statement in _import_statements(ast.parse(file.read_bytes())):
        for path in _imported_paths(statement, file, root):
            candidates += [path.with_suffix(".py"), path / "__init__.py"]
    return [path for path in candidates if path.is_file()]


def _once_for_each_version(hash_files: Callable[[str], str]) -> Callable[[str], str]:
    """Wrap a hash of a module's files, so that it is remembered, and includes the bytes of a user's module as loaded.

    A user's files may be edited while the process lives, both before and after their module is loaded again.
    """
    remembered = functools.cache(hash_files)

    @functools.wraps(hash_files)
    def hash_version(module: str) -> str:
        loader = getattr(sys.modules[module], "__loader__", None)
        return remembered(module) + getattr(loader, "bytes_hash", "")  # user_code/loader.py sets that.

    return hash_version


@_once_for_each_version
def source_hash(module: str) -> str:
    """Return a hash of a module's source and of all that it imports, directly or not, from the same project.

    Numba's own cache watches only the file of the compiled function. It would keep stale machine code after a change
    to a function or a constant that comes from another file.
    """
    first = Path(sys.modules[module].__file__ or "")
    depth = module.count(".")
    if first.name == "__init__.py":
        depth += 1
    root = first.parents[depth]

    files = {first}
    unread = [first]
    while unread:
        found = set(_imported_files(unread.pop(), root)) - files
        files |= found
        unread += found
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()


class _ForgivingCache(FunctionCache):
    """Numba's cache of a function, in which a file that is damaged or cannot be written only costs a compilation."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # A damaged pickle can raise nearly anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


def cached_njit(function: Callable[..., Any], module: str | None = None, **options: Any) -> Callable[..., Any]:
    """Compile a function as `numba.njit` does, without the GIL, and cache it under the `source_hash` of `module`.

    `module` is the function's own by default. `options` are passed on to Numba.
    """
    dependencies = f"{source_hash(module or function.__module__)} {bool(numba.config.BOUNDSCHECK)}"
    key = hashlib.sha256(dependencies.encode()).hexdigest()[:16]
    function.__qualname__ += f"_{key}"  # Numba names the cache's files after the function.
    dispatcher = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # Numba raises this if it can write to no folder.
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher
