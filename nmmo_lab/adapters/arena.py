"""What the adapters share: worlds, made from keyword arguments, with an agent's rewards and action filter."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np

from agent_zoo.registry import find_agent
from agent_zoo.rewards import RewardWrapper
from curriculum_generation.curriculum import load_curriculum
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.validation import validate
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.engines import make_worlds
from nmmo_sim.frame import Frame
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.settings import Engine, EnvSettings, HostVectorization
from nmmo_sim.worlds import Rules, Start


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(f"There is no {name} {value!r}. {suggest(value, choices)}")


def rules_and_vectors(
    curriculum: str | Path, env: Mapping[str, Any], allow_import: Collection[str] = (), early_stop: int = 0
) -> tuple[Rules, np.ndarray]:
    """A task file's vectors set the default width."""
    tasks = load_curriculum(curriculum, allow_import)
    settings = validate(EnvSettings, "env", {"task_size": tasks.width, **env} if tasks.width else env)
    return Rules(tasks.tasks, settings, early_stop=early_stop), tasks.vectors(tasks.encoder, settings.task_size)


def _wrapper(name: str | None, changes: Mapping[str, Any]) -> RewardWrapper | None:
    if name is None:
        if changes:
            raise UserError("reward_settings needs a reward_wrapper, such as 'yaofeng'.")
        return None
    agent = find_agent(name)
    # Stopping early is a trainer's choice, so it is off unless asked for.
    values = {**agent.overrides.get("reward_wrapper", {}), "early_stop_agent_num": 0, **changes}
    return agent.reward_wrapper(validate(agent.reward_wrapper.Settings, "reward_settings", values))


class Arena:
    def __init__(
        self,
        num_worlds: int,
        curriculum: str | Path = "training",
        engine: Engine = "native",
        vectorization: HostVectorization = "serial",
        reward_wrapper: str | None = None,
        reward_settings: Mapping[str, Any] | None = None,
        allow_import: Collection[str] = (),
        **env: Any,
    ) -> None:
        check_choice("engine", engine, get_args(Engine))
        check_choice("vectorization", vectorization, get_args(HostVectorization))
        self._wrapper = _wrapper(reward_wrapper, reward_settings or {})
        early_stop = self._wrapper.settings.early_stop_agent_num if self._wrapper else 0
        self.rules, self.task_vectors = rules_and_vectors(curriculum, env, allow_import, early_stop)
        self.task_names = [task.name for task in self.rules.tasks]
        self.worlds = make_worlds(self.rules, num_worlds, engine, vectorization)
        self.acting = Frame.zeros()  # the agents whose actions the next step takes
        self._previous_actions = np.zeros((num_worlds * MAX_AGENTS, NUM_HEADS), np.int32)

    def begin(self, starts: Mapping[int, Start]) -> Frame:
        """`starts` names every world."""
        return self._show(self.worlds.step(np.zeros((len(self.acting), NUM_HEADS), np.int32), starts))

    def step(self, actions: np.ndarray, starts: Mapping[int, Start]) -> tuple[Frame, np.ndarray]:
        """The next frame, and a reward for each of its agents."""
        before, frame = self.acting, self.worlds.step(actions, starts)
        reward = frame.reward
        if self._wrapper:
            self._previous_actions[before.seats] = actions.clip(-1, 2**15)
            older = ~frame.agents["born"]
            reward[older] = self._wrapper.reward(before, frame.select(older))
        return self._show(frame), reward

    def _show(self, frame: Frame) -> Frame:
        if self._wrapper:
            self._previous_actions[frame.seats[frame.agents["born"]]] = 0
            living = frame.select(~frame.agents["died"])
            legal = living.legal()
            self._wrapper.restrict(living, legal, self._previous_actions[living.seats])
            legal.reopen_empty_heads()
            frame.agents["masks"][~frame.agents["died"]] = legal.pack()
        self.acting = frame.select(~frame.ended)
        return frame
