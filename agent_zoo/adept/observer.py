"""adept's observer, which also remembers the obstacles that each seat's agent has seen."""

import torch
from torch import Tensor

from agent_zoo.adept.aggressors import REPUTATIONS
from agent_zoo.adept.features import DESCRIBE, Knowledge
from agent_zoo.adept.fields import ROW_WIDTH, STEP
from agent_zoo.adept.goals import AIMS, GOAL, GOAL_WIDTH
from agent_zoo.adept.map_memory import MAP_MEMORY
from agent_zoo.adept.march import MARCHER
from agent_zoo.adept.seat_memory import SeatMemory
from agent_zoo.adept.unseen_tiles import SEEN_TILES
from agent_zoo.core.actions.slots import Slots
from agent_zoo.network import Model
from agent_zoo.swift.observer import SwiftObserver
from nmmo_common.compute.tensors import RecordTensor, launch_kernel
from nmmo_sim.tensor_frame import TensorFrame


class AdeptObserver(SwiftObserver):
    """swift's observer with adept's features, and a map for each seat.

    Seeing a frame twice changes nothing, so asking for values leaves the maps as acting would.
    """

    step = STEP
    row_width = ROW_WIDTH

    def __init__(self, network: Model, task_table: Tensor, sim_device: torch.device) -> None:
        super().__init__(network, task_table, sim_device)
        options = network.shape.options
        self._march_tick = options.get("march_tick", 0)
        self._maps = SeatMemory(MAP_MEMORY, sim_device, seats_key="seats", records_key="maps")
        self._seen = SeatMemory(SEEN_TILES, sim_device, seats_key="hunter_seats", records_key="seen")
        self._marchers = SeatMemory(MARCHER, sim_device, seats_key="marcher_seats", records_key="marchers")
        self._reputations = SeatMemory(REPUTATIONS, sim_device, seats_key="judge_seats", records_key="reputations")

        self._memories: list[SeatMemory] = []  # Those that the settings use. The others stay empty.
        if options["remembers_map"]:
            self._memories.append(self._maps)
        if options.get("hunts_foes"):
            self._memories.append(self._seen)
        if self._march_tick:
            self._memories.append(self._marchers)
        if options.get("remembers_aggressors"):
            self._memories.append(self._reputations)

        self._escort_goal = torch.zeros(1, GOAL_WIDTH, device=sim_device)
        self._escort_goal[0, [AIMS.index("go_deep"), AIMS.index("occupy")]] = 1
        self._goals = RecordTensor.zeros(0, GOAL, sim_device)
        self._table_of_goals: Tensor | None = None  # The task table that `_goals` were copied from.

    def _goals_of_tasks(self) -> RecordTensor:
        """Return the `goals` of `Knowledge`. They are copied out again only when the task table has been replaced."""
        if self._table_of_goals is not self.task_table:
            # `Adept.task_table` puts each task's goal at the end of its row.
            goals = self.task_table[:, -GOAL_WIDTH:].to(self.sim_device).contiguous()
            if self._march_tick:
                goals = torch.cat([goals, self._escort_goal])
            self._goals = RecordTensor(goals.view(torch.uint8), GOAL)
            self._table_of_goals = self.task_table
        return self._goals

    def describe(self, frame: TensorFrame, slots: Slots, steps: RecordTensor, rows: Tensor) -> None:
        if self._memories and len(frame):
            num_seats = int(frame.seats.max()) + 1
            for memory in self._memories:
                memory.make_room(num_seats)
        goals = self._goals_of_tasks()
        known = Knowledge(
            goals=goals,
            aims=goals.raw.view(torch.float32),
            maps=self._maps.records,
            seen=self._seen.records,
            marchers=self._marchers.records,
            march_tick=self._march_tick,
            reputations=self._reputations.records,
        )
        launch_kernel(DESCRIBE, frame.device, len(frame), frame.arrays, known, slots.firsts, slots.layout, steps, rows)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the memories that are not blank. Only agents that have far to go remember a map."""
        state: dict[str, Tensor] = {}
        for memory in self._memories:
            state |= memory.state_dict()
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for memory in self._memories:
            memory.load_state_dict(state)
