"""The `Frame`: all that the agents of many worlds may see on one tick, as six flat arrays.

nmmo pads each agent's observation to a fixed size. A frame instead stores each entity and item once, and gives each
agent spans of those rows. A span is a pair of fields, such as `inventory_start` and `inventory_count`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.actions import MASK_BYTES, ActionMask
from nmmo_sim.game import (
    AGENT_CAPACITY,
    ENTITY_COLUMNS,
    ITEM_COLUMNS,
    MAX_AGENTS,
    VIEW_SIDE,
    VIEW_TILES,
    EntityColumn,
    Event,
)

# One agent on one tick.
AGENT_DTYPE = np.dtype(
    [
        # The agent's task, which is still evaluated on the tick of its death.
        ("task_reward", "f8"),  # the change in progress, or 0 while the agent is frozen
        ("progress", "f8"),
        ("max_progress", "f8"),
        ("outcome", "f8"),  # when a game is decided: the winning score, or -1 for the others
        ("task", "i4"),  # an index of WorldConfig.tasks
        ("reward_ticks", "i4"),  # ticks so far with a nonzero task reward
        # Who the agent is, and when.
        ("world", "i4"),
        ("id", "i4"),
        ("tick", "i4"),
        # Spans of Frame.seen and Frame.items. They are empty for an agent that died.
        ("seen_start", "i4"),
        ("seen_count", "i4"),
        ("inventory_start", "i4"),
        ("inventory_count", "i4"),
        ("market_start", "i4"),
        ("market_count", "i4"),
        ("heard_start", "i4"),  # of Frame.seen too: the living of its team, if the Communication system is on
        ("heard_count", "i4"),
        # Counters for rewards and statistics.
        ("damage_inflicted", "i4"),
        ("health_restore", "i2"),  # this tick's change in health from food and water
        ("defense", "i2"),  # melee + range + mage defense of what is equipped
        ("exploration", "i2"),  # furthest progress towards the centre
        ("new_events", "i2"),  # this tick's events of a kind, type and level new to it, or in ALWAYS_NEW_EVENTS
        ("killer", "i2"),  # the killer's id, if the agent was just killed
        # The agent's game. A team is `team_size` consecutive ids. Without teams, each agent is a team of one.
        ("team", "i2"),  # counted from 0
        ("leader", "i2"),  # the team's first id
        ("team_size", "i2"),
        ("game", "i2"),  # an index of NMMO_GAMES
        ("level", "i2"),  # the level of difficulty
        ("systems", "i2"),  # a bit for each System that is on
        ("map_size", "i2"),
        ("extra_seats", "i2"),  # how many seats each world has beyond MAX_AGENTS
        # The fog, if it is shown: `padded.fog_in_view` spreads these over the tiles.
        ("safe_side", "i2"),  # the side of the square in the middle that the fog never reaches
        ("fog", "i2", (VIEW_SIDE,)),  # from 7 tiles nearer the map's edge than the agent to 7 further in
        # What the agent sees and may do.
        ("state", "i2", (ENTITY_COLUMNS,)),  # the agent's own entity row, also at death
        ("tiles", "u1", (VIEW_TILES,)),  # the Material of each tile in view, row by row
        ("masks", "u1", (MASK_BYTES,)),  # a packed ActionMask
        ("mark", "u1"),  # a CentreMark
        # How its life begins and ends.
        ("cause", "u1"),  # a DeathCause, if it just died or was revived
        ("born", "?"),  # this is its first frame
        ("died", "?"),  # this is its last frame, and it is dead
        ("cut_off", "?"),  # this is its last frame because the episode ended, and it is alive
        ("revived", "?"),  # it died and came back on this tick, so it plays on
        ("decided", "?"),  # the episode ended with winners on this tick
    ],
    align=True,
)

# One row of nmmo's event log.
EVENT_DTYPE = np.dtype(
    [
        ("world", "i4"),
        ("entity", "i2"),  # the id of the agent or NPC whose event it is
        ("event", "i2"),  # an Event, on which the meanings of the other fields depend
        ("type", "i2"),
        ("level", "i2"),
        ("number", "i2"),
        ("gold", "i2"),
        ("target", "i2"),
    ],
    align=True,
)

# One world on one tick.
WORLD_INFO_DTYPE = np.dtype(
    [
        ("score", "f8"),  # the winning score
        ("world", "i4"),
        ("tick", "i4"),
        ("map_id", "i4"),
        ("setup", "i4"),  # the index of its game in the mix
        ("level", "i4"),  # the level of difficulty
        ("winners", "u1", (AGENT_CAPACITY // 8,)),  # a bit for each agent: see `winners_of`
        ("over", "?"),  # the episode ended on this tick
        ("lost", "?"),  # it ended for a reason outside the game: its worker failed, or it was abandoned
    ],
    align=True,
)

# What an agent hears of each teammate, wherever that is.
HEARD_COLUMNS = [EntityColumn.ID, EntityColumn.ROW, EntityColumn.COL, EntityColumn.MESSAGE]

# These count towards `new_events` every time that they happen.
ALWAYS_NEW_EVENTS = (Event.PLAYER_KILL, Event.EARN_GOLD)


def _zero_records(count: int, dtype: np.dtype) -> np.ndarray:
    # np.zeros would first go through every field, which takes five times as long.
    return np.frombuffer(bytearray(count * dtype.itemsize), dtype)


def _concatenate_records(parts: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    # They are joined as raw bytes, because NumPy joins records field by field, which is many times slower.
    raw = np.dtype((np.void, dtype.itemsize))
    return np.concatenate([part.view(raw) for part in parts]).view(dtype)


def expand_spans(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return three arrays with an entry for each element of some spans: its span, its offset in that, and its index.

    Example:
        The starts [10, 20] and the counts [2, 1] give the spans [0, 0, 1], the offsets [0, 1, 0] and the indices
        [10, 11, 20].
    """
    span = np.repeat(np.arange(len(counts)), counts)
    elements_before = np.cumsum(counts) - counts
    offset = np.arange(len(span)) - elements_before[span]
    return span, offset, starts[span] + offset


