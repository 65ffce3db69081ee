"""The native engine on a GPU, with a warp for each world. It runs the same kernels as worlds.py does on a CPU.

The frames are the same too, but they are tensors that stay on the GPU. The CPU still draws each new episode's map and
game, and on each step it waits to learn how large the frame is.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.tensors import RecordTensor, launch_kernel
from nmmo_common.errors import UserError
from nmmo_sim.actions import LEFT_OUT
from nmmo_sim.native.episodes.starts import CARRIED_OVER, EpisodeStarter, require_maps_fit
from nmmo_sim.native.kernels import ADVANCE, FILL_FRAME, PREPARE
from nmmo_sim.native.state import layout, snapshots
from nmmo_sim.native.tasks.task_table import TaskTable, compile_tasks
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import EpisodeStart, Snapshot, WorldConfig, check_actions


def _tasks_on(device: torch.device, table: TaskTable) -> TaskTable:
    terms = RecordTensor.of(table.terms, device)
    starts = torch.tensor(table.starts, device=device)
    cumulative_weights = torch.tensor(table.cumulative_weights, device=device)
    return TaskTable._make([terms, starts, cumulative_weights])


class CudaWorlds:
    """`Worlds` on the native engine, whose state, actions and frames are tensors that stay on a device.

    Args:
        world_config: What the worlds play.
        count: How many worlds there are. They are numbered from 0.
        device: A GPU. Tests give the CPU, which runs all of this class without one.

    Attributes:
        state: A record of `layout.WORLD_STATE_DTYPE` for each world.
    """

    takes_tensors = True

    def __init__(self, world_config: WorldConfig, count: int, device: torch.device) -> None:
        if any(callable(setup.game.winners) for setup in world_config.setups):
            raise UserError("A game whose winners are decided in Python cannot be played in worlds on a GPU.")
        self.device = device
        self._tasks = _tasks_on(device, compile_tasks(world_config))
        self._starter = EpisodeStarter(world_config, count)
        self._snapshot_format = snapshots.SnapshotFormat(world_config, count, self._starter.difficulty.stored_arrays)
        self._num_acting = 0

        self.state = RecordTensor.zeros(count, layout.WORLD_STATE_DTYPE, device)
        self.state["number"].copy_(torch.arange(count))
        # Where each world's parts of the last frame begin
        self._offsets = RecordTensor.zeros(count, layout.FRAME_SIZES_DTYPE, device)

    def step(self, actions: Tensor | np.ndarray, starts: Mapping[int, EpisodeStart]) -> TensorFrame:
        state = self.state
        device = self.device
        check_actions(actions.shape, self._num_acting)
        options = torch.as_tensor(actions, device=device)
        if options.dtype != torch.int32:
            options = options.clip(LEFT_OUT, layout.INT16_MAX).int()

        if starts:
            indices = torch.tensor(list(starts), device=device)
            records = self._starter.make_records(list(starts), list(starts.values()), self._carried_over(indices))
            launch_kernel(PREPARE, device, len(records), state, RecordTensor.of(records, device))
        launch_kernel(ADVANCE, device, len(state), state, self._offsets, options.contiguous(), self._tasks)
        if starts:
            require_maps_fit(records, state["map_failed"][indices].cpu().numpy())
        return self._make_frame()

    def snapshot(self) -> Snapshot:
        fields = {}
        for name in snapshots.FIELDS:
            on_cpu = snapshots.field(self.state, name).to("cpu", copy=True, memory_format=torch.contiguous_format)
            # torch holds unsigned integers as signed ones, so the field's own dtype is put back.
            fields[name] = on_cpu.numpy().view(snapshots.blank_field(name).dtype)
        return self._snapshot_format.to_snapshot(fields)

    def restore(self, snapshot: Snapshot) -> TensorFrame | None:
        fields = self._snapshot_format.restore(snapshot)
        if fields is None:
            return None
        for name, values in fields.items():
            view = snapshots.field(self.state, name)
            view.copy_(torch.from_numpy(values.copy()).view(view.dtype))
        return self._make_frame()

    def close(self) -> None:
        pass

    def _carried_over(self, indices: Tensor) -> list[np.ndarray]:
        """Read each field of `CARRIED_OVER` back from the device, for the worlds at `indices`."""
        arrays = []
        for name in CARRIED_OVER:
            field = snapshots.field(self.state, name)
            if isinstance(field, RecordTensor):
                arrays.append(field.take(indices).numpy())
            else:
                arrays.append(field[indices].cpu().numpy())
        return arrays

    def _make_frame(self) -> TensorFrame:
        num_worlds = len(self.state)
        sizes = self.state["frame_sizes"].raw.view(torch.int64).T.contiguous()  # [FRAME_PARTS, worlds]
        # This waits for the GPU, because the frame cannot be allocated before its size is known.
        *lengths, self._num_acting = sizes.sum(1).tolist()
        offsets = (sizes.cumsum(1) - sizes).T.flatten()
        self._offsets = RecordTensor(offsets.view(torch.uint8).view(num_worlds, -1), layout.FRAME_SIZES_DTYPE)
        frame = TensorFrame.zeros(self.device, *lengths)
        launch_kernel(FILL_FRAME, self.device, num_worlds, self.state, self._offsets, frame.arrays)
        return frame
