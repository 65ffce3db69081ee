"""Many native worlds on a GPU, a warp each. They run the kernels that `NativeWorlds` runs on threads."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.tensors import RecordTensor, launch_kernel
from nmmo_sim.native.episodes.starts import PAST, Starter
from nmmo_sim.native.kernels import ADVANCE, FILL_FRAME, PREPARE
from nmmo_sim.native.state import layout, snapshots
from nmmo_sim.native.tasks.task_table import TaskTable, compile_tasks
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import EpisodeStart, Snapshot, WorldConfig, check_actions


class CudaWorlds:
    """Its frames stay on the device. Tests give it the CPU as its device."""

    takes_tensors = True

    def __init__(self, rules: WorldConfig, count: int, device: torch.device) -> None:
        terms, *tables = compile_tasks(rules)
        self.device, self._acting = device, 0
        self._tasks = TaskTable._make(
            [RecordTensor.of(terms, device), *(torch.tensor(t, device=device) for t in tables)]
        )
        self._starter = Starter(rules, count)
        self._snapshots = snapshots.Snapshots(rules, count, self._starter.levels.fields)
        self.state = RecordTensor.zeros(count, layout.WORLD_STATE_DTYPE, device)
        self.state["number"].copy_(torch.arange(count))
        self._firsts = RecordTensor.zeros(count, layout.FRAME_SIZES, device)

    def step(self, actions: Tensor | np.ndarray, starts: Mapping[int, EpisodeStart]) -> TensorFrame:
        state, device = self.state, self.device
        check_actions(actions.shape, self._acting)
        options = torch.as_tensor(actions, device=device)
        if options.dtype != torch.int32:
            options = options.clip(-1, layout.INT16_MAX).int()
        if starts:
            indices = torch.tensor(list(starts), device=device)
            generators, *others = (snapshots.field(state, name) for name in PAST)
            past = [generators.take(indices).numpy(), *(field[indices].cpu().numpy() for field in others)]
            records = self._starter.records(list(starts), list(starts.values()), past)
            launch_kernel(PREPARE, device, len(records), state, RecordTensor.of(records, device))
        launch_kernel(ADVANCE, device, len(state), state, self._firsts, options.contiguous(), self._tasks)
        if starts:
            self._starter.check_maps(records, state["map_failed"][indices].cpu().numpy())
        return self._frame()

    def snapshot(self) -> Snapshot:
        fields, blank = {}, np.zeros(0, layout.WORLD_STATE_DTYPE)
        for name in snapshots.FIELDS:
            values = snapshots.field(self.state, name).to("cpu", copy=True, memory_format=torch.contiguous_format)
            fields[name] = values.numpy().view(snapshots.field(blank, name).dtype)
        return self._snapshots.labelled(fields)

    def restore(self, snapshot: Snapshot) -> TensorFrame | None:
        if (fields := self._snapshots.restore(snapshot)) is None:
            return None
        for name, values in fields.items():
            view = snapshots.field(self.state, name)
            view.copy_(torch.from_numpy(values.copy()).view(view.dtype))
        return self._frame()

    def close(self) -> None:
        pass

    def _frame(self) -> TensorFrame:
        state, device = self.state, self.device
        sizes = state["frame_sizes"].raw.view(torch.int64).T.contiguous()  # [parts, worlds]
        *lengths, self._acting = sizes.sum(1).tolist()
        firsts, frame = (sizes.cumsum(1) - sizes).T.flatten(), TensorFrame.zeros(device, *lengths)
        self._firsts = RecordTensor(firsts.view(torch.uint8).view(len(state), -1), layout.FRAME_SIZES)
        launch_kernel(FILL_FRAME, device, len(state), state, self._firsts, frame.arrays)
        return frame
