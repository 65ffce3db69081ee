"""The log of one tick's events."""

import numpy as np

from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.frame import ALWAYS_NEW_EVENTS
from nmmo_sim.game import EVENT_INDEX, Event
from nmmo_sim.native.state.records import Entity, ItemRow, World

_ALWAYS_NEW = np.isin(np.arange(max(Event) + 1), ALWAYS_NEW_EVENTS)


@device_function
def log(w: World, actor: Entity, kind: Event) -> Record:
    """Add an event, and return it for the caller to fill in."""
    event = w.events[w.num_events]
    w.num_events += 1
    event.world, event.entity, event.event = w.number, actor.id, kind
    event.type = event.level = event.number = event.gold = event.target = 0
    return event


@device_function
def log_item(w: World, actor: Entity, kind: Event, item: ItemRow) -> Record:
    event = log(w, actor, kind)
    event.type, event.level, event.number, event.target = item.type_id, item.level, item.quantity, item.id
    return event


@device_function
def count_new_events(w: World) -> None:
    for i in range(w.num_present):
        w.players[w.present[i]].new_events = 0
    for i in range(w.num_events):
        event = w.events[i]
        if event.entity > 0:
            player = w.players[event.entity - 1]
            kind, level_bit = EVENT_INDEX[event.event], 1 << event.level
            if _ALWAYS_NEW[event.event] or not player.events_had[kind, event.type] & level_bit:
                player.new_events += 1
            player.events_had[kind, event.type] |= level_bit
