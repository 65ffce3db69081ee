"""Finding the files of the user's own code, by following its imports without running any of it.

A file is the user's own unless it belongs to Python, to an installed library or to nmmo-lab.
"""

import importlib.util
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nmmo_common.user_code.syntax import Syntax, read_syntax

SHIPPED_PACKAGES = (
    "nmmo_lab",
    "analysis",
    "evaluation",
    "reinforcement_learning",
    "agent_zoo",
    "curriculum_generation",
    "nmmo_sim",
    "nmmo_common",
)
# Users keep their own agents in agent_zoo/ too. These are its folders that come with nmmo-lab.
SHIPPED_IN_ZOO = ("core", "neurips23_start_kit", "takeru", "yaofeng", "hybrid", "swift", "adept")

_ZOO_FOLDER = Path(__file__).resolve().parents[2] / "agent_zoo"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_LIBRARY_FOLDER_NAMES = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Source:
    """A module of the user's own, as it was read: its name, its file and that file's bytes."""

    name: str
    path: Path
    content: bytes

    @property
    def syntax(self) -> Syntax:
        return read_syntax(self.content)

    @property
    def package(self) -> str:
        """The package in which its relative imports are looked up."""
        return self.name if self.path.name == "__init__.py" else self.name.rpartition(".")[0]

    @property
    def imports(self) -> set[str]:
        """The full names of the modules that it may import, with their packages and its own."""
        names = [self.package]
        for name in self.syntax.imports:
            with suppress(ImportError):  # A relative import that leaves the package imports nothing.
                names.append(importlib.util.resolve_name(name, self.package))
        if self.package and (self.syntax.computes_imports or f"{self.package}.*" in names):
            names += [f"{self.package}.{module}" for module in _modules_under(self.path.parent)]
        return {parent for name in names for parent in _with_parents(name)} - {self.name}


def _modules_under(folder: Path) -> Iterator[str]:
    for file in folder.rglob("*.py"):
        yield ".".join(file.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")


def _with_parents(name: str) -> list[str]:
    """Return "a", "a.b" and "a.b.c" for "a.b.c", all of which importing it runs."""
    parts = name.split(".") if name else []
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def is_shipped(name: str) -> bool:
    """Return whether a module is part of nmmo-lab."""
    package, _, rest = name.partition(".")
    folder = rest.partition(".")[0]
    if package == _ZOO_FOLDER.name and folder and folder not in SHIPPED_IN_ZOO:
        return not _is_users_entry_of_zoo(folder)
    return package in SHIPPED_PACKAGES


def _is_users_entry_of_zoo(name: str) -> bool:
    """Return whether `agent_zoo.NAME` is a folder that the user added to our zoo, or anything in a zoo of their own."""
    if (_ZOO_FOLDER / f"{name}.py").is_file():
        return False
    zoos = location_in_memory(_ZOO_FOLDER.name) or Location(None, (_ZOO_FOLDER,))
    return zoos.of_submodule(name) is not None


def _is_library(path: Path) -> bool:
    return path.is_relative_to(_STANDARD_LIBRARY) or not _LIBRARY_FOLDER_NAMES.isdisjoint(path.parts)


@dataclass(frozen=True)
class Location:
    """Where a module is: its file, unless it is a package without one, and the folders of its submodules."""

    file: Path | None
    folders: tuple[Path, ...] = ()

    @classmethod
    def of_file(cls, file: Path) -> "Location":
        return cls(file, (file.parent,) if file.name == "__init__.py" else ())

    def of_submodule(self, name: str) -> "Location | None":
        if name == "__init__":
            return None
        for folder in self.folders:
            for entry, file in ((name, folder / name / "__init__.py"), (f"{name}.py", folder / f"{name}.py")):
                # Python tells `Settings` from `settings` even where the file system does not.
                if file.is_file() and entry in (path.name for path in folder.iterdir()):
                    return Location.of_file(file)
        folders = tuple(folder / name for folder in self.folders if (folder / name).is_dir())
        return Location(None, folders) if folders else None


def location_on_path(name: str, finders: Iterable[object]) -> Location | None:
    """Return where some of `sys.meta_path`'s finders would find a module that is in no package."""
    for finder in finders:
        spec = finder.find_spec(name, None) if hasattr(finder, "find_spec") else None
        if spec is not None:
            file = Path(spec.origin).absolute() if spec.has_location else None
            return Location(file, tuple(map(Path, spec.submodule_search_locations or ())))
    return None


def location_in_memory(name: str) -> Location | None:
    """Return where a module that has been imported came from."""
    if name not in sys.modules:
        return None
    attributes = getattr(sys.modules[name], "__dict__", {})  # Asking a lazy module for an attribute would run code.
    file = attributes.get("__file__")
    return Location(Path(file) if file else None, tuple(map(Path, attributes.get("__path__", ()))))


def find_sources(
    modules: Iterable[str], locate: Callable[[str], Location | None], read: Callable[[Path], bytes], named: str = ""
) -> dict[str, Source]:
    """Return the user's own among some modules and all that those import, directly or not, by name.

    Args:
        modules: The full names of the modules.
        locate: Finds a module that is in no package.
        read: Returns a file's bytes.
        named: The module that the user named. Its package is their own even if they have installed it.
    """
    sources = {}
    seen = {"__main__"}  # The running script or notebook cannot be read again.
    unread = [parent for name in modules for parent in _with_parents(name)]
    while unread:
        name = unread.pop()
        if name in seen or is_shipped(name):
            continue
        seen.add(name)
        package, *submodules = name.split(".")
        location = locate(package)
        for submodule in submodules:
            location = location and location.of_submodule(submodule)
        if not location or not location.file or location.file.suffix != ".py":
            continue
        is_own_anywhere = package in (named.partition(".")[0], _ZOO_FOLDER.name)
        if is_own_anywhere or not _is_library(location.file.resolve()):
            with suppress(OSError):  # Python reports a file that cannot be read, if it is ever imported.
                sources[name] = Source(name, location.file, read(location.file))
                unread += sources[name].imports
    return sources


def with_importers(names: Iterable[str], sources: Mapping[str, Source]) -> set[str]:
    """Return some names of modules, and those of the `sources` that import any of them, directly or not."""
    imports = {name: source.imports for name, source in sources.items()}
    found = set(names)
    while True:
        importers = {name for name in imports.keys() - found if imports[name] & found}
        if not importers:
            return found
        found |= importers
