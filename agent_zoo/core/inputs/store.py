"""Observation stores, which keep a rollout's inputs so that a learner can batch them in any order."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.inputs.observer import Observer
from agent_zoo.core.inputs.spans import rows_in_any_span
from nmmo_common.compute.tensors import RecordTensor, RowBuffer
from nmmo_common.errors import UserError
from nmmo_sim.tensor_frame import TensorFrame

# The tables of a frame that an agent's record points into.
_FRAME_TABLES = ("entities", "seen", "items")


class ObservationStore(ABC):
    """The observations of one rollout, numbered from 0 in the order in which they were made.

    A subclass chooses the form in which to keep them, and holds all of it in `buffers`. That lets a replay buffer
    copy and save any store. Clearing a store keeps its memory for the next rollout.

    Attributes:
        observer: The observer whose inputs are kept.
        buffers: The growing tables by name. Trainer states hold them in this order.
    """

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self._empty_frame = TensorFrame.zeros(observer.sim_device)
        self.buffers: dict[str, RowBuffer[Any]] = {
            name: RowBuffer(getattr(self._empty_frame, name)) for name in ("agents", *_FRAME_TABLES)
        }

    @abstractmethod
    def observe(self, frame: TensorFrame) -> tuple[PolicyInput, Slots]:
        """Return what the observer makes of the frame, and keep one observation for each of its agents."""

    @abstractmethod
    def batch(self, steps: Tensor) -> PolicyInput:
        """Return the model's input for the observations with these numbers."""

    def append_from(self, source: Self, steps: Tensor) -> None:
        """Keep a copy of the observations with these numbers in `source`, so that a batch can mix several rollouts.

        Only a learner with a replay buffer calls this.
        """
        raise UserError(f"{type(self).__name__} cannot be used with a replay buffer until it defines append_from.")

    def __len__(self) -> int:
        return len(self.buffers["agents"])

    @property
    def agents(self) -> RecordTensor:
        """The `AGENT_DTYPE` record of each observation."""
        return self.buffers["agents"].rows

    @property
    def sim_device(self) -> torch.device:
        """Where the observations are kept."""
        return self.observer.sim_device

    @property
    def task_table(self) -> Tensor:
        """The table in which the observations name their tasks by number."""
        return self.observer.task_table

    def clear(self) -> None:
        for buffer in self.buffers.values():
            buffer.clear()

    def tables(self) -> list[Tensor]:
        """Return all that is kept as plain tensors. They are views, which hold good until the next `clear`."""
        tables = [buffer.rows for buffer in self.buffers.values()]
        return [table.raw if isinstance(table, RecordTensor) else table for table in tables]

    def empty_copy(self) -> Self:
        """Return a store of the same kind that holds nothing, and shares no memory with this one."""
        return self.with_tables([table.new_empty((0, *table.shape[1:])) for table in self.tables()])

    def with_tables(self, tables: list[Tensor]) -> Self:
        """Return a store that holds what `tables()` once returned, without copying it."""
        store = copy.copy(self)
        store.buffers = {
            name: _full_buffer(table, like=buffer)
            for (name, buffer), table in zip(self.buffers.items(), tables, strict=True)
        }
        return store


def _full_buffer(table: Tensor, like: RowBuffer[Any]) -> RowBuffer[Any]:
    """Return a buffer of the same kind as `like` whose memory and contents are `table`."""
    rows: Any = RecordTensor(table, like.rows.dtype) if isinstance(like.rows, RecordTensor) else table
    buffer = RowBuffer(rows)
    # The buffer has exactly this much room, so extending it leaves the values in place.
    buffer.extend(len(rows))
    return buffer


class FrameStore(ObservationStore):
    """A store that keeps frames, and has the observer make each batch from them anew.

    A `Batch` holds once each row that its agents share, so it cannot be cut up and put together in another order.
    This store suits any observer that remembers nothing.
    """

    def observe(self, frame: TensorFrame) -> tuple[PolicyInput, Slots]:
        entities, seen, items = (self.buffers[name] for name in _FRAME_TABLES)

        # The frame's tables go after those of earlier frames, so each index into them moves along.
        agents = self.buffers["agents"].append(frame.agents)
        agents["seen_start"].add_(len(seen))
        agents["heard_start"].add_(len(seen))
        agents["inventory_start"].add_(len(items))
        agents["market_start"].add_(len(items))
        seen.append(frame.seen + len(entities))
        entities.append(frame.entities)
        items.append(frame.items)
        return self.observer.observe(frame)

    def batch(self, steps: Tensor) -> PolicyInput:
        tables = {name: self.buffers[name].rows for name in _FRAME_TABLES}
        frame = replace(self._empty_frame, agents=self.agents.take(steps), **tables)
        inputs, _ = self.observer.observe(frame)
        return inputs

    def append_from(self, source: Self, steps: Tensor) -> None:
        agents = self.buffers["agents"].append(source.agents.take(steps))
        self._append_spans(source, "items", agents, spans=("inventory", "market"))
        seen = self._append_spans(source, "seen", agents, spans=("seen", "heard"))

        # The copied part of `seen` still holds the source's numbers of entities.
        entities = self.buffers["entities"]
        entity_rows, position = seen.unique(return_inverse=True)
        seen.copy_(position + len(entities))
        entities.append(source.buffers["entities"].rows[entity_rows])

    def _append_spans(self, source: Self, table: str, agents: RecordTensor, spans: tuple[str, ...]) -> Tensor:
        """Copy the rows of a table of `source` that the agents' `spans` name, and point those spans at the copies.

        A row that several agents share is copied once, so agents that saw one market still do. Returns the copies.
        """
        starts = [agents[f"{span}_start"] for span in spans]
        counts = [agents[f"{span}_count"] for span in spans]
        rows = rows_in_any_span(torch.cat(starts), torch.cat(counts))
        buffer = self.buffers[table]
        for start in starts:
            start.copy_(torch.searchsorted(rows, start.long()) + len(buffer))
        return buffer.append(source.buffers[table].rows[rows])
