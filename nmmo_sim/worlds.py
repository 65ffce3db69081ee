"""What every engine offers: many worlds that step together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.games.setups import Setup, config_rules, drawn_task_kinds, with_game_tasks
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Task

Snapshot = dict[str, np.ndarray]  # by field name, each [worlds, ...]

NO_ACTIONS = np.zeros((0, NUM_HEADS), np.int32)


@dataclass(frozen=True)
class EpisodeStart:
    """How a world begins its next episode. What is not given is drawn, as nmmo draws it."""

    seed: int | None = None  # None carries on with the world's generator
    map_id: int | None = None  # from 1
    tasks: np.ndarray | None = None  # a task index for each agent, for a game that draws; a team takes its leader's
    abandon_at: int = 0  # a tick at which the episode is cut off and marked `lost`, unless it is over; 0 is never
    setup: int | None = None  # a game, by its place in the mix


@dataclass(frozen=True)
class WorldConfig:
    """All that an engine needs to know of the game. The games' own tasks are added to `tasks`."""

    tasks: Sequence[Task]
    env: EnvSettings = field(default_factory=EnvSettings)
    evaluation_maps: bool = False
    early_stop: int = 0  # in a game without winners, an episode is cut off once this many agents or fewer live

    def __post_init__(self) -> None:
        object.__setattr__(self, "tasks", with_game_tasks(self.setups, self.tasks))

    @property
    def setups(self) -> list[Setup]:
        return self.env.setups

    @property
    def config(self) -> dict[str, Any]:
        """Every rule, before any game has set its own."""
        return config_rules(self.env) | {"TERRAIN_FLIP_SEED": self.evaluation_maps} | self.env.rules

    def drawable_tasks(self, reward_to: str) -> np.ndarray:
        """The indices of the curriculum's tasks for agents, or for teams."""
        return np.flatnonzero([task.reward_to == reward_to and task.shown_as is None for task in self.tasks])

    def task_probs(self, reward_to: str) -> np.ndarray:
        """For each of `drawable_tasks`."""
        weights = np.array([self.tasks[index].weight for index in self.drawable_tasks(reward_to)], float)
        return weights / weights.sum()

    def require_tasks(self) -> None:
        for game in (setup.game for setup in self.setups if setup.game.goal is None):
            if not any(self.tasks[index].weight for index in self.drawable_tasks(game.reward_to)):
                raise UserError(
                    f"The game {game.name} draws tasks with `reward_to: {game.reward_to}`, and there are none with a "
                    f"weight above 0. Choose other tasks, such as the set {'team' if game.teams else 'training'}."
                )

    def check(self, start: EpisodeStart) -> None:
        if start.seed is not None and start.seed < 0:
            raise UserError(f"The seed is {start.seed}, and should be 0 or more.")
        if start.map_id is not None and not 1 <= start.map_id <= self.env.num_maps:
            raise UserError(f"map_id is {start.map_id}, and should be from 1 to {self.env.num_maps}.")
        if start.tasks is None:
            return
        if (
            start.tasks.shape != (self.env.num_agents,)
            or not ((start.tasks >= 0) & (start.tasks < len(self.tasks))).all()
        ):
            raise UserError(f"Give each of the {self.env.num_agents} agents a task index below {len(self.tasks)}.")
        drawn = drawn_task_kinds(self.setups if start.setup is None else [self.setups[start.setup]])
        given = {self.tasks[index].reward_to for index in start.tasks.tolist() if self.tasks[index].shown_as is None}
        if len(drawn) != 1 or given != drawn:
            raise UserError(
                f"Tasks can be given only where the games draw tasks of one kind, for agents or for teams, and they "
                f"must be of that kind. Leave them to be drawn in {self.env.game}."
            )


class Worlds(Protocol):
    takes_tensors: bool  # on a GPU: actions may be a tensor, and frames are TensorFrames

    def step(self, actions: Any, starts: Mapping[int, EpisodeStart]) -> Any:
        """Advance every running world by a tick, and give its frame.

        `actions` is [agents, heads], or one wider with tokens, for the last frame's agents that had not ended. Each
        world in `starts` begins a new episode instead. A world whose episode is over, or has not
        begun, stands idle until it is started.
        """

    def snapshot(self) -> Snapshot | None:
        """The state of all the worlds, or None if the engine cannot give it."""

    def restore(self, snapshot: Snapshot) -> Any:
        """Go back to a snapshot and give its frame, or None if it does not fit this engine."""

    def close(self) -> None: ...


class WorldOverview(NamedTuple):
    tiles: np.ndarray  # [160, 160] materials
    entities: np.ndarray  # [rows, EntityColumn]: the living NPCs, then the living agents
    fog: np.ndarray | None = None  # [160, 160] as Tile's fourth column would show it, in a game that has fog
    holder: int = 0  # the id of the agent that last seized the hill


class Camera(Protocol):
    """Sees the whole of one world, without changing it."""

    def overview(self) -> WorldOverview: ...

    def packet(self) -> dict[str, Any]:
        """As in nmmo's replays. It is to be called on every tick of an episode, or on none."""

    def packet_json(self, names: Mapping[int, str]) -> str:
        """The same as JSON, in place of `packet`. `names` are for agents that are not to have nmmo's own, by id."""


def check_actions(shape: Sequence[int], acting: int) -> None:
    if tuple(shape) not in ((acting, NUM_HEADS), (acting, NUM_HEADS + 1)):
        raise ValueError(f"Expected actions of shape {(acting, NUM_HEADS)}, or with tokens, not {tuple(shape)}")


def no_spawn_room_error(map_id: int, size: int) -> UserError:
    return UserError(
        f"Map {map_id} has too little room for its resources at env.map_size {size}. Use a larger size, or lower the "
        "rules PROGRESSION_SPAWN_CLUSTERS and PROGRESSION_SPAWN_UNIFORMS, or turn off PROFESSION_SYSTEM_ENABLED."
    )


def derive_seed(*keys: int) -> int:
    """A seed for each tuple of numbers, unrelated to that of any other tuple."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1, np.uint64)[0] >> np.uint64(1))
