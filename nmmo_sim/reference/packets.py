"""The camera of the nmmo engine, which gives nmmo's own replay packets."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_sim.game import EntityColumn
from nmmo_sim.reference.frames import hill_status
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
        realm = self._realm
        tiles = np.array([[tile.state.index for tile in row] for row in realm.map.tiles], np.uint8)
        entities = realm.datastore.table("Entity").where_neq(EntityColumn.ID, 0)
        npcs_first = np.argsort(entities[:, EntityColumn.ID] > 0, kind="stable")
        fog = None if realm.config.DEATH_FOG_ONSET is None else realm.fog_map.round().astype(np.int16)
        holder, _ = hill_status(realm)
        return WorldOverview(tiles, entities[npcs_first].astype(np.int16), fog, holder)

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
