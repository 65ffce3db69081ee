"""swift's observer, which computes each agent's features from a frame."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agent_zoo.core.actions.slots import ROWS, Slots
from agent_zoo.core.inputs.frame_access import copy_row, copy_table
from agent_zoo.core.inputs.gathering import InputBuilder
from agent_zoo.core.inputs.observer import Observer
from agent_zoo.core.inputs.padding import list_bucket
from agent_zoo.core.steady_weights import is_steady
from agent_zoo.network import Model
from agent_zoo.swift.batch import SwiftBatch
from agent_zoo.swift.features import DESCRIBE
from agent_zoo.swift.fields import ROW_WIDTH, STEP
from nmmo_common.compute.device_functions import inlined_device_function
from nmmo_common.compute.kernels import Kernel
from nmmo_common.compute.tensors import PackedTensors, RecordTensor, RowBuffer, launch_kernel
from nmmo_sim.tensor_frame import TensorFrame


class FeatureTables(NamedTuple):
    """The features of many steps. The fields are `RowBuffer`s, or their rows when a kernel is given them."""

    steps: Any  # A record for each step, with the fields `own`, `moves` and `styles`.
    rows: Any  # The features of all that each step can point at, end to end.
    first_row: Any  # Where each step's part of `rows` starts.

    def clear(self) -> None:
        for buffer in self:
            buffer.clear()


class _BatchArrays(NamedTuple):
    """The fields of a `SwiftBatch` that `copy_step` fills."""

    own: Any
    moves: Any
    styles: Any
    rows: Any


@inlined_device_function
def copy_step(index: int, steps: np.ndarray, tables: FeatureTables, firsts: np.ndarray, out: _BatchArrays) -> None:
    """Copy the features of step number `steps[index]` from the tables to position `index` of a batch."""
    step = tables.steps[steps[index]]
    copy_row(step.own, out.own[index])
    copy_table(step.moves, out.moves[index])
    copy_table(step.styles, out.styles[index])

    source = tables.first_row[steps[index]]
    target = firsts[ROWS, index]
    num_rows = firsts[ROWS, index + 1] - target
    copy_table(tables.rows[source : source + num_rows], out.rows[target:])


COPY_STEP = Kernel(copy_step, grain=256, lanes=True)


class SwiftObserver(Observer):
    """An observer that writes features into tables, and copies a batch out of them.

    A subclass with other features sets `step` and `row_width`, and overrides `describe`.
    """

    step = STEP  # The dtype of one step's features.
    row_width = ROW_WIDTH

    def __init__(self, network: Model, task_table: Tensor, sim_device: torch.device) -> None:
        super().__init__(network, task_table, sim_device)
        self._scratch = self.empty_tables()

    def empty_tables(self) -> FeatureTables:
        return FeatureTables(
            steps=RowBuffer(RecordTensor.zeros(0, self.step, self.sim_device)),
            rows=RowBuffer(torch.zeros(0, self.row_width, device=self.sim_device)),
            first_row=RowBuffer(torch.zeros(0, dtype=torch.int64, device=self.sim_device)),
        )

    def observe(self, frame: TensorFrame) -> tuple[SwiftBatch, Slots]:
        if _is_cpu(self.task_table.device):
            return self._observe_into_batch(frame)
        # A batch that is copied out of tables lies in one block, which goes to a GPU in one call.
        self._scratch.clear()
        return self.observe_into(self._scratch, frame)

    def _observe_into_batch(self, frame: TensorFrame) -> tuple[SwiftBatch, Slots]:
        """Do what `observe` does with no tables, by writing the rows straight into the batch."""
        builder = InputBuilder(frame, self.task_table)
        slots = builder.slots
        num_rows = slots.totals[ROWS]
        steps = RecordTensor.zeros(builder.size, self.step, frame.device)
        padded_rows = list_bucket(num_rows, builder.size, builder.device)
        rows = torch.zeros(padded_rows, self.row_width, dtype=torch.float32)
        self.describe(frame, slots, steps[: len(frame)], rows[:num_rows])

        own, moves, styles = (steps[name].contiguous() for name in ("own", "moves", "styles"))
        return SwiftBatch(**builder.upload({}), own=own, moves=moves, styles=styles, rows=rows), slots

    def observe_into(self, tables: FeatureTables, frame: TensorFrame) -> tuple[SwiftBatch, Slots]:
        """Do what `observe` does, and leave the features at the end of `tables`."""
        builder = InputBuilder(frame, self.task_table)
        slots = builder.slots
        first_step = len(tables.steps)

        torch.add(slots.firsts[ROWS, :-1], len(tables.rows), out=tables.first_row.extend(len(frame)))
        steps = tables.steps.extend(len(frame))
        rows = tables.rows.extend(slots.totals[ROWS])
        # `describe` writes only the features that are not zero.
        rows.zero_()
        steps.raw.zero_()
        self.describe(frame, slots, steps, rows)

        new_steps = torch.arange(first_step, len(tables.steps), device=frame.device)
        return self.batch_from(tables, new_steps, builder), slots

    def describe(self, frame: TensorFrame, slots: Slots, steps: RecordTensor, rows: Tensor) -> None:
        """Write each agent's features into `steps`, and those of all that it can point at into `rows`."""
        launch_kernel(DESCRIBE, frame.device, len(frame), frame.arrays, slots.firsts, slots.layout, steps, rows)

    def batch_from(self, tables: FeatureTables, steps: Tensor, builder: InputBuilder) -> SwiftBatch:
        """Return the batch of some steps in the tables. `builder` has the legal options of the same steps."""
        slots = builder.slots
        num_rows = list_bucket(slots.totals[ROWS], builder.size, builder.device)
        shapes = _BatchArrays(
            own=(builder.size, *self.step["own"].shape),
            moves=(builder.size, *self.step["moves"].shape),
            styles=(builder.size, *self.step["styles"].shape),
            rows=(num_rows, self.row_width),
        )
        source = FeatureTables(*(buffer.rows for buffer in tables))

        if _is_cpu(builder.device):
            filled_lengths = len(steps), len(steps), len(steps), slots.totals[ROWS]
            out = _BatchArrays(*map(_with_zero_padding, shapes, filled_lengths))
            launch_kernel(COPY_STEP, steps.device, len(steps), steps, source, slots.firsts, out)
            # During a rollout the network encodes every task once, and need not be told which are in use.
            return SwiftBatch(**builder.upload({}, all_tasks=is_steady(self.task_table)), **out._asdict())

        specs = {name: (shape, torch.float32) for name, shape in shapes._asdict().items()}
        packed = PackedTensors(steps.device, **specs)
        launch_kernel(COPY_STEP, steps.device, len(steps), steps, source, slots.firsts, _BatchArrays(**packed.tensors))
        fields: dict[str, Any] = builder.upload({}) | packed.to(builder.device)
        return SwiftBatch(**fields)


def _is_cpu(device: torch.device) -> bool:
    """Return whether a batch is for a CPU, where clearing and copying memory cost more than a few more calls do."""
    return device.type == "cpu"


def _with_zero_padding(shape: tuple[int, ...], filled_length: int) -> Tensor:
    """Return a tensor whose first rows are left for the caller to fill, and whose others are zero."""
    tensor = torch.empty(shape, dtype=torch.float32)
    tensor.numpy()[filled_length:] = 0
    return tensor
