"""The one loop: worlds -> frame -> players -> actions -> worlds."""

import functools
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.tensors import CPU, nonzero_rows
from nmmo_sim.actions import LEFT_OUT, NUM_HEADS
from nmmo_sim.frame import Frame
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import EpisodeStart, Worlds


class Player(Protocol):
    def act(self, frame: TensorFrame) -> Any:
        """A decision for every agent of the frame, with `actions` [agents, heads], or one wider with tokens."""


class Seating(Protocol):
    """Who plays where, and what each world plays next."""

    owners: np.ndarray  # [worlds, seats]: a key of `players`

    @property
    def players(self) -> Mapping[int, Player]: ...

    def next_episode(self, world: int) -> EpisodeStart | None:
        """Called when a world is free, so that its owners may change. None leaves it idle."""

    def take_seats(self, begun: np.ndarray) -> None:
        """Called with the WORLD_INFO_DTYPE records of episodes that have just begun, whose games, and so teams, are now known."""


@dataclass(frozen=True)
class TickResult:
    decisions: Mapping[int, Any]  # by player, on the frame before; agents cut off there get one too, for its value
    frame: TensorFrame  # what came of them
    worlds: np.ndarray  # the frame's WORLD_INFO_DTYPE records, on the host
    player_seconds: float
    engine_seconds: float

    @functools.cached_property
    def ended(self) -> Frame:
        """On the host: the worlds, and the agents that died or were cut off, without what they see."""
        agents = self.frame.agents.take(nonzero_rows(self.frame.ended))
        return replace(Frame.zeros(), agents=agents.numpy(), worlds=self.worlds)


def _decide(frame: TensorFrame, seats: Seating) -> tuple[dict[int, Any], Tensor]:
    actions = torch.full((len(frame), NUM_HEADS + 1), LEFT_OUT, dtype=torch.int32, device=frame.device)
    living, players, decisions = ~frame.agents["died"], seats.players, {}
    owners = torch.from_numpy(seats.owners).to(frame.device).take(frame.seats) if len(players) > 1 else None
    for key in sorted(players):
        if len(rows := nonzero_rows(living if owners is None else living & (owners == key))):
            decisions[key] = players[key].act(frame.select(rows))
            chosen = torch.as_tensor(decisions[key].actions).to(actions)
            actions[:, : chosen.shape[1]].index_copy_(0, rows, chosen)
    return decisions, actions.index_select(0, nonzero_rows(~frame.ended))


def play(
    worlds: Worlds,
    seats: Seating,
    restored: Frame | TensorFrame | None = None,
    restart: bool = False,
    sim_device: torch.device = CPU,
) -> Iterator[TickResult]:
    """Play until every world is idle, with frames on `sim_device`. `restored` worlds go on, unless they are to `restart`.

    Nothing is decided on a frame until the next tick is asked for, so weights may change in between.
    """
    frame = TensorFrame.zeros(sim_device) if restored is None else TensorFrame.of(restored, sim_device)
    summaries = frame.worlds.numpy()
    while True:
        began, free = time.perf_counter(), np.ones(len(seats.owners), bool)
        if restart:
            decisions: dict[int, Any] = {}
            actions, restart = torch.zeros(int((~frame.ended).sum()), NUM_HEADS, dtype=torch.int32), False
        else:
            decisions, actions = _decide(frame, seats)
            free[summaries["world"][~summaries["over"]]] = False
        decided = time.perf_counter()
        starts = {world: start for world in np.flatnonzero(free).tolist() if (start := seats.next_episode(world))}
        frame = TensorFrame.of(
            worlds.step(actions if worlds.takes_tensors else actions.cpu().numpy(), starts), sim_device
        )
        if not len(summaries := frame.worlds.numpy()):
            return
        if starts:
            seats.take_seats(summaries[summaries["tick"] == 0])
        yield TickResult(decisions, frame, summaries, decided - began, time.perf_counter() - decided)
