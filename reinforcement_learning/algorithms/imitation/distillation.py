"""Learning from a teacher on the student's own rollouts: beside PPO's objective, or in place of its policy gradient.

References:
    Schmitt et al., 2018, "Kickstarting Deep Reinforcement Learning".
    Rusu et al., 2016, "Policy Distillation".
    Ross et al., 2011, "A Reduction of Imitation Learning and Structured Prediction to No-Regret Online Learning", on
        why the student and not the teacher should choose the states.
"""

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
from reinforcement_learning.algorithms.ppo.ppo import PPO
from reinforcement_learning.algorithms.ppo.shards import MinibatchShard
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.losses import PPOTargets, weighted_mean
from reinforcement_learning.minibatches import Minibatch, TeacherProbs, steps_of
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories

log = logging.getLogger(__name__)


class KickstartedPPO(PPO):
    """PPO whose loss has one more term, KL(teacher || student), with a weight that falls to 0.

    Attributes:
        player: What takes the learner's seats in place of the actor. It asks the teacher at every step while the
            teacher counts. `make_trainer` looks for this attribute on any learner.
    """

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
        self._imitation = imitation
        self._teacher = make_teacher(seed)
        self._student = Student(actor, self._teacher)
        self._steps_with_teacher = 0
        self.player: Actor | Student = self._student

    @property
    def kl_weight(self) -> float:
        """The weight of the teacher's term, which falls in a straight line from when the run first had a teacher."""
        fade_steps = self._imitation.fade_steps or self._settings.total_timesteps / 2
        return self._imitation.kl_weight * max(0, 1 - self._steps_with_teacher / fade_steps)

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        losses, abs_advantage = super().update(trajectories, learning_rate, on_progress)

        student = self._student
        own_dropped = float(student.dropped(trajectories.observation).sum()) if student.asks_teacher else 0
        num_steps, dropped = np.sum(self._ranks.all_gather((len(trajectories), own_dropped)), axis=0).tolist()
        losses["teacher_weight"] = self.kl_weight
        if student.asks_teacher:
            # The loss counted the teacher's choices that the network closed. These are those that its filter closed.
            losses["unavailable"] += dropped / num_steps

        self._set_steps_with_teacher(self._steps_with_teacher + int(num_steps))
        return UpdateResult(losses, abs_advantage)

    def _set_steps_with_teacher(self, num_steps: int) -> None:
        self._steps_with_teacher = num_steps
        # A teacher that no longer counts is no longer asked, and so takes no time.
        self._student.asks_teacher = self.kl_weight > 0

    def gather(self, trajectories: Trajectories, targets: Tensor, shard: MinibatchShard) -> tuple[Minibatch, Tensor]:
        """Return PPO's minibatch, with the teacher's probabilities added while the teacher counts."""
        minibatch, statistics = super().gather(trajectories, targets, shard)
        if not self._student.asks_teacher:
            return minibatch, statistics
        padded_size, _, num_slots = minibatch.inputs.short_legal.shape
        observations = trajectories.observation[steps_of(trajectories, shard.sequences)]
        probs = self._student.teacher_probs(observations, padded_size, num_slots)
        teacher = TeacherProbs(probs, kl_weight=probs.new_full((), self.kl_weight))
        return minibatch._replace(teacher=teacher), statistics

    def losses(
        self, output: ModelOutput, minibatch: Minibatch, old: PPOTargets, moments: Tensor | None
    ) -> dict[str, Tensor]:
        """Return PPO's losses, with the weighted divergence from the teacher added to their total."""
        losses = super().losses(output, minibatch, old, moments)
        if minibatch.teacher is None:
            return losses
        kl, unavailable = kl_from_teacher(minibatch.teacher.probs, output.choices)
        losses["teacher_kl"] = weighted_mean(kl, old.weight)
        losses["unavailable"] = weighted_mean(unavailable, old.weight)
        losses["total"] = losses["total"] + minibatch.teacher.kl_weight * losses["teacher_kl"]
        return losses

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"steps_taught": self._steps_with_teacher}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        # A run of plain PPO may be given a teacher when it is continued.
        self._set_steps_with_teacher(state.get("steps_taught", 0))

    def rank_state_dict(self) -> dict[str, Any]:
        return super().rank_state_dict() | {"teacher": self._teacher.state_dict()}

    def load_rank_state_dict(self, state: dict[str, Any]) -> None:
        super().load_rank_state_dict(state)
        if not self._teacher.load_state_dict(state.get("teacher", {})):
            log.warning("The teacher or the recording starts afresh, since it or the worlds have changed.")


class Distillation(KickstartedPPO):
    """Policy distillation, in which the divergence from the teacher takes the place of the policy gradient.

    The value is still learned, so that PPO can go on from the result.
    """

    @property
    def kl_weight(self) -> float:
        """The weight of the teacher's term, which never fades."""
        return self._imitation.kl_weight

    def _set_steps_with_teacher(self, num_steps: int) -> None:
        """Do nothing, since only a fading weight needs the count."""

    def unroll(self, minibatch: Minibatch) -> ModelOutput:
        """Run the network with its dropout on, which suits a supervised loss, since that has no ratio."""
        with self._modes.with_noise():
            return super().unroll(minibatch)

    def losses(
        self, output: ModelOutput, minibatch: Minibatch, old: PPOTargets, moments: Tensor | None
    ) -> dict[str, Tensor]:
        """Return PPO's losses, with the weighted divergence from the teacher as the policy loss."""
        settings = self._settings
        losses = super().losses(output, minibatch, old, moments)
        del losses["clipfrac"]
        policy_loss = self.kl_weight * losses["teacher_kl"]
        losses["policy_loss"] = policy_loss
        losses["total"] = policy_loss + settings.vf_coef * losses["value_loss"] - settings.ent_coef * losses["entropy"]
        return losses
