"""A real nmmo world's own replay packets."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_sim.game import EntityColumn
from nmmo_sim.reference.package import replay_helper
from nmmo_sim.reference.worlds import NmmoWorlds
from nmmo_sim.worlds import WorldOverview


class NmmoCamera:
    """Of the first world."""

    def __init__(self, worlds: NmmoWorlds) -> None:
        self._realm = next(iter(worlds.worlds.values())).env.realm
        self._helper: Any = None

    def overview(self) -> WorldOverview:
        tiles = np.array([[tile.state.index for tile in row] for row in self._realm.map.tiles], np.uint8)
        rows = self._realm.datastore.table("Entity").where_neq(EntityColumn.ID, 0)
        rows = rows[np.argsort(rows[:, EntityColumn.ID] > 0, kind="stable")].astype(np.int16)
        fog = None if self._realm.config.DEATH_FOG_ONSET is None else self._realm.fog_map.round().astype(np.int16)
        return WorldOverview(tiles, rows, fog, next(iter(self._realm.seize_status.values()), (0, 0))[0])

    def packet_json(self, names: Mapping[int, str]) -> str:
        """`names` are for agents that are not to have nmmo's own, by id."""
        if not self._realm.tick:  # from here on nmmo calls it in the middle of each step
            self._helper = self._realm.record_replay(replay_helper.FileReplayHelper())
            self._helper.reset()
        packet = self._helper.packets.pop()
        for agent in names.keys() & packet["player"]:
            packet["player"][agent]["base"]["name"] = names[agent]
        return json.dumps(packet, separators=(",", ":"), check_circular=False, default=lambda number: number.item())

    def packet(self) -> dict[str, Any]:
        return json.loads(self.packet_json({}))
