"""A native world as the packets of nmmo's replays, which its web client reads."""

from collections import Counter
from typing import Any

import numpy as np

from nmmo_sim.game import (
    FULL,
    ITEM_GROUPS,
    LEVEL_COLUMN,
    MAP_SIDE,
    MAX_LEVEL,
    EntityColumn,
    Item,
    ItemColumn,
    NpcType,
    Skill,
)
from nmmo_sim.native.layout import NO_FOG
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.padded import SAFE, from_edge, is_safe
from nmmo_sim.worlds import Overview

Packet = dict[str, Any]

_NAMES = {
    NpcType.IMMORTAL: "Neural",
    NpcType.PLAYER: "Neural",
    NpcType.PASSIVE: "Passive",
    NpcType.NEUTRAL: "Neutral",
    NpcType.AGGRESSIVE: "Hostile",
}
_COLOURS = dict(zip(NpcType, ("#00ff00", "#00ff00", "#ffff00", "#ff00ff", "#bb0000"), strict=True))
_WOOD, _BRONZE = "#784d1d", "#db4508"
_WORN_AS = {item: item.name.lower() for item in ITEM_GROUPS["armor"]} | dict.fromkeys(ITEM_GROUPS["ammo"], "ammunition")
_WORN_AS |= dict.fromkeys(ITEM_GROUPS["weapon"] + ITEM_GROUPS["tool"], "held")
_ITEM_FIELDS = [(c.name.lower(), int(c)) for c in ItemColumn if ItemColumn.LEVEL <= c <= ItemColumn.RESOURCE_RESTORE]
_GEAR_TOTALS = [c.name.lower() for c in ItemColumn if ItemColumn.MELEE_ATTACK <= c <= ItemColumn.MAGE_DEFENSE]
_SKILLS = [(skill.name.lower(), int(LEVEL_COLUMN[skill])) for skill in Skill]
_STYLES = [skill.name.title() for skill in Skill]
_ITEM_NAMES = {int(item): item.name.title() for item in Item}
_COLUMNS = [column.name.lower() for column in EntityColumn]


def _item(row: list[int]) -> Packet:
    kind = row[ItemColumn.TYPE_ID]
    colour = {"color": _WOOD if row[ItemColumn.LEVEL] < MAX_LEVEL else _BRONZE} if kind < Item.RATION else {}
    return colour | {"item": _ITEM_NAMES[kind]} | {name: row[column] for name, column in _ITEM_FIELDS}


def _inventory(items: list[Packet], worn: dict[str, Packet]) -> Packet:
    totals = {name: sum(item[name] for item in worn.values()) for name in _GEAR_TOTALS}
    return {"items": items, "equipment": worn | {"item_level": sum(item["level"] for item in worn.values())} | totals}


_NOTHING = _inventory([], {})