class FrameArrays(NamedTuple):
    """A frame's six arrays or tensors as a tuple, which is a form that kernels can take."""

    agents: Any
    entities: Any
    seen: Any
    items: Any
    events: Any
    worlds: Any


@dataclass(frozen=True)
class Frame:
    """All that the agents of many worlds may see on one tick.

    It holds the living agents and those whose lives just ended, ordered by world and then by id. The agents that are
    not `born` are those that acted on the previous frame, in the same order. `len(frame)` is the number of agents.

    Attributes:
        agents: An `AGENT_DTYPE` record for each agent.
        entities: int16 [rows, EntityColumn]. Each entity that someone sees is here once.
        seen: int32 indices of `entities`. Each agent has a span of them.
        items: int16 [rows, ItemColumn]. Each world has its market here, and then its inventories.
        events: This tick's `EVENT_DTYPE` records, in the order in which they happened.
        worlds: A `WORLD_INFO_DTYPE` record for each world that is in play.

    Example:
        Find the health of the agents that are to act:

            acting = frame.select(~frame.ended)
            health = acting.agents["state"][:, EntityColumn.HEALTH]
    """

    agents: np.ndarray
    entities: np.ndarray
    seen: np.ndarray
    items: np.ndarray
    events: np.ndarray
    worlds: np.ndarray

    @classmethod
    def zeros(
        cls, agents: int = 0, entities: int = 0, seen: int = 0, items: int = 0, events: int = 0, worlds: int = 0
    ) -> "Frame":
        """Return a frame of zeros, with the given number of rows in each array."""
        return cls(
            agents=_zero_records(agents, AGENT_DTYPE),
            entities=np.zeros((entities, ENTITY_COLUMNS), np.int16),
            seen=np.zeros(seen, np.int32),
            items=np.zeros((items, ITEM_COLUMNS), np.int16),
            events=_zero_records(events, EVENT_DTYPE),
            worlds=_zero_records(worlds, WORLD_INFO_DTYPE),
        )

    @classmethod
    def join(cls, frames: Sequence["Frame"]) -> "Frame":
        """Return some frames end to end as one, with their spans and indices shifted to match."""
        if not frames:
            return cls.zeros()
        sizes = np.array([(len(f.agents), len(f.entities), len(f.seen), len(f.items)) for f in frames])
        agent_counts, _, seen_counts, _ = sizes.T
        first_rows = np.cumsum(sizes, axis=0) - sizes
        _, first_entity, first_seen, first_item = first_rows.T.astype(np.int32)

        agents = _concatenate_records([f.agents for f in frames], AGENT_DTYPE)
        for field in ("seen_start", "heard_start"):
            agents[field] += np.repeat(first_seen, agent_counts)
        for field in ("inventory_start", "market_start"):
            agents[field] += np.repeat(first_item, agent_counts)
        return cls(
            agents=agents,
            entities=np.concatenate([f.entities for f in frames]),
            seen=np.concatenate([f.seen for f in frames]) + np.repeat(first_entity, seen_counts),
            items=np.concatenate([f.items for f in frames]),
            events=_concatenate_records([f.events for f in frames], EVENT_DTYPE),
            worlds=_concatenate_records([f.worlds for f in frames], WORLD_INFO_DTYPE),
        )

    def __len__(self) -> int:
        return len(self.agents)

    @property
    def arrays(self) -> FrameArrays:
        """The six arrays as a tuple, for a kernel."""
        return FrameArrays(self.agents, self.entities, self.seen, self.items, self.events, self.worlds)

    def select(self, rows: np.ndarray) -> "Frame":
        """Return a frame of some of the agents. Their records are copied, and the other arrays are shared.

        Args:
            rows: Indices of `agents`, or booleans of shape [agents].
        """
        indices = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, agents=self.agents.take(indices))

    @property
    def ended(self) -> np.ndarray:
        """Booleans [agents]: whether this is the agent's last frame, because it died or its episode ended."""
        return self.agents["died"] | self.agents["cut_off"]

    @property
    def finished(self) -> np.ndarray:
        """Booleans [agents]: whether the agent's life ended and counts, which it does not in a lost episode."""
        lost_worlds = self.worlds["world"][self.worlds["lost"]]
        if len(lost_worlds) == 0:
            return self.ended
        return self.ended & ~np.isin(self.agents["world"], lost_worlds)

    @property
    def seats(self) -> np.ndarray:
        """int64 [agents]: a number for each agent that stays the same from tick to tick."""
        return seat_of(self.agents["world"], self.agents["id"], self.agents["extra_seats"])

    @property
    def reward(self) -> np.ndarray:
        """float64 [agents]: nmmo's reward, which is the change in the task's progress, or -1 on a death."""
        just_died = self.agents["died"] | self.agents["revived"]
        return np.where(just_died, -1.0, self.agents["task_reward"])

    def legal(self) -> ActionMask:
        """Return the options that each agent may take. The mask is a copy, so changing it leaves the frame as it is."""
        return ActionMask.unpack(self.agents["masks"])

    def in_view(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return every sighting of an entity by an agent.

        Returns:
            The index of the agent that sees [sightings], the option by which it can point at the entity [sightings],
                and the entity's row [sightings, EntityColumn].

        Example:
            Count the NPCs that each agent sees:

                agent, _, entity = frame.in_view()
                num_npcs = np.bincount(agent[entity[:, EntityColumn.ID] < 0], minlength=len(frame))
        """
        agent, option, index = expand_spans(self.agents["seen_start"], self.agents["seen_count"])
        return agent, option, self.entities[self.seen[index]]

    def heard(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return every row of the agents' Communication observations.

        Returns:
            The index of the agent that hears [rows], the row's number in that agent's observation [rows], and what it
                hears of the teammate [rows, HEARD_COLUMNS].
        """
        agent, row, index = expand_spans(self.agents["heard_start"], self.agents["heard_count"])
        return agent, row, self.entities[:, HEARD_COLUMNS][self.seen[index]]


def seat_of(world: np.ndarray, agent_id: np.ndarray, extra_seats: np.ndarray | int = 0) -> np.ndarray:
    """Return the seats of some agents, from their worlds and ids."""
    seats_per_world = MAX_AGENTS + extra_seats
    return world.astype(np.int64) * seats_per_world + agent_id - 1


def winners_of(worlds: np.ndarray | np.void) -> np.ndarray:
    """Return who won in each world, as booleans [worlds, AGENT_CAPACITY] by id - 1. A team's dead win with it."""
    return np.unpackbits(worlds["winners"], axis=-1, bitorder="little").view(bool)
