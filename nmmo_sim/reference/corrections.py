"""Faults of nmmo 2.1.2, corrected from outside it. docs/engine.md lists them."""

from typing import Any

import numpy as np

from nmmo_sim.reference.package import material, nmmo, observation, tile


class _FirstRows(observation.BasicObs):
    """Where there are more rows than an observation holds, nmmo raises an error. An agent always sees itself."""

    def __init__(self, obs_dim: int, own_id: int | None = None) -> None:
        super().__init__(0, obs_dim)
        self._own_id = own_id

    def update(self, values: np.ndarray) -> None:
        if len(values) > self.obs_dim:
            is_own = values[:, self.id_col] == self._own_id
            values = values[is_own | (np.cumsum(~is_own) <= self.obs_dim - is_own.any())]
        super().update(values)


def after_init(env: Any) -> None:
    # These are cached at first use, which could be in a game with few systems.
    for name in ("_obs_space", "_atn_space", "_str_atn_map"):
        getattr(env, name)
    for agent, view in env.obs.items():
        view.entities, view.market = _FirstRows(env.config.PLAYER_N_OBS, agent), _FirstRows(env.config.MARKET_N_OBS)

    npcs, spawn_in_area = env.realm.npcs, env.realm.npcs.area_spawn

    def unless_impassable(top: int, bottom: int, left: int, right: int, *more: Any) -> None:
        if npcs.realm.map.habitable_tiles[top : bottom + 1, left : right + 1].any():  # or it would never return
            spawn_in_area(top, bottom, left, right, *more)

    npcs.area_spawn = unless_impassable


def before_reset(env: Any) -> None:
    """nmmo would go on serving the last episode's paths, events, fog, and rows of systems that are now off."""
    for task in env.tasks or ():  # or each episode's last game state is never freed
        task.close()
    env.realm.map.pathfinding_cache.clear()
    env.realm.event_log._data_by_tick.clear()
    env.realm.event_log._last_tick = 0
    env.realm.fog_map[:] = 0
    for view in env.obs.values():
        for key in view.gym_obs.values.keys() & view.gym_obs.keys_to_clear:
            view.gym_obs.values[key][:] = 0
        for rows, key in ((view.inventory, "Inventory"), (view.market, "Market")):
            rows.update(view.gym_obs.values[key][:0])


def before_observing(env: Any) -> None:
    """With the fog observation, nmmo's tiles are a copy that it made at the reset."""
    if env.config.PROVIDE_DEATH_FOG_OBS:
        env.tile_map[:, :, 2] = tile.TileState.Query.get_map(env.realm.datastore, env.config.MAP_SIZE)[:, :, 2]


def before_step(env: Any) -> None:
    """nmmo keeps these on classes, so every Env of a process would play by the rules of the first, or of the last."""
    config = env.config
    for crop in (material.Ore, material.Tree, material.Crystal):
        crop.table = None
        crop(config)
    for argument, count in ((nmmo.action.Price, "PRICE_N_OBS"), (nmmo.action.Token, "COMMUNICATION_NUM_TOKENS")):
        if len(getattr(argument, "classes", ())) != getattr(config, count, 0) > 0:
            argument.init(config)
