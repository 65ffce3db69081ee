"""The one loader of the user's own code. It runs the code as it is on disk, and hashes the bytes that it runs.

Before an import, the files of the module and of all the user's modules that it imports are read. Whatever is in memory
from other bytes is forgotten, along with all that imported it. Python is then given the bytes that were read, even for
a module that it imports much later. No cached bytecode is used, since that misses an edit made within the same second.
"""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import psutil

from nmmo_common.global_generators import seeded_generators
from nmmo_common.user_code.sources import (
    Location,
    Source,
    find_sources,
    is_shipped,
    location_in_memory,
    location_on_path,
    with_importers,
)

# The hash of code that has no file to read, because it was defined in a notebook or in the script that is running.
UNKNOWN_CODE = "unknown"

_HASH_LENGTH = 16
_PROCESS_START = psutil.Process().create_time() - 1  # The system gives this time only to within a second.


class _SourceLoader(SourceFileLoader):
    """Runs a module from the bytes that were read.

    Attributes:
        bytes_hash: A hash of the exact bytes of all the code that was read with it, for the cache of compiled code.
    """

    def __init__(self, source: Source, bytes_hash: str) -> None:
        super().__init__(source.name, str(source.path))
        self.source = source
        self.bytes_hash = bytes_hash

    def get_code(self, fullname: str) -> CodeType:
        return _compile(self.source)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        module = _FINDER.shared.pop((self.source.name, self.source.path), None)
        if module is not None:
            vars(module).clear()
        return module

    def exec_module(self, module: ModuleType) -> None:
        _FINDER.waiting.pop(self.source.name, None)
        _FINDER.running[module] = self.source
        # What a module draws as it is imported must be the same in every process. torch is seeded only once loaded.
        if "torch" in self.source.imports:
            importlib.import_module("torch")
        with seeded_generators(0):
            super().exec_module(module)


class _Finder:
    """The finder in `sys.meta_path` that answers for the modules that have been read, and what it remembers.

    Attributes:
        placed: The files and folders that were imported by their paths, under the names that were made for them.
        waiting: The modules that have been read, and that nothing has imported yet.
        running: The source that each module in memory was run from, where that is known.
        forgotten: The names of the modules that have ever been replaced by a newer version.
        shared: Modules that the user's program imported by itself, and that are to be run again. The new version runs
            in the same object, as with `importlib.reload`, because the program still holds that.
        held: Inside `one_version_of_code`, the bytes of each file that has been read.
    """

    def __init__(self) -> None:
        self.placed: dict[str, Path] = {}
        self.waiting: dict[str, _SourceLoader] = {}
        self.running: WeakKeyDictionary[ModuleType, Source] = WeakKeyDictionary()
        self.forgotten: set[str] = set()
        self.shared: dict[tuple[str, Path], ModuleType] = {}
        self.held: dict[Path, bytes] | None = None

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if target is not None:  # The user reloads a module, from bytes that we do not see.
            self.running.pop(target, None)
            return None
        loader = self.waiting.get(name)
        if loader is None:
            return None
        if path is None:
            location = self.locate(name)
        else:
            location = Location(None, tuple(map(Path, path))).of_submodule(name.rpartition(".")[2])
        if location is None or location.file != loader.source.path:  # The name has come to mean another file.
            return None
        return importlib.util.spec_from_file_location(name, loader.source.path, loader=loader)

    def locate(self, name: str) -> Location | None:
        """Return where a module that is in no package is. One that we loaded is looked for anew, as paths change."""
        if name in self.placed:
            return Location.of_file(self.placed[name])
        in_memory = location_in_memory(name)
        if in_memory and in_memory.file and not _was_loaded_here(sys.modules[name]):
            return in_memory
        return location_on_path(name, [finder for finder in sys.meta_path if finder is not self]) or in_memory

    def read(self, path: Path) -> bytes:
        if self.held is None:
            return path.read_bytes()
        if path not in self.held:
            self.held[path] = path.read_bytes()
        return self.held[path]


_FINDER = _Finder()


@contextmanager
def one_version_of_code() -> Iterator[None]:
    """Read each of the user's files at most once in this block, so that an edit cannot change a job midway."""
    outer = _FINDER.held
    _FINDER.held = {} if outer is None else outer
    try:
        yield
    finally:
        _FINDER.held = outer


def name_for_path(prefix: str, file: Path) -> str:
    """Return a name that no other module has, under which `load_module` loads a file or a package's `__init__.py`."""
    name = f"{prefix}_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    _FINDER.placed[name] = file
    return name


