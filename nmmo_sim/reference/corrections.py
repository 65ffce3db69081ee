"""Faults of nmmo 2.1.2, corrected from outside it. docs/guide/engine.md lists them.

`Env` calls each public function here at the moment that its name gives.
"""

from typing import Any

import numpy as np

from nmmo_sim.padded import TILE_MATERIAL
from nmmo_sim.reference.package import material, nmmo, observation, tile


class _FirstRows(observation.BasicObs):
    """A table of an observation that keeps its first rows when there are too many, where nmmo's raises an error.

    An agent's own row is always kept.
    """

    def __init__(self, obs_dim: int, own_id: int | None = None) -> None:
        super().__init__(0, obs_dim)
        self._own_id = own_id

    def update(self, values: np.ndarray) -> None:
        if len(values) > self.obs_dim:
            is_own = values[:, self.id_col] == self._own_id
            room_for_others = self.obs_dim - 1 if is_own.any() else self.obs_dim
            values = values[is_own | (np.cumsum(~is_own) <= room_for_others)]
        super().update(values)


def after_init(env: Any) -> None:
    """Fix the environment's spaces, and guard it against crowded views and against areas that nobody can spawn in."""
    # nmmo caches these at their first use, which could be in a game that has few systems.
    for name in ("_obs_space", "_atn_space", "_str_atn_map"):
        getattr(env, name)

    for agent, view in env.obs.items():
        view.entities = _FirstRows(env.config.PLAYER_N_OBS, own_id=agent)
        view.market = _FirstRows(env.config.MARKET_N_OBS)

    npcs = env.realm.npcs
    spawn_in_area = npcs.area_spawn

    def spawn_if_there_is_room(top: int, bottom: int, left: int, right: int, *arguments: Any) -> None:
        # nmmo would search for ever in an area that has no passable tile.
        if npcs.realm.map.habitable_tiles[top : bottom + 1, left : right + 1].any():
            spawn_in_area(top, bottom, left, right, *arguments)

    npcs.area_spawn = spawn_if_there_is_room


def before_reset(env: Any) -> None:
    """Clear what nmmo would carry into the next episode: paths, events, fog, and rows of systems that are now off."""
    # An open task keeps its episode's last game state from ever being freed.
    for task in env.tasks or ():
        task.close()
    env.realm.map.pathfinding_cache.clear()
    env.realm.event_log._data_by_tick.clear()
    env.realm.event_log._last_tick = 0
    env.realm.fog_map[:] = 0
    for view in env.obs.values():
        arrays = view.gym_obs.values
        for key in arrays.keys() & view.gym_obs.keys_to_clear:
            arrays[key][:] = 0
        view.inventory.update(arrays["Inventory"][:0])
        view.market.update(arrays["Market"][:0])


def before_observing(env: Any) -> None:
    """Refresh the tiles that agents see. When the fog is shown, nmmo reads them from a copy made at the reset."""
    if env.config.PROVIDE_DEATH_FOG_OBS:
        current = tile.TileState.Query.get_map(env.realm.datastore, env.config.MAP_SIZE)
        env.tile_map[:, :, TILE_MATERIAL] = current[:, :, TILE_MATERIAL]


def before_step(env: Any) -> None:
    """Apply this environment's rules for drops, prices and tokens.

    nmmo keeps them on classes, so every environment of a process would play by those of the first, or of the last.
    """
    config = env.config
    for crop in (material.Ore, material.Tree, material.Crystal):
        crop.table = None
        crop(config)  # This builds the class's table of drops again.
    for argument, rule in ((nmmo.action.Price, "PRICE_N_OBS"), (nmmo.action.Token, "COMMUNICATION_NUM_TOKENS")):
        num_options = getattr(config, rule, 0)
        if num_options > 0 and len(getattr(argument, "classes", ())) != num_options:
            argument.init(config)
