"""One world behind nmmo's own interface."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, get_args

import numpy as np
import pettingzoo
from gymnasium import spaces

from curriculum_generation.curriculum import load_curriculum
from nmmo_lab.config.validation import validate
from nmmo_sim import game
from nmmo_sim.actions import HEADS, NUM_HEADS, from_nmmo_action
from nmmo_sim.engines import make_worlds
from nmmo_sim.errors import UserError, suggest
from nmmo_sim.frame import Frame
from nmmo_sim.padded import observations
from nmmo_sim.settings import Engine, EnvSettings
from nmmo_sim.worlds import NO_ACTIONS, Rules, Start

ByAgent = dict[int, Any]


def rules_and_vectors(curriculum: str | Path, env: Mapping[str, Any]) -> tuple[Rules, np.ndarray]:
    """From the arguments of `parallel_env`. A task file's vectors set the default width."""
    tasks = load_curriculum(curriculum)
    if tasks.stored_vectors is not None:
        env = {"task_size": tasks.stored_vectors.shape[1], **env}
    settings = validate(EnvSettings, "env", env)
    return Rules(tasks.tasks, settings), tasks.vectors(tasks.encoder, settings.task_size)


def _by_head(space_of: Any) -> spaces.Dict:
    actions = dict.fromkeys(head.action for head in HEADS)
    return spaces.Dict(
        {name: spaces.Dict({h.argument: space_of(h.options) for h in HEADS if h.action == name}) for name in actions}
    )


def _observation_space(env: EnvSettings) -> spaces.Dict:
    def box(*shape: int, dtype: Any = np.int16) -> spaces.Box:
        return spaces.Box(-(2**15), 2**15 - 1, shape, dtype)

    return spaces.Dict(
        {
            "CurrentTick": spaces.Discrete(2**15 - 1),
            "AgentId": spaces.Discrete(env.num_agents + 1),
            "Tile": box(game.VIEW_TILES, 3),
            "Entity": box(game.ENTITIES_IN_VIEW, game.ENTITY_COLUMNS),
            "Inventory": box(game.INVENTORY_SIZE, game.ITEM_COLUMNS),
            "Market": box(game.MARKET_SIZE, game.ITEM_COLUMNS),
            "Task": box(env.task_size, dtype=np.float16),
            "ActionTargets": _by_head(lambda options: spaces.Box(0, 1, (options,), np.int8)),
        }
    )


class ParallelEnv(pettingzoo.ParallelEnv):
    """Actions apply in the order of the agents' ids, whatever the order of the dict."""

    metadata: ClassVar[dict[str, Any]] = {"name": "neural-mmo", "render_modes": []}
    render_mode = None

    def __init__(self, curriculum: str | Path, engine: Engine, seed: int | None, env: Mapping[str, Any]) -> None:
        if engine not in get_args(Engine):
            raise UserError(f"There is no engine {engine!r}. {suggest(engine, get_args(Engine))}")
        rules, self._vectors = rules_and_vectors(curriculum, env)
        settings, self._names = rules.env, [task.name for task in rules.tasks]
        self._worlds = make_worlds(rules, 1, engine, "serial")
        self._observation_space, self._action_space = _observation_space(settings), _by_head(spaces.Discrete)
        self._first_seed = seed
        self.possible_agents = list(range(1, settings.num_agents + 1))
        self.agents: list[int] = []

    def observation_space(self, agent: int) -> spaces.Dict:
        return self._observation_space

    def action_space(self, agent: int) -> spaces.Dict:
        return self._action_space

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None, map_id: int | None = None
    ) -> tuple[ByAgent, ByAgent]:
        seed = self._first_seed if seed is None else int(seed)
        start = Start(seed, (options or {}).get("map_id") or map_id)
        frame = self._worlds.step(np.resize(NO_ACTIONS, (len(self.agents), NUM_HEADS)), {0: start})
        self._first_seed = None
        views = self._observe(frame)
        return views, {agent: {"task": self._names[task]} for agent, task in frame.agents[["id", "task"]].tolist()}

    def step(self, actions: Mapping[int, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise UserError("No episode is under way. Call reset() first.")
        chosen = np.array([from_nmmo_action(actions.get(agent, {})) for agent in self.agents])
        frame = self._worlds.step(chosen, {})
        views, infos = self._observe(frame), {}
        for agent, task, reward, progress in frame.agents[["id", "task", "task_reward", "progress"]].tolist():
            name = self._names[task]
            result = {"task_spec": name, "reward": reward, "progress": progress, "completed": progress >= 1}
            infos[agent] = {"task": {name: result}}
        rewards, terminated, truncated = (
            dict(zip(views, values.tolist(), strict=True))
            for values in (frame.reward, frame.agents["died"], frame.agents["cut_off"])
        )
        return views, rewards, terminated, truncated, infos

    def close(self) -> None:
        self._worlds.close()

    def _observe(self, frame: Frame) -> ByAgent:
        self.agents = frame.agents["id"][~frame.ended].tolist()
        return dict(zip(frame.agents["id"].tolist(), observations(frame, self._vectors), strict=True))
