"""nmmo.Env with our settings and corrections. Maps are made on demand, and tasks are held in memory."""

import functools
from typing import Any

import numpy as np

from nmmo_sim.game import System
from nmmo_sim.games.definition import Teams
from nmmo_sim.native.episodes.map_cache import cached_map
from nmmo_sim.reference import corrections
from nmmo_sim.reference.games import game_class, nmmo_teams
from nmmo_sim.reference.package import nmmo, terrain
from nmmo_sim.reference.task_specs import to_task_spec
from nmmo_sim.worlds import EpisodeStart, WorldConfig, no_spawn_room_error

# nmmo's classes of settings, from which a config is mixed.
_CONFIG_PARTS = (
    "Medium",
    "Terrain",
    "Resource",
    "Combat",
    "NPC",
    "Progression",
    "Item",
    "Equipment",
    "Profession",
    "Exchange",
)


@functools.cache
def _config_class(with_communication: bool) -> type:
    names = (*_CONFIG_PARTS, "Communication") if with_communication else _CONFIG_PARTS
    bases = tuple(getattr(nmmo.config, name) for name in names)
    metaclass = type(nmmo.config.Medium)
    return metaclass("Config", bases, {})


def make_config(world_config: WorldConfig, **more: Any) -> Any:
    """Return nmmo's config for some worlds, with any `more` of its values set by name."""
    setups = world_config.env.setups
    with_communication = any(System.COMMUNICATION in setup.systems for setup in setups)
    config = _config_class(with_communication)()

    # Systems stay on here and are switched off for each episode, so that observations keep their shapes.
    values = {
        name: value for name, value in world_config.config.items() if hasattr(config, name) and "_SYSTEM_" not in name
    }
    formula = getattr(nmmo.config, f"{values['COMBAT_DAMAGE_FORMULA']}_combat_damage_formula")
    values["COMBAT_DAMAGE_FORMULA"] = functools.partial(formula, None)  # It is written as a method.
    with_chosen_teams = [setup for setup in setups if setup.game.teams == Teams.OF_CHOSEN_SIZE]
    if with_chosen_teams:
        values["TEAMS"] = nmmo_teams(with_chosen_teams[0])
    config.override(**values, **more)  # Unlike `set`, this refuses a name that nmmo does not know.
    return config


def make_heights(config: Any, map_id: int) -> np.ndarray:
    """Return the height of each tile of one of nmmo's maps, which are counted from 1."""
    nmmo.MapGenerator(config)  # Making one gives the class Terrain the names of the materials.
    heights, _, _ = nmmo.Terrain.generate_terrain(config, map_id - 1, None)
    return heights.astype(np.float16)


class _NoMapsInAdvance(nmmo.MapGenerator):
    """A map generator that writes no files, since `Env` makes each map when it is first used."""

    def generate_all_maps(self, seed: int | None = None) -> None:
        pass


class Env(nmmo.Env):
    """An `nmmo.Env` that plays a `WorldConfig`.

    Args:
        world_config: The tasks and the settings.
        task_vectors: What the observation `Task` shows for each task, [tasks, width].

    Attributes:
        specs: nmmo's `TaskSpec` for each of the curriculum's tasks, by its index.
        task_indices: The index of each agent's task in this episode, by id - 1.
        map_id: This episode's map, or 0 before the first reset.
    """

    def __init__(self, world_config: WorldConfig, task_vectors: np.ndarray | None = None) -> None:
        world_config.require_tasks()
        self.world_config = world_config
        self.specs = {
            index: to_task_spec(task) for index, task in enumerate(world_config.tasks) if not task.is_game_task
        }
        if task_vectors is not None:
            for index, spec in self.specs.items():
                spec.embedding = task_vectors[index]
        self.task_indices: Any = None
        self.map_id = 0

        game_packs = [(game_class(setup), setup.weight) for setup in world_config.setups]
        super().__init__(make_config(world_config, MAP_GENERATOR=_NoMapsInAdvance, GAME_PACKS=game_packs))
        corrections.after_init(self)
        self._nmmo_process_map = self.realm.map._process_map
        self.realm.map._process_map = self._lay_out_map

    def begin(self, start: EpisodeStart) -> dict[int, Any]:
        """Begin an episode, and return each agent's first observation."""
        self.world_config.check(start)
        game = None if start.setup is None else self.game_packs[start.setup]
        observations, _ = self.reset(start.seed, map_id=start.map_id, tasks=start.tasks, game=game)
        return observations

    def reset(self, seed: int | None = None, options: Any = None, tasks: Any = None, **more: Any) -> Any:
        """Reset as nmmo does. `tasks` may give the index of each agent's task, which is otherwise drawn."""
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
        """Return a map's heights from our cache, where nmmo would read its own file. `_lay_out_map` makes the tiles."""
        self.config.reset()  # A map is made at the config's own size, and not at that of the last game.
        self.map_id = map_id or int(self._np_random.integers(self.config.MAP_N)) + 1
        heights = cached_map("nmmo", self.world_config, self.map_id, lambda: make_heights(self.config, self.map_id))
        return {"map": np.zeros(heights.shape, int), "fractal": heights.astype(float)}

    def _lay_out_map(self, map_dict: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Return this episode's tiles, as nmmo lays them out from a map's heights."""
        try:
            if not self.config.MAP_RESET_FROM_FRACTAL:
                map_dict["map"] = self._fixed_tiles(map_dict["fractal"])
            return self._nmmo_process_map(map_dict, rng)
        except RuntimeError:  # There is too little water, or so little grass that nmmo's search recurses too deep.
            raise no_spawn_room_error(self.map_id, self.config.MAP_CENTER) from None

    def _fixed_tiles(self, heights: np.ndarray) -> np.ndarray:
        """Return the tiles that nmmo would read from a map's file, with resources seeded by the map's number."""
        tiles = terrain.fractal_to_material(self.config, heights)
        tiles = terrain.process_map_border(self.config, tiles)
        if self.config.PROFESSION_SYSTEM_ENABLED:
            terrain.spawn_profession_resources(self.config, tiles, np.random.default_rng(self.map_id))
        return tiles.astype(int)
