"""How the twelve action heads are laid out for the network, so that only legal options are scored.

Eight heads point at a row: an entity in view, a carried item or a listing. A legal option of such a head is a pointer.
The head has "do nothing" in slot 0, and then its pointers in order: if only options 3 and 7 are legal, slot 2 is
option 7. For the other four heads a slot is the option itself, legal or not. So a slot means the same in any batch,
however wide. `Slots.to_actions` turns slots back into options, by counting along the same masks.

The network orders the heads as `SLOT_ORDER` does, and a head's `head_index` is its number in that order. The first ten
are called short, because they mostly have few slots. The last two choose among the 99 prices, and have their own array.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.inputs.frame_access import count_open, is_open, next_open, seat_of
from agent_zoo.core.inputs.padding import bucket, list_bucket, slots_bucket
from nmmo_common.compute.device_functions import Record, as_int64, device_function, inlined_device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import PackedTensors, RecordTensor, launch_kernel
from nmmo_sim.actions import HEADS, NUM_HEADS, OPTION_COUNTS, TOKEN, Head, PointerTarget
from nmmo_sim.game import PRICES

POINTING_HEADS = [head for head in Head if HEADS[head].points_at != PointerTarget.NONE]
SMALL_HEADS = [Head.ATTACK_STYLE, Head.MOVE]
PRICE_HEADS = [Head.GOLD_AMOUNT, Head.SELL_PRICE]
SLOT_ORDER = np.array(POINTING_HEADS + SMALL_HEADS + PRICE_HEADS)
POINTS_AT = np.array([head.points_at for head in HEADS])  # A PointerTarget for each Head.

_NUM_POINTING = len(POINTING_HEADS)
_NUM_SHORT = _NUM_POINTING + len(SMALL_HEADS)  # The heads that do not choose a price.

# What is counted for each agent. These are the rows of `Slots.firsts`, and the entries of `Slots.totals`.
POINTERS = 0
ROWS = 1  # The rows to point at: one for each carried item, and one for each pointer at an entity or a listing.
TARGETS = 2  # Its pointers at entities.
SEEN = 3  # The entities in its view.
CARRIED = 4  # The items in its inventory.
LISTED = 5  # The listings of its market, if it is the first viewer of that market.
MARKETS = 6  # 1 if it is such a first viewer.
WIDEST = 7  # The most pointers that any one of its heads has. This one has no total.


class SlotLayout(NamedTuple):
    """The padded arrays that say which options are legal. `PolicyInput` describes all but the last."""

    short_legal: Any
    price_legal: Any
    pointer_query: Any
    pointer_row: Any  # At first it counts the ROWS of all the agents. A `Batch` numbers its rows anew.
    pointer_slot: Any
    task: Any
    seat: Any
    pointer_option: Any  # nmmo's number for each pointer.


@device_function
def _table_length(agent: Record, head: int) -> int:
    """Return the number of rows in the table that a pointing head chooses from."""
    if POINTS_AT[head] == PointerTarget.ENTITIES.value:
        return as_int64(agent.seen_count)
    if POINTS_AT[head] == PointerTarget.INVENTORY.value:
        return as_int64(agent.inventory_count)
    return as_int64(agent.market_count)


@inlined_device_function
def head_of(layout: SlotLayout, pointer: int) -> int:
    """Return the `Head` that a pointer belongs to."""
    return SLOT_ORDER[layout.pointer_query[pointer] % _NUM_POINTING]


@device_function
def count_rows(index: int, agents: np.ndarray, first_viewer: np.ndarray, counts: np.ndarray) -> None:
    """Write an agent's counts into column `index + 1`, so that running sums say where each agent's part starts."""
    agent = agents[index]
    num_pointers = 0
    num_targets = 0
    num_offers = 0
    widest = 0
    for head_index in range(_NUM_POINTING):
        head = SLOT_ORDER[head_index]
        count = count_open(agent.masks, head, _table_length(agent, head))
        num_pointers += count
        widest = max(widest, count)
        if POINTS_AT[head] == PointerTarget.ENTITIES.value:
            num_targets += count
        elif POINTS_AT[head] == PointerTarget.MARKET.value:
            num_offers += count

    column = counts[:, index + 1]
    column[POINTERS] = num_pointers
    column[ROWS] = agent.inventory_count + num_targets + num_offers
    column[TARGETS] = num_targets
    column[SEEN] = agent.seen_count
    column[CARRIED] = agent.inventory_count
    column[WIDEST] = widest
    if len(first_viewer) and first_viewer[index] == index:
        column[LISTED] = agent.market_count
        column[MARKETS] = 1


@inlined_device_function
def _list_pointers(index: int, agent: Record, firsts: np.ndarray, out: SlotLayout) -> None:
    """Give a slot to each of an agent's pointers, and say which row it points at."""
    legal = out.short_legal[index]
    pointer = firsts[POINTERS, index]
    # The agent's rows begin with its carried items. Every other pointer gets a row of its own after those.
    first_carried = firsts[ROWS, index]
    next_row = first_carried + agent.inventory_count

    for head_index in range(_NUM_POINTING):
        head = SLOT_ORDER[head_index]
        end = _table_length(agent, head)
        slot = 0
        option = next_open(agent.masks, head, 0, end)
        while option < end:
            slot += 1
            legal[head_index, slot] = True
            out.pointer_option[pointer] = option
            out.pointer_query[pointer] = index * _NUM_POINTING + head_index
            out.pointer_slot[pointer] = (index * _NUM_SHORT + head_index) * legal.shape[1] + slot
            if POINTS_AT[head] == PointerTarget.INVENTORY.value:
                out.pointer_row[pointer] = first_carried + option
            else:
                out.pointer_row[pointer] = next_row
                next_row += 1
            pointer += 1
            option = next_open(agent.masks, head, option + 1, end)
        # A head with nothing to point at may always do nothing.
        legal[head_index, 0] = slot == 0 or is_open(agent.masks, head, OPTION_COUNTS[head] - 1)


