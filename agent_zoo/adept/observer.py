"""adept's observer also remembers, for each seat, the obstacles that its agent has seen."""

import torch
from torch import Tensor

from agent_zoo.adept.features import DESCRIBE, Knowledge
from agent_zoo.adept.fields import ROW_WIDTH, STEP
from agent_zoo.adept.goals import GOAL, GOAL_WIDTH
from agent_zoo.adept.map_memory import MAP_MEMORY
from agent_zoo.core.actions.slots import Slots
from agent_zoo.network import Model
from agent_zoo.swift.observer import SwiftObserver
from nmmo_common.compute.tensors import RecordTensor, launch_kernel, nonzero_rows
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.tensor_frame import TensorFrame


class AdeptObserver(SwiftObserver):
    """Seeing a frame twice changes nothing, so asking for values leaves the memory as acting would."""

    step, row_width = STEP, ROW_WIDTH

    def __init__(self, network: Model, task_table: Tensor, sim_device: torch.device) -> None:
        super().__init__(network, task_table, sim_device)
        self._remembers, self._maps = (
            network.shape.options["remembers_map"],
            RecordTensor.zeros(0, MAP_MEMORY, sim_device),
        )

    def _make_room(self, seats: int) -> None:
        if (missing := -(-seats // MAX_AGENTS) * MAX_AGENTS - len(self._maps)) > 0:
            self._maps = RecordTensor(torch.nn.functional.pad(self._maps.raw, (0, 0, 0, missing)), MAP_MEMORY)

    def describe(self, frame: TensorFrame, slots: Slots, steps: RecordTensor, rows: Tensor) -> None:
        if self._remembers and len(frame):
            self._make_room(int(frame.seats.max()) + 1)
        goals = self.task_table[:, -GOAL_WIDTH:].to(frame.device).contiguous()
        known = Knowledge(RecordTensor(goals.view(torch.uint8), GOAL), goals, self._maps)
        launch_kernel(DESCRIBE, frame.device, len(frame), frame.arrays, known, slots.firsts, slots.layout, steps, rows)

    def state_dict(self) -> dict[str, Tensor]:
        seats = nonzero_rows(self._maps.raw.any(1))  # only agents that make for the centre remember anything
        return {"seats": seats.cpu(), "maps": self._maps.take(seats).raw.cpu()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._maps = RecordTensor.zeros(0, MAP_MEMORY, self.sim_device)
        if len(state.get("seats", ())):
            self._make_room(int(state["seats"].max()) + 1)
            self._maps.raw[state["seats"].to(self.sim_device)] = state["maps"].to(self.sim_device)
