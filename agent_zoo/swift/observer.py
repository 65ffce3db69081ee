"""swift's observer keeps each step's features, so that learning does not work them out again."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.actions.slots import ROWS, Slots
from agent_zoo.core.inputs.frame_access import copy_row, copy_table
from agent_zoo.core.inputs.gathering import InputBuilder
from agent_zoo.core.inputs.observer import Observer
from agent_zoo.core.inputs.padding import list_bucket
from agent_zoo.network import Model
from agent_zoo.swift.features import DESCRIBE, STEP
from agent_zoo.swift.rows import ROW_WIDTH
from nmmo_common.compute.device_functions import device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import PackedTensors, RecordTensor, RowBuffer, launch_kernel
from nmmo_sim.tensor_frame import TensorFrame


@dataclass(frozen=True)
class SwiftBatch(PolicyInput):
    own: Tensor
    moves: Tensor
    styles: Tensor
    rows: Tensor


class _Kept(NamedTuple):
    steps: Any  # STEP records
    rows: Any
    first_row: Any  # by step


class _Features(NamedTuple):
    own: Any
    moves: Any
    styles: Any
    rows: Any


@device_function
def copy_step(index: int, steps: np.ndarray, kept: _Kept, firsts: np.ndarray, out: _Features) -> None:
    step, first_kept, first = kept.steps[steps[index]], kept.first_row[steps[index]], firsts[ROWS, index]
    copy_row(step.own, out.own[index])
    copy_table(step.moves, out.moves[index])
    copy_table(step.styles, out.styles[index])
    copy_table(kept.rows[first_kept : first_kept + firsts[ROWS, index + 1] - first], out.rows[first:])


COPY_STEP = Kernel(copy_step, grain=256, lanes=True)


class SwiftObserver(Observer):
    step, row_width = STEP, ROW_WIDTH

    def __init__(self, model: Model, task_table: Tensor, sim_device: torch.device) -> None:
        super().__init__(model, task_table, sim_device)
        rows, indices = (
            torch.zeros(0, self.row_width, device=sim_device),
            torch.zeros(0, dtype=torch.int64, device=sim_device),
        )
        self._kept = _Kept(RowBuffer(RecordTensor.zeros(0, self.step, sim_device)), RowBuffer(rows), RowBuffer(indices))

    def observe(self, frame: TensorFrame) -> tuple[SwiftBatch, Slots]:
        if not self.keeps_steps:
            self.clear()
        gathering, kept, count, first = InputBuilder(frame, self.task_table), self._kept, len(frame), len(self)
        slots = gathering.slots
        self._agents.append(frame.agents)
        torch.add(slots.firsts[ROWS, :-1], len(kept.rows), out=kept.first_row.extend(count))
        steps, rows = kept.steps.extend(count), kept.rows.extend(slots.totals[ROWS]).zero_()
        steps.raw.zero_()
        self.describe(frame, slots, steps, rows)
        return self._batch(gathering, torch.arange(first, first + count, device=frame.device)), slots

    def describe(self, frame: TensorFrame, slots: Slots, steps: RecordTensor, rows: Tensor) -> None:
        launch_kernel(DESCRIBE, frame.device, len(frame), frame.arrays, slots.firsts, slots.layout, steps, rows)

    def batch(self, steps: Tensor) -> SwiftBatch:
        return self._batch(InputBuilder(replace(self._nothing, agents=self.agents.take(steps)), self.task_table), steps)

    def clear(self) -> None:
        for buffer in (self._agents, *self._kept):
            buffer.clear()

    def _batch(self, gathering: InputBuilder, steps: Tensor) -> SwiftBatch:
        slots, size, device = gathering.slots, gathering.size, gathering.device
        packed = PackedTensors(
            steps.device,
            **{name: ((size, *self.step[name].shape), torch.float32) for name in STEP.names or ()},
            rows=((list_bucket(slots.totals[ROWS], size, device), self.row_width), torch.float32),
        )
        kept = _Kept(*(buffer.rows for buffer in self._kept))
        launch_kernel(COPY_STEP, steps.device, len(steps), steps, kept, slots.firsts, _Features(**packed.tensors))
        fields: dict[str, Any] = gathering.upload({}) | packed.to(device)
        return SwiftBatch(**fields)
