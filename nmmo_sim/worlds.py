"""The interface of every engine: `Worlds`, which are built from a `WorldConfig` and step together.

This plays one episode in each of two worlds:

    worlds = make_worlds(WorldConfig(tasks), count=2)
    frame = worlds.step(NO_ACTIONS, {0: EpisodeStart(seed=1), 1: EpisodeStart(seed=2)})
    while not frame.worlds["over"].all():
        acting = frame.select(~frame.ended)
        frame = worlds.step(choose_actions(acting), {})
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.games.setups import Setup, config_rules, drawn_task_kinds, with_game_tasks
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Task

Snapshot = dict[str, np.ndarray]  # the state of some worlds by field name, each [worlds, ...]

NO_ACTIONS = np.zeros((0, NUM_HEADS), np.int32)  # for a step on which no agent acts, such as the first


@dataclass(frozen=True)
class EpisodeStart:
    """How a world is to begin its next episode. Whatever is not given is drawn, as nmmo draws it.

    Attributes:
        seed: A new seed for the world. With None, the world carries on with its generator.
        map_id: The map, counted from 1.
        tasks: A task index for each agent, in a game that draws its tasks. A team takes its leader's.
        abandon_at: A tick at which the episode is cut off and marked `lost`, unless it is over by then. 0 is never.
        setup: The game, by its index in the mix.
    """

    seed: int | None = None
    map_id: int | None = None
    tasks: np.ndarray | None = None
    abandon_at: int = 0
    setup: int | None = None


@dataclass(frozen=True)
class WorldConfig:
    """All that an engine is built from.

    Attributes:
        tasks: A curriculum's tasks, to whose end the games' own tasks are added. Frames number tasks by this list.
        env: The `env` settings, which choose the games and their rules.
        evaluation_maps: Whether to play on the evaluation's maps instead of training's.
        early_stop: In a game without winners, an episode is cut off once this many agents or fewer live.
    """

    tasks: Sequence[Task]
    env: EnvSettings = field(default_factory=EnvSettings)
    evaluation_maps: bool = False
    early_stop: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "tasks", with_game_tasks(self.setups, self.tasks))

    @property
    def setups(self) -> list[Setup]:
        """Each game of the mix, with the settings applied."""
        return self.env.setups

    @property
    def config(self) -> dict[str, Any]:
        """The value of every rule, before any game has set its own."""
        return config_rules(self.env) | {"TERRAIN_FLIP_SEED": self.evaluation_maps} | self.env.rules

    def drawable_tasks(self, reward_to: str) -> np.ndarray:
        """Return the indices of the curriculum's tasks that are for an "agent", or for a "team"."""
        return np.flatnonzero([task.reward_to == reward_to and not task.is_game_task for task in self.tasks])

    def task_probs(self, reward_to: str) -> np.ndarray:
        """Return the probability with which each of `drawable_tasks` is drawn."""
        weights = np.array([self.tasks[index].weight for index in self.drawable_tasks(reward_to)], float)
        return weights / weights.sum()

    def require_tasks(self) -> None:
        """Raise a UserError if a game draws its tasks, and has none to draw."""
        for setup in self.setups:
            game = setup.game
            if game.goal is not None:
                continue
            if not any(self.tasks[index].weight for index in self.drawable_tasks(game.reward_to)):
                suitable_set = "team" if game.teams else "training"
                raise UserError(
                    f"The game {game.name} draws tasks with `reward_to: {game.reward_to}`, and there are none with a "
                    f"weight above 0. Choose other tasks, such as the set {suitable_set}."
                )

    def check(self, start: EpisodeStart) -> None:
        """Raise a UserError if these worlds cannot begin an episode in this way."""
        if start.seed is not None and start.seed < 0:
            raise UserError(f"The seed is {start.seed}, and should be 0 or more.")
        if start.map_id is not None and not 1 <= start.map_id <= self.env.num_maps:
            raise UserError(f"map_id is {start.map_id}, and should be from 1 to {self.env.num_maps}.")
        if start.tasks is not None:
            self._check_given_tasks(start.tasks, start.setup)

    def _check_given_tasks(self, indices: np.ndarray, setup: int | None) -> None:
        in_range = (indices >= 0) & (indices < len(self.tasks))
        if indices.shape != (self.env.num_agents,) or not in_range.all():
            raise UserError(f"Give each of the {self.env.num_agents} agents a task index below {len(self.tasks)}.")

        possible_setups = self.setups if setup is None else [self.setups[setup]]
        drawn_kinds = drawn_task_kinds(possible_setups)
        given_tasks = [self.tasks[index] for index in indices.tolist()]
        given_kinds = {task.reward_to for task in given_tasks if not task.is_game_task}
        if len(drawn_kinds) != 1 or given_kinds != drawn_kinds:
            raise UserError(
                f"Tasks can be given only where the games draw tasks of one kind, for agents or for teams, and they "
                f"must be of that kind. Leave them to be drawn in {self.env.game}."
            )


