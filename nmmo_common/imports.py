"""Importing the user's own code, and the optional packages."""

import hashlib
import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from nmmo_common.errors import UserError, suggest
from nmmo_common.nmmo_version import hint_for, require_nmmo_version


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the package {error.name}. In nmmo-lab's folder, install it with: pip install '.[{extra}]'"
        ) from None


def describe_failure(error: BaseException) -> str:
    """An exception in the user's code, on one line with its place."""
    ours = (str(Path(__file__).parents[1] / name) for name in ("nmmo_sim", "curriculum_generation"))
    elsewhere = (*ours, "<frozen")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(elsewhere)]
    place = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}{place}"


def _modules_in(error: BaseException) -> list[str]:
    """Those that an exception passed through, and the one that it failed to import."""
    passed = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    return [*passed, str(error.name)] if isinstance(error, ImportError) else passed


def _import_file(path: Path) -> ModuleType:
    name = f"_user_{hashlib.sha256(bytes(path.resolve()) + path.read_bytes()).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path.resolve())
        try:  # from the source: cached bytecode misses an edit made within the same second
            exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def import_code(source: str, folder: Path = Path()) -> ModuleType:
    """A `.py` file or a dotted module, looked for in `folder` too. Only for what the user named or allowed."""
    is_file = source.endswith(".py")
    if is_file and not (folder / source).is_file():
        raise UserError(f"There is no file {folder / source}.")
    beside = str(((folder / source).parent if is_file else folder).resolve())
    if beside not in sys.path:
        sys.path.append(beside)
    importlib.invalidate_caches()
    try:
        return _import_file(folder / source) if is_file else importlib.import_module(source)
    except UserError as error:
        raise UserError(f"{source}: {error}") from None
    except Exception as error:
        if any(name.partition(".")[0] == "nmmo" for name in _modules_in(error)):
            require_nmmo_version()  # the fault may be the installation's
        raise UserError(f"{source} cannot be imported. {describe_failure(error)}.{hint_for(error)}") from error


def import_name(path: str, folder: Path = Path()) -> Any:
    """`module:name` or `file.py:name`."""
    source, _, name = path.rpartition(":")
    if not source:
        raise UserError(f"{path!r} should be MODULE:NAME or FILE.py:NAME.")
    names = vars(import_code(source, folder))
    if name not in names:
        public = [key for key, value in names.items() if callable(value) and not key.startswith("_")]
        raise UserError(f"{source} has no {name!r}. {suggest(name, public)}")
    return names[name]
