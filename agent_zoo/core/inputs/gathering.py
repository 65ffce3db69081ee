"""Building a `Batch`, or another input, from a frame. The kernels run wherever the frame is."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import Batch, RaggedRows
from agent_zoo.core.actions.slots import (
    CARRIED,
    LISTED,
    MARKETS,
    POINTERS,
    POINTS_AT,
    SEEN,
    SLOT_ORDER,
    TARGETS,
    SlotLayout,
    Slots,
    head_of,
)
from agent_zoo.core.inputs.distinct_rows import distinct
from agent_zoo.core.inputs.frame_access import copy_row, copy_table, seen_row
from agent_zoo.core.inputs.padding import bucket, list_bucket, pad_rows
from nmmo_common.compute.device_functions import device_function, lane_index, lane_range
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import CPU, PackedTensors, launch_kernel
from nmmo_sim.actions import PointerTarget
from nmmo_sim.frame import Frame, FrameArrays
from nmmo_sim.game import ENTITIES_IN_VIEW, ENTITY_COLUMNS, INVENTORY_SIZE, ITEM_COLUMNS, MARKET_SIZE, VIEW_TILES
from nmmo_sim.padded import padded_arrays
from nmmo_sim.tensor_frame import TensorFrame

_PADDED_KEYS = ("CurrentTick", "AgentId", "Tile", "Entity", "Inventory", "Market")


class InputBuilder:
    """A builder of the fields that every `PolicyInput` has, and of any others that are added.

    Attributes:
        frame: The agents whose input it builds.
        device: Where the network runs, which is the device of the task table.
        slots: The agents' legal options.
        size: The number of agents, with padding.
    """

    def __init__(self, frame: Frame | TensorFrame, task_table: Tensor, first_viewer: Tensor | None = None) -> None:
        self.frame = _as_tensor_frame(frame)
        self.device = task_table.device
        self.slots = Slots(self.frame.agents, self.device, first_viewer)
        self.size = self.slots.size
        self._task_table = task_table
        self._added: dict[str, Tensor] = {}

    def add(self, **arrays: Tensor | np.ndarray) -> None:
        """Add fields that have a row for each agent."""
        for name, array in arrays.items():
            self._added[name] = pad_rows(torch.as_tensor(array), self.size)

    def add_options(self, pointer_row: Tensor | np.ndarray) -> None:
        """Say which row each pointer points at, for a network that numbers its rows in its own way."""
        self.slots.layout.pointer_row[: len(pointer_row)] = torch.as_tensor(pointer_row)

    def upload(self, extras: Mapping[str, np.ndarray], all_tasks: bool = False) -> dict[str, Any]:
        """Return all the fields by name, on the network's device. With `all_tasks`, they have the whole task table."""
        fields: dict[str, Any] = {name: array.to(self.device) for name, array in self._added.items()}
        fields |= self.slots.packed.to(self.device)
        del fields["pointer_option"]
        if all_tasks:
            fields["task_vectors"] = self._task_table
        else:
            fields["task_vectors"], fields["task"] = self._tasks_in_use(fields["task"])
        fields["extras"] = {name: torch.as_tensor(array, device=self.device) for name, array in extras.items()}
        return fields

    def _tasks_in_use(self, task: Tensor) -> tuple[Tensor, Tensor]:
        """Return a table that holds the agents' tasks and few others, and each agent's row in it."""
        if self.device.type == "cpu":
            in_use, row = _distinct_tasks(task.numpy(), len(self._task_table))
            return self._task_table.index_select(0, torch.from_numpy(in_use)), torch.from_numpy(row)
        # A GPU encodes a few too many sooner than it finds the distinct ones.
        if len(self._task_table) > self.size:
            return self._task_table.index_select(0, task), torch.arange(self.size, device=self.device)
        return self._task_table, task


