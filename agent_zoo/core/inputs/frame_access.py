"""For rules that read a frame: an agent's packed masks, the events of its world, and copying rows."""

import numpy as np

from nmmo_common.compute.device_functions import Record, as_int64, device_function, lane_range
from nmmo_common.compute.kernels import Kernel
from nmmo_sim.actions import NUM_HEADS, OPTION_COUNTS, OPTION_STARTS, Head
from nmmo_sim.frame import FrameArrays
from nmmo_sim.game import ENTITIES_IN_VIEW, INVENTORY_SIZE, MAX_AGENTS, PRICES, EntityColumn


@device_function
def is_open(masks: np.ndarray, head: int, option: int) -> bool:
    bit = OPTION_STARTS[head] + option
    return masks[bit >> 3] >> (bit & 7) & 1 == 1


@device_function
def open_option(masks: np.ndarray, head: int, option: int) -> None:
    bit = OPTION_STARTS[head] + option
    masks[bit >> 3] |= 1 << (bit & 7)


@device_function
def close_option(masks: np.ndarray, head: int, option: int) -> None:
    bit = OPTION_STARTS[head] + option
    masks[bit >> 3] &= ~(1 << (bit & 7))


@device_function
def next_open(masks: np.ndarray, head: int, option: int, end: int) -> int:
    """The first open option from `option` on, or `end` if there is none before that."""
    start = OPTION_STARTS[head]
    bit = start + option
    while bit < start + end:
        rest_of_byte = masks[bit >> 3] >> (bit & 7)
        if rest_of_byte & 1:
            return bit - start
        bit = bit + 1 if rest_of_byte else (bit | 7) + 1
    return as_int64(end)


@device_function
def close_options(masks: np.ndarray, head: int, first: int, end: int) -> None:
    bit, end = OPTION_STARTS[head] + first, OPTION_STARTS[head] + end
    while bit < end:
        count = min(8 - (bit & 7), end - bit)
        masks[bit >> 3] &= ~(((1 << count) - 1) << (bit & 7))
        bit += count


@device_function
def forbid_giving(masks: np.ndarray) -> None:
    close_options(masks, Head.GIVE_ITEM.value, 0, INVENTORY_SIZE)
    close_options(masks, Head.GIVE_TARGET.value, 0, ENTITIES_IN_VIEW)
    close_options(masks, Head.GOLD_TARGET.value, 0, ENTITIES_IN_VIEW)
    close_options(masks, Head.GOLD_AMOUNT.value, 1, PRICES)


@device_function
def reopen_empty_heads(index: int, agents: np.ndarray) -> None:
    masks = agents[index].masks
    for head in range(NUM_HEADS):
        if next_open(masks, head, 0, OPTION_COUNTS[head]) == OPTION_COUNTS[head]:
            open_option(masks, head, OPTION_COUNTS[head] - 1)


REOPEN_EMPTY_HEADS = Kernel(reopen_empty_heads)


@device_function
def is_teammate(agent: Record, entity_id: int) -> bool:
    """Or the agent itself."""
    return agent.leader <= entity_id < agent.leader + agent.team_size


@device_function
def spare_teammates(index: int, frame: FrameArrays) -> None:
    agent = frame.agents[index]
    for option in range(agent.seen_count if agent.team_size > 1 else 0):
        if is_teammate(agent, frame.entities[frame.seen[agent.seen_start + option], EntityColumn.ID.value]):
            close_option(agent.masks, Head.ATTACK_TARGET.value, option)


SPARE_TEAMMATES = Kernel(spare_teammates)


@device_function
def seat_of(agent: Record) -> int:
    return agent.world * (MAX_AGENTS + agent.extra_seats) + agent.id - 1


@device_function
def _first_event_from(events: np.ndarray, world: int) -> int:
    low, high = 0, len(events)
    while low < high:
        middle = (low + high) // 2
        if events[middle].world < world:
            low = middle + 1
        else:
            high = middle
    return low


@device_function
def events_of(events: np.ndarray, world: int) -> range:
    """Their indices. A frame's events are ordered by world."""
    return range(_first_event_from(events, world), _first_event_from(events, world + 1))


@device_function
def copy_row(source: np.ndarray, target: np.ndarray) -> None:
    """The lanes share it out, so all must call it."""
    for column in lane_range(len(source)):
        target[column] = source[column]


@device_function
def copy_table(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        copy_row(source[row], target[row])
