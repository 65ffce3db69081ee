"""The log of one tick's events, from which tasks, rewards and statistics learn what happened."""

import numpy as np

from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.frame import ALWAYS_NEW_EVENTS
from nmmo_sim.game import EVENT_INDEX, Event
from nmmo_sim.native.state.records import Entity, ItemRow, World

_IS_ALWAYS_NEW = np.isin(np.arange(max(Event) + 1), ALWAYS_NEW_EVENTS)  # by Event


@device_function
def log_event(world: World, actor: Entity, kind: Event) -> Record:
    """Add an event whose details are zero, and return it for the caller to fill in."""
    event = world.events[world.num_events]
    world.num_events += 1
    event.world = world.number
    event.entity = actor.id
    event.event = kind
    event.type = event.level = event.number = event.gold = event.target = 0
    return event


@device_function
def log_item_event(world: World, actor: Entity, kind: Event, item: ItemRow) -> Record:
    """Add an event that describes an item, and return it."""
    event = log_event(world, actor, kind)
    event.type = item.type_id
    event.level = item.level
    event.number = item.quantity
    event.target = item.id
    return event


@device_function
def count_new_events(world: World) -> None:
    """Count each agent's events of this tick whose kind, type and level it has not had together before."""
    for i in range(world.num_present):
        world.players[world.present[i]].new_events = 0
    for i in range(world.num_events):
        event = world.events[i]
        if event.entity <= 0:  # NPCs log events too.
            continue
        player = world.players[event.entity - 1]
        kind = EVENT_INDEX[event.event]
        level_bit = 1 << event.level
        had_before = player.events_had[kind, event.type] & level_bit
        if _IS_ALWAYS_NEW[event.event] or not had_before:
            player.new_events += 1
        player.events_had[kind, event.type] |= level_bit
