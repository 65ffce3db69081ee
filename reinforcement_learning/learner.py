"""The interface between the trainer and a learning algorithm."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from torch import Tensor

from reinforcement_learning.trajectories import Trajectories


class UpdateResult(NamedTuple):
    """What a learner returns from one update.

    Attributes:
        losses: Figures that describe the update, which are logged under `losses/`.
        abs_advantage: [steps] How surprising each step of the trajectories was, such as the size of its advantage or
            of its TD error. Task samplers rank the tasks by it.
    """

    losses: dict[str, float]
    abs_advantage: Tensor


class Learner(Protocol):
    """A learning algorithm, with its optimizer and its state.

    A class of your own needs these five methods, and need not inherit from anything. `--learner FILE.py:NAME` builds it
    as `NAME(actor, settings, seed, ranks)`, where `settings` is the `train` section. If the class sets
    `uses_teams = True`, it gets a `TeamShape` as a fifth argument, and its trajectories have `teams`.

    The saved states may hold tensors, numbers, text, lists and dicts.
    """

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        """Learn from one rollout, changing the actor's network in place. Every rank calls this.

        Args:
            trajectories: The steps that this rank has just collected.
            learning_rate: The rate for this update, already annealed.
            on_progress: Call it now and then with the fraction of the update that is done. It drives the progress
                display, and lets a signal interrupt a long update.
        """

    def state_dict(self) -> dict[str, Any]:
        """Return the state that is the same on every rank, such as the optimizer's moments."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore what `state_dict` returned."""

    def rank_state_dict(self) -> dict[str, Any]:
        """Return the state that differs between ranks, such as random generators and replay buffers."""

    def load_rank_state_dict(self, state: dict[str, Any]) -> None:
        """Restore what `rank_state_dict` returned."""


Learned = UpdateResult  # Users' learners may import it under this name.
