"""What a trainer asks of an algorithm."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from torch import Tensor

from reinforcement_learning.trajectories import Trajectories


class UpdateResult(NamedTuple):
    losses: dict[str, float]  # logged under losses/
    abs_advantage: Tensor  # [steps]: how far each was from what was expected, by which samplers rank tasks


class Learner(Protocol):
    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        """Every rank calls it, with its own trajectories."""

    def state_dict(self) -> dict[str, Any]:
        """What all the ranks share."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def rank_state_dict(self) -> dict[str, Any]:
        """What each rank has of its own."""

    def load_rank_state_dict(self, state: dict[str, Any]) -> None: ...


Learned = UpdateResult  # its earlier name, which users' learners import
