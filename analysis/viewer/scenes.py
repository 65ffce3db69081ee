"""Turning a replay into the stream that the viewer draws. web/game.js and stills.py read that stream.

It is a sequence of dicts that JSON can hold:

1. The setting, with all that never changes: the map, each agent's policy, team and task, and the colours.
2. A scene for each tick, from tick 0.
3. The ending, with the winners, their score and the reason that the episode ended.

The type `Scene` stands for all three. Only the setting has the key "map", and only the ending has "winners".
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from analysis.viewer.endings import ending_of
from analysis.viewer.metadata_check import MismatchError, checked_packets
from analysis.viewer.names import short_names
from analysis.viewer.packets import (
    MAX_MAP_SIDE,
    SKILLS,
    NpcPacket,
    Packet,
    PlayerPacket,
    items_of,
    levels_of,
    parse_packet,
)
from evaluation.replays.replay_files import ReplayMetadata, metadata_path, read_metadata, read_replay
from nmmo_common.errors import UserError
from nmmo_sim.colours import colours_of, nth_colour
from nmmo_sim.game import DeathCause, Event, Material
from nmmo_sim.picture import CAUSE_COLOURS, FOG_COLOUR, NPC_COLOURS, TILE_COLOURS
from nmmo_sim.tasks.words import task_in_words

Scene = dict[str, Any]

# A scene lists its agents and NPCs as flat lists of numbers, with these columns for each. web/game.js repeats them.
# `target` is whoever was struck on this tick, `freeze` the ticks left frozen, and `token` the agent's latest message.
AGENT_COLUMNS = ("id", "row", "col", "target", "health", "food", "water", "gold", "freeze", "token")
NPC_COLUMNS = ("id", "row", "col", "target", "kind")

_CAUSE_TEXTS = {
    DeathCause.NONE: "cause not recorded",
    DeathCause.AGENT: "killed by an agent",
    DeathCause.NPC: "killed by an NPC",
    DeathCause.FOG: "died in the fog",
    DeathCause.HUNGER: "died of hunger",
    DeathCause.THIRST: "died of thirst",
    DeathCause.HUNGER_AND_THIRST: "died of hunger and thirst",
    DeathCause.KING_DIED: "died with its king",
}
_SEIZE_TILE = int(Event.SEIZE_TILE)  # A plain int is quicker to compare, and every event is compared with it.
_NO_TOKEN = -1
_MAX_HARMLESS_FOG = 0.5
_MAX_FOG_DAMAGE = 2**15 - 16  # This is the largest float16 that an int16 can hold.
_MAX_ERROR_LENGTH = 80


def scenes_of_replay(path: Path) -> Iterator[Scene]:
    """Yield the setting, the scenes and the ending of a replay file, with the metadata beside it if there is any."""
    content = read_replay(path)
    beside = metadata_path(path)
    try:
        tiles = next(content)  # The packets follow the map.
        packets: Iterator[Packet] = map(parse_packet, content)
        metadata = ReplayMetadata(agents={})
        if beside.is_file():
            metadata = read_metadata(beside)
            packets = checked_packets(packets, metadata)
        yield from _scenes_of_packets(tiles, packets, metadata, path.name)
    except MismatchError as error:
        raise UserError(
            f"{beside} is not the metadata of {path}: {error}. Put the replay's own there, or move it away."
        ) from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"{type(error).__name__}: {str(error)[:_MAX_ERROR_LENGTH]}"
        raise UserError(f"{path} is not a replay of this game: {reason}.") from error


def scenes_of(tiles: Any, packets: Iterable[str | bytes], metadata: ReplayMetadata, title: str) -> Iterator[Scene]:
    """Yield a game's setting, a scene for each packet, and its ending. The metadata may grow as the packets come."""
    return _scenes_of_packets(tiles, map(parse_packet, packets), metadata, title)


def _scenes_of_packets(tiles: Any, packets: Iterable[Packet], metadata: ReplayMetadata, title: str) -> Iterator[Scene]:
    for tick, packet in enumerate(packets):
        if tick == 0:
            builder = _SceneBuilder(tiles, metadata, first_packet=packet)
            yield builder.setting(title)
        yield builder.scene(tick, packet)
    yield ending_of(metadata)


class _LogReader:
    """A reader of rows that begin with a tick, and are in order of it. In a live game, the list grows between reads."""

    def __init__(self, rows: Sequence[Sequence[Any]]) -> None:
        self._rows = rows
        self._num_read = 0

    def read_up_to(self, tick: int) -> Sequence[Sequence[Any]]:
        """Return the rows that have not been read yet, up to and including those of `tick`."""
        first = self._num_read
        while self._num_read < len(self._rows) and self._rows[self._num_read][0] <= tick:
            self._num_read += 1
        return self._rows[first : self._num_read]


