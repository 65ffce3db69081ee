"""Checking that the metadata beside a replay is of the same episode. Only their file names tie the two together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from analysis.viewer.packets import Packet
from evaluation.replays.replay_files import ReplayMetadata
from nmmo_sim.game import MAP_MIDDLE, Event

_GO_FARTHEST = int(Event.GO_FARTHEST)


class MismatchError(Exception):
    """A replay and its metadata disagree. The message says on what."""


def checked_packets(packets: Iterable[Packet], metadata: ReplayMetadata) -> Iterator[Packet]:
    """Pass a replay's packets on, and raise a MismatchError at the first that contradicts the metadata.

    Both files tell who plays, who has died and how long the episode lasts. Two episodes may agree on all of that, so
    the agents' paths are compared too, on each tick on which the metadata says that one came nearer to the centre.
    """
    last_ticks = {death.agent: death.tick for death in metadata.deaths if not death.revived}
    advances = defaultdict(list)
    for tick, agent, event, _, _, tiles_from_edge, *_ in metadata.events:
        if event == _GO_FARTHEST:
            advances[tick].append((agent, tiles_from_edge))

    half_widths: set[int] = set()  # The tiles from the edge and those to the centre always add up to one number.
    tick = 0
    for tick, packet in enumerate(packets):
        if tick > metadata.tick:
            raise MismatchError(f"the replay goes on after tick {metadata.tick:,}")
        if tick == 0:
            _check_players(packet, metadata)
        if metadata.game:  # Version 1 records no deaths.
            expected = {agent for agent in metadata.agents if last_ticks.get(agent, tick) >= tick}
            if packet.player.keys() != expected:
                raise MismatchError(f"other agents are alive on tick {tick:,}")

        for agent, tiles_from_edge in advances.get(tick, ()):
            if agent in packet.player:
                base = packet.player[agent].base
                half_widths.add(tiles_from_edge + max(abs(base.r - MAP_MIDDLE), abs(base.c - MAP_MIDDLE)))
        if len(half_widths) > 1:
            raise MismatchError(f"the agents are in other places on tick {tick:,}")
        yield packet

    if tick < metadata.tick:
        raise MismatchError(f"the replay ends on tick {tick:,}, and not on tick {metadata.tick:,}")


def _check_players(first_packet: Packet, metadata: ReplayMetadata) -> None:
    if first_packet.player.keys() != metadata.agents.keys():
        raise MismatchError("they have other agents")
    # With several players, an agent is named after its own.
    if len({facts.policy for facts in metadata.agents.values()}) > 1:
        for agent, facts in metadata.agents.items():
            if first_packet.player[agent].base.name != f"{facts.policy}_{agent}":
                raise MismatchError(f"agent {agent} has another player")
