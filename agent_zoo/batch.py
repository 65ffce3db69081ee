"""The one input of every network: some agents' observations, with each distinct row held once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from agent_zoo.distinct import distinct
from agent_zoo.padding import list_bucket, pad_rows
from agent_zoo.slots import Slots
from nmmo_common.tensors import CPU, rows_where, starts_of
from nmmo_sim.actions import Rows
from nmmo_sim.frame import Frame
from nmmo_sim.game import ENTITIES_IN_VIEW, INVENTORY_SIZE, MARKET_SIZE
from nmmo_sim.padded import padded_arrays
from nmmo_sim.tensor_frame import TensorFrame

_LONGEST_PADDING = 64  # a GPU sums each list on one thread, so its padding is cut into many
_PADDED_KEYS = ("CurrentTick", "AgentId", "Tile", "Entity", "Inventory", "Market")


@dataclass(frozen=True)
class Bags:
    """Lists of rows, each standing for a table of `size` rows whose other rows are empty."""

    rows: Tensor
    offsets: Tensor  # the lists past `counts` are padding
    counts: Tensor
    size: int

    def mean(self, vectors: Tensor) -> Tensor:
        """Over all `size` rows, the empty ones included. `vectors[0]` is the empty row's."""
        total = functional.embedding_bag(self.rows, vectors.float(), self.offsets, mode="sum")[: len(self.counts)]
        return (total + (self.size - self.counts)[:, None] * vectors[0]) / self.size


@dataclass(frozen=True)
class PolicyInput:
    """What every network's input has. Every length is rounded up with padding, whose outputs are ignored."""

    task_vectors: Tensor  # float32 [distinct, task width]
    task: Tensor  # [N]

    # For the heads: see slots.py
    short_legal: Tensor  # bool [N, 10, slots]
    price_legal: Tensor  # bool [N, 2, 99]
    pointer_query: Tensor  # for each legal pointer: agent * 8 + head
    pointer_row: Tensor  # the row that it points at
    pointer_slot: Tensor  # its flat place in [N, 10, slots]; padding goes one past the end

    extras: Mapping[str, Tensor]  # the caller's own arrays, uploaded with the rest


@dataclass(frozen=True)
class Batch(PolicyInput):
    """N agents. Pointers number the rows of `targets` and `items` end to end."""

    tiles: Tensor  # uint8 [N, 225]: materials
    tick: Tensor  # [N]
    own: Tensor  # int16 [N, EntityColumn]

    entities: Tensor  # int16 [rows, EntityColumn]: all that are in view; row 0 is the empty row
    in_view: Bags  # for each agent, its rows of `entities`
    targets: Tensor  # int16 [rows, EntityColumn]: those that a legal option points at

    items: Tensor  # int16 [rows, ItemColumn]; row 0 is the empty row
    inventories: Tensor  # [distinct, 12]: rows of `items`
    inventory: Tensor  # [N]: which of them each agent has
    markets: Bags  # for each distinct market, its rows of `items`
    market: Tensor  # [N]

    padded: Mapping[str, Tensor]  # nmmo's observation, if the network asks for it


def _spans(starts: Tensor, counts: Tensor) -> Tensor:
    """The index of every element of some spans: [2, 3, 7] for starts [2, 7] and counts [2, 1]."""
    shifts = (starts - starts_of(counts)).repeat_interleave(counts)
    return shifts + torch.arange(len(shifts), device=shifts.device)


