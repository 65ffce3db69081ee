"""The whole of a native world as arrays, which is more than any agent sees."""

import numpy as np

from nmmo_sim.game import MAP_SIDE
from nmmo_sim.native.state.layout import NO_FOG
from nmmo_sim.padded import SAFE, distance_from_edge, is_safe
from nmmo_sim.worlds import WorldOverview


def overview_of(world: np.void) -> WorldOverview:
    """Return a copy of the tiles, the living entities and the fog in a record of `WORLD_STATE_DTYPE`."""
    rules = world["rules"]
    slots = np.concatenate([world["npcs"][: world["num_npcs"]], world["living"][: world["num_living"]]])
    tiles = world["tiles"].reshape(MAP_SIDE, MAP_SIDE).copy()
    fog = None
    if rules["DEATH_FOG_ONSET"] != NO_FOG:
        rows, cols = np.indices(tiles.shape)
        fog = world["fog"].round().astype(np.int16)[distance_from_edge(rows, cols)]
        fog[is_safe(rows, cols, 2 * rules["DEATH_FOG_FINAL_SIZE"] + 1)] = SAFE
    return WorldOverview(tiles, world["entities"]["columns"][slots], fog, int(world["holder"]))
