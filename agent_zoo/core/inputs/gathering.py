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
from agent_zoo.core.inputs.frame_access import copy_row, copy_table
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
    """The fields of `PolicyInput`, and any others that are added, for the device of `task_table`."""

    def __init__(self, frame: Frame | TensorFrame, task_table: Tensor, first_viewer: Tensor | None = None) -> None:
        self.frame = frame if isinstance(frame, TensorFrame) else TensorFrame.of(frame, CPU)
        self.device, self._task_table = task_table.device, task_table
        self.slots = Slots(self.frame.agents, self.device, first_viewer)
        self.size = self.slots.size
        self._arrays: dict[str, Tensor] = {}

    def add(self, **arrays: Tensor | np.ndarray) -> None:
        """Each has a row for each agent."""
        self._arrays |= {name: pad_rows(torch.as_tensor(array), self.size) for name, array in arrays.items()}

    def add_options(self, pointer_row: Tensor | np.ndarray) -> None:
        self.slots.layout.pointer_row[: len(pointer_row)] = torch.as_tensor(pointer_row)

    def upload(self, extras: Mapping[str, np.ndarray]) -> dict[str, Any]:
        fields: dict[str, Any] = {name: array.to(self.device) for name, array in self._arrays.items()}
        fields |= self.slots.packed.to(self.device)
        del fields["pointer_option"]
        table, task = self._task_table, fields["task"]
        if self.device.type == "cpu":
            tasks, task = task.unique(return_inverse=True)
            table = table.index_select(0, pad_rows(tasks, bucket(len(tasks), CPU)))
        elif len(table) > self.size:  # a GPU encodes a few too many sooner than it finds the distinct ones
            table, task = table.index_select(0, task), torch.arange(self.size, device=self.device)
        given = {name: torch.as_tensor(array, device=self.device) for name, array in extras.items()}
        return fields | {"task_vectors": table, "task": task, "extras": given}


class _Rows(NamedTuple):
    """Fields of a `Batch`, in which only a market is held once. Row 0 of `entities` and of `items` is the empty row."""

    tiles: Any
    tick: Any
    own: Any
    entities: Any
    in_view_counts: Any
    targets: Any
    # Every market, and then every inventory with its own empty row: a GPU is slow to sum one row's many gradients.
    items: Any
    inventories: Any
    market: Any
    markets_counts: Any


@device_function
def copy_rows(
    index: int, frame: FrameArrays, first_viewer: np.ndarray, firsts: np.ndarray, layout: SlotLayout, out: _Rows
) -> None:
    agent, viewer = frame.agents[index], first_viewer[index]
    first_listed, first_carried = 1 + firsts[LISTED, viewer], 1 + firsts[LISTED, -1] + firsts[CARRIED, index] + index
    copy_row(agent.tiles, out.tiles[index])
    copy_row(agent.state, out.own[index])
    out.tick[index], out.market[index] = agent.tick, firsts[MARKETS, viewer]
    if len(out.entities) > 1:  # otherwise the network does not read them
        out.in_view_counts[index] = agent.seen_count
        for k in range(agent.seen_count):
            copy_row(frame.entities[frame.seen[agent.seen_start + k]], out.entities[1 + firsts[SEEN, index] + k])
    copy_table(frame.items[agent.inventory_start :][: agent.inventory_count], out.items[first_carried:])
    for place in lane_range(INVENTORY_SIZE):
        out.inventories[index, place] = first_carried + min(place, agent.inventory_count)
    if viewer == index:
        copy_table(frame.items[agent.market_start :][: agent.market_count], out.items[first_listed:])
        out.markets_counts[firsts[MARKETS, index]] = agent.market_count

    target = firsts[TARGETS, index]
    for pointer in range(firsts[POINTERS, index], firsts[POINTERS, index + 1]):
        option, points_at, row = layout.pointer_option[pointer], POINTS_AT[head_of(layout, pointer)], target
        if points_at == PointerTarget.ENTITIES.value:
            copy_row(frame.entities[frame.seen[agent.seen_start + option]], out.targets[target])
            target += 1
        else:
            row = (
                len(out.targets) + option + (first_listed if points_at == PointerTarget.MARKET.value else first_carried)
            )
        if lane_index() == 0:
            layout.pointer_row[pointer] = row


COPY_ROWS = Kernel(copy_rows, lanes=True)


def _first_viewers(frame: TensorFrame) -> Tensor:
    """For each agent, the first that sees the same market. One that sees an empty market stands alone."""
    agents, order = frame.agents, torch.arange(len(frame), device=frame.device)
    market = torch.where(agents["market_count"] > 0, agents["market_start"], order + len(frame.items))
    firsts = order.new_full((len(frame.items) + len(frame),), len(frame))
    return firsts.scatter_reduce_(0, market, order, "amin").index_select(0, market)