class Gathering:
    """Builds a network's input where the frame is, for the device of `task_table`."""

    def __init__(self, frame: Frame | TensorFrame, task_table: Tensor) -> None:
        self.frame = frame if isinstance(frame, TensorFrame) else TensorFrame.of(frame, CPU)
        self.device, self._task_table = task_table.device, task_table
        self.slots = Slots(self.frame, self.device)
        self.size = self.slots.size
        self.arrays: dict[str, Tensor] = {}
        task, count = self.frame.agents["task"].long(), len(task_table)
        if self.device.type == "cpu":
            tasks, task = task.unique(return_inverse=True)
            self.add_lists(tasks=tasks)
        elif count <= self.size:  # a GPU encodes a few too many sooner than it finds the distinct ones
            self.arrays["tasks"] = torch.arange(count, device=task.device)
        else:
            self.add(tasks=task)
            task = torch.arange(len(task), device=task.device)
        self.add(task=task)

    def add(self, **arrays: Tensor | np.ndarray) -> None:
        """Each has a row for each agent."""
        self.arrays |= {name: pad_rows(torch.as_tensor(array), self.size) for name, array in arrays.items()}

    def add_lists(self, **lists: Tensor) -> None:
        for name, rows in lists.items():
            self.arrays[name] = pad_rows(rows, list_bucket(len(rows), self.size, self.device))

    def add_options(self, pointer_row: Tensor | np.ndarray) -> None:
        self.add_lists(pointer_row=torch.as_tensor(pointer_row))
        self.arrays |= self.slots.legality._asdict()

    def upload(self, extras: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """What was added, and the other fields of `PolicyInput`."""
        tensors = {name: array.to(self.device) for name, array in self.arrays.items()}
        given = {name: torch.as_tensor(array, device=self.device) for name, array in extras.items()}
        return {"task_vectors": self._task_table.index_select(0, tensors.pop("tasks")), "extras": given, **tensors}


class _RowGathering(Gathering):
    def add_bags(self, name: str, rows: Tensor, counts: Tensor) -> None:
        self.add_lists(**{f"{name}_rows": rows, f"{name}_counts": counts})
        room = len(self.arrays[f"{name}_rows"])
        padding = torch.arange(0, 1 if self.device.type == "cpu" else room, _LONGEST_PADDING, device=rows.device)
        offsets = starts_of(self.arrays[f"{name}_counts"]), padding.add_(len(rows)).clamp_(max=room)
        self.arrays[f"{name}_offsets"] = torch.cat(offsets)

    def add_entities(self, pointers: Tensor) -> Tensor:
        """Returns the row of `targets` for each of these pointers."""
        frame, (agent, _, option, _) = self.frame, self.slots.pointers
        starts, counts = frame.agents["seen_start"], frame.agents["seen_count"].long()
        entities, in_view = distinct(frame.entities, frame.seen[_spans(starts, counts)].long())
        self.add_bags("in_view", in_view, counts)
        targets, target_rows = distinct(frame.entities, frame.seen[(starts[agent] + option)[pointers]].long())
        self.add_lists(entities=entities, targets=targets)
        return target_rows

    def add_items(self) -> Tensor:
        """Returns the row of `items` for each pointer, which means nothing for a pointer at an entity."""
        agents, (agent, _, option, points_at) = self.frame.agents, self.slots.pointers
        held = agents["inventory_count"].long()
        # A market is its start and its length, since an empty one starts where the next world's does.
        lengths = agents["market_count"].long()
        keys = (agents["market_start"].long() * (MARKET_SIZE + 1) + lengths) * (lengths > 0)
        markets, market = keys.unique(return_inverse=True)
        lengths = markets % (MARKET_SIZE + 1)
        # Every inventory and then every market, end to end
        counts = torch.cat([held, lengths])
        wanted = _spans(torch.cat([agents["inventory_start"], markets // (MARKET_SIZE + 1)]), counts)
        items, rows = distinct(self.frame.items, wanted)
        first_carried, first_listed = starts_of(counts).split([len(held), len(markets)])
        self.add_bags("markets", rows[int(held.sum()) :], lengths)

        rows = functional.pad(rows, (0, ENTITIES_IN_VIEW))  # so that no index below is out of range
        places = torch.arange(INVENTORY_SIZE, device=rows.device)
        inventories = rows[first_carried[:, None] + places] * (places < held[:, None])
        inventory = torch.arange(len(held), device=rows.device)
        if not rows.is_cuda:
            inventories, inventory = distinct(inventories, inventory)
        self.add_lists(items=items, inventories=inventories)
        self.add(inventory=inventory, market=market)
        return rows[torch.where(points_at == Rows.MARKET, first_listed[market[agent]], first_carried[agent]) + option]

    def add_pointers(self, padded: bool) -> None:
        agent, _, option, points_at = self.slots.pointers
        at_entity = rows_where(points_at == Rows.ENTITIES)
        target_rows, row = self.add_entities(at_entity), self.add_items()
        if padded:  # each agent has rows of its own: see Encoding.of_padded
            row = agent * (INVENTORY_SIZE + MARKET_SIZE) + option + INVENTORY_SIZE * (points_at == Rows.MARKET)
            target_rows = (agent * ENTITIES_IN_VIEW + option)[at_entity]
        row += self.size * ENTITIES_IN_VIEW if padded else len(self.arrays["targets"])
        self.add_options(row.index_copy_(0, at_entity, target_rows))


def gather(
    frame: Frame | TensorFrame, task_table: Tensor, extras: Mapping[str, np.ndarray], padded: bool = False
) -> tuple[Batch, Slots]:
    """The batch of all the frame's agents, on the device of `task_table`, and the meaning of its slots."""
    gathering = _RowGathering(frame, task_table)
    agents = gathering.frame.agents
    gathering.add(tiles=agents["tiles"], tick=agents["tick"], own=agents["state"])
    gathering.add_pointers(padded)
    if padded:
        observation = padded_arrays(gathering.frame.numpy(), np.zeros((len(task_table), 0)))
        gathering.add(**{key: observation[key].copy() for key in _PADDED_KEYS})

    fields = gathering.upload(extras)
    nmmo_view = {key: fields.pop(key) for key in _PADDED_KEYS if padded}
    if padded:
        nmmo_view["Task"] = fields["task_vectors"][fields["task"]]
    in_view, markets = (
        Bags(fields.pop(f"{name}_rows"), fields.pop(f"{name}_offsets"), fields.pop(f"{name}_counts"), size)
        for name, size in (("in_view", ENTITIES_IN_VIEW), ("markets", MARKET_SIZE))
    )
    return Batch(in_view=in_view, markets=markets, padded=nmmo_view, **fields), gathering.slots


Options = PolicyInput  # its name in earlier releases
