"""One world behind nmmo's own interface, which is PettingZoo's."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pettingzoo
from gymnasium import spaces

from nmmo_common.errors import UserError
from nmmo_lab.adapters.arena import Arena, check_choice
from nmmo_lab.adapters.spaces import action_space, observation_space
from nmmo_sim.actions import NUM_HEADS, from_nmmo_action
from nmmo_sim.engines import camera_of
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAP_SIDE, EntityColumn
from nmmo_sim.padded import observations
from nmmo_sim.picture import PALETTE, indexed_picture
from nmmo_sim.worlds import Start
from reinforcement_learning.statistics import EpisodeStatistics

ByAgent = dict[Any, Any]


class OneWorld(pettingzoo.ParallelEnv):
    """Resetting, stepping and drawing, for the single agents' view and the teams' alike."""

    metadata: ClassVar[dict[str, Any]] = {"name": "neural-mmo", "render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, seed: int | None = None, render_mode: str | None = None, **options: Any) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
            if options.get("vectorization", "serial") != "serial":
                raise UserError("A world can be drawn only in this process. Leave out vectorization.")
        self.render_mode, self._first_seed, self._arena = render_mode, seed, Arena(1, **options)
        self._settings, self._begun = self._arena.rules.env, False
        self.agents: list[Any] = []

    def _begin(self, seed: int | None, options: Mapping[str, Any] | None, map_id: int | None) -> Frame:
        start = Start(self._first_seed if seed is None else int(seed), (options or {}).get("map_id") or map_id)
        frame = self._arena.begin({0: start})
        self._first_seed, self._begun = None, True
        return frame

    def _check_under_way(self) -> None:
        if not self.agents:
            raise UserError("No episode is under way. Call reset() first.")

    def render(self) -> np.ndarray | None:
        """uint8 [height, width, 3]: the whole map, with agents in yellow."""
        if self.render_mode is None:
            return None
        if not self._begun:
            self._check_under_way()
        tiles, entities, *_ = camera_of(self._arena.worlds).overview()
        places, is_npc = entities[:, [EntityColumn.ROW, EntityColumn.COL, EntityColumn.NPC_TYPE]], entities[:, 0] < 0
        return PALETTE[
            indexed_picture(tiles, places[is_npc], places[~is_npc], (MAP_SIDE - self._settings.map_size) // 2)
        ]

    def close(self) -> None:
        self._arena.worlds.close()


def _row(agent: int, action: Any) -> Any:
    try:
        row = from_nmmo_action(action) if isinstance(action, Mapping) else [int(option) for option in action]
    except (TypeError, ValueError, AttributeError):
        row = []
    if len(row) != NUM_HEADS:
        raise UserError(
            f"Agent {agent}'s action should be like {{'Move': {{'Direction': 0}}}}, or {NUM_HEADS} integers."
        )
    return row


class ParallelEnv(OneWorld):
    """Actions apply in the order of the agents' ids, whatever the order of the dict."""

    def __init__(self, statistics: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._observation_space = observation_space(self._settings.num_agents, self._settings.task_size)
        self._action_space, self._statistics = action_space(), EpisodeStatistics(1) if statistics else None
        self.possible_agents = list(range(1, self._settings.num_agents + 1))

    def observation_space(self, agent: int) -> spaces.Dict:
        return self._observation_space

    def action_space(self, agent: int) -> spaces.Dict:
        return self._action_space

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None, map_id: int | None = None
    ) -> tuple[ByAgent, ByAgent]:
        frame, names = self._begin(seed, options, map_id), self._arena.task_names
        views = self._observe(frame)
        return views, {agent: {"task": names[task]} for agent, task in frame.agents[["id", "task"]].tolist()}

    def step(self, actions: Mapping[int, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self._check_under_way()
        frame, reward = self._arena.step(np.array([_row(agent, actions.get(agent, {})) for agent in self.agents]), {})
        views, infos = self._observe(frame), dict[int, Any]()
        for agent, task, change, progress in frame.agents[["id", "task", "task_reward", "progress"]].tolist():
            name = self._arena.task_names[task]
            result = {"task_spec": name, "reward": change, "progress": progress, "completed": progress >= 1}
            infos[agent] = {"task": {name: result}}
        if self._statistics:
            self._statistics.add_rewards(frame.seats, reward)
            report = self._statistics.report(ended := frame.select(frame.ended))
            for row, agent in enumerate(ended.agents["id"].tolist()):
                infos[agent]["episode"] = {name: float(v[row]) for name, v in report.items() if not np.isnan(v[row])}
        rewards, terminated, truncated = (
            dict(zip(views, values.tolist(), strict=True))
            for values in (reward, frame.agents["died"], frame.agents["cut_off"])
        )
        return views, rewards, terminated, truncated, infos

    def _observe(self, frame: Frame) -> ByAgent:
        if self._statistics:
            self._statistics.observe(frame)
        self.agents = self._arena.acting.agents["id"].tolist()
        return dict(zip(frame.agents["id"].tolist(), observations(frame, self._arena.task_vectors), strict=True))
