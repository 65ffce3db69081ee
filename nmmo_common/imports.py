"""Importing the user's own code and the optional packages, with failures turned into messages."""

import functools
import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from nmmo_common.errors import UserError, suggest
from nmmo_common.nmmo_version import nmmo_import_hint, require_nmmo_version
from nmmo_common.user_code.loader import (
    hash_of_imported,
    hash_of_modules,
    load_module,
    name_for_path,
    one_version_of_code,
)
from nmmo_common.user_code.sources import SHIPPED_PACKAGES, is_shipped

_MAX_MESSAGE_LENGTH = 300
# These packages call the user's code, so their frames come before the user's own in a traceback.
_CALLERS_OF_USER_CODE = ("nmmo_sim", "curriculum_generation", "nmmo_common")

_folders_on_path: set[str] = set()  # the entries of `sys.path` that were added here
# The hash of each module and object that was imported here, by its id. The object is kept so that its id is not reused.
_imported: dict[int, tuple[object, str | None]] = {}
_objects_by_name: dict[str, object] = {}  # what the user passed from Python in place of a name


def import_extra(module: str, extra: str) -> Any:
    """Import an optional package, or raise a `UserError` that says which `extra` installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the package {error.name}. In nmmo-lab's folder, install it with: pip install '.[{extra}]'"
        ) from None


def describe_failure(error: BaseException) -> str:
    """Return one line that describes an exception in the user's code, with its file and line number."""
    project = Path(__file__).parents[1]
    skipped_prefixes = (*(str(project / package) for package in _CALLERS_OF_USER_CODE), "<frozen")
    frames = traceback.extract_tb(error.__traceback__)
    frames_shown = [
        frame
        for frame in frames
        if not frame.filename.startswith(skipped_prefixes) and frame.filename != importlib.__file__
    ]

    message = " ".join(str(error).split())[:_MAX_MESSAGE_LENGTH]
    description = f"{type(error).__name__}: {message}"
    if frames_shown:
        outermost = frames_shown[0]
        description += f" ({Path(outermost.filename).name}, line {outermost.lineno})"
    return description


def _involves_nmmo(error: BaseException) -> bool:
    """Return whether an exception passed through the nmmo package, or came from failing to import it."""
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, ImportError):
        modules.append(str(error.name))
    return any(module.partition(".")[0] == "nmmo" for module in modules)


def _hint_on_hidden_files(folder: Path) -> str:
    """Return a sentence for each module in a folder that cannot be imported, as one of our packages has its name."""
    if folder.resolve() == Path(__file__).resolve().parents[1]:
        return ""
    files = [folder / entry for name in SHIPPED_PACKAGES for entry in (f"{name}.py", f"{name}/__init__.py")]
    hidden = [file.parent if file.stem == "__init__" else file for file in files if file.is_file()]
    return "".join(f" {path} has the name of one of nmmo-lab's packages. To import it, rename it." for path in hidden)


def add_to_import_path(folder: Path) -> None:
    """Put a folder after the program's own entries of `sys.path`, and before those of any code loaded earlier."""
    entry = str(folder.resolve())
    if entry in sys.path and entry not in _folders_on_path:
        return
    _folders_on_path.add(entry)
    if entry not in sys.path:
        sys.path.append(entry)
    # Only the last mention of a folder is ours. The program may have put it further ahead as well.
    last_index = {other: index for index, other in enumerate(sys.path) if other in _folders_on_path}
    ours = sorted(last_index, key=lambda other: (other != entry, last_index[other]))
    sys.path[:] = [other for index, other in enumerate(sys.path) if index != last_index.get(other)] + ours


def import_code(source: str, folder: Path = Path()) -> ModuleType:
    """Import a `.py` file or a dotted module, which is also looked for in `folder`, as it is on disk.

    This runs the code, so call it only for what the user has named or allowed.
    """
    file = folder / source
    is_file = source.endswith(".py")
    if is_file and not file.is_file():
        raise UserError(f"There is no file {file}.")
    code_folder = file.parent if is_file else folder
    add_to_import_path(code_folder)
    name = name_for_path("_user", file.resolve()) if is_file else source
    try:
        with one_version_of_code():
            module = load_module(name)
            _imported[id(module)] = module, hash_of_modules(name)
        return module
    except UserError as error:
        raise UserError(f"{source}: {error}") from None
    except Exception as error:
        if _involves_nmmo(error):
            require_nmmo_version()  # The fault may lie with the installation, and not with the user's code.
        hints = nmmo_import_hint(error) + _hint_on_hidden_files(code_folder)
        raise UserError(f"{source} cannot be imported. {describe_failure(error)}.{hints}") from error


def import_name(path: str, folder: Path = Path()) -> Any:
    """Return the object that `MODULE:NAME` or `FILE.py:NAME` names, importing it with `import_code`."""
    if path in _objects_by_name:
        return _objects_by_name[path]
    source, _, name = path.rpartition(":")
    if not source:
        raise UserError(f"{path!r} should be MODULE:NAME or FILE.py:NAME.")
    module = import_code(source, folder)
    namespace = vars(module)
    if name not in namespace:
        public_names = [key for key, value in namespace.items() if callable(value) and not key.startswith("_")]
        hint = _hint_on_hidden_files(folder) if is_shipped(source) else ""
        raise UserError(f"{source} has no {name!r}.{hint or ' ' + suggest(name, public_names)}")
    found = namespace[name]
    _imported[id(found)] = found, code_hash(module)
    return found


def name_of_object(given: Any) -> str:
    """Return `MODULE:NAME` for a class or a function that was passed from Python, where a setting takes such a name.

    In this process, `import_name` then returns the very object, even if it was defined in a notebook or in a function.
    """
    name = f"{given.__module__}:{given.__name__}"
    if _objects_by_name.setdefault(name, given) is not given:
        raise UserError(f"Two different objects that were passed are both called {name}. Rename one.")
    return name


def is_in_memory(name: str) -> bool:
    """Return whether a name stands for an object that was passed from Python, which no other process has."""
    return name in _objects_by_name


def any_in_memory() -> bool:
    """Return whether any object was passed in place of a name, so that the work must stay in this process."""
    return bool(_objects_by_name)


@contextmanager
def forgetting_named_objects() -> Iterator[None]:
    """Let the names that `name_of_object` gives in this block stand for their objects only until it ends."""
    earlier = dict(_objects_by_name)
    try:
        yield
    finally:
        _objects_by_name.clear()
        _objects_by_name.update(earlier)


def code_hash(code: object) -> str | None:
    """Return a hash of the user's own code behind a module, a class, a function or an instance.

    For what `import_code` or `import_name` returned, it covers the named module and the user's modules that it imports,
    as they were run. Anything else is known by the module that defines it.

    Returns:
        The hash, or None for the code of nmmo-lab or of a library. It is `UNKNOWN_CODE` for what was defined in a
        notebook or in the running script, or in a file that was changed after the user's program could import it.
    """
    for known in (code, type(code)):
        if id(known) in _imported:
            return _imported[id(known)][1]
    while isinstance(code, functools.partial):
        code = code.func
    module = code.__name__ if isinstance(code, ModuleType) else getattr(code, "__module__", None)
    return hash_of_imported(module or "")
