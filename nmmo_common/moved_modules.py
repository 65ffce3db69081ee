"""Import paths that earlier releases gave to users, and the modules that they now lead to.

The `__init__.py` of each package in the table calls `keep_old_import_paths`. An old path gives the very same module
object as the new one, and nothing is imported until somebody asks for it.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED_MODULES = {
    "agent_zoo.playable": "agent_zoo.core.players.playable",
    "nmmo_sim.custom_tasks": "nmmo_sim.tasks.custom_tasks",
    "nmmo_sim.errors": "nmmo_common.errors",
    "nmmo_sim.ray_workers": "nmmo_sim.vector.ray_workers",
    "reinforcement_learning.recordings": "reinforcement_learning.datasets.recordings",
}


class _MovedModuleImporter:
    """A finder and loader for `sys.meta_path` that answers only for the names in `MOVED_MODULES`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in MOVED_MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        # An import returns whatever `sys.modules` holds under its name once the loader has finished.
        sys.modules[module.__name__] = importlib.import_module(MOVED_MODULES[module.__name__])


_IMPORTER = _MovedModuleImporter()


def keep_old_import_paths() -> None:
    """Make the old names in `MOVED_MODULES` importable. Calling this again changes nothing."""
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.append(_IMPORTER)
