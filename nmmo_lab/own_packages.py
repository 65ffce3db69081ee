"""Keeping a user's files from being imported in place of the packages beside this one, whose names are common words.

Python looks first in the folder of a script, or in the working folder. A user's `evaluation.py` there would be taken
for our package `evaluation`. So each part of nmmo_lab says which packages it needs, before it imports any of them.
"""

import importlib.util
import logging
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

# Each is listed after those that it imports. A program that needs only an environment may use the last two names.
ALL_PACKAGES = ("curriculum_generation", "agent_zoo", "reinforcement_learning", "evaluation", "analysis")
PACKAGES_OF_ENVIRONMENTS = ALL_PACKAGES[:-2]
# Workers import these without nmmo_lab, so a user's file of such a name must always be renamed.
_PACKAGES_OF_WORKERS = ("nmmo_common", "nmmo_sim")

_ROOT = Path(__file__).resolve().parents[1]


def refuse_names_that_workers_need() -> None:
    """Raise an ImportError that names a user's file, if it hides a package that nothing can do without."""
    for name in _PACKAGES_OF_WORKERS:
        path = _users_namesake(name)
        if path:
            raise ImportError(f"{path} has the name of one of nmmo-lab's packages, and hides it. Rename it.")


def use_own_packages(names: Iterable[str], warn: bool = False) -> None:
    """Import our package wherever a user's file has its name, or raise a `UserError` if theirs is already in use.

    Args:
        names: The names of the packages.
        warn: Whether the user's program goes on after this, and should hear that it cannot import its file.
    """
    from nmmo_common.errors import UserError

    for name in names:
        path = _users_namesake(name)
        if not path:
            continue
        problem = f"{path} has the name of one of nmmo-lab's packages"
        if name in sys.modules:
            raise UserError(f"{problem}, and has been imported in its place. Rename it, and start Python again.")

        spec: Any = importlib.util.spec_from_file_location(name, _ROOT / name / "__init__.py")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
        is_running_script = path == Path(getattr(sys.modules["__main__"], "__file__", "")).resolve()
        if warn and not is_running_script:
            log.warning("%s. To import it in this program, rename it.", problem)


def _users_namesake(name: str) -> Path | None:
    """Return the file or folder that importing a name gives, unless that is our package."""
    is_imported = name in sys.modules
    spec: ModuleSpec | None = (
        getattr(sys.modules[name], "__spec__", None) if is_imported else importlib.util.find_spec(name)
    )
    if spec is None or spec.origin is None:
        return None
    file = Path(spec.origin).resolve()
    if file == (_ROOT / name / "__init__.py").resolve():
        return None
    return file.parent if file.stem == "__init__" else file
