"""A native world as the packets of nmmo's replays, which its web client reads.

A full game is half a gigabyte of JSON. So packets are written as text, and parts that seldom change are cached.
"""

import functools
import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nmmo_sim.game import (
    ITEM_GROUPS,
    MAP_MIDDLE,
    MAP_SIDE,
    MAX_AGENTS,
    DeathCause,
    EntityColumn,
    Event,
    Item,
    ItemColumn,
    NpcType,
    Skill,
)
from nmmo_sim.games import GAMES
from nmmo_sim.games.definition import NMMO_GAMES, Teams
from nmmo_sim.native.state.layout import NO_FOG
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.padded import SAFE, distance_from_edge, is_safe
from nmmo_sim.worlds import WorldOverview

_NPC_NAMES = {NpcType.PASSIVE: "Passive", NpcType.NEUTRAL: "Neutral", NpcType.AGGRESSIVE: "Hostile"}
_COLOURS = ("#00ff00", "#ffff00", "#ff00ff", "#bb0000")  # by NpcType
_LOOKS = [f'"color":"{colour}","population":{-kind},"self":1' for kind, colour in enumerate(_COLOURS)]
_BLACK, _WOOD, _BRONZE = "#000000", "#784d1d", "#db4508"
_WORN_AS = {int(item): item.name.lower() for item in ITEM_GROUPS["armor"]}
_WORN_AS |= dict.fromkeys(ITEM_GROUPS["ammo"], "ammunition")
_WORN_AS |= dict.fromkeys(ITEM_GROUPS["weapon"] + ITEM_GROUPS["tool"], "held")
_ITEM_FIELDS = [(c.name.lower(), int(c)) for c in ItemColumn if ItemColumn.LEVEL <= c <= ItemColumn.RESOURCE_RESTORE]
_GEAR_TOTALS = [("item_level", int(ItemColumn.LEVEL))]
_GEAR_TOTALS += [(name, column) for name, column in _ITEM_FIELDS if name.endswith(("_attack", "_defense"))]
_NOT_SHOWN = [ItemColumn.ID, ItemColumn.OWNER_ID, ItemColumn.LISTED_PRICE]
_KIND, _EQUIPPED_BYTE = int(ItemColumn.TYPE_ID), 2 * ItemColumn.EQUIPPED
_SKILLS = [*(skill.name.lower() for skill in Skill), "food", "water"]
_STYLES = [skill.name.title() for skill in Skill]
_ITEM_NAMES = {int(item): item.name.title() for item in Item}
_TEAMS = {game.nmmo_class: game.teams for game in GAMES.values()}
_PLACE = [EntityColumn.ROW, EntityColumn.COL]
_FIRST_SKILL = int(EntityColumn.MELEE_LEVEL)
_PLAIN_COLUMNS = [column.name.lower() for column in EntityColumn if column < _FIRST_SKILL]
_ENTITY = (
    ',"$id":{"status":{"freeze":$freeze},"history":{"damage":$damage,"timeAlive":$time_alive,'
    '"damage_inflicted":$dealt,"damage_received":$taken$attack,"actions":{}},"inventory":$inventory,"alive":$alive,'
    '"base":{"r":$row,"c":$col,"name":$name,"level":$level,"item_level":$item_level,$looks},'
    '"resource":{"health":{"val":$health,"max":$most}'
)
_NPC = _ENTITY + '},"skills":$skills}'
_AGENT = _ENTITY + (
    ',"food":{"val":$food,"max":$full},"water":{"val":$water,"max":$full}},"skills":$skills,"entID":$id,'
    '"metrics":{"PlayerDefeats":$kills,"TimeAlive":$time_alive,"Gold":$gold,"DamageTaken":$taken}}'
)
_cached = functools.lru_cache(4096)
_dumps = json.JSONEncoder(separators=(",", ":")).encode


@functools.cache
def _places() -> np.ndarray:
    return np.array([f"[{row},{col}]" for row in range(MAP_SIDE) for col in range(MAP_SIDE)], object)


@functools.cache
def _numerals() -> np.ndarray:
    """The text of each int16. Negative numbers index it from the end."""
    return np.array([*map(str, range(2**15)), *map(str, range(-(2**15), 0))], object)


def _fill(template: str, columns: Mapping[str, Sequence[str]]) -> list[str]:
    """Pieces of text: the template for each entity, with each `$name` taken from that column, less the first comma."""
    parts = re.split(r"\$(\w+)", template)
    if pieces := parts * len(columns["id"]):
        for place in range(1, len(parts), 2):
            pieces[place :: len(parts)] = columns[parts[place]]
        pieces[0] = pieces[0].removeprefix(",")
    return pieces


