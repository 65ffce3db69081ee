"""Importing the user's own code and the optional packages, with failures turned into messages."""

import hashlib
import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from nmmo_common.errors import UserError, suggest
from nmmo_common.nmmo_version import nmmo_import_hint, require_nmmo_version

_MAX_MESSAGE_LENGTH = 300
# These packages call the user's code, so their frames come before the user's own in a traceback.
_CALLERS_OF_USER_CODE = ("nmmo_sim", "curriculum_generation")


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
    frames_shown = [frame for frame in frames if not frame.filename.startswith(skipped_prefixes)]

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


def _import_file(path: Path) -> ModuleType:
    """Import a Python file under a name made from its path and contents, so that an edited file is run again."""
    fingerprint = hashlib.sha256(bytes(path.resolve()) + path.read_bytes()).hexdigest()[:12]
    name = f"_user_{fingerprint}"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path.resolve())
        sys.modules[name] = module
        try:
            # The source is compiled here, because cached bytecode misses an edit made within the same second.
            exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _add_to_import_path(folder: Path) -> None:
    entry = str(folder.resolve())
    if entry not in sys.path:
        sys.path.append(entry)
    importlib.invalidate_caches()


def import_code(source: str, folder: Path = Path()) -> ModuleType:
    """Import a `.py` file or a dotted module, which is also looked for in `folder`.

    This runs the code, so call it only for what the user has named or allowed.
    """
    file = folder / source
    is_file = source.endswith(".py")
    if is_file and not file.is_file():
        raise UserError(f"There is no file {file}.")
    _add_to_import_path(file.parent if is_file else folder)
    try:
        return _import_file(file) if is_file else importlib.import_module(source)
    except UserError as error:
        raise UserError(f"{source}: {error}") from None
    except Exception as error:
        if _involves_nmmo(error):
            require_nmmo_version()  # The fault may lie with the installation, and not with the user's code.
        raise UserError(f"{source} cannot be imported. {describe_failure(error)}.{nmmo_import_hint(error)}") from error


def import_name(path: str, folder: Path = Path()) -> Any:
    """Return the object that `MODULE:NAME` or `FILE.py:NAME` names, importing it with `import_code`."""
    source, _, name = path.rpartition(":")
    if not source:
        raise UserError(f"{path!r} should be MODULE:NAME or FILE.py:NAME.")
    namespace = vars(import_code(source, folder))
    if name not in namespace:
        public_names = [key for key, value in namespace.items() if callable(value) and not key.startswith("_")]
        raise UserError(f"{source} has no {name!r}. {suggest(name, public_names)}")
    return namespace[name]