class NativeCamera:
    """Of the first world. `packet` is to be called on every tick of an episode, since it keeps running totals."""

    def __init__(self, worlds: NativeWorlds) -> None:
        self._world = worlds.state[0]
        self._dealt, self._taken, self._kills = Counter[int](), Counter[int](), Counter[int]()
        self._attacks: dict[int, Packet] = {}

    def overview(self) -> Overview:
        w = self._world
        slots = np.concatenate([w["npcs"][: w["num_npcs"]], w["living"][: w["num_living"]]])
        tiles, fog = w["tiles"].reshape(MAP_SIDE, MAP_SIDE).copy(), None
        if w["rules"]["DEATH_FOG_ONSET"] != NO_FOG:
            rows, cols = np.indices(tiles.shape)
            fog = w["fog"].round().astype(np.int16)[from_edge(rows, cols)]
            fog[is_safe(rows, cols, 2 * w["rules"]["DEATH_FOG_FINAL_SIZE"] + 1)] = SAFE
        return Overview(tiles, w["entities"]["columns"][slots], fog, int(w["holder"]))

    def _count_blows(self) -> None:
        w, self._attacks = self._world, {}
        if not w["tick"]:
            for totals in (self._dealt, self._taken, self._kills):
                totals.clear()
        for attacker, victim, style, damage, fatal in w["blows"][: w["num_blows"]].tolist():
            self._taken[victim] += damage
            if attacker:  # or else it was the fog
                self._dealt[attacker] += damage
                self._kills[attacker] += fatal
                self._attacks[attacker] = {"target": victim, "style": _STYLES[style]}

    def _entity(self, row: list[int], inventory: Packet) -> Packet:
        of = dict(zip(_COLUMNS, row, strict=True))
        who, kind = of["id"], of["npc_type"]
        skills: Packet = {
            name: {"exp": row[at + 1], "level": row[at]} for name, at in _SKILLS[: 3 if who < 0 else None]
        }
        history = {"damage": of["damage"], "timeAlive": of["time_alive"]}
        history |= {"damage_inflicted": self._dealt[who], "damage_received": self._taken[who]}
        base = {"r": of["row"], "c": of["col"], "name": f"{_NAMES[NpcType(kind)]}{who}"}
        base |= {"level": max(of["melee_level"], of["range_level"], of["mage_level"]), "item_level": of["item_level"]}
        needs = ("health",) if who < 0 else ("health", "food", "water")
        packet = {
            "status": {"freeze": 0},
            "history": history | ({"attack": self._attacks[who]} if who in self._attacks else {}) | {"actions": {}},
            "inventory": inventory,
            "alive": of["health"] > 0,
            "base": base | {"color": _COLOURS[NpcType(kind)], "population": -kind, "self": 1},
            "resource": {need: {"val": of[need], "max": FULL} for need in needs},
            "skills": skills | {"level": max(skill["level"] for skill in skills.values())},
        }
        if who > 0:
            packet["skills"] |= {name: {"exp": 1, "level": 1} for name in ("food", "water")}  # type: ignore[operator]
            metrics = {"PlayerDefeats": self._kills[who], "TimeAlive": of["time_alive"], "Gold": of["gold"]}
            packet |= {"entID": who, "metrics": metrics | {"DamageTaken": self._taken[who]}}
        return packet

    def _players(self) -> dict[int, Packet]:
        w, packets = self._world, {}
        slots, all_items, players = w["present"][: w["num_present"]], w["items"]["columns"], w["players"]
        carried, counts = players["carried"], players["num_carried"]
        for slot, row in zip(slots.tolist(), w["entities"]["columns"][slots].tolist(), strict=True):
            alive = row[EntityColumn.HEALTH] > 0
            held = (
                all_items[carried[slot, : counts[slot]]]
                if alive
                else w["left_behind"][slot, : w["num_left_behind"][slot]]
            )
            items = [(item, _item(item)) for item in held.tolist()]
            worn = {_WORN_AS[item[ItemColumn.TYPE_ID]]: shown for item, shown in items if item[ItemColumn.EQUIPPED]}
            packets[slot + 1] = self._entity(row, _inventory([shown for _, shown in items], worn))
        return packets

    def _npcs(self) -> dict[int, Packet]:
        w = self._world
        rows = w["entities"]["columns"][w["npcs"][: w["num_npcs"]]]
        if w["tick"]:  # nmmo takes its picture before it replaces the dead
            rows = np.concatenate([rows[rows[:, EntityColumn.TIME_ALIVE] > 0], w["fallen"][: w["num_fallen"]]])
        return {row[EntityColumn.ID]: self._entity(row, _NOTHING) for row in rows.tolist()}

    def _market(self) -> Packet:
        w, listings = self._world, dict[str, list[list[int]]]()
        for row in w["items"]["columns"][w["market"][: w["num_listed"]]].tolist():
            listings.setdefault(f"{_ITEM_NAMES[row[ItemColumn.TYPE_ID]]}_{row[ItemColumn.LEVEL]}", []).append(row)
        market = {}
        for name, rows in listings.items():
            prices, supply = (
                [row[ItemColumn.LISTED_PRICE] for row in rows],
                sum(row[ItemColumn.QUANTITY] for row in rows),
            )
            most, least = max(prices), min(prices)
            market[name] = {"max_price": most, "min_price": least, "price": (most + least) / 2, "supply": supply}
        return market

    def packet(self) -> Packet:
        self._count_blows()
        w, onset = self._world, int(self._world["rules"]["DEATH_FOG_ONSET"])
        return {
            "border": int(w["game"]["border"]),
            "size": MAP_SIDE,
            "resource": np.transpose(np.divmod(w["regrowing"][: w["num_regrowing"]], MAP_SIDE)).tolist(),
            "player": self._players(),
            "npc": self._npcs(),
            "market": self._market(),
            "config": {
                "PLAYER_DEATH_FOG": None if onset == NO_FOG else onset,
                "PLAYER_DEATH_FOG_FINAL_SIZE": int(w["rules"]["DEATH_FOG_FINAL_SIZE"]),
                "PLAYER_DEATH_FOG_SPEED": float(w["rules"]["DEATH_FOG_SPEED"]),
            },
        }