def _distinct_tasks(task: np.ndarray, num_tasks: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the tasks that occur, in ascending order and padded with zeros, and each agent's index among them."""
    occurs = np.zeros(num_tasks, bool)
    occurs[task] = True
    [in_use] = occurs.nonzero()
    padded = np.zeros(bucket(len(in_use), CPU), np.int64)
    padded[: len(in_use)] = in_use
    return padded, in_use.searchsorted(task)


def gather(
    frame: Frame | TensorFrame,
    task_table: Tensor,
    extras: Mapping[str, np.ndarray],
    padded: bool = False,
    in_view: bool = True,
) -> tuple[Batch, Slots]:
    """Return the batch of all the frame's agents, and the meaning of its slots.

    Args:
        frame: The agents.
        task_table: A row for each task. The batch goes to its device.
        extras: Arrays to upload as `batch.extras`.
        padded: Whether to fill in `batch.padded`.
        in_view: Whether to fill in `batch.entities` and `batch.in_view`.
    """
    frame = _as_tensor_frame(frame)
    first_viewer = _first_viewers(frame)
    builder = InputBuilder(frame, task_table, first_viewer)
    slots = builder.slots
    device = builder.device

    packed = _allocate_rows(builder, in_view)
    out = _Rows(**packed.tensors)
    launch_kernel(COPY_ROWS, frame.device, len(frame), frame.arrays, first_viewer, slots.firsts, slots.layout, out)
    fields: dict[str, Any] = builder.upload(extras) | packed.to(device)

    if _shares_rows(device):
        seen_rows, listed_rows = _share_rows(fields, builder)
    else:
        seen_rows, listed_rows = _number_rows(fields, builder)
    fields["in_view"] = RaggedRows(seen_rows, fields.pop("in_view_counts"), ENTITIES_IN_VIEW)
    fields["markets"] = RaggedRows(listed_rows, fields.pop("markets_counts"), MARKET_SIZE)

    fields["padded"] = {}
    if padded:
        _use_padded_observation(fields, builder, num_tasks=len(task_table))
    return Batch(**fields), slots


def _as_tensor_frame(frame: Frame | TensorFrame) -> TensorFrame:
    return frame if isinstance(frame, TensorFrame) else TensorFrame.of(frame, CPU)


def _first_viewers(frame: TensorFrame) -> Tensor:
    """Return, for each agent, the first agent that sees the same market. One whose market is empty stands alone."""
    order = torch.arange(len(frame), device=frame.device)
    # A market is known by its first row. An empty one is given a number of its own, past all the rows.
    market = torch.where(frame.agents["market_count"] > 0, frame.agents["market_start"], order + len(frame.items))
    first_by_market = order.new_full((len(frame.items) + len(frame),), len(frame))
    first_by_market.scatter_reduce_(0, market, order, "amin")
    return first_by_market.index_select(0, market)


class _Rows(NamedTuple):
    """The fields of a `Batch` as the kernel writes them, with only the markets held once.

    Row 0 of `entities` and of `items` is the empty row. In `items` every market follows it, and then every inventory.
    Each inventory ends with an empty row of its own, because a GPU is slow to sum one row's many gradients.
    """

    tiles: Any
    tick: Any
    own: Any
    entities: Any
    in_view_counts: Any
    targets: Any
    items: Any
    inventories: Any
    market: Any
    markets_counts: Any


def _num_item_rows(builder: InputBuilder) -> int:
    """Return the length of `_Rows.items` without its padding."""
    totals = builder.slots.totals
    return 1 + totals[LISTED] + totals[CARRIED] + len(builder.frame)


def _allocate_rows(builder: InputBuilder, in_view: bool) -> PackedTensors:
    """Return zeroed memory for the fields of `_Rows`, where the frame is."""
    size = builder.size
    device = builder.device
    totals = builder.slots.totals
    num_entities = list_bucket(1 + totals[SEEN], size, device, 4) if in_view else 1
    num_targets = list_bucket(totals[TARGETS], size, device)
    num_items = list_bucket(_num_item_rows(builder), size, device)
    num_markets = bucket(totals[MARKETS], CPU) if device.type == "cpu" else size
    return PackedTensors(
        builder.frame.device,
        tiles=((size, VIEW_TILES), torch.uint8),
        tick=((size,), torch.int32),
        own=((size, ENTITY_COLUMNS), torch.int16),
        entities=((num_entities, ENTITY_COLUMNS), torch.int16),
        in_view_counts=((size,), torch.int64),
        targets=((num_targets, ENTITY_COLUMNS), torch.int16),
        items=((num_items, ITEM_COLUMNS), torch.int16),
        inventories=((size, INVENTORY_SIZE), torch.int64),
        market=((size,), torch.int64),
        markets_counts=((num_markets,), torch.int64),
    )


@device_function
def copy_rows(
    index: int, frame: FrameArrays, first_viewer: np.ndarray, firsts: np.ndarray, layout: SlotLayout, out: _Rows
) -> None:
    """Copy all that one agent sees into a batch, and make its pointers name the batch's rows."""
    agent = frame.agents[index]
    copy_row(agent.tiles, out.tiles[index])
    copy_row(agent.state, out.own[index])
    out.tick[index] = agent.tick

    # The entities in view. If the table has only its empty row, the network does not read them.
    if len(out.entities) > 1:
        out.in_view_counts[index] = agent.seen_count
        for option in range(agent.seen_count):
            entity = frame.entities[seen_row(frame, agent, option)]
            copy_row(entity, out.entities[1 + firsts[SEEN, index] + option])

    # The market, which only its first viewer copies.
    viewer = first_viewer[index]
    first_listed = 1 + firsts[LISTED, viewer]
    out.market[index] = firsts[MARKETS, viewer]
    if viewer == index:
        market = frame.items[agent.market_start : agent.market_start + agent.market_count]
        copy_table(market, out.items[first_listed:])
        out.markets_counts[firsts[MARKETS, index]] = agent.market_count

    # The inventory. It comes after all the markets, and after each earlier inventory with its empty row.
    first_carried = 1 + firsts[LISTED, -1] + firsts[CARRIED, index] + index
    inventory = frame.items[agent.inventory_start : agent.inventory_start + agent.inventory_count]
    copy_table(inventory, out.items[first_carried:])
    for position in lane_range(INVENTORY_SIZE):
        out.inventories[index, position] = first_carried + min(position, agent.inventory_count)

    # The pointers, which number the rows of `targets` and `items` end to end.
    next_target = firsts[TARGETS, index]
    for pointer in range(firsts[POINTERS, index], firsts[POINTERS, index + 1]):
        option = layout.pointer_option[pointer]
        points_at = POINTS_AT[head_of(layout, pointer)]
        if points_at == PointerTarget.ENTITIES.value:
            copy_row(frame.entities[seen_row(frame, agent, option)], out.targets[next_target])
            row = next_target
            next_target += 1
        elif points_at == PointerTarget.MARKET.value:
            row = len(out.targets) + first_listed + option
        else:
            row = len(out.targets) + first_carried + option
        if lane_index() == 0:
            layout.pointer_row[pointer] = row


COPY_ROWS = Kernel(copy_rows, lanes=True)


def _shares_rows(device: torch.device) -> bool:
    """Return whether holding each distinct row once saves this device more than finding them costs."""
    return device.type == "cpu"


def _share_rows(fields: dict[str, Any], builder: InputBuilder) -> tuple[Tensor, Tensor]:
    """Change the fields so that they hold each distinct row once. Return the rows of the views and of the markets."""

    def keep_distinct(name: str, length: int) -> Tensor:
        """Replace a table by its distinct rows, and return the new number of each old row."""
        rows, new_numbers = distinct(fields[name][:length].numpy())
        fields[name] = pad_rows(torch.from_numpy(rows), bucket(len(rows), CPU))
        return torch.from_numpy(new_numbers)

    totals = builder.slots.totals
    old_num_targets = len(fields["targets"])
    entity_row = keep_distinct("entities", 1 + totals[SEEN])
    target_row = keep_distinct("targets", totals[TARGETS])
    item_row = keep_distinct("items", _num_item_rows(builder))

    pointed_row = torch.cat([pad_rows(target_row, old_num_targets), item_row + len(fields["targets"])])
    fields["pointer_row"] = pointed_row[fields["pointer_row"]]
    fields["inventories"] = item_row[fields["inventories"]]
    fields["inventory"] = keep_distinct("inventories", len(fields["inventories"]))
    return entity_row[1:], item_row[1 : 1 + totals[LISTED]]


def _number_rows(fields: dict[str, Any], builder: InputBuilder) -> tuple[Tensor, Tensor]:
    """Do what `_share_rows` does, but leave every row where it is."""
    num_entities = len(fields["entities"])
    num_items = len(fields["items"])
    numbers = torch.arange(num_entities + num_items, device=builder.device)
    fields["inventory"] = numbers[: builder.size]
    return numbers[1:num_entities], numbers[1:num_items]


def _use_padded_observation(fields: dict[str, Any], builder: InputBuilder, num_tasks: int) -> None:
    """Fill in nmmo's padded observation, and make the pointers name its rows."""
    no_task_vectors = np.zeros((num_tasks, 0))  # The batch has them already, on the device.
    arrays = padded_arrays(builder.frame.numpy(), no_task_vectors)
    for key in _PADDED_KEYS:
        fields["padded"][key] = pad_rows(torch.tensor(arrays[key]), builder.size).to(builder.device)
    fields["padded"]["Task"] = fields["task_vectors"][fields["task"]]

    pointer_row = torch.from_numpy(_padded_pointer_rows(builder.slots))
    fields["pointer_row"] = pad_rows(pointer_row, len(fields["pointer_row"])).to(builder.device)


def _padded_pointer_rows(slots: Slots) -> np.ndarray:
    """Return each pointer's row in the order of `Encoding.of_padded`.

    Every agent's entities come first. Then each agent has its inventory, followed by its market.
    """
    agent, head_index, option = slots.pointers()
    points_at = POINTS_AT[SLOT_ORDER[head_index]]
    entity_row = agent * ENTITIES_IN_VIEW + option
    inventory_row = slots.size * ENTITIES_IN_VIEW + agent * (INVENTORY_SIZE + MARKET_SIZE) + option
    item_row = np.where(points_at == PointerTarget.MARKET, inventory_row + INVENTORY_SIZE, inventory_row)
    return np.where(points_at == PointerTarget.ENTITIES, entity_row, item_row)
