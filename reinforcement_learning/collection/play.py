"""The one play loop: worlds -> frame -> players -> actions -> worlds."""

import functools
import itertools
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.tensors import CPU, nonzero_rows
from nmmo_common.global_generators import seeded_generators
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import EpisodeStart, Worlds, derive_seed

_EMPTY_FRAME = Frame.zeros()


class Player(Protocol):
    """Whatever holds seats and chooses their actions, such as a policy's actor or a yardstick."""

    def act(self, frame: TensorFrame) -> Any:
        """Return a decision whose `actions` are [agents of the frame, heads], with one more column for any tokens."""


class Seating(Protocol):
    """Who plays in which seat, and what each world plays next."""

    owners: np.ndarray  # [worlds, seats of a world] the key in `players` of each seat's player

    @property
    def players(self) -> Mapping[int, Player]: ...

    def next_episode(self, world: int) -> EpisodeStart | None:
        """Return how a world that is free begins its next episode, or None to leave it idle.

        Only from now until `take_seats` may that world's owners change.
        """

    def take_seats(self, begun: np.ndarray) -> None:
        """Hand out the seats of episodes that have just begun, given their `WORLD_INFO_DTYPE` records.

        This cannot be done sooner, since the engine draws an episode's game, and the game decides the teams.
        """


@dataclass(frozen=True)
class TickResult:
    """One tick of all the worlds.

    Attributes:
        decisions: Each player's decision on the frame before, by its key. Agents that were cut off on that frame are
            in it too, because a learner needs their values, although their actions are never played.
        frame: What came of those decisions.
        worlds: The frame's `WORLD_INFO_DTYPE` records, on the host.
        player_seconds: The time that the players took.
        engine_seconds: The time that the worlds took.
    """

    decisions: Mapping[int, Any]
    frame: TensorFrame
    worlds: np.ndarray
    player_seconds: float
    engine_seconds: float

    @functools.cached_property
    def ended(self) -> Frame:
        """A frame on the host with the worlds and the agents that died or were cut off, but not what those see."""
        agents = self.frame.agents.take(nonzero_rows(self.frame.ended))
        return replace(_EMPTY_FRAME, agents=agents.numpy(), worlds=self.worlds)


def play(
    worlds: Worlds,
    seats: Seating,
    restored: Frame | TensorFrame | None = None,
    restart: bool = False,
    sim_device: torch.device = CPU,
) -> Iterator[TickResult]:
    """Play until every world is idle, and yield each tick.

    Nothing is decided on a frame until the next tick is asked for, so a player's weights may change in between.

    Args:
        worlds: The engine.
        seats: The players, and the episodes to play.
        restored: The latest frame of worlds that were restored from a snapshot, from which play goes on.
        restart: Whether the restored worlds begin new episodes instead.
        sim_device: Where the players get their frames.
    """
    frame = TensorFrame.zeros(sim_device) if restored is None else TensorFrame.of(restored, sim_device)
    world_infos = frame.worlds.numpy()
    while True:
        began = time.perf_counter()
        is_free = np.ones(len(seats.owners), bool)
        if restart:
            # The engine expects an action for each agent, although every world is about to begin again.
            decisions: dict[int, Any] = {}
            actions = torch.zeros(int((~frame.ended).sum()), NUM_HEADS, dtype=torch.int32)
            restart = False
        else:
            decisions, actions = _ask_players(frame, seats)
            is_free[world_infos["world"][~world_infos["over"]]] = False
        decided = time.perf_counter()

        starts = _next_episodes(seats, is_free)
        next_frame = worlds.step(actions if worlds.takes_tensors else actions.cpu().numpy(), starts)
        frame = TensorFrame.of(next_frame, sim_device)
        world_infos = frame.worlds.numpy()
        if not len(world_infos):
            return
        if starts:
            seats.take_seats(world_infos[world_infos["tick"] == 0])
        yield TickResult(
            decisions, frame, world_infos, player_seconds=decided - began, engine_seconds=time.perf_counter() - decided
        )


def seeded_ticks(ticks: Iterator[TickResult], seed: int) -> Iterator[TickResult]:
    """Yield the ticks of `play`. Each is played with the global generators seeded from `seed` and its number."""
    for number in itertools.count():
        with seeded_generators(derive_seed(seed, number)):
            tick = next(ticks, None)
        if tick is None:
            return
        yield tick


def _ask_players(frame: TensorFrame, seats: Seating) -> tuple[dict[int, Any], Tensor]:
    """Give each player its living agents in one batch. Return the decisions, and the actions of those that play on."""
    actions = torch.full((len(frame), NUM_HEADS + 1), LEFT_OUT, dtype=torch.int32, device=frame.device)
    is_alive = ~frame.agents["died"]
    players = seats.players
    owner = torch.from_numpy(seats.owners).to(frame.device).take(frame.seats) if len(players) > 1 else None

    decisions = {}
    for key in sorted(players):
        rows = nonzero_rows(is_alive if owner is None else is_alive & (owner == key))
        if len(rows):
            decisions[key] = players[key].act(frame.select(rows))
            chosen = torch.as_tensor(decisions[key].actions).to(actions)
            actions[:, : chosen.shape[1]].index_copy_(0, rows, chosen)
    return decisions, actions.index_select(0, nonzero_rows(~frame.ended))


def _next_episodes(seats: Seating, is_free: np.ndarray) -> dict[int, EpisodeStart]:
    """Return the start of each free world that is to play another episode."""
    starts = {world: seats.next_episode(world) for world in np.flatnonzero(is_free).tolist()}
    return {world: start for world, start in starts.items() if start}
