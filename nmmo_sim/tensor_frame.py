"""A frame whose arrays are tensors, on a CPU or on a GPU. Collectors and policies work on these."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nmmo_common.compute.tensors import RecordTensor, as_numpy_view, nonzero_rows
from nmmo_sim.frame import AGENT_DTYPE, EVENT_DTYPE, WORLD_INFO_DTYPE, Frame, FrameArrays
from nmmo_sim.game import ENTITY_COLUMNS, ITEM_COLUMNS, MAX_AGENTS


def _to_tensor(array: np.ndarray, device: torch.device) -> Any:
    """Return an array of records as a `RecordTensor`, and any other array as a `Tensor`."""
    if array.dtype.names:
        return RecordTensor.of(array, device)
    return torch.from_numpy(np.ascontiguousarray(array)).to(device)


@dataclass(frozen=True)
class TensorFrame:
    """A `Frame` as tensors, with the same parts and the same meanings.

    On the CPU it shares its memory with the `Frame` that it was made from.
    """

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
        """Return a frame of zeros, with the given number of rows in each part."""
        return cls(
            agents=RecordTensor.zeros(agents, AGENT_DTYPE, device),
            entities=torch.zeros(entities, ENTITY_COLUMNS, dtype=torch.int16, device=device),
            seen=torch.zeros(seen, dtype=torch.int32, device=device),
            items=torch.zeros(items, ITEM_COLUMNS, dtype=torch.int16, device=device),
            events=RecordTensor.zeros(events, EVENT_DTYPE, device),
            worlds=RecordTensor.zeros(worlds, WORLD_INFO_DTYPE, device),
        )

    @classmethod
    def of(cls, frame: "Frame | TensorFrame", device: torch.device) -> "TensorFrame":
        """Return a frame as tensors on a device. One that is already on a device of that type is returned as it is."""
        if not isinstance(frame, TensorFrame):
            return cls(*(_to_tensor(array, device) for array in frame.arrays))
        if frame.device.type == device.type:
            return frame
        return cls(*(part.to(device) for part in frame.arrays))

    def numpy(self) -> Frame:
        """Return the frame as NumPy arrays, which are copies if it is on a GPU and views otherwise."""
        on_cpu = TensorFrame.of(self, torch.device("cpu"))
        return Frame(*as_numpy_view(on_cpu.arrays))

    def __len__(self) -> int:
        return len(self.agents)

    @property
    def device(self) -> torch.device:
        return self.entities.device

    @property
    def arrays(self) -> FrameArrays:
        return FrameArrays(self.agents, self.entities, self.seen, self.items, self.events, self.worlds)

    def select(self, rows: Tensor) -> "TensorFrame":
        """Return a frame of some agents, by index or by mask. Their records are copied, and the rest is shared."""
        indices = nonzero_rows(rows) if rows.dtype == torch.bool else rows
        selected = self._with_agents(self.agents.take(indices))
        if "seats" in vars(self):
            vars(selected)["seats"] = self.seats.index_select(0, indices)
        return selected

    def with_own_agents(self) -> "TensorFrame":
        """Return the frame with a copy of its agents' records, whose masks may then be changed."""
        copied = self._with_agents(RecordTensor(self.agents.raw.clone(), self.agents.dtype))
        vars(copied)["seats"] = self.seats
        return copied

    def _with_agents(self, agents: RecordTensor) -> "TensorFrame":
        return TensorFrame(agents, self.entities, self.seen, self.items, self.events, self.worlds)

    @functools.cached_property
    def ended(self) -> Tensor:
        """Booleans [agents]: whether this is the agent's last frame, because it died or its episode ended."""
        return self.agents["died"] | self.agents["cut_off"]

    @functools.cached_property
    def seats(self) -> Tensor:
        """int64 [agents]: a number for each agent that stays the same from tick to tick.

        Working it out takes a dozen operations, so a frame passes it on to those that are made from it.
        """
        seat_in_world = self.agents["id"].long() - 1
        seats_per_world = self.agents["extra_seats"] + MAX_AGENTS
        # This is seat_in_world + world * seats_per_world, in one launch.
        return torch.addcmul(seat_in_world, self.agents["world"], seats_per_world)
