"""The camera of the nmmo engine, which gives nmmo's own replay packets."""

import json
from collections.abc import Mapping
from typing import Any

from nmmo_sim.reference.frames import read_overview
from nmmo_sim.reference.package import replay_helper
from nmmo_sim.reference.worlds import NmmoWorlds
from nmmo_sim.worlds import WorldOverview


class NmmoCamera:
    """A `Camera` on the first of some nmmo worlds."""

    def __init__(self, worlds: NmmoWorlds) -> None:
        first_world = next(iter(worlds.worlds.values()))
        self._realm = first_world.env.realm
        self._replay_helper: Any = None

    def overview(self) -> WorldOverview:
        return read_overview(self._realm)

    def packet_json(self, names: Mapping[int, str]) -> str:
        if self._realm.tick == 0:
            # From here on, nmmo has the helper take a packet in the middle of each step.
            self._replay_helper = self._realm.record_replay(replay_helper.FileReplayHelper())
            self._replay_helper.reset()
        packet = self._replay_helper.packets.pop()
        for agent in names.keys() & packet["player"]:
            packet["player"][agent]["base"]["name"] = names[agent]
        return json.dumps(packet, separators=(",", ":"), check_circular=False, default=lambda number: number.item())

    def packet(self) -> dict[str, Any]:
        return json.loads(self.packet_json({}))
