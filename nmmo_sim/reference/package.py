"""The one place that imports nmmo, so that a missing or wrong version always gives the same plain message."""

import numpy as np

from nmmo_common.errors import UserError
from nmmo_common.nmmo_version import require_nmmo_version

require_nmmo_version()

# nmmo calls np.in1d, which NumPy 2.4 removed.
if not hasattr(np, "in1d"):
    setattr(np, "in1d", lambda values, among: np.isin(np.ravel(values), among))  # noqa: B010

try:
    import nmmo
    from nmmo import minigames
    from nmmo.core import game_api, observation, terrain, tile
    from nmmo.lib import astar, material
    from nmmo.render import replay_helper
    from nmmo.systems import item, skill
    from nmmo.task import base_predicates, task_spec
    from scripted import baselines as scripted_bots
except ImportError as error:
    raise UserError(f"This needs the nmmo package ({error}). Install it with: nmmo-lab install nmmo") from error

__all__ = [
    "astar",
    "base_predicates",
    "game_api",
    "item",
    "material",
    "minigames",
    "nmmo",
    "observation",
    "replay_helper",
    "scripted_bots",
    "skill",
    "task_spec",
    "terrain",
    "tile",
]