def _as_bytes(rows: np.ndarray) -> list[Any]:
    """Each row, of the last axis, as a key for the caches."""
    return np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[-1]}")[..., 0].tolist()


def _numbers(row: bytes) -> list[int]:
    return np.frombuffer(row, np.int16).tolist()


@_cached
def _item(key: bytes) -> str:
    row = _numbers(key)
    kind, level = row[ItemColumn.TYPE_ID], row[ItemColumn.LEVEL]
    colour = {"color": _BRONZE if level >= 10 else _WOOD if level else _BLACK} if kind < Item.RATION else {}
    return _dumps(colour | {"item": _ITEM_NAMES[kind]} | {name: row[column] for name, column in _ITEM_FIELDS})


@_cached
def _equipment(*worn: bytes) -> str:
    rows = list(map(_numbers, worn))
    slots = [f'"{_WORN_AS[row[_KIND]]}":{_item(key)}' for key, row in zip(worn, rows, strict=True)]
    return ",".join(slots + [f'"{name}":{sum([row[column] for row in rows])}' for name, column in _GEAR_TOTALS])


@_cached
def _inventory(*items: bytes) -> str:
    worn = sorted([key for key in items if key[_EQUIPPED_BYTE]])
    return f'{{"items":[{",".join(map(_item, items))}],"equipment":{{{_equipment(*worn)}}}}}'


@_cached
def _skill(name: str, level: int, exp: int) -> str:
    return f'"{name}":{{"exp":{exp},"level":{level}}}'


@_cached
def _skills(key: bytes, basic: int | None) -> str:
    """Only agents have `basic`, the level of eating and drinking."""
    numbers = _numbers(key)
    numbers = numbers[:6] if basic is None else numbers + [basic] * 4
    skills = ",".join(map(_skill, _SKILLS, numbers[::2], numbers[1::2]))
    return f'{{{skills},"level":{max(numbers[::2])}}}'