class _SceneBuilder:
    """A builder of one game's scenes, which must be given the game's packets in order."""

    def __init__(self, tiles: Any, metadata: ReplayMetadata, first_packet: Packet) -> None:
        self._tiles = np.array(tiles, int)
        self._side = len(self._tiles)
        is_square = self._tiles.shape == (self._side, self._side)
        if not is_square or self._side > MAX_MAP_SIDE or not np.isin(self._tiles, list(Material)).all():
            raise ValueError("not a map")
        self._border = min(max(first_packet.border, 0), self._side // 2 - 1)
        self._metadata = metadata
        self._first_packet = first_packet

        self._progress_log = _LogReader(metadata.progress)
        self._standing_log = _LogReader(metadata.standings)
        self._event_log = _LogReader(metadata.events)
        self._death_log = _LogReader(metadata.deaths)
        self._token_log = _LogReader(metadata.tokens)

        # The fog is the same all along a square ring of tiles, and ring 0 is the array's edge. Its strength begins at 0
        # on the land's edge and is negative further in. It is float16 so that its sums round as nmmo's do.
        self._fog_by_ring = (self._border - np.arange(self._side // 2)).astype(np.float16)
        self._hill_holder = 0
        self._tokens: dict[int, int] = {}
        self._last_detailed: dict[int, PlayerPacket] = {}  # Each agent, as it was when its details were last sent.
        self._living: dict[int, PlayerPacket] = {}  # These are as of the tick before, and kept only to infer deaths.

    def setting(self, title: str) -> Scene:
        """Return all that does not change during the game."""
        fog = self._first_packet.config
        agents = self._describe_agents()
        resources = self._first_packet.player[min(agents)].resource
        policy_colours = colours_of(agent["policy"] for agent in agents.values())
        teams = sorted({agent["team"] for agent in agents.values()} - {None})
        return {
            "title": title,
            "facts": self._describe_game(),
            "map": ["".join(f"{tile:x}" for tile in row) for row in self._tiles.tolist()],  # A tile is one hex digit.
            "border": self._border,
            "hasFog": fog.onset is not None,
            "safe": fog.final_size,
            "most": {"health": resources.health.max, "food": resources.food.max, "water": resources.water.max},
            "policies": list(policy_colours),
            "shortNames": short_names(list(policy_colours)),
            "teams": teams,
            "agents": agents,
            "skills": SKILLS,
            "causes": list(_CAUSE_TEXTS.values()),
            "materials": [material.name.lower().replace("foilage", "foliage") for material in Material],
            "colours": {
                "tiles": list(TILE_COLOURS.values()),
                "npcs": list(NPC_COLOURS.values()),
                "policy": [colour.on_map for colour in policy_colours.values()],
                "team": [nth_colour(team).on_map for team in teams],
                "causes": list(CAUSE_COLOURS.values()),
                "fog": FOG_COLOUR,
            },
        }

    def _describe_game(self) -> dict[str, Any] | None:
        """Return the game's facts, if the metadata has any. Version 2 has only a summary to stand for the goal."""
        game = self._metadata.game
        if game is None:
            return None
        summary = f"{game.summary} ({game.level})." if game.level else f"{game.summary}."
        return game.model_dump() | {"goal": game.goal or summary}

    def _describe_task(self, name: str) -> str:
        game = self._metadata.game
        return "Win the game" if game and game.has_own_task else task_in_words(name)

    def _describe_agents(self) -> dict[int, dict[str, Any]]:
        """Return each agent's policy, task, team and role, by its id."""
        has_kings = bool(self._metadata.game and self._metadata.game.kings)
        teams_seen = set()
        agents = {}
        for agent, player in sorted(self._first_packet.player.items()):
            facts = self._metadata.agents.get(agent)
            policy, team = (facts.policy, facts.team) if facts else _policy_and_team_in_name(player.base.name, agent)
            agents[agent] = {
                "policy": policy,
                "task": self._describe_task(facts.task) if facts else None,
                "team": team,
                "king": has_kings and team not in teams_seen,  # A team's first agent is its king.
                # A recon watches part of the map for its team, and cannot move. Nobody else is frozen at the start.
                "recon": player.status.freeze > 0,
            }
            teams_seen.add(team)
        return agents

    def scene(self, tick: int, packet: Packet) -> Scene:
        """Return the scene of the next tick. Its `details`, `progress` and `standings` hold only what has changed.

        `standings` has a rank, a fraction and a text by the team's number, which without teams is an id less 1.
        """
        if not packet.player.keys() <= self._first_packet.player.keys():
            raise ValueError(f"an agent appears at tick {tick}")

        deaths = self._deaths(tick, packet)
        for _, agent, token in self._token_log.read_up_to(tick):
            self._tokens[agent] = token
        for _, agent, event, *_ in self._event_log.read_up_to(tick):
            if event == _SEIZE_TILE:
                self._hill_holder = agent

        return {
            "agents": self._agent_rows(packet, dead={death["agent"] for death in deaths}),
            "npcs": _npc_rows(packet),
            "harvested": [row * self._side + col for row, col in packet.resource],
            "fog": self._advance_fog(tick),
            "holder": self._hill_holder,
            "deaths": deaths,
            "details": self._changed_details(packet),
            "progress": {agent: progress for _, agent, progress in self._progress_log.read_up_to(tick)},
            "standings": {team: standing for _, team, *standing in self._standing_log.read_up_to(tick)},
        }

    def _agent_rows(self, packet: Packet, dead: set[int]) -> list[int]:
        """Return the AGENT_COLUMNS of all agents, as one flat list."""
        numbers: list[int] = []
        for agent, player in packet.player.items():
            resources = player.resource
            numbers += (
                agent,
                player.base.r,
                player.base.c,
                player.history.attack.target,
                0 if agent in dead else int(resources.health.val),
                int(resources.food.val),
                int(resources.water.val),
                player.metrics.gold,
                player.status.freeze,
                self._tokens.get(agent, _NO_TOKEN),
            )
        return numbers

    def _changed_details(self, packet: Packet) -> dict[int, list[Any]]:
        """Return the levels and items of each agent whose levels or items have changed."""
        details: dict[int, list[Any]] = {}
        for agent, player in packet.player.items():
            last = self._last_detailed.get(agent)
            if last is None or player.skills != last.skills or player.inventory != last.inventory:
                details[agent] = [levels_of(player), items_of(player)]
                self._last_detailed[agent] = player
        return details

    def _advance_fog(self, tick: int) -> list[int]:
        """Move the fog on by a tick, and return the damage on each ring of tiles that has any, from the edge inward."""
        rules = self._first_packet.config
        if rules.onset is None or tick < rules.onset:
            return []
        if tick > 0:
            self._fog_by_ring += rules.speed
        harmful = self._fog_by_ring[self._fog_by_ring > _MAX_HARMLESS_FOG]
        return harmful.clip(max=_MAX_FOG_DAMAGE).round().astype(int).tolist()

    def _deaths(self, tick: int, packet: Packet) -> list[Scene]:
        """Return the deaths of this tick, each with its tile."""
        living_before = self._living
        # nmmo's own replays, and metadata of version 1, have no `game` and record no deaths.
        deaths = self._recorded_deaths(tick) if self._metadata.game else self._inferred_deaths(packet)
        for death in deaths:
            # In nmmo's packets a dead king's team still lives, and on the next tick it is gone. Its deaths are inferred
            # only then, so their tiles come from the tick before.
            player = packet.player.get(death["agent"]) or living_before[death["agent"]]
            death["row"] = player.base.r
            death["col"] = player.base.c
        return deaths

    def _recorded_deaths(self, tick: int) -> list[Scene]:
        return [
            {"agent": agent, "cause": int(cause), "killer": killer, "revived": revived}
            for _, agent, cause, killer, revived in self._death_log.read_up_to(tick)
        ]

    def _inferred_deaths(self, packet: Packet) -> list[Scene]:
        """Return the agents that have stopped living. A packet has no causes, so each says only who struck it."""
        living = {agent: player for agent, player in packet.player.items() if player.resource.health.val > 0}
        entities: list[tuple[int, PlayerPacket | NpcPacket]] = [*packet.player.items(), *packet.npc.items()]
        deaths = []
        for agent in sorted(self._living.keys() - living.keys()):
            attackers = [entity_id for entity_id, entity in entities if entity.history.attack.target == agent]
            deaths.append({"agent": agent, "cause": int(DeathCause.NONE), "struck": attackers})
        self._living = living
        return deaths


def _npc_rows(packet: Packet) -> list[int]:
    """Return the NPC_COLUMNS of all NPCs, as one flat list."""
    numbers: list[int] = []
    for npc_id, npc in packet.npc.items():
        numbers += (npc_id, npc.base.r, npc.base.c, npc.history.attack.target, -npc.base.population)
    return numbers


def _policy_and_team_in_name(name: str, agent: int) -> tuple[str, int | None]:
    """Return an agent's policy and team, as far as nmmo's name for it tells. A name has one or the other."""
    in_team = re.fullmatch(r"Team(?P<team>\d{1,4})_(\d+|leader)", name)
    if in_team:
        return "all agents", int(in_team["team"])
    return re.sub(rf"_?{agent}$", "", name), None
