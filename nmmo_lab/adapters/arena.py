"""The worlds behind every environment, built from keyword arguments, with an agent's rewards and action filter."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from agent_zoo.core.inputs.frame_access import SPARE_TEAMMATES
from agent_zoo.registry import find_agent
from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import OPPONENT_WEIGHTS
from curriculum_generation.curriculum import load_curriculum
from nmmo_common.errors import UserError
from nmmo_lab.adapters.checks import check_choice, warn_of_unused_keywords
from nmmo_lab.config.validation import validate
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.games.definition import Winners
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.own_games.loading import with_games_loaded
from nmmo_sim.padded import Extras
from nmmo_sim.settings import Engine, EnvSettings, HostVectorization
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import EpisodeStart, WorldConfig

NO_EPISODE_MESSAGE = "No episode is under way. Call reset() first."
NO_COPY_MESSAGE = (
    "The state of a real nmmo.Env cannot be copied. Copy it before its first reset(), or use the native engine."
)

_MAX_STORED_OPTION = 2**15  # A caller's option may be any integer, and previous actions are kept as int32.


class GameStatus(NamedTuple):
    """The state of an episode's game, under the names that `nmmo.Env.game` has.

    Attributes:
        name: The game's name, such as `"team_battle"`.
        level: The level of difficulty, or 0 in a game that has none.
        tick: The ticks played so far.
        is_over: Whether the episode has ended.
        winners: The winners' agent ids, with a winning team's dead among them, or None if nobody has won.
        winning_score: The winners' score, or 0 if nobody has won.
    """

    name: str
    level: int
    tick: int
    is_over: bool
    winners: list[int] | None
    winning_score: float


def terminated_and_truncated(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Return Gymnasium's two flags for each agent of a frame.

    A decided game has no future to bootstrap from, so it terminates everyone. Being revived ends nobody's life.
    """
    agents = frame.agents
    terminated = agents["died"] | agents["decided"]
    truncated = agents["cut_off"] & ~agents["decided"]
    return terminated, truncated


def world_config_and_vectors(
    curriculum: str | Path,
    env: Mapping[str, Any],
    allow_import: Collection[str] = (),
    early_stop: int = 0,
    reward_settings: Collection[str] = (),
) -> tuple[WorldConfig, np.ndarray]:
    """Return what an engine is built from, and the vector of each of its tasks.

    Args:
        curriculum: A task set or a task file. If the file has vectors, their width is the default `task_size`.
        env: The `env` settings, as the user gave them.
        allow_import: The modules that a task file may import.
        early_stop: An episode stops once no more than this many agents live.
        reward_settings: The names of the reward wrapper's settings that the user changed.
    """
    task_set = load_curriculum(curriculum, allow_import)
    if task_set.width:
        env = {"task_size": task_set.width, **env}
    settings = validate(EnvSettings, "env", with_games_loaded(env))
    if curriculum != "training" and not drawn_task_kinds(settings.setups):
        raise UserError(f"The curriculum has no effect in {settings.game}, which sets its own task. Leave it out.")
    _check_early_stop(early_stop, settings)
    warn_of_unused_keywords(curriculum, settings, reward_settings)

    task_set = task_set.for_games(settings)
    world_config = WorldConfig(task_set.tasks, settings, early_stop=early_stop)
    return world_config, task_set.vectors(task_set.encoder, settings.task_size)


def _check_early_stop(early_stop: int, env: EnvSettings) -> None:
    given = f"reward_settings has early_stop_agent_num {early_stop}"
    if early_stop and all(setup.game.winners != Winners.NONE for setup in env.setups):
        raise UserError(f"{given}, but {env.game} has winners, and so is played to its end. Leave it out.")
    if early_stop >= env.num_agents:
        raise UserError(f"{given}, so every episode would stop at once. Make it {env.num_agents - 1} or less.")


def _make_reward_wrapper(agent_name: str | None, changes: Mapping[str, Any]) -> RewardWrapper | None:
    """Return an agent's reward wrapper, with `changes` made to that agent's own settings. Without an agent, None."""
    if agent_name is None:
        if changes:
            raise UserError("reward_settings needs a reward_wrapper, such as 'yaofeng'.")
        return None

    agent = find_agent(agent_name)
    wrapper_class = agent.reward_wrapper
    refused = changes.keys() & {*wrapper_class.needs_observer, *OPPONENT_WEIGHTS}
    if refused:
        raise UserError(f"reward_settings has {min(refused)}, which only nmmo-lab's own trainer can pay. Leave it out.")
    # Stopping early is a trainer's choice, so it is off unless it is asked for.
    values = {**agent.overrides.get("reward_wrapper", {}), "early_stop_agent_num": 0, **changes}
    return wrapper_class(validate(wrapper_class.Settings, "reward_settings", values))


