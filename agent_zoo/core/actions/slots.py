"""How the twelve heads are laid out for the network: only legal options get a slot.

A pointing head has "do nothing" in slot 0, and then its legal rows in order: if only options 3 and 7 are legal,
slot 2 is option 7. For the other heads a slot is an option. So a slot means the same in any batch, however wide.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.inputs.frame_access import is_open, next_open, seat_of
from agent_zoo.core.inputs.padding import bucket, list_bucket, slots_bucket
from nmmo_common.compute.device_functions import Record, as_int64, device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import PackedTensors, RecordTensor, launch_kernel
from nmmo_sim.actions import HEADS, NUM_HEADS, OPTION_COUNTS, TOKEN, Head, PointerTarget
from nmmo_sim.game import PRICES

POINTING_HEADS = [head for head in Head if HEADS[head].points_at != PointerTarget.NONE]
SMALL_HEADS = [Head.ATTACK_STYLE, Head.MOVE]
PRICE_HEADS = [Head.GOLD_AMOUNT, Head.SELL_PRICE]
SLOT_ORDER = np.array(POINTING_HEADS + SMALL_HEADS + PRICE_HEADS)

_POINTING = len(POINTING_HEADS)
_SHORT = _POINTING + len(SMALL_HEADS)
POINTS_AT = np.array([head.points_at for head in HEADS])


# The rows of a table of counts, which has a column for each agent. ROWS is what it can point at, with a carried item
# counted once though four heads can choose it. LISTED and MARKETS count a market only for its first viewer.
POINTERS, ROWS, TARGETS, SEEN, CARRIED, LISTED, MARKETS, WIDEST = range(8)


class SlotLayout(NamedTuple):
    """Padded. `PolicyInput` describes all but the last two."""

    short_legal: Any
    price_legal: Any
    pointer_query: Any
    pointer_row: Any  # here, among the ROWS of all the agents; a `Batch` numbers its own
    pointer_slot: Any
    task: Any
    seat: Any  # counted from 1, and negative at birth; 0 is padding
    pointer_option: Any


@device_function
def _rows_for(agent: Record, head: int) -> int:
    if POINTS_AT[head] == PointerTarget.ENTITIES.value:
        return as_int64(agent.seen_count)
    return as_int64(agent.inventory_count if POINTS_AT[head] == PointerTarget.INVENTORY.value else agent.market_count)


@device_function
def head_of(layout: SlotLayout, pointer: int) -> int:
    return SLOT_ORDER[layout.pointer_query[pointer] % _POINTING]


@device_function
def count_rows(index: int, agents: np.ndarray, first_viewer: np.ndarray, counts: np.ndarray) -> None:
    """Into column `index + 1`, so that sums along the rows say where each agent's part starts."""
    agent, pointers, targets, offers, widest = agents[index], 0, 0, 0, 0
    for place in range(_POINTING):
        head = SLOT_ORDER[place]
        end, legal = _rows_for(agent, head), 0
        option = next_open(agent.masks, head, 0, end)
        while option < end:
            option, legal = next_open(agent.masks, head, option + 1, end), legal + 1
        pointers, widest = pointers + legal, max(widest, legal)
        targets += legal * (POINTS_AT[head] == PointerTarget.ENTITIES.value)
        offers += legal * (POINTS_AT[head] == PointerTarget.MARKET.value)
    own = counts[:, index + 1]
    own[POINTERS], own[ROWS], own[TARGETS] = pointers, agent.inventory_count + targets + offers, targets
    own[SEEN], own[CARRIED], own[WIDEST] = agent.seen_count, agent.inventory_count, widest
    if len(first_viewer) and first_viewer[index] == index:
        own[LISTED], own[MARKETS] = agent.market_count, 1


@device_function
def list_pointers(index: int, agents: np.ndarray, firsts: np.ndarray, out: SlotLayout) -> None:
    agent, at, short = agents[index], firsts[POINTERS, index], out.short_legal[index]
    seat = seat_of(agent) + 1
    out.task[index], out.seat[index] = agent.task, -seat if agent.born else seat
    first_carried = firsts[ROWS, index]
    next_row = first_carried + agent.inventory_count
    for place in range(_POINTING):
        head = SLOT_ORDER[place]
        end, slot, carried = _rows_for(agent, head), 0, POINTS_AT[head] == PointerTarget.INVENTORY.value
        option = next_open(agent.masks, head, 0, end)
        while option < end:
            slot += 1
            short[place, slot], out.pointer_option[at] = True, option
            out.pointer_query[at] = index * _POINTING + place
            out.pointer_slot[at] = (index * _SHORT + place) * short.shape[1] + slot
            out.pointer_row[at] = first_carried + option if carried else next_row
            next_row += not carried
            option, at = next_open(agent.masks, head, option + 1, end), at + 1
        short[place, 0] = slot == 0 or is_open(agent.masks, head, OPTION_COUNTS[head] - 1)
    for place in range(_POINTING, NUM_HEADS):
        head = SLOT_ORDER[place]
        flags = short[place] if place < _SHORT else out.price_legal[index, place - _SHORT]
        for option in range(OPTION_COUNTS[head]):
            flags[option] = is_open(agent.masks, head, option)


