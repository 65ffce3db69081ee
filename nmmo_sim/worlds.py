"""What every engine offers: many worlds that step together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from nmmo_common.errors import UserError
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks import Task

Snapshot = dict[str, np.ndarray]  # by field name, each [worlds, ...]

NO_ACTIONS = np.zeros((0, NUM_HEADS), np.int32)


@dataclass(frozen=True)
class Start:
    """How a world begins its next episode. What is not given is drawn, as nmmo draws it."""

    seed: int | None = None  # None carries on with the world's generator
    map_id: int | None = None  # from 1
    tasks: np.ndarray | None = None  # a task index for each agent
    abandon_at: int = 0  # a tick at which the episode is cut off and marked `lost`, unless it is over; 0 is never


@dataclass(frozen=True)
class Rules:
    """All that an engine needs to know of the game."""

    tasks: Sequence[Task]
    env: EnvSettings = field(default_factory=EnvSettings)
    evaluation_maps: bool = False
    early_stop: int = 0  # an episode is cut off once this many agents or fewer live

    def check(self, start: Start) -> None:
        if start.seed is not None and start.seed < 0:
            raise UserError(f"The seed is {start.seed}, and should be 0 or more.")
        if start.map_id is not None and not 1 <= start.map_id <= self.env.num_maps:
            raise UserError(f"map_id is {start.map_id}, and should be from 1 to {self.env.num_maps}.")
        if start.tasks is not None and (
            start.tasks.shape != (self.env.num_agents,)
            or not ((start.tasks >= 0) & (start.tasks < len(self.tasks))).all()
        ):
            raise UserError(f"Give each of the {self.env.num_agents} agents a task index below {len(self.tasks)}.")


class Worlds(Protocol):
    takes_tensors: bool  # on a GPU: actions may be a tensor, and frames are TensorFrames

    def step(self, actions: Any, starts: Mapping[int, Start]) -> Any:
        """Advance every running world by a tick, and give its frame.

        `actions` is [agents, heads], for the agents of the last frame that had not ended. Each
        world in `starts` begins a new episode instead. A world whose episode is over, or has not
        begun, stands idle until it is started.
        """

    def snapshot(self) -> Snapshot | None:
        """The state of all the worlds, or None if the engine cannot give it."""

    def restore(self, snapshot: Snapshot) -> Any:
        """Go back to a snapshot and give its frame, or None if it does not fit this engine."""

    def close(self) -> None: ...


class Overview(NamedTuple):
    tiles: np.ndarray  # [160, 160] materials
    entities: np.ndarray  # [rows, EntityColumn]: the living NPCs, then the living agents


class Camera(Protocol):
    """Sees the whole of one world, without changing it."""

    def overview(self) -> Overview: ...

    def packet(self) -> dict[str, Any]:
        """As in nmmo's replays. It is to be called on every tick of an episode, or on none."""


def derive_seed(*keys: int) -> int:
    """A seed for each tuple of numbers, unrelated to that of any other tuple."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1, np.uint64)[0] >> np.uint64(1))
