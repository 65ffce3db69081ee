"""nmmo's packets, cut down to what the viewer shows. viewer.js reads these same lists."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from evaluation.replay_files import Metadata, Packet, metadata_path, read_metadata, read_replay
from nmmo_common.errors import UserError
from nmmo_sim.game import Material, Skill
from nmmo_sim.picture import NPC_COLOURS, POLICY_COLOURS, TILE_COLOURS

Scene = dict[str, Any]

_SKILLS = [skill.name.lower() for skill in Skill]
_WORN = ("hat", "top", "bottom", "held", "ammunition")
_LARGEST_MAP = 1056


def _target(entity: Packet) -> int:
    return int(entity["history"].get("attack", {}).get("target", 0))


def _inventory(player: Packet) -> list[list[Any]]:
    worn = [player["inventory"]["equipment"][slot] for slot in _WORN if slot in player["inventory"]["equipment"]]
    items = []
    for item in player["inventory"]["items"]:
        if equipped := item in worn:
            worn.remove(item)  # of two alike, only one is
        items.append([str(item["item"]), int(item["level"]), int(item["quantity"]), int(equipped)])
    return items


class Scenes:
    """Turns the packets of one game, in order, into a setting and a scene for each tick."""

    def __init__(self, tiles: Any, metadata: Metadata | None, title: str) -> None:
        self._tiles, self._metadata, self._title = np.array(tiles, int), metadata, title
        side = len(self._tiles)
        if (
            self._tiles.shape != (side, side)
            or not 0 < side <= _LARGEST_MAP
            or not np.isin(self._tiles, list(Material)).all()
        ):
            raise ValueError("not a map")
        self._tick = self._progress_read = 0
        self._details: dict[str, Any] = {}

    def setting(self, first: Packet) -> Scene:
        agents = {}
        for key, player in first["player"].items():
            name, facts = str(player["base"]["name"]), self._metadata and self._metadata.agents.get(int(key))
            policy = facts.policy if facts else re.sub(rf"_?{int(key)}$", "", name)
            agents[int(key)] = {"name": name, "policy": policy, "task": facts.task if facts else None}
        return {
            "title": self._title,
            "map": ["".join(f"{tile:x}" for tile in row) for row in self._tiles.tolist()],
            "border": min(max(int(first["border"]), 0), len(self._tiles) // 2 - 1),
            "policies": sorted({agent["policy"] for agent in agents.values()}),
            "agents": agents,
            "skills": _SKILLS,
            "materials": [material.name.lower().replace("foilage", "foliage") for material in Material],
            "colours": {"tiles": [*TILE_COLOURS.values()], "npcs": [*NPC_COLOURS.values()], "policies": POLICY_COLOURS},
        }

    def scene(self, packet: Packet) -> Scene:
        """Agents and NPCs are flat lists of 8 and 6 numbers each. `details` and `progress` hold only what changed."""
        agents, npcs, details, side = [], [], {}, len(self._tiles)
        for key, player in packet["player"].items():
            needs = [player["resource"][need]["val"] for need in ("health", "food", "water")]
            agents += [
                key,
                player["base"]["r"],
                player["base"]["c"],
                *needs,
                player["metrics"]["Gold"],
                _target(player),
            ]
            detail = [[int(player["skills"][skill]["level"]) for skill in _SKILLS], _inventory(player)]
            if detail != self._details.get(key):
                details[int(key)] = self._details[key] = detail
        for key, npc in packet["npc"].items():
            base = npc["base"]
            npcs += [key, base["r"], base["c"], -base["population"], npc["resource"]["health"]["val"], _target(npc)]
        changes, progress = self._metadata.progress if self._metadata else [], {}
        while self._progress_read < len(changes) and changes[self._progress_read][0] <= self._tick:
            _, agent, progress[agent] = changes[self._progress_read]
            self._progress_read += 1
        self._tick += 1
        return {
            "agents": list(map(int, agents)),
            "npcs": list(map(int, npcs)),
            "harvested": [int(row) * side + int(col) for row, col in packet["resource"]],
            "details": details,
            "progress": progress,
        }


def scenes_of_replay(path: Path) -> Iterator[Scene]:
    """The setting, and then each tick."""
    content, beside = read_replay(path), metadata_path(path)
    try:
        scenes = Scenes(next(content), read_metadata(beside) if beside.is_file() else None, path.name)
        for tick, packet in enumerate(content):
            if not tick:
                yield scenes.setting(packet)
            yield scenes.scene(packet)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise UserError(f"{path} is not a replay of this game: {type(error).__name__}: {str(error)[:80]}.") from error
