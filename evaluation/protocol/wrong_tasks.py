"""The control for task conditioning: an agent is scored on its own task, but is shown another task's vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from nmmo_common.errors import UserError
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.tasks.definition import Task
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import derive_seed

_STREAM = 1  # keeps these draws apart from the episode's own


def tasks_in_play(tasks: Sequence[Task]) -> list[int]:
    played = [index for index, task in enumerate(tasks) if task.weight > 0]
    if len(played) < 2:
        raise UserError("--wrong-tasks needs two tasks or more, so that there is another to show. Pass more with -t.")
    return played


class WrongTasks:
    """Each life is shown one of the other tasks in play, all equally likely, from its first tick to its last."""

    def __init__(
        self, tasks: Sequence[Task], num_worlds: int, seed: int, sim_device: torch.device, seats: int = MAX_AGENTS
    ) -> None:
        self._played, self._seed = torch.tensor(tasks_in_play(tasks), device=sim_device), seed
        # How many places further on, among the tasks in play, a seat's shown task is than its own.
        self._shifts = torch.ones(num_worlds, seats, dtype=torch.int64, device=sim_device)

    def begin(self, world: int, episode: int) -> None:
        rng = np.random.default_rng(derive_seed(self._seed, episode, _STREAM, 0))
        self._shifts[world] = torch.from_numpy(rng.integers(1, len(self._played), self._shifts.shape[1]))

    def shown(self, seats: torch.Tensor, tasks: torch.Tensor) -> torch.Tensor:
        places = torch.searchsorted(self._played, tasks.long().contiguous())
        return self._played[(places + self._shifts.take(seats)) % len(self._played)]


@dataclass(frozen=True)
class MisledPlayer:
    player: Any
    wrong_tasks: WrongTasks

    def act(self, frame: TensorFrame) -> Any:
        own = frame.select(torch.arange(len(frame), device=frame.device))  # a copy: the score needs the true tasks
        own.agents["task"].copy_(self.wrong_tasks.shown(frame.seats, frame.agents["task"]))
        return self.player.act(own)

    def state_dict(self) -> Any:
        return self.player.state_dict()

    def load_state_dict(self, state: Any) -> None:
        self.player.load_state_dict(state)