@inlined_device_function
def fill_layout(index: int, agents: np.ndarray, firsts: np.ndarray, out: SlotLayout) -> None:
    """Write an agent's task, its seat and its legal slots."""
    agent = agents[index]
    seat = seat_of(agent) + 1
    out.task[index] = agent.task
    out.seat[index] = -seat if agent.born else seat
    _list_pointers(index, agent, firsts, out)

    for head_index in range(_NUM_POINTING, NUM_HEADS):
        head = SLOT_ORDER[head_index]
        if head_index < _NUM_SHORT:
            legal = out.short_legal[index, head_index]
        else:
            legal = out.price_legal[index, head_index - _NUM_SHORT]
        for option in range(OPTION_COUNTS[head]):
            legal[option] = is_open(agent.masks, head, option)


@inlined_device_function
def _option_in_slot(masks: np.ndarray, head: int, slot: int) -> int:
    """Return nmmo's option for a pointing head's slot: slot n is the nth open option, and slot 0 does nothing."""
    do_nothing = OPTION_COUNTS[head] - 1
    option = -1
    for _ in range(slot):
        option = next_open(masks, head, option + 1, do_nothing)
    return do_nothing if option < 0 else option


@inlined_device_function
def slots_to_options(index: int, agents: np.ndarray, slots: np.ndarray, actions: np.ndarray) -> None:
    """Write an agent's chosen slots as nmmo's options, in the order of `Head`."""
    for head_index in range(NUM_HEADS):
        head = SLOT_ORDER[head_index]
        slot = slots[index, head_index]
        if head_index < _NUM_POINTING:
            actions[index, head] = _option_in_slot(agents[index].masks, head, slot)
        else:
            actions[index, head] = slot
    if slots.shape[1] > TOKEN:
        actions[index, TOKEN] = slots[index, TOKEN]


_COUNT_ROWS = Kernel(count_rows)
_FILL_LAYOUT = Kernel(fill_layout)
_SLOTS_TO_OPTIONS = Kernel(slots_to_options)


