"""The one input of every network: some agents' observations, with each distinct row held once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from torch import Tensor
from torch.nn import functional

from agent_zoo.slots import POINTING_HEADS, Slots
from agent_zoo.transfer import bucket, pad_rows, upload
from nmmo_sim.actions import Rows
from nmmo_sim.frame import Frame, spans
from nmmo_sim.game import ENTITIES_IN_VIEW, INVENTORY_SIZE, MARKET_SIZE
from nmmo_sim.padded import padded_arrays

_PADDED_KEYS = ("CurrentTick", "AgentId", "Tile", "Entity", "Inventory", "Market")


@dataclass(frozen=True)
class Bags:
    """Lists of rows, each standing for a table of `size` rows whose other rows are empty."""

    rows: Tensor
    offsets: Tensor  # the last list is padding
    counts: Tensor
    size: int

    def mean(self, vectors: Tensor) -> Tensor:
        """Over all `size` rows, the empty ones included. `vectors[0]` is the empty row's."""
        total = functional.embedding_bag(self.rows, vectors.float(), self.offsets, mode="sum")[:-1]
        return (total + (self.size - self.counts)[:, None] * vectors[0]) / self.size


@dataclass(frozen=True)
class Options:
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
class Batch(Options):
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


@numba.njit(cache=True, nogil=True)
def _distinct(table: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of `table[wanted]` after an empty one, and where each wanted row is among them."""
    columns = table.shape[1]
    rows, inverse = np.zeros((len(wanted) + 1, columns), table.dtype), np.empty(len(wanted), np.int64)
    size = 2 ** int(np.log2(len(wanted) + 1) + 2)
    places = np.full(size, -1, np.int32)
    places[0], count = 0, 1  # the empty row hashes to 0
    for i, index in enumerate(wanted):
        key = 0
        for column in range(columns):
            key = (key + table[index, column]) * 0x2545F4914F6CDD1D
        slot = (key >> 32) & (size - 1)
        while places[slot] >= 0:
            differences = 0
            for column in range(columns):
                differences += rows[places[slot], column] != table[index, column]
            if not differences:
                break
            slot = (slot + 1) & (size - 1)
        if places[slot] < 0:
            places[slot] = count
            for column in range(columns):
                rows[count, column] = table[index, column]
            count += 1
        inverse[i] = places[slot]
    return rows[:count], inverse


class Gathering:
    """Builds a network's input on the host."""

    def __init__(self, frame: Frame, task_table: Tensor) -> None:
        self.frame, self.slots, self.device, self._task_table = frame, Slots(frame), task_table.device, task_table
        self.size = bucket(len(frame), self.device)
        self.arrays: dict[str, np.ndarray] = {}
        tasks, task = np.unique(frame.agents["task"].astype(np.int64), return_inverse=True)
        self.add(tasks=tasks, task=task)

    def add(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.arrays[name] = pad_rows(array, bucket(len(array), self.device))

    def add_options(self, pointer_row: np.ndarray) -> None:
        slots, pointers = self.slots, self.slots.pointers
        self.add(pointer_query=pointers.agent * len(POINTING_HEADS) + pointers.head, pointer_row=pointer_row)
        self.add(short_legal=slots.short_legal, price_legal=slots.price_legal)
        self.arrays["pointer_slot"] = pad_rows(
            slots.places, bucket(len(pointer_row), self.device), self.arrays["short_legal"].size
        )

    def upload(self, extras: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """What was added, and the other fields of `Options`."""
        tensors = upload(self.arrays | {f"extra {name}": array for name, array in extras.items()}, self.device)
        given = {name: tensors.pop(f"extra {name}") for name in extras}
        return {"task_vectors": self._task_table[tensors.pop("tasks")], "extras": given, **tensors}


class _RowGathering(Gathering):
    def add_bags(self, name: str, rows: np.ndarray, counts: np.ndarray) -> None:
        self.add(**{f"{name}_rows": rows, f"{name}_counts": counts})
        self.arrays[f"{name}_offsets"] = np.append(0, np.cumsum(self.arrays[f"{name}_counts"]))

    def add_entities(self) -> np.ndarray:
        """Returns the row of `targets` for each pointer at an entity."""
        frame, agents, pointers = self.frame, self.frame.agents, self.slots.pointers
        _, _, sightings = spans(agents["seen_start"], agents["seen_count"])
        entities, in_view = _distinct(frame.entities, frame.seen[sightings].astype(np.int64))
        self.add_bags("in_view", in_view, agents["seen_count"])
        chosen = pointers.points_at == Rows.ENTITIES
        pointed = agents["seen_start"][pointers.agent[chosen]] + pointers.option[chosen]
        targets, target_rows = _distinct(frame.entities, frame.seen[pointed].astype(np.int64))
        self.add(entities=entities, targets=targets)
        return target_rows

    def add_items(self) -> np.ndarray:
        """Returns the row of `items` for each pointer at an item."""
        agents, pointers = self.frame.agents, self.slots.pointers
        holder, place, carried = spans(agents["inventory_start"], agents["inventory_count"])
        # An empty market can start where the next world's does.
        market_keys = np.where(agents["market_count"] > 0, agents["market_start"], -1)
        _, first_viewer, market = np.unique(market_keys, return_index=True, return_inverse=True)
        listing_counts = agents["market_count"][first_viewer]
        _, _, listed = spans(agents["market_start"][first_viewer], listing_counts)
        items, rows = _distinct(self.frame.items, np.concatenate([carried, listed]))

        held = np.zeros((len(agents), INVENTORY_SIZE), np.int64)
        held[holder, place] = rows[: len(carried)]
        inventories, inventory = _distinct(held, np.arange(len(agents)))
        self.add(items=items, inventories=inventories, inventory=inventory, market=market)
        self.add_bags("markets", rows[len(carried) :], listing_counts)

        chosen = pointers.points_at != Rows.ENTITIES
        agent = pointers.agent[chosen]
        first_carried = np.cumsum(agents["inventory_count"]) - agents["inventory_count"]
        first_listed = len(carried) + self.arrays["markets_offsets"][market[agent]]
        first = np.where(pointers.points_at[chosen] == Rows.MARKET, first_listed, first_carried[agent])
        return rows[first + pointers.option[chosen]]

    def add_pointers(self, target_rows: np.ndarray, item_rows: np.ndarray, padded: bool) -> None:
        pointers = self.slots.pointers
        at_entity = pointers.points_at == Rows.ENTITIES
        if padded:  # each agent has rows of its own: see Encoding.of_padded
            item_option = pointers.option + INVENTORY_SIZE * (pointers.points_at == Rows.MARKET)
            item_row = self.size * ENTITIES_IN_VIEW + pointers.agent * (INVENTORY_SIZE + MARKET_SIZE) + item_option
            row = np.where(at_entity, pointers.agent * ENTITIES_IN_VIEW + pointers.option, item_row)
        else:
            row = np.empty(len(at_entity), np.int64)
            row[at_entity], row[~at_entity] = target_rows, len(self.arrays["targets"]) + item_rows
        self.add_options(row)


def gather(
    frame: Frame, task_table: Tensor, extras: Mapping[str, np.ndarray], padded: bool = False
) -> tuple[Batch, Slots]:
    """The batch of all the frame's agents, on the device of `task_table`, and the meaning of its slots."""
    agents, gathering = frame.agents, _RowGathering(frame, task_table)
    gathering.add(tiles=agents["tiles"], tick=agents["tick"], own=agents["state"])
    gathering.add_pointers(gathering.add_entities(), gathering.add_items(), padded)
    if padded:
        observation = padded_arrays(frame, np.zeros((len(task_table), 0)))
        gathering.add(**{key: observation[key] for key in _PADDED_KEYS})

    fields = gathering.upload(extras)
    nmmo_view = {key: fields.pop(key) for key in _PADDED_KEYS if padded}
    if padded:
        nmmo_view["Task"] = fields["task_vectors"][fields["task"]]
    in_view, markets = (
        Bags(fields.pop(f"{name}_rows"), fields.pop(f"{name}_offsets"), fields.pop(f"{name}_counts"), size)
        for name, size in (("in_view", ENTITIES_IN_VIEW), ("markets", MARKET_SIZE))
    )
    return Batch(in_view=in_view, markets=markets, padded=nmmo_view, **fields), gathering.slots