def load_module(name: str) -> ModuleType:
    """Import a module, after forgetting any version of it or of its imports that is not the one on disk."""
    if is_shipped(name):
        return importlib.import_module(name)
    importlib.invalidate_caches()
    with one_version_of_code():
        _prepare([name])
        importlib.import_module(name)
        _prepare([name])  # A module that adds to `sys.path` has imports that can only be found once it has run.
        return importlib.import_module(name)


def hash_of_modules(named: str, *others: str) -> str | None:
    """Return a hash of the user's own code in some modules and in all that they import, or None if there is none.

    It is the hash of what importing them gives from here on. It does not depend on where the files lie.

    Args:
        named: The module that the user named, which counts even if it is installed.
        others: Modules that go with it, which need not have been imported yet.
    """
    modules = [named, *others]
    if any(_has_no_source(name) for name in modules):
        return UNKNOWN_CODE
    sources = _prepare(modules).values()
    digests = sorted({(source.path.name, source.syntax.digest) for source in sources if source.syntax.digest})
    return hashlib.sha256(ascii(digests).encode()).hexdigest()[:_HASH_LENGTH] if digests else None


def hash_of_imported(name: str) -> str | None:
    """Return the hash of a module that is in use, or `UNKNOWN_CODE` if its files may have changed since it ran."""
    with one_version_of_code():
        sources = find_sources([name], _FINDER.locate, _FINDER.read)
        if name not in sys.modules or _has_no_source(name) or _outdated(sources):
            return UNKNOWN_CODE
        return hash_of_modules(name) if sources else None


def _has_no_source(name: str) -> bool:
    location = location_in_memory(name)
    return name == "__main__" or location == Location(None)


def _compile(source: Source) -> CodeType:
    return compile(source.content, str(source.path), "exec", dont_inherit=True)


def _was_loaded_here(module: ModuleType) -> bool:
    return isinstance(getattr(module, "__dict__", {}).get("__loader__"), _SourceLoader)


def _prepare(modules: list[str]) -> dict[str, Source]:
    """Read the user's code in some modules, and see to it that importing any of it gives what was read."""
    sources = find_sources(modules, _FINDER.locate, _FINDER.read, named=modules[0])
    running = {source.name: source for module, source in _FINDER.running.items() if _is_in_use(module, source)}
    wanted = {name for source in sources.values() for name in source.imports}.union(modules)
    deleted = {name for name in (wanted & running.keys()) - sources.keys() if not running[name].path.exists()}
    _forget(with_importers(_outdated(sources) | deleted, running | sources))

    bytes_hash = hashlib.sha256(b"".join(sorted(source.content for source in sources.values()))).hexdigest()
    for name, source in sources.items():
        if name in sys.modules:
            _FINDER.running[sys.modules[name]] = source
        else:
            _FINDER.waiting[name] = _SourceLoader(source, bytes_hash)
    if sources and _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    return sources


def _is_in_use(module: ModuleType, source: Source) -> bool:
    return sys.modules.get(source.name) is module


def _outdated(sources: Mapping[str, Source]) -> set[str]:
    """Return the names of the modules in memory that cannot be shown to have been run from these sources."""
    return {name for name, source in sources.items() if name in sys.modules and not _runs(sys.modules[name], source)}


def _runs(module: ModuleType, source: Source) -> bool:
    if module in _FINDER.running:
        return _FINDER.running[module] == source

    # The user's program imported it. It ran these bytes if its file is older than the process, its cached bytecode is
    # not stale, and nothing that it imported has been replaced.
    status = source.path.stat()
    if max(status.st_mtime, status.st_ctime) >= _PROCESS_START or source.imports & _FINDER.forgotten:
        return False
    loader = vars(module).get("__loader__")
    return type(loader) is not SourceFileLoader or loader.get_code(loader.name) == _compile(source)


def _forget(names: Iterable[str]) -> None:
    """Remove modules from memory, so that the next import runs them again. Objects made from them keep working."""
    for name in sys.modules.keys() & names:
        module = sys.modules.pop(name)
        _FINDER.forgotten.add(name)
        if not _was_loaded_here(module):
            _FINDER.shared[name, Path(vars(module).get("__file__") or "")] = module
        package, _, attribute = name.rpartition(".")
        attributes_of_package = getattr(sys.modules.get(package), "__dict__", {})
        if attributes_of_package.get(attribute) is module:  # `from package import module` would still find it there.
            del attributes_of_package[attribute]