class Slots:
    """The legal options of some agents, laid out and padded for a network.

    Args:
        agents: The agents' records, on the sim device.
        device: Where the network runs, which decides how much padding there is.
        first_viewer: For each agent, the first of them that sees the same market. Without it, no market is counted.

    Attributes:
        size: The number of agents, with padding.
        firsts: [counts, agents + 1]. `firsts[POINTERS, i]` is the number of pointers before those of agent i, and
            likewise for the other counts.
        totals: Each count summed over the agents, as Python numbers.
        layout: The legal options, on the sim device.
        packed: The memory of `layout`, for uploading it in one call.
    """

    def __init__(self, agents: RecordTensor, device: torch.device, first_viewer: Tensor | None = None) -> None:
        self._agents = agents
        sim_device = agents.raw.device

        counts = torch.zeros(WIDEST + 1, len(agents) + 1, dtype=torch.int64, device=sim_device)
        if first_viewer is None:
            first_viewer = counts[0, :0]  # An empty tensor of the right type.
        launch_kernel(_COUNT_ROWS, sim_device, len(agents), agents, first_viewer, counts)
        self.firsts = counts.cumsum(1)
        # These are joined so that the host waits for a GPU only once.
        *self.totals, widest = torch.cat([self.firsts[:WIDEST, -1], counts[WIDEST:].amax(1)]).tolist()

        self.size = bucket(len(agents), device)
        num_pointers = list_bucket(self.totals[POINTERS], self.size, device, 4)
        num_slots = slots_bucket(widest + 1, device)
        self.packed = PackedTensors(
            sim_device,
            short_legal=((self.size, _NUM_SHORT, num_slots), torch.bool),
            price_legal=((self.size, len(PRICE_HEADS), PRICES), torch.bool),
            pointer_query=((num_pointers,), torch.int64),
            pointer_row=((num_pointers,), torch.int64),
            pointer_slot=((num_pointers,), torch.int64),
            task=((self.size,), torch.int64),
            seat=((self.size,), torch.int64),
            pointer_option=((num_pointers,), torch.int16),
        )
        self.layout = SlotLayout(**self.packed.tensors)
        # The pointers that are only padding go one past the last slot.
        self.layout.pointer_slot.fill_(self.size * _NUM_SHORT * num_slots)
        launch_kernel(_FILL_LAYOUT, sim_device, len(agents), agents, self.firsts, self.layout)

    def pointers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each pointer's agent, head index and option."""
        count = self.totals[POINTERS]
        query = self.layout.pointer_query[:count].cpu().numpy()
        option = self.layout.pointer_option[:count].cpu().numpy()
        agent, head_index = np.divmod(query, _NUM_POINTING)
        return agent, head_index, option

    def to_actions(self, slots: Tensor) -> Tensor:
        """Turn chosen slots [agents, heads] in `SLOT_ORDER` into nmmo's options in the order of `Head`."""
        actions = torch.empty_like(slots, dtype=torch.int32)
        launch_kernel(_SLOTS_TO_OPTIONS, slots.device, len(slots), self._agents, slots, actions)
        return actions

    def by_option(self, short: np.ndarray, prices: np.ndarray, illegal: float) -> dict[str, np.ndarray]:
        """Spread a value for each slot, such as its logit, out to nmmo's options.

        Args:
            short: [agents, 10, slots].
            prices: [agents, 2, 99].
            illegal: The value for the options of a pointing head that have no slot.

        Returns:
            [agents, options] for each head, by its name.
        """
        agent, pointer_head, option = self.pointers()
        pointer_slot = self.layout.pointer_slot[: len(agent)].cpu().numpy()
        pointer_values = short.ravel()[pointer_slot]

        by_head = {}
        for head_index, head in enumerate(POINTING_HEADS):
            values = np.full((len(short), OPTION_COUNTS[head]), illegal, short.dtype)
            of_head = pointer_head == head_index
            values[agent[of_head], option[of_head]] = pointer_values[of_head]
            values[:, -1] = short[:, head_index, 0]  # Doing nothing is the first slot, and the last option.
            by_head[head] = values
        for head_index, head in enumerate(SMALL_HEADS, start=_NUM_POINTING):
            by_head[head] = short[:, head_index, : OPTION_COUNTS[head]]
        for price_index, head in enumerate(PRICE_HEADS):
            by_head[head] = prices[:, price_index]
        return {HEADS[head].name: by_head[head] for head in Head}
