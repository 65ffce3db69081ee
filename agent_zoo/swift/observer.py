"""swift's observer keeps each step's features, so that learning does not work them out again."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from agent_zoo.batch import Gathering, PolicyInput
from agent_zoo.network import Model
from agent_zoo.observer import Observer
from agent_zoo.slots import Slots
from agent_zoo.swift.features import DESCRIBE, MOVE_WIDTH, OWN_WIDTH, STYLE_WIDTH, Features
from agent_zoo.swift.routes import MOVES
from agent_zoo.swift.rows import ROW_WIDTH, STYLES
from nmmo_common.tensors import Buffer, launch
from nmmo_sim.tensor_frame import TensorFrame

_SHAPES = (OWN_WIDTH,), (MOVES, MOVE_WIDTH), (STYLES, STYLE_WIDTH), (ROW_WIDTH,)


@dataclass(frozen=True)
class SwiftBatch(PolicyInput):
    own: Tensor
    moves: Tensor
    styles: Tensor
    rows: Tensor


class SwiftObserver(Observer):
    def __init__(self, model: Model, task_table: Tensor, place: torch.device) -> None:
        super().__init__(model, task_table, place)
        no_indices = torch.zeros(0, dtype=torch.int64, device=place)
        self._kept = Features(*(Buffer(torch.zeros(0, *shape, device=place)) for shape in _SHAPES), Buffer(no_indices))
        self._first_pointer = Buffer(no_indices)  # by step: its place in `pointer_row`

    def observe(self, frame: TensorFrame) -> tuple[SwiftBatch, Slots]:
        gathering, kept, count = Gathering(frame, self.task_table), self._kept, len(frame)
        slots, earlier_rows = gathering.slots, len(kept.rows)
        self._agents.append(frame.agents)
        self._first_pointer.append(slots.first_pointer[:-1] + len(kept.pointer_row))
        lengths = count, count, count, slots.num_rows, len(slots.pointers.agent)
        new = Features(*(buffer.extend(length).zero_() for buffer, length in zip(kept, lengths, strict=True)))
        launch(DESCRIBE, frame.device, count, frame.arrays, slots.pointers, slots.first_pointer, slots.first_row, new)
        new.pointer_row.add_(earlier_rows)
        gathering.add(own=new.own, moves=new.moves, styles=new.styles)
        return self._finish(gathering, new.pointer_row), slots

    def batch(self, steps: Tensor) -> SwiftBatch:
        gathering = Gathering(replace(self._nothing, agents=self.agents.take(steps)), self.task_table)
        kept, slots, owner = self._kept, gathering.slots, gathering.slots.pointers.agent
        padded = torch.cat([steps, steps[:1].expand(gathering.size - len(steps))])
        gathering.add(**{name: getattr(kept, name).rows.index_select(0, padded) for name in ("own", "moves", "styles")})
        # A step's pointers are in the same order here as where they are kept, and only start elsewhere.
        shift = self._first_pointer.rows.index_select(0, steps) - slots.first_pointer[:-1]
        places = torch.arange(len(owner), device=owner.device) + shift.index_select(0, owner)
        return self._finish(gathering, kept.pointer_row.rows.index_select(0, places))

    def clear(self) -> None:
        for buffer in (self._agents, self._first_pointer, *self._kept):
            buffer.clear()

    def _finish(self, gathering: Gathering, pointer_row: Tensor) -> SwiftBatch:
        rows = self._kept.rows.rows
        if not len(rows):  # padding points at row 0
            rows = rows.new_zeros(1, ROW_WIDTH)
        gathering.add_options(pointer_row)
        if gathering.device.type != "cpu":  # a graph needs its inputs at one size, so each pointer gets a copy
            rows = rows.index_select(0, gathering.arrays["pointer_row"])
            gathering.arrays["pointer_row"] = torch.arange(len(rows), device=rows.device)
        gathering.arrays["rows"] = rows
        return SwiftBatch(**gathering.upload({}))
