"""A game as the viewer takes it: a setting, a scene for each tick, and an ending. game.js reads these same lists."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from analysis.viewer.packets import LARGEST_MAP, SKILLS, Packet, PlayerPacket, items_of, levels_of, parse_packet
from evaluation.replays.replay_files import ReplayMetadata, metadata_path, read_metadata, read_replay
from nmmo_common.errors import UserError
from nmmo_sim.game import DeathCause, Event, Material
from nmmo_sim.picture import CAUSE_COLOURS, FOG_COLOUR, NPC_COLOURS, POLICY_COLOURS, TILE_COLOURS

Scene = dict[str, Any]

AGENT_COLUMNS = ("id", "row", "col", "target", "health", "food", "water", "gold", "freeze", "token")
NPC_COLUMNS = ("id", "row", "col", "target", "kind")
CAUSES = {
    DeathCause.NONE: "cause not recorded",
    DeathCause.AGENT: "killed by an agent",
    DeathCause.NPC: "killed by an NPC",
    DeathCause.FOG: "died in the fog",
    DeathCause.HUNGER: "died of hunger",
    DeathCause.THIRST: "died of thirst",
    DeathCause.HUNGER_AND_THIRST: "died of hunger and thirst",
    DeathCause.KING_DIED: "died with its king",
}
_SEIZED = int(Event.SEIZE_TILE)


def _told_by_name(name: str, agent: int) -> tuple[str, int | None]:
    """An agent's policy and team. nmmo's names have one or the other."""
    if in_team := re.fullmatch(r"Team(\d{1,4})_(\d+|leader)", name):
        return "all agents", int(in_team[1])
    return re.sub(rf"_?{agent}$", "", name), None


class _Log:
    """Rows that begin with a tick, in order. In a live game the list grows between calls."""

    def __init__(self, rows: Sequence[Sequence[Any]]) -> None:
        self._rows, self._read = rows, 0

    def up_to(self, tick: int) -> Sequence[Sequence[Any]]:
        first = self._read
        while self._read < len(self._rows) and self._rows[self._read][0] <= tick:
            self._read += 1
        return self._rows[first : self._read]


class _Director:
    """Turns the packets of one game, in order, into scenes."""

    def __init__(self, tiles: Any, metadata: ReplayMetadata, first: Packet) -> None:
        self._tiles, self._metadata, self._first = np.array(tiles, int), metadata, first
        self._side = side = len(self._tiles)
        if self._tiles.shape != (side, side) or side > LARGEST_MAP or not np.isin(self._tiles, list(Material)).all():
            raise ValueError("not a map")
        self._border = min(max(first.border, 0), side // 2 - 1)
        self._logs = {name: _Log(getattr(metadata, name)) for name in ("progress", "events", "deaths", "tokens")}
        self._fog = (self._border - np.arange(side // 2)).astype(np.float16)  # by distance from the array's edge
        self._holder = 0
        self._tokens: dict[int, int] = {}
        self._shown: dict[int, PlayerPacket] = {}  # each agent, as it was when its details last changed
        self._living: dict[int, Any] = {}  # on the tick before

    def setting(self, title: str) -> Scene:
        game, agents, kings = self._metadata.game, dict[int, Any](), dict[int | None, int]()
        for agent, player in sorted(self._first.player.items()):
            facts = self._metadata.agents.get(agent)
            policy, team = (facts.policy, facts.team) if facts else _told_by_name(player.base.name, agent)
            agents[agent] = {
                "policy": policy,
                "task": facts.task if facts else None,
                "team": team,
                "king": bool(game and game.kings) and kings.setdefault(team, agent) == agent,
                "recon": player.status.freeze > 0,  # nobody else is frozen at the start
            }
        needs = self._first.player[min(agents)].resource
        return {
            "title": title,
            "facts": game and game.model_dump(),
            "map": ["".join(f"{tile:x}" for tile in row) for row in self._tiles.tolist()],
            "border": self._border,
            "hasFog": self._first.config.onset is not None,
            "safe": self._first.config.final_size,
            "most": {"health": needs.health.max, "food": needs.food.max, "water": needs.water.max},
            "policies": sorted({agent["policy"] for agent in agents.values()}),
            "teams": sorted({agent["team"] for agent in agents.values()} - {None}),
            "agents": agents,
            "skills": SKILLS,
            "causes": [*CAUSES.values()],
            "materials": [material.name.lower().replace("foilage", "foliage") for material in Material],
            "colours": {
                "tiles": [*TILE_COLOURS.values()],
                "npcs": [*NPC_COLOURS.values()],
                "sides": POLICY_COLOURS,
                "causes": [*CAUSE_COLOURS.values()],
                "fog": FOG_COLOUR,
            },
        }

    def _fog_at(self, tick: int) -> list[int]:
        """The damage on each ring of tiles that has any, from the array's edge inwards. nmmo adds in float16."""
        fog = self._first.config
        if fog.onset is None or tick < fog.onset:
            return []
        if tick:
            self._fog += fog.speed
        return self._fog[self._fog > 0.5].clip(max=2**15 - 16).round().astype(int).tolist()

    def _deaths(self, tick: int, packet: Packet) -> list[Scene]:
        """A packet has no causes, so without ours it says only who struck the agent on that tick."""
        if self._metadata.game:
            recorded = self._logs["deaths"].up_to(tick)
            deaths: list[Scene] = [
                {"agent": a, "cause": int(c), "killer": k, "revived": r} for _, a, c, k, r in recorded
            ]
        else:
            living = {agent: player for agent, player in packet.player.items() if player.resource.health.val > 0}
            everyone: Any = [*packet.player.items(), *packet.npc.items()]
            deaths = [
                {"agent": agent, "cause": 0, "struck": [who for who, e in everyone if e.history.attack.target == agent]}
                for agent in sorted(self._living.keys() - living.keys())
            ]
            self._living = living
        return deaths

    def scene(self, tick: int, packet: Packet) -> Scene:
        """Agents and NPCs are flat lists of their columns. `details` and `progress` hold only what changed."""
        if not packet.player.keys() <= self._first.player.keys():
            raise ValueError(f"an agent appears at tick {tick}")
        before, deaths = self._living, self._deaths(tick, packet)
        for death in deaths:  # in nmmo's packets a dead king's team still lives, and on the next tick it is gone
            place = (packet.player.get(death["agent"]) or before[death["agent"]]).base
            death |= {"row": place.r, "col": place.c}
        dead = {death["agent"] for death in deaths}
        self._tokens |= {agent: token for _, agent, token in self._logs["tokens"].up_to(tick)}
        for _, agent, event, *_ in self._logs["events"].up_to(tick):
            if event == _SEIZED:
                self._holder = agent

        agents: list[int] = []
        details = {}
        for agent, player in packet.player.items():
            needs, place = player.resource, player.base
            agents += (agent, place.r, place.c, player.history.attack.target)
            agents += (0 if agent in dead else int(needs.health.val), int(needs.food.val), int(needs.water.val))
            agents += (player.metrics.gold, player.status.freeze, self._tokens.get(agent, -1))
            shown = self._shown.get(agent)
            if not shown or player.skills != shown.skills or player.inventory != shown.inventory:
                details[agent], self._shown[agent] = [levels_of(player), items_of(player)], player
        npcs: list[int] = []
        for who, npc in packet.npc.items():
            npcs += (who, npc.base.r, npc.base.c, npc.history.attack.target, -npc.base.population)
        return {
            "agents": agents,
            "npcs": npcs,
            "harvested": [row * self._side + col for row, col in packet.resource],
            "fog": self._fog_at(tick),
            "holder": self._holder,
            "deaths": deaths,
            "details": details,
            "progress": {agent: progress for _, agent, progress in self._logs["progress"].up_to(tick)},
        }


def scenes_of(tiles: Any, packets: Iterable[str | bytes], metadata: ReplayMetadata, title: str) -> Iterator[Scene]:
    """The setting, each tick, and the ending. The metadata may grow as the packets come."""
    for tick, packet in enumerate(map(parse_packet, packets)):
        if not tick:
            director = _Director(tiles, metadata, packet)
            yield director.setting(title)
        yield director.scene(tick, packet)
    yield {"winners": metadata.winners, "score": metadata.score}


def scenes_of_replay(path: Path) -> Iterator[Scene]:
    content, beside = read_replay(path), metadata_path(path)
    try:
        metadata = read_metadata(beside) if beside.is_file() else ReplayMetadata(agents={})
        yield from scenes_of(next(content), content, metadata, path.name)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise UserError(f"{path} is not a replay of this game: {type(error).__name__}: {str(error)[:80]}.") from error
