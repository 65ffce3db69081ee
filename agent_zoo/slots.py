"""How the twelve heads are laid out for the network: only legal options get a slot.

A pointing head has "do nothing" in slot 0, and then its legal rows in order: if only options 3 and 7 are legal,
slot 2 is option 7. For the other heads a slot is an option. So a slot means the same in any batch, however wide.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.frame_rules import is_open, next_open
from agent_zoo.padding import bucket, list_bucket, slots_bucket
from nmmo_common.kernels import Kernel
from nmmo_common.rules import Record, rule, widen
from nmmo_common.tensors import launch
from nmmo_sim.actions import HEADS, NUM_HEADS, OPTION_COUNTS, Head, Rows
from nmmo_sim.game import PRICES
from nmmo_sim.tensor_frame import TensorFrame

POINTING_HEADS = [head for head in Head if HEADS[head].points_at != Rows.NONE]
SMALL_HEADS = [Head.ATTACK_STYLE, Head.MOVE]
PRICE_HEADS = [Head.GOLD_AMOUNT, Head.SELL_PRICE]
SLOT_ORDER = np.array(POINTING_HEADS + SMALL_HEADS + PRICE_HEADS)

_POINTING = len(POINTING_HEADS)
_SHORT = _POINTING + len(SMALL_HEADS)
_POINTS_AT = np.array([head.points_at for head in HEADS])


class Pointers(NamedTuple):
    """One entry for each legal option that points at a row, by agent and then by head."""

    agent: Any
    head: Any  # an index of POINTING_HEADS
    option: Any
    points_at: Any  # a value of Rows


class Legality(NamedTuple):
    """What the heads read, as `PolicyInput` describes it. Each is padded."""

    short_legal: Any
    price_legal: Any
    pointer_query: Any
    pointer_slot: Any


@rule
def _rows_for(agent: Record, head: int) -> int:
    if _POINTS_AT[head] == Rows.ENTITIES.value:
        return widen(agent.seen_count)
    return widen(agent.inventory_count if _POINTS_AT[head] == Rows.INVENTORY.value else agent.market_count)


@rule
def count_pointers(index: int, agents: np.ndarray, pointers: np.ndarray, rows: np.ndarray, widest: np.ndarray) -> None:
    """`rows` is what it can point at. A carried item counts once, though four heads can choose it."""
    agent = agents[index]
    pointers[index], rows[index], widest[index] = 0, agent.inventory_count, 0
    for place in range(_POINTING):
        head = SLOT_ORDER[place]
        end, legal = _rows_for(agent, head), 0
        option = next_open(agent.masks, head, 0, end)
        while option < end:
            option, legal = next_open(agent.masks, head, option + 1, end), legal + 1
        pointers[index] += legal
        rows[index] += legal * (_POINTS_AT[head] != Rows.INVENTORY.value)
        widest[index] = max(widest[index], legal)


@rule
def list_pointers(index: int, agents: np.ndarray, firsts: np.ndarray, pointers: Pointers, out: Legality) -> None:
    agent, at, short = agents[index], firsts[index], out.short_legal[index]
    for place in range(_POINTING):
        head = SLOT_ORDER[place]
        end, slot = _rows_for(agent, head), 0
        option = next_open(agent.masks, head, 0, end)
        while option < end:
            slot += 1
            pointers.agent[at], pointers.head[at], pointers.option[at] = index, place, option
            pointers.points_at[at], short[place, slot] = _POINTS_AT[head], True
            out.pointer_query[at] = index * _POINTING + place
            out.pointer_slot[at] = (index * _SHORT + place) * short.shape[1] + slot
            option, at = next_open(agent.masks, head, option + 1, end), at + 1
        short[place, 0] = slot == 0 or is_open(agent.masks, head, OPTION_COUNTS[head] - 1)
    for place in range(_POINTING, NUM_HEADS):
        head = SLOT_ORDER[place]
        flags = short[place] if place < _SHORT else out.price_legal[index, place - _SHORT]
        option = next_open(agent.masks, head, 0, OPTION_COUNTS[head])
        while option < OPTION_COUNTS[head]:
            flags[option], option = True, next_open(agent.masks, head, option + 1, OPTION_COUNTS[head])


@rule
def name_options(index: int, agents: np.ndarray, slots: np.ndarray, actions: np.ndarray) -> None:
    for place in range(NUM_HEADS):
        head, option = SLOT_ORDER[place], slots[index, place]
        if place < _POINTING:
            last, option = OPTION_COUNTS[head] - 1, -1
            for _ in range(slots[index, place]):
                option = next_open(agents[index].masks, head, option + 1, last)
            option = last if option < 0 else option
        actions[index, head] = option


COUNT_POINTERS, LIST_POINTERS, NAME_OPTIONS = map(Kernel, (count_pointers, list_pointers, name_options))


class Slots:
    """Of a frame's agents, with padding that suits a network on `device`."""

    def __init__(self, frame: TensorFrame, device: torch.device) -> None:
        self._agents, place, count = frame.agents, frame.device, len(frame)
        counts = torch.zeros(3, count + 1, dtype=torch.int64, device=place)  # the first column stays 0
        launch(COUNT_POINTERS, place, count, frame.agents, *counts[:, 1:])
        self.first_pointer, self.first_row = counts[0].cumsum(0), counts[1].cumsum(0)  # by agent, and then the total
        total, self.num_rows, widest = torch.stack(
            [self.first_pointer[-1], self.first_row[-1], counts[2].max()]
        ).tolist()

        self.size = size = bucket(count, device)
        room, width = list_bucket(total, size, device), slots_bucket(widest + 1, device)
        self.pointers = Pointers(*counts.new_empty(4, total))
        self.legality = Legality(
            counts.new_zeros((size, _SHORT, width), dtype=torch.bool),
            counts.new_zeros((size, len(PRICE_HEADS), PRICES), dtype=torch.bool),
            counts.new_zeros(room),
            counts.new_full((room,), size * _SHORT * width),
        )
        launch(LIST_POINTERS, place, count, frame.agents, self.first_pointer, self.pointers, self.legality)

    def to_actions(self, slots: Tensor) -> Tensor:
        """From slots in SLOT_ORDER to options in the order of Head."""
        actions = torch.empty_like(slots, dtype=torch.int32)
        launch(NAME_OPTIONS, slots.device, len(slots), self._agents, slots, actions)
        return actions

    def by_option(self, short: np.ndarray, prices: np.ndarray, illegal: float) -> dict[str, np.ndarray]:
        """Values for slots, spread out to nmmo's [agents, options] for each head."""
        agent, place, option, _ = (part.cpu().numpy() for part in self.pointers)
        values = short.ravel()[self.legality.pointer_slot[: len(agent)].cpu().numpy()]
        spread = {}
        for number, head in enumerate(POINTING_HEADS):
            spread[head], own = np.full((len(short), OPTION_COUNTS[head]), illegal, short.dtype), place == number
            spread[head][agent[own], option[own]], spread[head][:, -1] = values[own], short[:, number, 0]
        spread |= {head: short[:, i, : OPTION_COUNTS[head]] for i, head in enumerate(SMALL_HEADS, _POINTING)}
        spread |= {head: prices[:, i] for i, head in enumerate(PRICE_HEADS)}
        return {HEADS[head].name: spread[head] for head in Head}
