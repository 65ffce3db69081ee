"""nmmo.Env with our settings and corrections. Maps are made on demand, and tasks are held in memory."""

import functools
from typing import Any

import numpy as np

from nmmo_sim.game import System
from nmmo_sim.games.definition import Teams
from nmmo_sim.native.episodes.map_cache import cached_map
from nmmo_sim.reference import corrections
from nmmo_sim.reference.games import game_class
from nmmo_sim.reference.package import nmmo, terrain
from nmmo_sim.reference.task_specs import to_task_spec
from nmmo_sim.worlds import EpisodeStart, WorldConfig, no_spawn_room_error


@functools.cache
def _config_class(communication: bool) -> type:
    names = ["Medium", "Terrain", "Resource", "Combat", "NPC", "Progression", "Item", "Equipment", "Profession"]
    names += ["Exchange", *["Communication"] * communication]
    return type(nmmo.config.Medium)("Config", tuple(getattr(nmmo.config, name) for name in names), {})


def make_config(rules: WorldConfig, **more: Any) -> Any:
    """Systems are switched off for each episode, so that observations keep their shapes."""
    setups = rules.env.setups
    config = _config_class(any(System.COMMUNICATION in setup.systems for setup in setups))()
    values = {name: value for name, value in rules.config.items() if hasattr(config, name) and "_SYSTEM_" not in name}
    formula = getattr(nmmo.config, f"{values['COMBAT_DAMAGE_FORMULA']}_combat_damage_formula")
    values["COMBAT_DAMAGE_FORMULA"] = functools.partial(formula, None)
    if sized := next((setup for setup in setups if setup.game.teams == Teams.OF_CHOSEN_SIZE), None):
        values["TEAMS"] = dict(enumerate(map(list, sized.teams)))
    config.override(**values, **more)  # unlike `set`, this refuses a name that nmmo does not know
    return config


def make_heights(config: Any, map_id: int) -> np.ndarray:
    nmmo.MapGenerator(config)  # names the materials
    heights, _, _ = nmmo.Terrain.generate_terrain(config, map_id - 1, None)
    return heights.astype(np.float16)


class _NoMapsInAdvance(nmmo.MapGenerator):
    def generate_all_maps(self, seed: int | None = None) -> None:
        pass


class Env(nmmo.Env):
    def __init__(self, rules: WorldConfig, task_vectors: np.ndarray | None = None) -> None:
        rules.require_tasks()
        self.rules = rules
        self.specs = {index: to_task_spec(task) for index, task in enumerate(rules.tasks) if task.shown_as is None}
        if task_vectors is not None:
            for index, spec in self.specs.items():
                spec.embedding = task_vectors[index]
        self.task_indices: Any = None
        self.map_id = 0
        packs = [(game_class(setup), setup.weight) for setup in rules.setups]
        super().__init__(make_config(rules, MAP_GENERATOR=_NoMapsInAdvance, GAME_PACKS=packs))
        corrections.after_init(self)
        self._process_map, self.realm.map._process_map = self.realm.map._process_map, self._lay_out_map

    def begin(self, start: EpisodeStart) -> dict[int, Any]:
        self.rules.check(start)
        game = None if start.setup is None else self.game_packs[start.setup]
        return self.reset(start.seed, map_id=start.map_id, tasks=start.tasks, game=game)[0]

    def reset(self, seed: int | None = None, options: Any = None, tasks: Any = None, **more: Any) -> Any:
        self.task_indices = tasks
        corrections.before_reset(self)
        return super().reset(seed, options, **more)

    def step(self, actions: Any) -> Any:
        corrections.before_step(self)
        return super().step(actions)

    def _compute_observations(self) -> None:
        corrections.before_observing(self)
        super()._compute_observations()

    def _load_map_file(self, map_id: int | None = None) -> dict[str, np.ndarray]:
        self.config.reset()  # a map is made from the config's own size, not from the last game's
        self.map_id = map_id or int(self._np_random.integers(self.config.MAP_N)) + 1
        heights = cached_map("nmmo", self.rules, self.map_id, lambda: make_heights(self.config, self.map_id))
        return {"map": np.zeros(heights.shape, int), "fractal": heights.astype(float)}

    def _lay_out_map(self, map_dict: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        config = self.config
        try:
            if not config.MAP_RESET_FROM_FRACTAL:  # what nmmo would read from its file, seeded by the map's number
                tiles = terrain.process_map_border(config, terrain.fractal_to_material(config, map_dict["fractal"]))
                if config.PROFESSION_SYSTEM_ENABLED:
                    terrain.spawn_profession_resources(config, tiles, np.random.default_rng(self.map_id))
                map_dict["map"] = tiles.astype(int)
            return self._process_map(map_dict, rng)
        except RuntimeError:  # too little water, or so little grass that its search recurses too deep
            raise no_spawn_room_error(self.map_id, config.MAP_CENTER) from None