class Arena:
    """Some worlds, whose rewards and masks pass through a reward wrapper if one is named.

    It deals in frames, which each environment lays out in its own way. It can be pickled or copied on any tick.

    Args:
        num_worlds: How many worlds step together.
        curriculum: A task set or a task file.
        engine: `"native"` or `"nmmo"`.
        vectorization: Whether the worlds run in this process, in worker processes or on Ray.
        reward_wrapper: The name, folder or import path of the agent whose reward shaping and action filter apply.
        reward_settings: Changes to that wrapper's settings.
        allow_import: The modules that a task file may import.
        **env: The `env` settings, such as `game` or `num_agents`.

    Attributes:
        frame: The latest frame, or None before the first reset.
        acting: The agents of that frame who play on, and whose actions the next step takes.
        extras: What observations have beyond those of the default game.
        game_names: The name of each game of the mix.
    """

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

        # The arguments of the wrapper and of the worlds are kept, since a copy builds both anew.
        self._wrapper_arguments = (reward_wrapper, dict(reward_settings or {}))
        self._wrapper = _make_reward_wrapper(*self._wrapper_arguments)
        early_stop = self._wrapper.settings.early_stop_agent_num if self._wrapper else 0
        self.world_config, self.task_vectors = world_config_and_vectors(
            curriculum, env, allow_import, early_stop, reward_settings or ()
        )
        if self._wrapper:
            self._wrapper.set_tasks(self.task_vectors)

        self.settings = self.world_config.env
        self.extras = Extras.with_game(self.settings)
        self.task_names = [task.name for task in self.world_config.tasks]
        self.game_names = [setup.game.name for setup in self.world_config.setups]

        self._worlds_arguments = (self.world_config, num_worlds, engine, vectorization)
        self.worlds = make_worlds(*self._worlds_arguments)
        self.frame: Frame | None = None
        self.acting = Frame.zeros()
        self._previous_actions = np.zeros((num_worlds * self.settings.seats, NUM_HEADS), np.int32)

    def reset(self, starts: Mapping[int, EpisodeStart]) -> Frame:
        """Begin an episode in every world, all of which `starts` must name, and return the first frame."""
        ignored_actions = np.zeros((len(self.acting), NUM_HEADS), np.int32)
        frame = self.worlds.step(ignored_actions, starts)
        self._set_frame(frame)
        return frame

    def step(self, actions: np.ndarray, starts: Mapping[int, EpisodeStart]) -> tuple[Frame, np.ndarray]:
        """Play one tick, and return the next frame with a reward for each of its agents.

        Args:
            actions: A row for each agent of `acting`.
            starts: The worlds that begin a new episode instead.
        """
        before = self.acting
        frame = self.worlds.step(actions, starts)
        reward = frame.reward
        has_acted = ~frame.agents["born"]
        if self._wrapper and has_acted.any():
            self._previous_actions[before.seats] = actions[:, :NUM_HEADS].clip(LEFT_OUT, _MAX_STORED_OPTION)
            reward[has_acted] = self._wrapper.reward(before, frame.select(has_acted))
        self._set_frame(frame)
        return frame, reward

    def latest_frame(self) -> Frame:
        """Return the latest frame, or raise a `UserError` before the first reset."""
        if self.frame is None:
            raise UserError(NO_EPISODE_MESSAGE)
        return self.frame

    def game_statuses(self) -> list[GameStatus]:
        """Return the state of each world's game."""
        worlds = self.latest_frame().worlds
        records = worlds[["setup", "level", "tick", "over", "score"]].tolist()
        statuses = []
        for (setup, level, tick, is_over, score), has_won in zip(records, winners_of(worlds), strict=True):
            winner_ids = (np.flatnonzero(has_won) + 1).tolist()
            statuses.append(GameStatus(self.game_names[setup], level, tick, is_over, winner_ids or None, score))
        return statuses

    def _set_frame(self, frame: Frame) -> None:
        if self._wrapper:
            self._filter_actions(frame, self._wrapper)
        self.frame = frame
        self.acting = frame.select(~frame.ended)

    def _filter_actions(self, frame: Frame, wrapper: RewardWrapper) -> None:
        """Close the options that the wrapper forbids, in the frame's own masks."""
        self._previous_actions[frame.seats[frame.agents["born"]]] = 0
        is_alive = ~frame.agents["died"]
        if not is_alive.any():  # A wrapper is never given an empty frame.
            return
        living = frame.select(is_alive)
        if wrapper.settings.spare_teammates:
            SPARE_TEAMMATES(len(living), living.arrays)
        legal = living.legal()
        wrapper.restrict(living, legal, self._previous_actions[living.seats])
        legal.reopen_empty_heads()
        frame.agents["masks"][is_alive] = legal.pack()

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes, with a snapshot in place of the worlds and a state in place of the wrapper.

        Worlds hold views of their own arrays, or processes, and so cannot be copied as they are.
        """
        snapshot = None
        if self.frame is not None:
            snapshot = self.worlds.snapshot()
            if snapshot is None:
                raise UserError(NO_COPY_MESSAGE)
        wrapper_state = self._wrapper.state_dict() if self._wrapper else None
        return vars(self) | {"worlds": snapshot, "_wrapper": wrapper_state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.worlds = make_worlds(*self._worlds_arguments)
        self._wrapper = _make_reward_wrapper(*self._wrapper_arguments)

        snapshot = state["worlds"]
        if snapshot is not None and self.worlds.restore(snapshot) is None:
            raise UserError("This environment was pickled by a release whose worlds differ. Make a new one.")
        if self._wrapper:
            self._wrapper.load_state_dict(state["_wrapper"])
            self._wrapper.set_tasks(self.task_vectors)
