"""The one loop: worlds -> frame -> players -> actions -> worlds."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.worlds import Start, Worlds


class Player(Protocol):
    def act(self, frame: Frame) -> Any:
        """A decision for every agent of the frame, with `actions` [agents, heads]."""


class Seats(Protocol):
    """Who plays where, and what each world plays next."""

    owners: np.ndarray  # [worlds, MAX_AGENTS]: a key of `players`

    @property
    def players(self) -> Mapping[int, Player]: ...

    def next_episode(self, world: int) -> Start | None:
        """Called when a world is free, which is the only time to change its owners. None leaves it idle."""


@dataclass(frozen=True)
class Tick:
    decisions: Mapping[int, Any]  # by player, on the frame before; agents cut off there get one too, for its value
    frame: Frame  # what came of them
    player_seconds: float
    engine_seconds: float


def _decide(frame: Frame, seats: Seats) -> tuple[dict[int, Any], np.ndarray]:
    actions = np.zeros((len(frame), NUM_HEADS), np.int32)
    living = np.flatnonzero(~frame.agents["died"])
    owners = seats.owners.ravel()[frame.seats[living]]
    decisions = {}
    for owner in np.unique(owners).tolist():
        rows = living[owners == owner]
        decisions[owner] = seats.players[owner].act(frame.select(rows))
        actions[rows] = decisions[owner].actions
    return decisions, actions[~frame.ended]


def play(worlds: Worlds, seats: Seats, frame: Frame | None = None, restart: bool = False) -> Iterator[Tick]:
    """Play until every world is idle. `frame` continues from restored worlds, unless they are to `restart`.

    Nothing is decided on a frame until the next tick is asked for, so weights may change in between.
    """
    decisions: dict[int, Any] = {}
    everywhere = range(len(seats.owners))
    while True:
        began = time.perf_counter()
        if frame is None or restart:
            waiting = 0 if frame is None else np.count_nonzero(~frame.ended)
            actions, running, restart = np.zeros((waiting, NUM_HEADS), np.int32), set(), False
        else:
            decisions, actions = _decide(frame, seats)
            running = set(frame.worlds["world"][~frame.worlds["over"]].tolist())
        decided = time.perf_counter()
        starts = {world: start for world in everywhere if world not in running and (start := seats.next_episode(world))}
        frame = worlds.step(actions, starts)
        if not len(frame.worlds):
            return
        yield Tick(decisions, frame, decided - began, time.perf_counter() - decided)
