"""adept's observer, which also remembers the obstacles that each seat's agent has seen."""

import torch
from torch import Tensor
from torch.nn import functional

from agent_zoo.adept.features import DESCRIBE, Knowledge
from agent_zoo.adept.fields import ROW_WIDTH, STEP
from agent_zoo.adept.goals import GOAL, GOAL_WIDTH
from agent_zoo.adept.map_memory import MAP_MEMORY
from agent_zoo.core.actions.slots import Slots
from agent_zoo.core.inputs.padding import round_up
from agent_zoo.network import Model
from agent_zoo.swift.observer import SwiftObserver
from nmmo_common.compute.tensors import RecordTensor, launch_kernel, nonzero_rows
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.tensor_frame import TensorFrame


class AdeptObserver(SwiftObserver):
    """swift's observer with adept's features, and a map for each seat.

    Seeing a frame twice changes nothing, so asking for values leaves the maps as acting would.
    """

    step = STEP
    row_width = ROW_WIDTH

    def __init__(self, network: Model, task_table: Tensor, sim_device: torch.device) -> None:
        super().__init__(network, task_table, sim_device)
        self._remembers_map = network.shape.options["remembers_map"]
        self._maps = RecordTensor.zeros(0, MAP_MEMORY, sim_device)

    def describe(self, frame: TensorFrame, slots: Slots, steps: RecordTensor, rows: Tensor) -> None:
        if self._remembers_map and len(frame):
            self._make_room(int(frame.seats.max()) + 1)
        # `Adept.task_table` puts each task's goal at the end of its row.
        goals = self.task_table[:, -GOAL_WIDTH:].to(frame.device).contiguous()
        known = Knowledge(goals=RecordTensor(goals.view(torch.uint8), GOAL), aims=goals, maps=self._maps)
        launch_kernel(DESCRIBE, frame.device, len(frame), frame.arrays, known, slots.firsts, slots.layout, steps, rows)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the maps that are not blank. Only agents that make for the centre remember anything."""
        seats = nonzero_rows(self._maps.raw.any(1))
        return {"seats": seats.cpu(), "maps": self._maps.take(seats).raw.cpu()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._maps = RecordTensor.zeros(0, MAP_MEMORY, self.sim_device)
        if len(state.get("seats", ())):
            self._make_room(int(state["seats"].max()) + 1)
            self._maps.raw[state["seats"].to(self.sim_device)] = state["maps"].to(self.sim_device)

    def _make_room(self, num_seats: int) -> None:
        """Add blank maps, a world's worth at a time, until there are enough for so many seats."""
        num_missing = round_up(num_seats, MAX_AGENTS) - len(self._maps)
        if num_missing > 0:
            self._maps = RecordTensor(functional.pad(self._maps.raw, (0, 0, 0, num_missing)), MAP_MEMORY)
