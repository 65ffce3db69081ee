"""Learning from a teacher: beside PPO's objective, in place of it, or from a recording."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from agent_zoo.core.players.actor import Actor
from agent_zoo.network import ModelOutput
from reinforcement_learning.algorithms.imitation.settings import ImitationSettings
from reinforcement_learning.algorithms.imitation.teacher_targets import kl_from_teacher
from reinforcement_learning.algorithms.imitation.teachers import Student, Teacher
from reinforcement_learning.algorithms.ppo.ppo import PPO, MinibatchShard
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.losses import PPOTargets
from reinforcement_learning.minibatches import Minibatch, steps_of
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories

log = logging.getLogger(__name__)


class KickstartedPPO(PPO):
    """PPO's loss plus the KL divergence from a teacher, with a weight that falls to 0. `player` takes its seats."""

    def __init__(
        self,
        actor: Actor,
        settings: TrainSettings,
        seed: int,
        ranks: Ranks,
        *,
        imitation: ImitationSettings,
        make_teacher: Callable[[int], Teacher],
    ) -> None:
        super().__init__(actor, settings, seed, ranks)
        self._imitation, self._teacher, self._steps_taught = imitation, make_teacher(seed), 0
        self.player: Actor | Student
        self.player = self._student = Student(actor, self._teacher)

    @property
    def kl_weight(self) -> float:
        fade_steps = self._imitation.fade_steps or self._settings.total_timesteps / 2
        return self._imitation.kl_weight * max(0, 1 - self._steps_taught / fade_steps)

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        learned = super().update(trajectories, learning_rate, on_progress)
        dropped = float(self._student.dropped(trajectories.observation).sum()) if self._student.listens else 0
        steps, dropped = np.sum(self._ranks.all_gather((len(trajectories), dropped)), axis=0).tolist()
        figures = {"teacher_weight": self.kl_weight}
        if self._student.listens:  # to what the network closed, add what its filter did
            figures["unavailable"] = learned.losses["unavailable"] + dropped / steps
        self._count_steps(self._steps_taught + int(steps))
        return learned._replace(losses=learned.losses | figures)

    def _count_steps(self, steps: int) -> None:
        self._steps_taught = steps
        self._student.listens = self.kl_weight > 0  # a teacher that no longer counts takes no time either

    def gather(self, trajectories: Trajectories, targets: Tensor, share: MinibatchShard) -> tuple[Minibatch, Tensor]:
        minibatch, whole = super().gather(trajectories, targets, share)
        if not self._student.listens:
            return minibatch, whole
        size, _, slots = minibatch.inputs.short_legal.shape
        probs = self._student.targets(trajectories.observation[steps_of(trajectories, share.taken)], size, slots)
        # A graph would keep a plain number for good.
        return minibatch._replace(taught=(probs, probs.new_full((), self.kl_weight))), whole

    def losses(
        self, output: ModelOutput, minibatch: Minibatch, old: PPOTargets, moments: Tensor | None
    ) -> dict[str, Tensor]:
        losses = super().losses(output, minibatch, old, moments)
        if minibatch.taught is None:
            return losses
        probs, weight = minibatch.taught
        kl, closed = ((values * old.weight).sum() for values in kl_from_teacher(probs, output.choices))
        return losses | {"total": losses["total"] + weight * kl, "teacher_kl": kl, "unavailable": closed}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"steps_taught": self._steps_taught}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._count_steps(state.get("steps_taught", 0))

    def rank_state_dict(self) -> dict[str, Any]:
        return super().rank_state_dict() | {"teacher": self._teacher.state_dict()}

    def load_rank_state_dict(self, state: dict[str, Any]) -> None:
        super().load_rank_state_dict(state)
        if not self._teacher.load_state_dict(state.get("teacher", {})):
            log.warning("The teacher or the recording starts afresh, since it or the worlds have changed.")


class Distillation(KickstartedPPO):
    """The divergence takes the place of the policy gradient. The value is still learned, for PPO to go on from."""

    @property
    def kl_weight(self) -> float:
        return self._imitation.kl_weight

    def _count_steps(self, steps: int) -> None:
        """Nothing fades here."""

    def losses(
        self, output: ModelOutput, minibatch: Minibatch, old: PPOTargets, moments: Tensor | None
    ) -> dict[str, Tensor]:
        losses, settings = super().losses(output, minibatch, old, moments), self._settings
        del losses["clipfrac"]
        policy_loss = self.kl_weight * losses["teacher_kl"]
        total = policy_loss + settings.vf_coef * losses["value_loss"] - settings.ent_coef * losses["entropy"]
        return losses | {"total": total, "policy_loss": policy_loss}
