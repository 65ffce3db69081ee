"""The one place that imports nmmo."""

import numpy as np

from nmmo_sim.errors import UserError

if not hasattr(np, "in1d"):  # nmmo calls it, and NumPy 2.4 removed it
    setattr(np, "in1d", lambda values, among: np.isin(np.ravel(values), among))  # noqa: B010

try:
    import nmmo
    from nmmo.core import game_api
    from nmmo.lib import astar, material, team_helper
    from nmmo.systems import item, skill
    from nmmo.task import base_predicates, group, task_spec
except ImportError as error:
    raise UserError(f"This needs the nmmo package ({error}). Install it with: nmmo-lab install nmmo") from error

__all__ = [
    "astar",
    "base_predicates",
    "game_api",
    "group",
    "item",
    "material",
    "nmmo",
    "skill",
    "task_spec",
    "team_helper",
]
