"""Resetting, stepping and drawing one world, for the single agents' view and the teams' alike."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pettingzoo
from gymnasium import spaces

from nmmo_common.errors import UserError
from nmmo_lab.adapters.arena import NOT_UNDER_WAY, Arena, GameStatus
from nmmo_lab.adapters.checks import check_choice, optional_integer
from nmmo_sim.frame import Frame
from nmmo_sim.game import ENTITY_COLUMNS, MAP_SIDE, EntityColumn
from nmmo_sim.padded import GAME_WIDTH, game_observation, scatter_to_seats
from nmmo_sim.picture import PALETTE, indexed_picture
from nmmo_sim.vector.engines import camera_of
from nmmo_sim.worlds import EpisodeStart, derive_seed

ByAgent = dict[Any, Any]
Step = tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]


class OneWorld(pettingzoo.ParallelEnv):
    metadata: ClassVar[dict[str, Any]] = {"name": "neural-mmo", "render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, seed: int | None = None, render_mode: str | None = None, **options: Any) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
            if options.get("vectorization", "serial") != "serial":
                raise UserError("A world can be drawn only in this process. Leave out vectorization.")
        self.render_mode, self._first_seed = render_mode, optional_integer("seed", seed)
        self._arena = Arena(1, **options)
        self._settings, self.extras, self.task_names = self._arena.rules.env, self._arena.extras, self._arena.task_names
        columns = ENTITY_COLUMNS + 2 + GAME_WIDTH * self.extras.game
        self.state_space = spaces.Box(-(2**15), 2**15, (self._settings.num_agents, columns), np.float32)
        self.np_random = np.random.default_rng()  # for wrappers, such as SuperSuit's. The game has its own.
        self.agents: list[Any] = []

    @property
    def game(self) -> GameStatus:
        return self._arena.games()[0]

    def _begin(self, seed: int | None, options: Mapping[str, Any] | None, map_id: int | None) -> Frame:
        if not isinstance(options := {} if options is None else options, Mapping):
            raise UserError(f"options is {options!r}, and should be a dict like {{'map_id': 1}}.")
        seed, setup = self._first_seed if seed is None else optional_integer("seed", seed), None
        if (game := options.get("game")) is not None:
            check_choice(f"game in {self._settings.game} called", game, self._arena.game_names)
            setup = self._arena.game_names.index(game)
        start = EpisodeStart(seed, optional_integer("map_id", options.get("map_id") or map_id), setup=setup)
        frame, self._first_seed = self._arena.begin({0: start}), None
        if seed is not None:
            self.np_random = np.random.default_rng(derive_seed(seed))
        return frame

    def _check_under_way(self) -> None:
        if not self.agents:
            raise UserError(NOT_UNDER_WAY)

    def result(self) -> dict[str, Any]:
        """What every info gains on the last tick of a game other than the default."""
        ended = self.extras.game and self._arena.latest().worlds["over"][0]
        return {"result": self.game._asdict()} if ended else {}

    def _by_seat(self, frame: Frame, arrays: Any) -> Any:
        return scatter_to_seats(arrays, (frame.agents["id"] - 1,), (self._settings.num_agents,))

    def _facts_by_seat(self) -> dict[str, np.ndarray]:
        frame = self._arena.latest()
        names = ("task", "progress", "revived", "outcome")
        return self._by_seat(frame, {name: frame.agents[name].astype(np.float32) for name in names})

    def numeric_infos(self) -> ByAgent:
        """The same keys on every tick, with numbers only, for each of `possible_agents`."""
        raise NotImplementedError

    def state(self) -> np.ndarray:
        """For every agent: its entity row, its task progress, 1, and its `Game` if it has one. Zero for the dead."""
        if (frame := self._arena.frame) is None:
            return np.zeros(self.state_space.shape, np.float32)
        living = frame.select(~frame.agents["died"])
        columns = [living.agents["state"], living.agents["progress"], np.ones(len(living))]
        columns += [game_observation(living.agents)] if self.extras.game else []
        return self._by_seat(living, np.column_stack(columns).astype(np.float32))

    def render(self) -> np.ndarray | None:
        """uint8 [height, width, 3]: the whole map, with agents in yellow, or in a colour for each team."""
        if self.render_mode is None:
            return None
        frame, (tiles, entities, *_) = self._arena.latest(), camera_of(self._arena.worlds).overview()
        places, is_npc = entities[:, [EntityColumn.ROW, EntityColumn.COL, EntityColumn.NPC_TYPE]], entities[:, 0] < 0
        teams = self._by_seat(frame, frame.agents["team"] * (frame.agents["team_size"] > 1))
        places[~is_npc, 2] = teams[entities[~is_npc, EntityColumn.ID] - 1]
        size = max(setup.rules["MAP_CENTER"] for setup in self._settings.setups)  # the same in every episode
        return PALETTE[indexed_picture(tiles, places[is_npc], places[~is_npc], (MAP_SIDE - size) // 2)]

    def close(self) -> None:
        self._arena.worlds.close()
