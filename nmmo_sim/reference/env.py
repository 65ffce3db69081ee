"""nmmo.Env with our settings. Only its files are replaced: maps are made on demand, tasks held in memory."""

from typing import Any

import numpy as np

from nmmo_sim.map_cache import cached_map
from nmmo_sim.reference.package import game_api, nmmo, task_spec
from nmmo_sim.reference.task_specs import to_task_spec
from nmmo_sim.worlds import Rules, Start

_SYSTEMS = ("Terrain", "Resource", "Combat", "NPC", "Progression", "Item", "Equipment", "Profession", "Exchange")
_Config = type(nmmo.config.Medium)("Config", tuple(getattr(nmmo.config, name) for name in ("Medium", *_SYSTEMS)), {})


def make_config(rules: Rules, **more: Any) -> Any:
    config, env = _Config(), rules.env
    config.override(  # unlike `set`, this refuses a name that nmmo does not know
        PLAYER_N=env.num_agents,
        NPC_N=env.num_npcs,
        HORIZON=env.max_episode_length,
        MAP_CENTER=env.map_size,
        MAP_N=env.num_maps,
        TERRAIN_FLIP_SEED=rules.evaluation_maps,
        COMBAT_SPAWN_IMMUNITY=env.spawn_immunity,
        RESOURCE_RESILIENT_POPULATION=env.resilient_population,
        DEATH_FOG_ONSET=env.death_fog_tick,
        TASK_EMBED_DIM=env.task_size,
        **more,
    )
    return config


def make_heights(config: Any, map_id: int) -> np.ndarray:
    nmmo.MapGenerator(config)  # names the materials
    heights, _, _ = nmmo.Terrain.generate_terrain(config, map_id - 1, None)
    return heights.astype(np.float16)


class _NoMapsInAdvance(nmmo.MapGenerator):
    def generate_all_maps(self, seed: int | None = None) -> None:
        pass


class _Game(game_api.AgentTraining):
    def __init__(self, env: "Env", sampling_weight: float) -> None:
        super().__init__(env, sampling_weight)
        self._env = env

    def is_compatible(self) -> bool:
        return True

    def _define_tasks(self) -> list[Any]:
        env = self._env
        if env.task_indices is None:
            weights = np.array([spec.sampling_weight for spec in env.specs])
            env.task_indices = self._np_random.choice(len(weights), self.config.PLAYER_N, p=weights / weights.sum())
        return task_spec.make_task_from_spec(self.config.POSSIBLE_AGENTS, [env.specs[i] for i in env.task_indices])


class Env(nmmo.Env):
    def __init__(self, rules: Rules, task_vectors: np.ndarray | None = None) -> None:
        self.rules = rules
        self.specs = [to_task_spec(task) for task in rules.tasks]
        if task_vectors is not None:
            for spec, vector in zip(self.specs, task_vectors, strict=True):
                spec.embedding = vector
        self.task_indices: Any = None
        self.map_id = 0
        super().__init__(make_config(rules, MAP_GENERATOR=_NoMapsInAdvance, GAME_PACKS=[(_Game, 1)]))

    def begin(self, start: Start) -> dict[int, Any]:
        self.rules.check(start)
        return self.reset(start.seed, map_id=start.map_id, tasks=start.tasks)[0]

    def reset(self, seed: int | None = None, options: Any = None, tasks: Any = None, **more: Any) -> Any:
        self.task_indices = tasks
        for task in self.tasks or ():  # or each episode's last game state is never freed
            task.close()
        # nmmo keeps these across a reset, and then serves the last episode's paths and events.
        self.realm.map.pathfinding_cache.clear()
        self.realm.event_log._data_by_tick.clear()
        self.realm.event_log._last_tick = 0
        return super().reset(seed, options, **more)

    def _load_map_file(self, map_id: int | None = None) -> dict[str, np.ndarray]:
        self.map_id = map_id or int(self._np_random.integers(self.config.MAP_N)) + 1
        heights = cached_map("nmmo", self.rules, self.map_id, lambda: make_heights(self.config, self.map_id))
        return {"map": np.zeros(heights.shape, int), "fractal": heights.astype(float)}