@device_function
def name_options(index: int, agents: np.ndarray, slots: np.ndarray, actions: np.ndarray) -> None:
    for place in range(NUM_HEADS):
        head, option = SLOT_ORDER[place], slots[index, place]
        if place < _POINTING:
            last, option = OPTION_COUNTS[head] - 1, -1
            for _ in range(slots[index, place]):
                option = next_open(agents[index].masks, head, option + 1, last)
            option = last if option < 0 else option
        actions[index, head] = option
    if slots.shape[1] > TOKEN:
        actions[index, TOKEN] = slots[index, TOKEN]


COUNT_ROWS, LIST_POINTERS, NAME_OPTIONS = Kernel(count_rows), Kernel(list_pointers), Kernel(name_options)


class Slots:
    """Of some agents, padded for a network on `device`. A pointer is a legal option that points at a row."""

    def __init__(self, agents: RecordTensor, device: torch.device, first_viewer: Tensor | None = None) -> None:
        """`first_viewer` is, for each agent, the first of them that sees the same market."""
        self._agents, place, count = agents, agents.raw.device, len(agents)
        counts = torch.zeros(WIDEST + 1, count + 1, dtype=torch.int64, device=place)
        launch_kernel(COUNT_ROWS, place, count, agents, counts[0, :0] if first_viewer is None else first_viewer, counts)
        self.firsts = counts.cumsum(1)
        *self.totals, widest = torch.cat([self.firsts[:WIDEST, -1], counts[WIDEST:].amax(1)]).tolist()

        self.size = size = bucket(count, device)
        room, width = list_bucket(self.totals[POINTERS], size, device, 4), slots_bucket(widest + 1, device)
        self.packed = PackedTensors(
            place,
            short_legal=((size, _SHORT, width), torch.bool),
            price_legal=((size, len(PRICE_HEADS), PRICES), torch.bool),
            **dict.fromkeys(("pointer_query", "pointer_row", "pointer_slot"), ((room,), torch.int64)),
            **dict.fromkeys(("task", "seat"), ((size,), torch.int64)),
            pointer_option=((room,), torch.int16),
        )
        self.layout = SlotLayout(**self.packed.tensors)
        self.layout.pointer_slot.fill_(size * _SHORT * width)
        launch_kernel(LIST_POINTERS, place, count, agents, self.firsts, self.layout)

    def pointers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each: its agent, its head as an index of POINTING_HEADS, and its option."""
        query, option = (
            t[: self.totals[POINTERS]].cpu().numpy() for t in (self.layout.pointer_query, self.layout.pointer_option)
        )
        return *np.divmod(query, _POINTING), option

    def to_actions(self, slots: Tensor) -> Tensor:
        """From slots in SLOT_ORDER to options in the order of Head."""
        actions = torch.empty_like(slots, dtype=torch.int32)
        launch_kernel(NAME_OPTIONS, slots.device, len(slots), self._agents, slots, actions)
        return actions

    def by_option(self, short: np.ndarray, prices: np.ndarray, illegal: float) -> dict[str, np.ndarray]:
        """Values for slots, spread out to nmmo's [agents, options] for each head."""
        agent, place, option = self.pointers()
        values = short.ravel()[self.layout.pointer_slot[: len(agent)].cpu().numpy()]
        spread = {}
        for number, head in enumerate(POINTING_HEADS):
            spread[head], own = np.full((len(short), OPTION_COUNTS[head]), illegal, short.dtype), place == number
            spread[head][agent[own], option[own]], spread[head][:, -1] = values[own], short[:, number, 0]
        spread |= {head: short[:, i, : OPTION_COUNTS[head]] for i, head in enumerate(SMALL_HEADS, _POINTING)}
        spread |= {head: prices[:, i] for i, head in enumerate(PRICE_HEADS)}
        return {HEADS[head].name: spread[head] for head in Head}