class Worlds(Protocol):
    """Many worlds that step together. Each engine implements this, and so does each wrapper around one."""

    takes_tensors: bool  # True on a GPU, where actions may be a tensor and frames are TensorFrames

    def step(self, actions: Any, starts: Mapping[int, EpisodeStart]) -> Any:
        """Advance every running world by a tick, and return the next frame.

        A world whose episode is over, or has not begun, stands idle until it is started.

        Args:
            actions: Integers [agents, heads], with a row for each of the last frame's agents that had not ended. One
                more column may hold their tokens.
            starts: The worlds that are to begin a new episode instead of advancing, by number.
        """

    def snapshot(self) -> Snapshot | None:
        """Return the state of all the worlds, or None if the engine cannot give it."""

    def restore(self, snapshot: Snapshot) -> Any:
        """Go back to a snapshot and return its frame, or return None if the snapshot does not fit these worlds."""

    def close(self) -> None:
        """Free the worlds, and end any workers that hold them."""


class WorldOverview(NamedTuple):
    """The whole of one world on one tick, as no agent sees it."""

    tiles: np.ndarray  # [MAP_SIDE, MAP_SIDE] materials
    entities: np.ndarray  # [rows, EntityColumn]: the living NPCs, then the living agents
    fog: np.ndarray | None = None  # [MAP_SIDE, MAP_SIDE] as Tile's fourth column would show it, if the game has fog
    holder: int = 0  # the id of the agent that last seized the hill


class Camera(Protocol):
    """A view of the whole of one world, for replays and pictures. Looking changes nothing in the world."""

    def overview(self) -> WorldOverview:
        """Return the world as it is on this tick."""

    def packet(self) -> dict[str, Any]:
        """Return this tick's packet of an nmmo replay. Call it on every tick of an episode, or on none."""

    def packet_json(self, names: Mapping[int, str]) -> str:
        """Return this tick's packet as JSON. Call it in place of `packet`, not as well.

        Args:
            names: Names that replace nmmo's own for some agents, by id.
        """


def check_actions(shape: Sequence[int], acting: int) -> None:
    """Raise a ValueError unless `shape` is that of the actions of `acting` agents, with or without tokens."""
    if tuple(shape) not in ((acting, NUM_HEADS), (acting, NUM_HEADS + 1)):
        raise ValueError(f"Expected actions of shape {(acting, NUM_HEADS)}, or with tokens, not {tuple(shape)}")


def no_spawn_room_error(map_id: int, size: int) -> UserError:
    """Return the error that either engine raises when a map's resources do not fit on it."""
    return UserError(
        f"Map {map_id} has too little room for its resources at env.map_size {size}. Use a larger size, or lower the "
        "rules PROGRESSION_SPAWN_CLUSTERS and PROGRESSION_SPAWN_UNIFORMS, or turn off PROFESSION_SYSTEM_ENABLED."
    )


def derive_seed(*keys: int) -> int:
    """Return a 63-bit seed that depends on all of `keys`, and is unrelated to the seed of any other keys."""
    # SeedSequence ignores trailing zeros, so the length is what tells (1,) from (1, 0).
    sequence = np.random.SeedSequence([len(keys), *keys])
    [bits] = sequence.generate_state(1, np.uint64)
    return int(bits) >> 1
