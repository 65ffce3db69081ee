"""What an observer remembers for each seat from one tick to the next, in a form that kernels can write to."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from agent_zoo.core.inputs.padding import round_up
from nmmo_common.compute.tensors import RecordTensor, nonzero_rows
from nmmo_sim.game import MAX_AGENTS


class SeatMemory:
    """A record for each seat, which is blank until a kernel writes to it. It is saved under the two keys given."""

    def __init__(self, dtype: np.dtype, device: torch.device, seats_key: str, records_key: str) -> None:
        self.records = RecordTensor.zeros(0, dtype, device)
        self._device = device
        self._seats_key = seats_key
        self._records_key = records_key

    def make_room(self, num_seats: int) -> None:
        """Add blank records, a world's worth at a time, until there are enough for so many seats."""
        num_missing = round_up(num_seats, MAX_AGENTS) - len(self.records)
        if num_missing > 0:
            self.records = RecordTensor(functional.pad(self.records.raw, (0, 0, 0, num_missing)), self.records.dtype)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the seats whose records are not blank, and the bytes of those records."""
        seats = nonzero_rows(self.records.raw.any(1))
        return {self._seats_key: seats.cpu(), self._records_key: self.records.take(seats).raw.cpu()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.records = RecordTensor.zeros(0, self.records.dtype, self._device)
        if len(state.get(self._seats_key, ())):
            seats = state[self._seats_key]
            self.make_room(int(seats.max()) + 1)
            self.records.raw[seats.to(self._device)] = state[self._records_key].to(self._device)
