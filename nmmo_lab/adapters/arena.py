"""What the adapters share: worlds, made from keyword arguments, with an agent's rewards and action filter."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from agent_zoo.core.inputs.frame_access import SPARE_TEAMMATES
from agent_zoo.registry import find_agent
from agent_zoo.rewards import RewardWrapper
from curriculum_generation.curriculum import load_curriculum
from nmmo_common.errors import UserError
from nmmo_lab.adapters.checks import check_choice
from nmmo_lab.config.validation import validate
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.games.definition import Winners
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.padded import Extras
from nmmo_sim.settings import Engine, EnvSettings, HostVectorization
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import EpisodeStart, WorldConfig

NOT_UNDER_WAY = "No episode is under way. Call reset() first."
NO_COPY = "The state of a real nmmo.Env cannot be copied. Copy it before its first reset(), or use the native engine."


def endings(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Terminated and truncated. A decided game has no future to bootstrap from, and a revived agent has one."""
    agents = frame.agents
    return agents["died"] | agents["decided"], agents["cut_off"] & ~agents["decided"]


class GameStatus(NamedTuple):
    """An episode's game, with the names that `nmmo.Env.game` has."""

    name: str
    level: int  # of difficulty, or 0 in a game that has none
    tick: int
    is_over: bool
    winners: list[int] | None  # agent ids, with a winning team's dead
    winning_score: float


def _check_early_stop(early_stop: int, env: EnvSettings) -> None:
    given = f"reward_settings has early_stop_agent_num {early_stop}"
    if early_stop and all(setup.game.winners != Winners.NONE for setup in env.setups):
        raise UserError(f"{given}, but {env.game} has winners, and so is played to its end. Leave it out.")
    if early_stop >= env.num_agents:
        raise UserError(f"{given}, so every episode would stop at once. Make it {env.num_agents - 1} or less.")


def world_config_and_vectors(
    curriculum: str | Path, env: Mapping[str, Any], allow_import: Collection[str] = (), early_stop: int = 0
) -> tuple[WorldConfig, np.ndarray]:
    """A task file's vectors set the default width."""
    tasks = load_curriculum(curriculum, allow_import)
    settings = validate(EnvSettings, "env", {"task_size": tasks.width, **env} if tasks.width else env)
    if curriculum != "training" and not drawn_task_kinds(settings.setups):
        raise UserError(f"The curriculum has no effect in {settings.game}, which sets its own task. Leave it out.")
    _check_early_stop(early_stop, settings)
    tasks = tasks.for_games(settings)
    return WorldConfig(tasks.tasks, settings, early_stop=early_stop), tasks.vectors(tasks.encoder, settings.task_size)


def _wrapper(name: str | None, changes: Mapping[str, Any]) -> RewardWrapper | None:
    if name is None:
        if changes:
            raise UserError("reward_settings needs a reward_wrapper, such as 'yaofeng'.")
        return None
    agent = find_agent(name)
    if refused := sorted(changes.keys() & set(agent.reward_wrapper.needs_observer)):
        raise UserError(f"reward_settings has {refused[0]}, which only nmmo-lab's own trainer can pay. Leave it out.")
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
        self._wrapper_source = reward_wrapper, dict(reward_settings or {})
        self._wrapper = _wrapper(*self._wrapper_source)
        early_stop = self._wrapper.settings.early_stop_agent_num if self._wrapper else 0
        self.rules, self.task_vectors = world_config_and_vectors(curriculum, env, allow_import, early_stop)
        self._show_tasks_to_wrapper()
        self.task_names = [task.name for task in self.rules.tasks]
        self.extras, self.game_names = Extras.with_game(self.rules.env), [s.game.name for s in self.rules.setups]
        self._worlds_source = self.rules, num_worlds, engine, vectorization
        self.worlds = make_worlds(*self._worlds_source)
        self.frame: Frame | None = None  # the latest
        self.acting = Frame.zeros()  # the agents whose actions the next step takes
        self._previous_actions = np.zeros((num_worlds * self.rules.env.seats, NUM_HEADS), np.int32)

    def __getstate__(self) -> dict[str, Any]:
        """Worlds hold views of their own arrays, or processes, so a copy makes new ones and restores a snapshot."""
        snapshot = None if self.frame is None else self.worlds.snapshot()
        if self.frame is not None and snapshot is None:
            raise UserError(NO_COPY)
        return vars(self) | {"worlds": snapshot, "_wrapper": self._wrapper and self._wrapper.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.worlds, self._wrapper = make_worlds(*self._worlds_source), _wrapper(*self._wrapper_source)
        if state["worlds"] is not None and self.worlds.restore(state["worlds"]) is None:
            raise UserError("This environment was pickled by a release whose worlds differ. Make a new one.")
        if self._wrapper:
            self._wrapper.load_state_dict(state["_wrapper"])
        self._show_tasks_to_wrapper()

    def _show_tasks_to_wrapper(self) -> None:
        if self._wrapper:
            self._wrapper.set_tasks(self.task_vectors)

    def latest(self) -> Frame:
        if self.frame is None:
            raise UserError(NOT_UNDER_WAY)
        return self.frame

    def games(self) -> list[GameStatus]:
        """For each world."""
        worlds, statuses = self.latest().worlds, []
        facts = worlds[["setup", "level", "tick", "over", "score"]].tolist()
        for (setup, level, tick, over, score), won in zip(facts, winners_of(worlds), strict=True):
            winners = (np.flatnonzero(won) + 1).tolist() or None
            statuses.append(GameStatus(self.game_names[setup], level, tick, over, winners, score))
        return statuses

    def begin(self, starts: Mapping[int, EpisodeStart]) -> Frame:
        """`starts` names every world."""
        return self._show(self.worlds.step(np.zeros((len(self.acting), NUM_HEADS), np.int32), starts))

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> tuple[Frame, np.ndarray]:
        """The next frame, and a reward for each of its agents."""
        before, frame = self.acting, self.worlds.step(actions, starts)
        reward = frame.reward
        if self._wrapper:
            self._previous_actions[before.seats] = actions[:, :NUM_HEADS].clip(-1, 2**15)
            older = ~frame.agents["born"]
            reward[older] = self._wrapper.reward(before, frame.select(older))
        return self._show(frame), reward

    def _show(self, frame: Frame) -> Frame:
        if self._wrapper:
            self._previous_actions[frame.seats[frame.agents["born"]]] = 0
            living = frame.select(~frame.agents["died"])
            if self._wrapper.settings.spare_teammates:
                SPARE_TEAMMATES(len(living), living.arrays)
            legal = living.legal()
            self._wrapper.restrict(living, legal, self._previous_actions[living.seats])
            legal.reopen_empty_heads()
            frame.agents["masks"][~frame.agents["died"]] = legal.pack()
        self.frame, self.acting = frame, frame.select(~frame.ended)
        return frame
