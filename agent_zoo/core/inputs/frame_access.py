"""Device functions for reading a frame: an agent's masks, view, team and seat, and the events of its world.

An agent's `masks` have a bit for each option of each head, eight to a byte, lowest bit first. An option is open if its
bit is set.
"""

import numpy as np

from nmmo_common.compute.device_functions import (
    Record,
    as_index,
    as_int64,
    device_function,
    inlined_device_function,
    lane_range,
    trailing_zeros,
)
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import NUM_HEADS, OPTION_COUNTS, OPTION_STARTS, Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import ENTITIES_IN_VIEW, INVENTORY_SIZE, MAX_AGENTS, PRICES, EntityColumn

_BITS_SET = np.bitwise_count(np.arange(256))  # by byte


@device_function
def has_bit(bits: int, bit: int) -> int:
    """Return bit number `bit` of an integer, as 0 or 1."""
    return (bits >> bit) & 1


@device_function
def is_open(masks: np.ndarray, head: int, option: int) -> bool:
    bit = OPTION_STARTS[head] + option
    return has_bit(masks[as_index(bit >> 3)], bit & 7) == 1


@device_function
def open_option(masks: np.ndarray, head: int, option: int) -> None:
    bit = OPTION_STARTS[head] + option
    masks[bit >> 3] |= 1 << (bit & 7)


@device_function
def close_option(masks: np.ndarray, head: int, option: int) -> None:
    bit = OPTION_STARTS[head] + option
    masks[bit >> 3] &= ~(1 << (bit & 7))


@inlined_device_function
def next_open(masks: np.ndarray, head: int, option: int, end: int) -> int:
    """Return the first open option from `option` on, or `end` if there is none before that."""
    start = OPTION_STARTS[head]
    bit = start + option
    while bit < start + end:
        rest_of_byte = masks[as_index(bit >> 3)] >> (bit & 7)
        if rest_of_byte:
            return min(bit + trailing_zeros(rest_of_byte) - start, as_int64(end))
        bit = (bit | 7) + 1  # the start of the next byte
    return as_int64(end)


@inlined_device_function
def count_open(masks: np.ndarray, head: int, end: int) -> int:
    """Return how many of the options below `end` are open, counting a byte at a time."""
    bit = OPTION_STARTS[head]
    end_bit = bit + end
    num_open = 0
    while bit < end_bit:
        count = min(8 - (bit & 7), end_bit - bit)
        ones = (1 << count) - 1
        num_open += _BITS_SET[as_index(masks[as_index(bit >> 3)] >> (bit & 7) & ones)]
        bit += count
    return num_open


@device_function
def close_options(masks: np.ndarray, head: int, first: int, end: int) -> None:
    """Close the options in `range(first, end)`, a byte at a time."""
    bit = OPTION_STARTS[head] + first
    end_bit = OPTION_STARTS[head] + end
    while bit < end_bit:
        count = min(8 - (bit & 7), end_bit - bit)
        ones = (1 << count) - 1
        masks[bit >> 3] &= ~(ones << (bit & 7))
        bit += count


@device_function
def forbid_giving(masks: np.ndarray) -> None:
    """Close every option that gives away an item or gold, as `rewards.forbid_giving` does in NumPy."""
    close_options(masks, Head.GIVE_ITEM.value, 0, INVENTORY_SIZE)
    close_options(masks, Head.GIVE_TARGET.value, 0, ENTITIES_IN_VIEW)
    close_options(masks, Head.GOLD_TARGET.value, 0, ENTITIES_IN_VIEW)
    close_options(masks, Head.GOLD_AMOUNT.value, 1, PRICES)


@inlined_device_function
def seen_row(frame: FrameArrays, agent: Record, option: int) -> int:
    """Return the row of `frame.entities` that has this number in an agent's view."""
    return frame.seen[agent.seen_start + option]


@device_function
def is_teammate(agent: Record, entity_id: int) -> bool:
    """Return whether the entity is on the agent's team, as the agent itself is."""
    return agent.leader <= entity_id < agent.leader + agent.team_size


@device_function
def seat_of(agent: Record) -> int:
    return agent.world * (MAX_AGENTS + agent.extra_seats) + agent.id - 1


@device_function
def _first_event_from(events: np.ndarray, world: int) -> int:
    """Return the index of the first event of this world or a later one, by binary search."""
    low = 0
    high = len(events)
    while low < high:
        middle = (low + high) // 2
        if events[middle].world < world:
            low = middle + 1
        else:
            high = middle
    return low


@device_function
def events_of(events: np.ndarray, world: int) -> range:
    """Return the indices of one world's events. A frame's events are ordered by world."""
    return range(_first_event_from(events, world), _first_event_from(events, world + 1))


@inlined_device_function
def copy_row(source: np.ndarray, target: np.ndarray) -> None:
    """Copy a row. The lanes divide the work between them, so all of them must call this."""
    for column in lane_range(len(source)):
        target[as_index(column)] = source[as_index(column)]  # Unsigned indices let this become vector code.


@inlined_device_function
def copy_table(source: np.ndarray, target: np.ndarray) -> None:
    """Copy all the rows of `source` to the start of `target`. All the lanes must call this."""
    for row in range(len(source)):
        copy_row(source[row], target[row])


@inlined_device_function
def spare_teammates(index: int, frame: FrameArrays) -> None:
    """Close an agent's attacks on its teammates."""
    agent = frame.agents[index]
    if agent.team_size <= 1:
        return
    for option in range(agent.seen_count):
        if is_teammate(agent, frame.entities[seen_row(frame, agent, option), EntityColumn.ID.value]):
            close_option(agent.masks, Head.ATTACK_TARGET.value, option)


@device_function
def reopen_empty_heads(index: int, agents: np.ndarray) -> None:
    """Open the last option of each head that a filter has left with none."""
    masks = agents[index].masks
    for head in range(NUM_HEADS):
        num_options = OPTION_COUNTS[head]
        if next_open(masks, head, 0, num_options) == num_options:
            open_option(masks, head, num_options - 1)


SPARE_TEAMMATES = Kernel(spare_teammates)
REOPEN_EMPTY_HEADS = Kernel(reopen_empty_heads)
