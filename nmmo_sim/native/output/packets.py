"""A camera on a native world, which gives the packets of nmmo's replays: one picture of the world for each tick."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_sim.game import (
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
from nmmo_sim.native.output import packet_text
from nmmo_sim.native.output.overview import overview_of
from nmmo_sim.native.state.layout import NO_FOG
from nmmo_sim.native.systems.combat import FOG_ID
from nmmo_sim.native.systems.items import BASE_RESTORE, RESTORE_PER_LEVEL
from nmmo_sim.native.worlds import NativeWorlds
from nmmo_sim.worlds import WorldOverview

_NPC_NAMES = {NpcType.PASSIVE: "Passive", NpcType.NEUTRAL: "Neutral", NpcType.AGGRESSIVE: "Hostile"}
_STYLE_NAMES = [skill.name.title() for skill in Skill]
# A game that is added later may share a class, and must not change how that class numbers its teams.
_TEAMS_OF_CLASS = {game.nmmo_class: game.teams for game in reversed(GAMES.values())}
_POSITION_COLUMNS = [EntityColumn.ROW, EntityColumn.COL]
_NUM_RING_TILES = 8


def _agent_name(game: np.void, agent_id: int) -> str:
    """Return nmmo's name for an agent, such as "Neural7", "Team02_leader" or "Team02_19"."""
    if not game["for_teams"]:
        return f"Neural{agent_id}"
    team = min((agent_id - 1) // game["team_size"], game["num_teams"] - 1)
    is_leader = agent_id == team * game["team_size"] + 1
    # nmmo counts teams from 0, but from 1 in the games that always have eight.
    team_number = team + 1 if _TEAMS_OF_CLASS[NMMO_GAMES[game["number"]]] == Teams.EIGHT else team
    return f"Team{team_number:02d}_{'leader' if is_leader else agent_id}"


def _soldier_name(rally: int) -> str:
    """Return nmmo's name for a soldier, less its id. It is numbered by the tile of the ring that it marches to."""
    row, col = divmod(rally, MAP_SIDE)
    if row == col == MAP_MIDDLE:
        return "NPC5"  # Those that march to the middle share this number.
    angle = math.atan2(col - MAP_MIDDLE, row - MAP_MIDDLE)
    ring_index = round(angle / (2 * math.pi / _NUM_RING_TILES)) % _NUM_RING_TILES
    return f"NPC{ring_index + 1}"


class NativeCamera:
    """A `Camera` on the first of some native worlds.

    Take a packet on every tick of an episode or on none, because the camera keeps running totals.

    nmmo takes its picture before the game's own update, which replaces dead NPCs, revives agents and kills a dead
    king's team. This camera sees the world after that update, so it undoes those three things.
    """

    def __init__(self, worlds: NativeWorlds) -> None:
        self._world = worlds.state[0]
        self._previous_agent_rows = self._agent_rows()
        # All of these are by id.
        self._damage_dealt = Counter[int]()
        self._damage_taken = Counter[int]()
        self._kills = Counter[int]()
        self._attack_texts: dict[int, str] = {}  # of this tick
        self._agent_names: dict[int, str] = {}  # in JSON
        self._soldier_names: dict[int, str] = {}  # These are still needed after a soldier's slot has been freed.

    def overview(self) -> WorldOverview:
        return overview_of(self._world)

    def packet(self) -> dict[str, Any]:
        return json.loads(self.packet_json({}))

    def packet_json(self, names: Mapping[int, str]) -> str:
        """Return this tick's packet as JSON. `names` are for the agents that are not to have nmmo's own, by id."""
        world = self._world
        if world["tick"] == 0:
            self._begin_episode(names)
        self._count_blows()

        depleted_tiles = packet_text.tiles_text(world["regrowing"][: world["num_regrowing"]])
        pieces = [
            f'{{"border":{world["game"]["border"]},"size":{MAP_SIDE},"resource":{depleted_tiles},"player":{{',
            *self._agent_pieces(),
            '},"npc":{',
            *self._npc_pieces(),
            f'}},"market":{packet_text.market_text(self._listed_items())},"config":{self._fog_text()}}}',
        ]
        self._previous_agent_rows = self._agent_rows()
        return "".join(pieces)

    def _agent_rows(self) -> np.ndarray:
        return self._world["entities"]["columns"][:MAX_AGENTS].copy()

    def _blows(self) -> list[tuple[int, ...]]:
        """Return this tick's blows in order, each as (attacker, victim, style, damage, fatal)."""
        return self._world["blows"][: self._world["num_blows"]].tolist()

    def _events_of(self, slot: int) -> np.ndarray:
        events = self._world["events"][: self._world["num_events"]]
        return events[events["entity"] == slot + 1]

    def _begin_episode(self, names: Mapping[int, str]) -> None:
        self._damage_dealt.clear()
        self._damage_taken.clear()
        self._kills.clear()
        self._soldier_names.clear()
        self._agent_names = {}
        for agent_id in range(1, self._world["rules"]["PLAYER_N"] + 1):
            name = names.get(agent_id) or _agent_name(self._world["game"], agent_id)
            self._agent_names[agent_id] = packet_text.compact_json(name)

    def _count_blows(self) -> None:
        """Add this tick's blows to the running totals, and write the text of each attack."""
        last_damage = self._world["entities"]["damage"]
        was_mortal = self._previous_agent_rows[:, EntityColumn.NPC_TYPE] == NpcType.PLAYER
        self._attack_texts = {}
        for attacker, victim, style, damage, fatal in self._blows():
            is_attack = attacker != FOG_ID
            # A blow to an immortal agent does nothing. Immortality ends after a tick's fog and before its attacks.
            if victim < 0 or (last_damage[victim - 1] and (is_attack or was_mortal[victim - 1])):
                self._damage_taken[victim] += damage
            if is_attack:
                self._damage_dealt[attacker] += damage
                self._kills[attacker] += fatal
                self._attack_texts[attacker] = f',"attack":{{"target":{victim},"style":"{_STYLE_NAMES[style]}"}}'

    def _undo_revival(self, slot: int, row: np.ndarray) -> None:
        """Change a revived agent's row back to what it was at its death.

        It died where it stood. It also ate and drank on that tick, unless the fog killed it first.
        """
        rules = self._world["rules"]
        previous_row = self._previous_agent_rows[slot]
        row[_POSITION_COLUMNS] = previous_row[_POSITION_COLUMNS]
        row[EntityColumn.HEALTH] = 0
        row[EntityColumn.FREEZE] = 0

        died_in_fog = self._world["players"]["cause"][slot] == DeathCause.FOG
        depletion = 0 if died_in_fog else int(rules["RESOURCE_DEPLETION_RATE"])
        full = rules["RESOURCE_BASE"]
        portion = int(full * rules["RESOURCE_HARVEST_RESTORE_FRACTION"])
        events = self._events_of(slot)["event"]
        for column, event in ((EntityColumn.FOOD, Event.EAT_FOOD), (EntityColumn.WATER, Event.DRINK_WATER)):
            amount = max(int(previous_row[column]) - depletion, 0)
            if event in events:
                amount += portion
            row[column] = min(amount, full)

    def _health_before_its_king_died(self, slot: int) -> int:
        """Return the health that an agent would have had, by going through the tick's changes to it in order."""
        rules = self._world["rules"]
        events = self._events_of(slot)
        is_potion = (events["event"] == Event.CONSUME_ITEM) & (events["type"] == Item.POTION)
        blows = [(attacker, damage) for attacker, victim, _, damage, _ in self._blows() if victim == slot + 1]
        changes = [
            *(-damage for attacker, damage in blows if attacker == FOG_ID),
            rules["PLAYER_HEALTH_INCREMENT"],
            self._world["players"]["health_restore"][slot],
            *(BASE_RESTORE + RESTORE_PER_LEVEL * events["level"][is_potion]),
            *(-damage for attacker, damage in blows if attacker != FOG_ID),
        ]
        health = int(self._previous_agent_rows[slot, EntityColumn.HEALTH])
        for change in changes:
            health = min(health + int(change), int(rules["PLAYER_BASE_HEALTH"]))
        return health

    def _columns(self, rows: np.ndarray, are_agents: bool) -> dict[str, list[str]]:
        """Return all the columns of a template for some entities, except their names and inventories."""
        ids = rows[:, EntityColumn.ID].tolist()
        columns = packet_text.entity_columns(rows, self._world["rules"], are_agents)
        for name, totals in (("dealt", self._damage_dealt), ("taken", self._damage_taken), ("kills", self._kills)):
            columns[name] = [str(totals[entity_id]) if entity_id in totals else "0" for entity_id in ids]
        columns["attack"] = [self._attack_texts.get(entity_id, "") for entity_id in ids]
        return columns

    def _agent_pieces(self) -> list[str]:
        """Return the text of the living agents and of those that died on this tick, in pieces."""
        world = self._world
        players = world["players"]
        slots = world["present"][: world["num_present"]]
        # Indexing by `slots` makes copies, so the world is not changed below.
        rows = world["entities"]["columns"][slots]
        items = world["items"]["columns"][players["carried"][slots]]
        item_counts = players["num_carried"][slots]

        death_causes = players["cause"][slots]
        for index in np.flatnonzero(death_causes):
            slot = slots[index]
            items[index] = world["left_behind"][slot]
            item_counts[index] = world["num_left_behind"][slot]
            if players["revived"][slot]:
                self._undo_revival(slot, rows[index])
            elif death_causes[index] == DeathCause.KING_DIED:
                rows[index, EntityColumn.HEALTH] = self._health_before_its_king_died(slot)

        columns = self._columns(rows, are_agents=True)
        columns["name"] = [self._agent_names[agent_id] for agent_id in (slots + 1).tolist()]
        columns["inventory"] = packet_text.inventory_texts(items, item_counts)
        return packet_text.fill_template(packet_text.AGENT_TEMPLATE, columns)

    def _npc_pieces(self) -> list[str]:
        """Return the text of the NPCs that took part in this tick, living or dead, in pieces."""
        world = self._world
        entities = world["entities"]
        slots = world["npcs"][: world["num_npcs"]]
        rows = entities["columns"][slots]
        is_new = rows[:, EntityColumn.TIME_ALIVE] == 0
        for slot in slots[is_new & entities["is_soldier"][slots]]:
            self._soldier_names[int(entities["id"][slot])] = _soldier_name(int(entities["rally"][slot]))
        if world["tick"] > 0:
            rows = np.concatenate([rows[~is_new], world["fallen"][: world["num_fallen"]]])

        columns = self._columns(rows, are_agents=False)
        columns["name"] = [
            f'"{self._soldier_names.get(npc_id) or _NPC_NAMES[npc_type]}{npc_id}"'
            for npc_id, npc_type in rows[:, [EntityColumn.ID, EntityColumn.NPC_TYPE]].tolist()
        ]
        columns["inventory"] = [packet_text.inventory_text()] * len(rows)
        return packet_text.fill_template(packet_text.NPC_TEMPLATE, columns)

    def _listed_items(self) -> np.ndarray:
        """Return the rows of the items on the market, with those that agents who died with their king had listed."""
        world = self._world
        items = world["items"]
        listed = [items["columns"][world["market"][: world["num_listed"]]]]
        present = world["present"][: world["num_present"]]
        for slot in present[world["players"]["cause"][present] == DeathCause.KING_DIED]:
            rows = world["left_behind"][slot, : world["num_left_behind"][slot]]
            ticks_listed = world["tick"] - items["listed_tick"][rows[:, ItemColumn.ID]]
            is_current = ticks_listed <= world["rules"]["EXCHANGE_LISTING_DURATION"]
            listed.append(rows[is_current & (rows[:, ItemColumn.LISTED_PRICE] > 0)])
        return np.concatenate(listed)

    def _fog_text(self) -> str:
        rules = self._world["rules"]
        onset = int(rules["DEATH_FOG_ONSET"])
        return packet_text.compact_json(
            {
                "PLAYER_DEATH_FOG": None if onset == NO_FOG else onset,
                "PLAYER_DEATH_FOG_FINAL_SIZE": int(rules["DEATH_FOG_FINAL_SIZE"]),
                "PLAYER_DEATH_FOG_SPEED": float(rules["DEATH_FOG_SPEED"]),
            }
        )