def _shares_rows(device: torch.device) -> bool:
    return device.type == "cpu"


def _share_rows(fields: dict[str, Any], totals: list[int], num_items: int) -> tuple[Tensor, Tensor]:
    """Hold each distinct row once, which a CPU needs. Returns the rows of the views, and those of the markets."""

    def share(name: str, length: int) -> Tensor:
        rows, places = map(torch.from_numpy, distinct(fields[name][:length].numpy()))
        fields[name] = pad_rows(rows, bucket(len(rows), CPU))
        return places

    room = len(fields["targets"])
    entity, target = share("entities", 1 + totals[SEEN]), share("targets", totals[TARGETS])
    item = share("items", num_items)
    fields["pointer_row"] = torch.cat([pad_rows(target, room), item + len(fields["targets"])])[fields["pointer_row"]]
    fields["inventories"] = item[fields["inventories"]]
    fields["inventory"] = share("inventories", len(fields["inventories"]))
    return entity[1:], item[1 : 1 + totals[LISTED]]


def _padded_pointers(slots: Slots) -> np.ndarray:
    """Each agent has rows of its own: see Encoding.of_padded."""
    agent, place, option = slots.pointers()
    points_at = POINTS_AT[SLOT_ORDER[place]]
    item = agent * (INVENTORY_SIZE + MARKET_SIZE) + option + INVENTORY_SIZE * (points_at == PointerTarget.MARKET)
    return np.where(
        points_at == PointerTarget.ENTITIES, agent * ENTITIES_IN_VIEW + option, slots.size * ENTITIES_IN_VIEW + item
    )


def gather(
    frame: Frame | TensorFrame,
    task_table: Tensor,
    extras: Mapping[str, np.ndarray],
    padded: bool = False,
    in_view: bool = True,
) -> tuple[Batch, Slots]:
    """The batch of all the frame's agents, on the device of `task_table`, and the meaning of its slots."""
    frame = frame if isinstance(frame, TensorFrame) else TensorFrame.of(frame, CPU)
    first_viewer = _first_viewers(frame)
    gathering = InputBuilder(frame, task_table, first_viewer)
    slots, size, device, totals = gathering.slots, gathering.size, gathering.device, gathering.slots.totals
    num_items = 1 + totals[LISTED] + totals[CARRIED] + len(frame)
    packed = PackedTensors(
        frame.device,
        tiles=((size, VIEW_TILES), torch.uint8),
        tick=((size,), torch.int32),
        own=((size, ENTITY_COLUMNS), torch.int16),
        entities=((list_bucket(1 + totals[SEEN], size, device, 4) if in_view else 1, ENTITY_COLUMNS), torch.int16),
        in_view_counts=((size,), torch.int64),
        targets=((list_bucket(totals[TARGETS], size, device), ENTITY_COLUMNS), torch.int16),
        items=((list_bucket(num_items, size, device), ITEM_COLUMNS), torch.int16),
        inventories=((size, INVENTORY_SIZE), torch.int64),
        market=((size,), torch.int64),
        markets_counts=((bucket(totals[MARKETS], CPU) if device.type == "cpu" else size,), torch.int64),
    )
    out = _Rows(**packed.tensors)
    launch_kernel(COPY_ROWS, frame.device, len(frame), frame.arrays, first_viewer, slots.firsts, slots.layout, out)

    fields: dict[str, Any] = gathering.upload(extras) | packed.to(device)
    if _shares_rows(device):
        seen, listed = _share_rows(fields, totals, num_items)
    else:
        numbers = torch.arange(len(fields["entities"]) + len(fields["items"]), device=device)
        seen, listed = numbers[1 : len(fields["entities"])], numbers[1 : len(fields["items"])]
        fields["inventory"] = numbers[:size]
    nmmo_view = {}
    if padded:
        observation = padded_arrays(frame.numpy(), np.zeros((len(task_table), 0)))
        nmmo_view = {key: pad_rows(torch.tensor(observation[key]), size).to(device) for key in _PADDED_KEYS}
        nmmo_view["Task"] = fields["task_vectors"][fields["task"]]
        fields["pointer_row"] = pad_rows(torch.from_numpy(_padded_pointers(slots)), len(fields["pointer_row"])).to(
            device
        )
    views = RaggedRows(seen, fields.pop("in_view_counts"), ENTITIES_IN_VIEW)
    markets = RaggedRows(listed, fields.pop("markets_counts"), MARKET_SIZE)
    return Batch(in_view=views, markets=markets, padded=nmmo_view, **fields), slots