def _agent_name(game: np.void, who: int) -> str:
    """nmmo counts teams from 0, but from 1 in the games that always have eight."""
    if not (teams := _TEAMS[NMMO_GAMES[game["number"]]]):
        return f"Neural{who}"
    team = min((who - 1) // game["team_size"], game["num_teams"] - 1)
    return f"Team{team + (teams == Teams.EIGHT):02d}_{'leader' if who == team * game['team_size'] + 1 else who}"


def _soldier_name(rally: int) -> str:
    """nmmo numbers them by the place on the ring that they march to. Those that make for the middle are 5 too."""
    row, col = (place - MAP_MIDDLE for place in divmod(rally, MAP_SIDE))
    return f"NPC{round(math.atan2(col, row) / (math.pi / 4)) % 8 + 1 if row or col else 5}"


class NativeCamera:
    """Of the first world. A packet is to be taken on every tick of an episode, since it keeps running totals.

    nmmo takes its picture before the game's own update, which replaces dead NPCs, revives agents and kills a dead
    king's team. The world is seen here after that, so those three are undone.
    """

    def __init__(self, worlds: NativeWorlds) -> None:
        self._world = worlds.state[0]
        self._dealt, self._taken, self._kills = Counter[int](), Counter[int](), Counter[int]()
        self._attacks: dict[int, str] = {}
        self._names: dict[int, str] = {}  # the agents', in JSON
        self._soldiers: dict[int, str] = {}  # their names, which are needed after their slots have been freed
        self._before = self._world["entities"]["columns"][:MAX_AGENTS].copy()

    def overview(self) -> WorldOverview:
        w = self._world
        slots = np.concatenate([w["npcs"][: w["num_npcs"]], w["living"][: w["num_living"]]])
        tiles, fog = w["tiles"].reshape(MAP_SIDE, MAP_SIDE).copy(), None
        if w["rules"]["DEATH_FOG_ONSET"] != NO_FOG:
            rows, cols = np.indices(tiles.shape)
            fog = w["fog"].round().astype(np.int16)[distance_from_edge(rows, cols)]
            fog[is_safe(rows, cols, 2 * w["rules"]["DEATH_FOG_FINAL_SIZE"] + 1)] = SAFE
        return WorldOverview(tiles, w["entities"]["columns"][slots], fog, int(w["holder"]))

    def _blows(self) -> list[tuple[int, ...]]:
        return self._world["blows"][: self._world["num_blows"]].tolist()

    def _count_blows(self) -> None:
        self._attacks, damages = {}, self._world["entities"]["damage"]
        for attacker, victim, style, damage, fatal in self._blows():
            if victim < 0 or (
                damages[victim - 1] and (attacker or self._before[victim - 1, EntityColumn.NPC_TYPE] == 0)
            ):
                self._taken[victim] += damage  # or else it was immortal, which ends between the fog and the attacks
            if attacker:  # or else it was the fog
                self._dealt[attacker] += damage
                self._kills[attacker] += fatal
                self._attacks[attacker] = f',"attack":{{"target":{victim},"style":"{_STYLES[style]}"}}'

    def _events_of(self, slot: int) -> np.ndarray:
        events = self._world["events"][: self._world["num_events"]]
        return events[events["entity"] == slot + 1]

    def _undo_revival(self, slot: int, row: np.ndarray) -> None:
        """It died where it stood, and it ate and drank on that tick unless the fog came first."""
        rules, before, events = self._world["rules"], self._before[slot], self._events_of(slot)["event"]
        row[_PLACE], row[[EntityColumn.HEALTH, EntityColumn.FREEZE]] = before[_PLACE], 0
        full, has_upkeep = rules["RESOURCE_BASE"], self._world["players"]["cause"][slot] != DeathCause.FOG
        for need, event in ((EntityColumn.FOOD, Event.EAT_FOOD), (EntityColumn.WATER, Event.DRINK_WATER)):
            left = max(before[need] - rules["RESOURCE_DEPLETION_RATE"] * has_upkeep, 0)
            row[need] = min(left + int(full * rules["RESOURCE_HARVEST_RESTORE_FRACTION"]) * (event in events), full)

    def _health_before_its_king_died(self, slot: int) -> int:
        rules, events = self._world["rules"], self._events_of(slot)
        blows = [(attacker, damage) for attacker, victim, _, damage, _ in self._blows() if victim == slot + 1]
        potions = events["level"][(events["event"] == Event.CONSUME_ITEM) & (events["type"] == Item.POTION)]
        changes = [-damage for attacker, damage in blows if not attacker]
        changes += [rules["PLAYER_HEALTH_INCREMENT"], self._world["players"]["health_restore"][slot]]
        changes += [*(50 + 5 * potions), *(-damage for attacker, damage in blows if attacker)]
        health = int(self._before[slot, EntityColumn.HEALTH])
        for change in changes:
            health = min(health + int(change), int(rules["PLAYER_BASE_HEALTH"]))
        return health

    def _entities(self, template: str, rows: np.ndarray, names: list[str], inventories: list[str]) -> list[str]:
        """All agents, or all NPCs, a column at a time. `names` are in JSON."""
        rules, ids, numerals = self._world["rules"], rows[:, EntityColumn.ID].tolist(), _numerals()
        most, full = int(rules["PLAYER_BASE_HEALTH"]), int(rules["RESOURCE_BASE"] * rules["RESOURCE_SYSTEM_ENABLED"])
        basic = int(rules["PROGRESSION_BASE_LEVEL"] * rules["PROGRESSION_SYSTEM_ENABLED"])
        are_agents, skills = template is _AGENT, rows[:, _FIRST_SKILL:]
        columns = dict(zip(_PLAIN_COLUMNS, numerals[rows[:, :_FIRST_SKILL].T].tolist(), strict=True))
        if not full:
            columns["food"] = columns["water"] = ["0"] * len(ids)
        for name, totals in (("dealt", self._dealt), ("taken", self._taken), ("kills", self._kills)):
            columns[name] = [str(totals[who]) if who in totals else "0" for who in ids]
        columns |= {
            "name": names,
            "inventory": inventories,
            "attack": [self._attacks.get(who, "") for who in ids],
            "alive": ["true" if health else "false" for health in rows[:, EntityColumn.HEALTH].tolist()],
            "looks": [_LOOKS[0 if are_agents else kind] for kind in rows[:, EntityColumn.NPC_TYPE].tolist()],
            "skills": [_skills(key, basic if are_agents else None) for key in _as_bytes(skills)],
            "level": numerals[skills[:, :6:2].max(axis=1)].tolist(),  # the best of the three styles of combat
            "most": [str(most)] * len(ids),
            "full": [str(full)] * len(ids),
        }
        return _fill(template, columns)

    def _players(self) -> list[str]:
        w, players = self._world, self._world["players"]
        slots = w["present"][: w["num_present"]]
        rows, causes = w["entities"]["columns"][slots], players["cause"][slots]
        held, counts = w["items"]["columns"][players["carried"][slots]], players["num_carried"][slots]
        for place in np.flatnonzero(causes):
            slot = slots[place]
            held[place], counts[place] = w["left_behind"][slot], w["num_left_behind"][slot]
            if players["revived"][slot]:
                self._undo_revival(slot, rows[place])
            elif causes[place] == DeathCause.KING_DIED:
                rows[place, EntityColumn.HEALTH] = self._health_before_its_king_died(slot)
        called = [self._names[who] for who in (slots + 1).tolist()]
        held[..., _NOT_SHOWN] = 0  # so that items which look alike share their text
        inventories = [_inventory(*keys[:count]) for keys, count in zip(_as_bytes(held), counts.tolist(), strict=True)]
        return self._entities(_AGENT, rows, called, inventories)

    def _npcs(self) -> list[str]:
        w, entities = self._world, self._world["entities"]
        slots = w["npcs"][: w["num_npcs"]]
        rows = entities["columns"][slots]
        for slot in slots[entities["is_soldier"][slots] & (rows[:, EntityColumn.TIME_ALIVE] == 0)]:
            self._soldiers[int(entities["id"][slot])] = _soldier_name(int(entities["rally"][slot]))
        if w["tick"]:
            rows = np.concatenate([rows[rows[:, EntityColumn.TIME_ALIVE] > 0], w["fallen"][: w["num_fallen"]]])
        called = [f'"{self._soldiers.get(who) or _NPC_NAMES[kind]}{who}"' for who, kind in rows[:, :2].tolist()]
        return self._entities(_NPC, rows, called, [_inventory()] * len(rows))

    def _listed(self) -> np.ndarray:
        w, items = self._world, self._world["items"]
        listed, present = [items["columns"][w["market"][: w["num_listed"]]]], w["present"][: w["num_present"]]
        for slot in present[w["players"]["cause"][present] == DeathCause.KING_DIED]:
            rows = w["left_behind"][slot, : w["num_left_behind"][slot]]
            is_fresh = (
                w["tick"] - items["listed_tick"][rows[:, ItemColumn.ID]] <= w["rules"]["EXCHANGE_LISTING_DURATION"]
            )
            listed.append(rows[is_fresh & (rows[:, ItemColumn.LISTED_PRICE] > 0)])
        return np.concatenate(listed)

    def _market(self) -> str:
        offers: dict[tuple[int, int], tuple[int, int, int]] = {}
        columns = [ItemColumn.TYPE_ID, ItemColumn.LEVEL, ItemColumn.LISTED_PRICE, ItemColumn.QUANTITY]
        for kind, level, price, quantity in self._listed()[:, columns].tolist():
            most, least, supply = offers.get((kind, level), (price, price, 0))
            offers[kind, level] = max(most, price), min(least, price), supply + quantity
        entries = (
            f'"{_ITEM_NAMES[kind]}_{level}":'
            f'{{"max_price":{most},"min_price":{least},"price":{(most + least) / 2},"supply":{supply}}}'
            for (kind, level), (most, least, supply) in offers.items()
        )
        return f"{{{','.join(entries)}}}"

    def packet_json(self, names: Mapping[int, str]) -> str:
        """`names` are for agents that are not to have nmmo's own, by id."""
        w, rules = self._world, self._world["rules"]
        if not w["tick"]:
            for kept in (self._dealt, self._taken, self._kills, self._soldiers):
                kept.clear()
            ids = range(1, rules["PLAYER_N"] + 1)
            self._names = {who: _dumps(names.get(who) or _agent_name(w["game"], who)) for who in ids}
        self._count_blows()
        fog = {
            "PLAYER_DEATH_FOG": None if rules["DEATH_FOG_ONSET"] == NO_FOG else int(rules["DEATH_FOG_ONSET"]),
            "PLAYER_DEATH_FOG_FINAL_SIZE": int(rules["DEATH_FOG_FINAL_SIZE"]),
            "PLAYER_DEATH_FOG_SPEED": float(rules["DEATH_FOG_SPEED"]),
        }
        harvested = ",".join(_places()[w["regrowing"][: w["num_regrowing"]]].tolist())
        start = f'{{"border":{w["game"]["border"]},"size":{MAP_SIDE},"resource":[{harvested}],"player":{{'
        end = f'}},"market":{self._market()},"config":{_dumps(fog)}}}'
        text = "".join([start, *self._players(), '},"npc":{', *self._npcs(), end])
        self._before = w["entities"]["columns"][:MAX_AGENTS].copy()
        return text

    def packet(self) -> dict[str, Any]:
        return json.loads(self.packet_json({}))
