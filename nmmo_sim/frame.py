"""A Frame: one tick of many worlds, as a few flat arrays."""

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

AGENT_DTYPE = np.dtype(
    [
        # The task. On the tick of death it is still evaluated.
        ("task_reward", "f8"),  # the change in progress, or 0 while the agent is frozen
        ("progress", "f8"),
        ("max_progress", "f8"),
        ("outcome", "f8"),  # when a game is decided: the winning score, or -1 for the others
        ("task", "i4"),
        ("reward_ticks", "i4"),  # ticks so far with a nonzero task reward
        # Who and when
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
        ("heard_start", "i4"),  # of Frame.seen too: its living team, with the Communication system
        ("heard_count", "i4"),
        # Counters for rewards and statistics
        ("damage_inflicted", "i4"),
        ("health_restore", "i2"),  # this tick's change in health from food and water
        ("defense", "i2"),  # melee + range + mage defense of what is equipped
        ("exploration", "i2"),  # furthest progress towards the centre
        ("new_events", "i2"),  # this tick's events of a kind that the agent has not had
        ("killer", "i2"),  # an id, if it was just killed
        # Its game. A team is `team_size` ids in a row, and without teams each agent is one.
        ("team", "i2"),  # counted from 0
        ("leader", "i2"),  # the first of those ids
        ("team_size", "i2"),
        ("game", "i2"),  # its place in NMMO_GAMES
        ("level", "i2"),  # of difficulty
        ("systems", "i2"),  # a bit for each System that is on
        ("map_size", "i2"),
        ("extra_seats", "i2"),  # in each world, beyond MAX_AGENTS
        # The fog, if it is shown: `padded.fog_in_view` spreads these over the tiles.
        ("safe_side", "i2"),  # of the square in the middle
        ("fog", "i2", (VIEW_SIDE,)),  # from 7 tiles nearer the map's edge than the agent to 7 further in
        ("state", "i2", (ENTITY_COLUMNS,)),  # the agent's own entity row, also at death
        ("tiles", "u1", (VIEW_TILES,)),
        ("masks", "u1", (MASK_BYTES,)),
        ("mark", "u1"),  # a Mark
        ("cause", "u1"),  # a Cause, if it just died or was revived
        ("born", "?"),
        ("died", "?"),
        ("cut_off", "?"),  # alive when the episode ended
        ("revived", "?"),  # it died and came back on this tick, so it plays on
        ("decided", "?"),  # the episode ended with winners on this tick
    ],
    align=True,
)
EVENT_DTYPE = np.dtype(
    [("world", "i4")] + [(name, "i2") for name in ("entity", "event", "type", "level", "number", "gold", "target")],
    align=True,
)
# An episode is `lost` when it is over for a reason outside the game: its worker failed, or it was abandoned.
WORLD_INFO_DTYPE = np.dtype(
    [
        ("score", "f8"),  # the winning score
        ("world", "i4"),
        ("tick", "i4"),
        ("map_id", "i4"),
        ("setup", "i4"),  # its game's place in the mix
        ("level", "i4"),
        ("winners", "u1", (AGENT_CAPACITY // 8,)),  # see `winners_of`
        ("over", "?"),
        ("lost", "?"),
    ],
    align=True,
)
# What an agent hears of its teammates
HEARD_COLUMNS = [EntityColumn.ID, EntityColumn.ROW, EntityColumn.COL, EntityColumn.MESSAGE]

# These count as new every time.
ALWAYS_NEW_EVENTS = (Event.PLAYER_KILL, Event.EARN_GOLD)


def _zeros(count: int, dtype: np.dtype) -> np.ndarray:
    # np.zeros would first go through every field, which takes five times as long.
    return np.frombuffer(bytearray(count * dtype.itemsize), dtype)


def _join(parts: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    # As raw bytes: numpy joins records field by field, which is many times slower.
    raw = np.dtype((np.void, dtype.itemsize))
    return np.concatenate([part.view(raw) for part in parts]).view(dtype)


def expand_spans(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every element of some spans: its span, its place in the span, and its flat index."""
    owner = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    return owner, place, starts[owner] + place


class FrameArrays(NamedTuple):
    """A frame in a form that kernels can take."""

    agents: Any
    entities: Any
    seen: Any
    items: Any
    events: Any
    worlds: Any


@dataclass(frozen=True)
class Frame:
    """The living agents and those that just ended, ordered by world and then by id.

    Agents that are not `born` are the previous frame's acting agents, in the same order.
    """

    agents: np.ndarray  # AGENT_DTYPE records
    entities: np.ndarray  # int16 [rows, EntityColumn]: each entity that someone sees, once
    seen: np.ndarray  # int32 indices of `entities`
    items: np.ndarray  # int16 [rows, ItemColumn]: each world's market, then its inventories
    events: np.ndarray  # EVENT_DTYPE records, in the order in which they happened
    worlds: np.ndarray  # a WORLD_INFO_DTYPE record for each world that is in play

    @classmethod
    def zeros(
        cls, agents: int = 0, entities: int = 0, seen: int = 0, items: int = 0, events: int = 0, worlds: int = 0
    ) -> "Frame":
        return cls(
            _zeros(agents, AGENT_DTYPE),
            np.zeros((entities, ENTITY_COLUMNS), np.int16),
            np.zeros(seen, np.int32),
            np.zeros((items, ITEM_COLUMNS), np.int16),
            _zeros(events, EVENT_DTYPE),
            _zeros(worlds, WORLD_INFO_DTYPE),
        )

    @classmethod
    def join(cls, frames: Sequence["Frame"]) -> "Frame":
        """The frames end to end, with their indices shifted to match."""
        if not frames:
            return cls.zeros()
        sizes = np.array([(len(f.agents), len(f.entities), len(f.seen), len(f.items)) for f in frames])
        agent_counts, _, seen_counts, _ = sizes.T
        _, first_entity, first_seen, first_item = (np.cumsum(sizes, axis=0) - sizes).T.astype(np.int32)
        agents = _join([f.agents for f in frames], AGENT_DTYPE)
        for field in ("seen_start", "heard_start"):
            agents[field] += np.repeat(first_seen, agent_counts)
        for field in ("inventory_start", "market_start"):
            agents[field] += np.repeat(first_item, agent_counts)
        return cls(
            agents,
            np.concatenate([f.entities for f in frames]),
            np.concatenate([f.seen for f in frames]) + np.repeat(first_entity, seen_counts),
            np.concatenate([f.items for f in frames]),
            _join([f.events for f in frames], EVENT_DTYPE),
            _join([f.worlds for f in frames], WORLD_INFO_DTYPE),
        )

    def __len__(self) -> int:
        return len(self.agents)

    @property
    def arrays(self) -> FrameArrays:
        return tuple.__new__(FrameArrays, vars(self).values())

    def select(self, rows: np.ndarray) -> "Frame":
        """Some of the agents, by index or by mask, as a copy. The other arrays are shared."""
        return replace(self, agents=self.agents.take(np.flatnonzero(rows) if rows.dtype == bool else rows))

    @property
    def ended(self) -> np.ndarray:
        return self.agents["died"] | self.agents["cut_off"]

    @property
    def finished(self) -> np.ndarray:
        """Ended, and not because its episode was lost, so that its life counts."""
        lost = self.worlds["world"][self.worlds["lost"]]
        return self.ended & ~np.isin(self.agents["world"], lost) if len(lost) else self.ended

    @property
    def seats(self) -> np.ndarray:
        """A number for each agent that stays the same from tick to tick."""
        return seat_of(self.agents["world"], self.agents["id"], self.agents["extra_seats"])

    @property
    def reward(self) -> np.ndarray:
        """nmmo's reward: the change in task progress, or -1 on death."""
        return np.where(self.agents["died"] | self.agents["revived"], -1.0, self.agents["task_reward"])

    def legal(self) -> ActionMask:
        return ActionMask.unpack(self.agents["masks"])

    def in_view(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For every sighting: the agent's index, the option that points at the entity, and its row."""
        agent, option, index = expand_spans(self.agents["seen_start"], self.agents["seen_count"])
        return agent, option, self.entities[self.seen[index]]

    def heard(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For every row of Communication: the agent's index, the row's place, and its HEARD_COLUMNS."""
        agent, place, index = expand_spans(self.agents["heard_start"], self.agents["heard_count"])
        return agent, place, self.entities[:, HEARD_COLUMNS][self.seen[index]]


def seat_of(world: np.ndarray, agent_id: np.ndarray, extra_seats: np.ndarray | int = 0) -> np.ndarray:
    return world.astype(np.int64) * (MAX_AGENTS + extra_seats) + agent_id - 1


def winners_of(worlds: np.ndarray | np.void) -> np.ndarray:
    """Booleans [worlds, AGENT_CAPACITY], by id - 1. A winning team's dead are among them."""
    return np.unpackbits(worlds["winners"], axis=-1, bitorder="little").view(bool)
