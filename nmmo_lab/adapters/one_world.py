"""The base class of the PettingZoo environments, whose agents are either single agents or teams."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pettingzoo

from nmmo_common.errors import UserError
from nmmo_lab.adapters.arena import NO_EPISODE_MESSAGE, Arena, GameStatus
from nmmo_lab.adapters.checks import check_choice, optional_integer, warn_of_ignored_options
from nmmo_lab.adapters.spaces import float32_box
from nmmo_sim.frame import Frame
from nmmo_sim.game import ENTITY_COLUMNS, MAP_SIDE, EntityColumn
from nmmo_sim.padded import GAME_WIDTH, game_observation, scatter_to_seats
from nmmo_sim.picture import PALETTE, indexed_picture
from nmmo_sim.vector.engines import camera_of, overviews_of
from nmmo_sim.worlds import EpisodeStart, WorldOverview, derive_seed

# A dict with an entry for each of PettingZoo's agents: an agent's id, or a team's name.
ByAgent = dict[Any, Any]
# What `step` returns: observations, rewards, terminated, truncated and infos.
StepResult = tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]

_NUMERIC_INFO_FIELDS = ("task", "progress", "revived", "outcome")


class OneWorld(pettingzoo.ParallelEnv):
    """One world as a PettingZoo environment: its resets, global state and picture. A subclass observes and steps it.

    Args:
        seed: The seed of the first `reset`, if that is given none.
        render_mode: `"rgb_array"`, or None.
        **options: The keywords of `Arena`, which include the `env` settings.

    Attributes:
        task_names: The name of each task, in the order of their indices.
        extras: What observations have beyond those of the default game.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "neural-mmo", "render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, seed: int | None = None, render_mode: str | None = None, **options: Any) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
            if options.get("vectorization", "serial") != "serial":
                raise UserError("A world can be drawn only in this process. Leave out vectorization.")
        self.render_mode = render_mode
        self._first_seed = optional_integer("seed", seed)
        self._arena = Arena(1, **options)
        self._settings = self._arena.settings
        self.extras = self._arena.extras
        self.task_names = self._arena.task_names
        self.agents: list[Any] = []
        # This is for wrappers, such as SuperSuit's. The world has a generator of its own.
        self.np_random = np.random.default_rng()

        state_width = ENTITY_COLUMNS + 2  # The two are the task's progress, and a 1 for the living.
        if self.extras.game:
            state_width += GAME_WIDTH
        self.state_space = float32_box((self._settings.num_agents, state_width))

    @property
    def game(self) -> GameStatus:
        """The episode's game: its name, level and tick, whether it is over, and who won."""
        return self._arena.game_statuses()[0]

    def state(self) -> np.ndarray:
        """Return the global state, for a critic or a mixer, as float32 `[agents, columns]`.

        An agent's row holds its entity row, its task's progress, a 1, and its observation `Game` if it has that. The
        rows of the dead are zero.
        """
        frame = self._arena.frame
        if frame is None:
            return np.zeros(self.state_space.shape, np.float32)
        living = frame.select(~frame.agents["died"])
        columns = [living.agents["state"], living.agents["progress"], np.ones(len(living))]
        if self.extras.game:
            columns.append(game_observation(living.agents))
        return self._by_seat(living, np.column_stack(columns).astype(np.float32))

    def world_state(self) -> WorldOverview:
        """Return the true state of the world on this tick, as copies. It is more than any agent sees.

        Returns:
            A named tuple of `tiles`, the material of each tile as uint8 `[160, 160]`; `entities`, the row of every
                living NPC and agent in the order of their ids, as int16 `[entities, 31]`; `fog`, as int16
                `[160, 160]`, or None in a game without any; and `holder`, the id of the agent that last seized the
                hill, or 0.

        Example:
            >>> world = env.world_state()
            >>> npcs = world.entities[world.entities[:, EntityColumn.ID] < 0]
        """
        self._arena.latest_frame()  # This refuses a call before the first reset.
        return overviews_of(self._arena.worlds)[0]

    def render(self) -> np.ndarray | None:
        """Return the whole map as uint8 `[height, width, 3]`, or None without a `render_mode`.

        Agents are yellow, or have a colour for each team.
        """
        if self.render_mode is None:
            return None
        frame = self._arena.latest_frame()
        overview = camera_of(self._arena.worlds).overview()
        is_npc = overview.entities[:, EntityColumn.ID] < 0
        npcs = overview.entities[is_npc]
        agents = overview.entities[~is_npc]

        has_teammates = frame.agents["team_size"] > 1
        colour_by_seat = self._by_seat(frame, np.where(has_teammates, frame.agents["team"], 0))
        agent_colours = colour_by_seat[agents[:, EntityColumn.ID] - 1]
        agent_markers = np.column_stack([agents[:, EntityColumn.ROW], agents[:, EntityColumn.COL], agent_colours])
        npc_markers = npcs[:, [EntityColumn.ROW, EntityColumn.COL, EntityColumn.NPC_TYPE]]

        # The largest map of the mix sets the picture's size, so that it is the same in every episode.
        map_size = max(setup.rules["MAP_CENTER"] for setup in self._settings.setups)
        border = (MAP_SIDE - map_size) // 2
        return PALETTE[indexed_picture(overview.tiles, npc_markers, agent_markers, border)]

    def close(self) -> None:
        self._arena.worlds.close()

    def result_info(self) -> dict[str, Any]:
        """Return what every info gains on this tick: `result` when a game other than the default ends, or nothing."""
        if self.extras.game and self._arena.latest_frame().worlds["over"][0]:
            return {"result": self.game._asdict()}
        return {}

    def numeric_infos(self) -> ByAgent:
        """Return an info for each of `possible_agents` that has only numbers, and the same keys on every tick."""
        raise NotImplementedError

    def _begin_episode(self, seed: int | None, options: Mapping[str, Any] | None, map_id: int | None = None) -> Frame:
        """Check the arguments of `reset`, begin the episode, and return its first frame."""
        if options is None:
            options = {}
        if not isinstance(options, Mapping):
            raise UserError(f"options is {options!r}, and should be a dict like {{'map_id': 1}}.")
        warn_of_ignored_options(options, obeyed=("map_id", "game"), map_id=map_id)
        seed = self._first_seed if seed is None else optional_integer("seed", seed)
        setup_index = self._setup_index(options.get("game"))
        map_id = optional_integer("map_id", options.get("map_id") or map_id)

        frame = self._arena.reset({0: EpisodeStart(seed, map_id, setup=setup_index)})
        self._first_seed = None
        if seed is not None:
            self.np_random = np.random.default_rng(derive_seed(seed))
        return frame

    def _setup_index(self, game_name: Any) -> int | None:
        """Return a game's index in the mix. Without a name it is None, and the episode draws its game."""
        if game_name is None:
            return None
        check_choice(f"game in {self._settings.game} called", game_name, self._arena.game_names)
        return self._arena.game_names.index(game_name)

    def _require_episode(self) -> None:
        if not self.agents:
            raise UserError(NO_EPISODE_MESSAGE)

    def _by_seat(self, frame: Frame, arrays: Any) -> Any:
        """Spread an array with a row for each of the frame's agents, or a dict of those, over all the seats."""
        seats = frame.agents["id"] - 1
        return scatter_to_seats(arrays, (seats,), (self._settings.num_agents,))

    def _numeric_infos_by_seat(self) -> dict[str, np.ndarray]:
        frame = self._arena.latest_frame()
        return self._by_seat(frame, {name: frame.agents[name].astype(np.float32) for name in _NUMERIC_INFO_FIELDS})
