"""The control for task conditioning: an agent is scored on its own task, but is shown the vector of another.

A policy that scores as well in this control as in a true evaluation makes no use of its task.
"""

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

_SEED_KEYS = (1, 0)  # These keep the control's random draws apart from those of the episode and the players.


def require_two_tasks(tasks: Sequence[Task]) -> None:
    """Refuse a task set in which fewer than two tasks can be drawn."""
    if len(_tasks_in_play(tasks)) < 2:
        raise UserError("--wrong-tasks needs two tasks or more, so that there is another to show. Pass more with -t.")


def _tasks_in_play(tasks: Sequence[Task]) -> list[int]:
    return [index for index, task in enumerate(tasks) if task.weight > 0]


class WrongTasks:
    """The choice of the task that each life is shown, from its first tick to its last.

    All the other tasks in play are equally likely. A life's own task is not known until its episode has begun, so what
    is drawn is an offset: how far after its own task the shown one comes, going round the tasks in play.
    """

    def __init__(
        self, tasks: Sequence[Task], num_worlds: int, seed: int, sim_device: torch.device, seats: int = MAX_AGENTS
    ) -> None:
        require_two_tasks(tasks)
        self._seed = seed
        self._in_play = torch.tensor(_tasks_in_play(tasks), device=sim_device)
        self._offsets = torch.ones(num_worlds, seats, dtype=torch.int64, device=sim_device)

    def begin_episode(self, world: int, episode: int) -> None:
        """Draw the offsets of a world's seats. They depend only on the seed and the episode, so need not be saved."""
        rng = np.random.default_rng(derive_seed(self._seed, episode, *_SEED_KEYS))
        offsets = rng.integers(1, len(self._in_play), size=self._offsets.shape[1])
        self._offsets[world] = torch.from_numpy(offsets)

    def shown_tasks(self, seats: torch.Tensor, true_tasks: torch.Tensor) -> torch.Tensor:
        """Return the task to show to each agent. All three tensors have the shape [agents]."""
        true_positions = torch.searchsorted(self._in_play, true_tasks.long().contiguous())
        shown_positions = (true_positions + self._offsets.take(seats)) % len(self._in_play)
        return self._in_play[shown_positions]


@dataclass(frozen=True)
class MisledPlayer:
    """A wrapper that shows a player frames with the wrong tasks in them."""

    player: Any
    wrong_tasks: WrongTasks

    def act(self, frame: TensorFrame) -> Any:
        # Selecting every row makes a copy. The frame itself keeps the true tasks, which the score needs.
        misleading = frame.select(torch.arange(len(frame), device=frame.device))
        misleading.agents["task"].copy_(self.wrong_tasks.shown_tasks(frame.seats, frame.agents["task"]))
        return self.player.act(misleading)

    def state_dict(self) -> Any:
        return self.player.state_dict()

    def load_state_dict(self, state: Any) -> None:
        self.player.load_state_dict(state)
