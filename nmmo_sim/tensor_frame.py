"""A frame whose arrays are tensors, on a CPU or on a GPU. Collectors and policies work on these."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.tensors import RecordTensor, as_numpy_view, nonzero_rows
from nmmo_sim.frame import AGENT_DTYPE, EVENT_DTYPE, WORLD_INFO_DTYPE, Frame, FrameArrays
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_COLUMNS, MAX_AGENTS


@dataclass(frozen=True)
class TensorFrame:
    """`Frame` says what each part holds. On the CPU, the two share their memory."""

    agents: RecordTensor
    entities: Tensor
    seen: Tensor
    items: Tensor
    events: RecordTensor
    worlds: RecordTensor

    @classmethod
    def zeros(
        cls,
        device: torch.device,
        agents: int = 0,
        entities: int = 0,
        seen: int = 0,
        items: int = 0,
        events: int = 0,
        worlds: int = 0,
    ) -> "TensorFrame":
        return cls(
            RecordTensor.zeros(agents, AGENT_DTYPE, device),
            torch.zeros(entities, ENTITY_COLUMNS, dtype=torch.int16, device=device),
            torch.zeros(seen, dtype=torch.int32, device=device),
            torch.zeros(items, ITEM_COLUMNS, dtype=torch.int16, device=device),
            RecordTensor.zeros(events, EVENT_DTYPE, device),
            RecordTensor.zeros(worlds, WORLD_INFO_DTYPE, device),
        )

    @classmethod
    def of(cls, frame: "Frame | TensorFrame", device: torch.device) -> "TensorFrame":
        if isinstance(frame, TensorFrame):
            return frame if frame.device.type == device.type else cls(*(part.to(device) for part in frame.arrays))
        parts = (
            RecordTensor.of(array, device)
            if array.dtype.names
            else torch.from_numpy(np.ascontiguousarray(array)).to(device)
            for array in frame.arrays
        )
        return cls(*parts)  # type: ignore[arg-type]

    def numpy(self) -> Frame:
        return Frame(*as_numpy_view(TensorFrame.of(self, torch.device("cpu")).arrays))

    def __len__(self) -> int:
        return len(self.agents)

    @property
    def device(self) -> torch.device:
        return self.entities.device

    @property
    def arrays(self) -> FrameArrays:
        return FrameArrays(self.agents, self.entities, self.seen, self.items, self.events, self.worlds)

    def select(self, rows: Tensor) -> "TensorFrame":
        """Some of the agents, by index or by mask, as a copy. The other arrays are shared."""
        return replace(self, agents=self.agents.take(nonzero_rows(rows) if rows.dtype == torch.bool else rows))

    @functools.cached_property
    def ended(self) -> Tensor:
        return self.agents["died"] | self.agents["cut_off"]

    @functools.cached_property
    def seats(self) -> Tensor:
        return torch.addcmul(
            self.agents["id"].long() - 1, self.agents["world"], self.agents["extra_seats"] + MAX_AGENTS
        )
