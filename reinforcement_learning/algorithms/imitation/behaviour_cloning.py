"""Behaviour cloning: supervised learning of the actions in some recordings.

It is distillation in which the recordings stand in both for the worlds and for the teacher. So the student meets
recorded lives just as it meets a game, with its own observer, action filter and recurrent state. The teacher is certain
of the recorded action, which makes the KL divergence that action's negative log-likelihood.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from agent_zoo.core.players.actor import Actor, Decision
from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.samplers import Sampler
from nmmo_common.compute.tensors import RowBuffer
from nmmo_sim.actions import NUM_HEADS
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.algorithms.imitation.distillation import Distillation
from reinforcement_learning.algorithms.imitation.recorded_worlds import ACTION_WIDTH, RecordedWorlds
from reinforcement_learning.algorithms.imitation.settings import ImitationSettings
from reinforcement_learning.algorithms.imitation.teacher_targets import TeacherTargets, targets_from_actions
from reinforcement_learning.algorithms.imitation.teachers import Student, Teacher
from reinforcement_learning.collection.collector import Collector
from reinforcement_learning.collection.training_seats import LEARNER, TrainingSeats
from reinforcement_learning.datasets.recordings import Recording
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.learner import UpdateResult
from reinforcement_learning.settings import TrainSettings
from reinforcement_learning.trajectories import Trajectories


class BehaviourCloning(Distillation):
    """A learner that learns from recorded steps alone. The trainer's own rollouts only measure how the student plays.

    It has a second collector, in which a second actor, the follower, takes the same network through recorded lives.
    """

    def __init__(
        self,
        actor: Actor,
        settings: TrainSettings,
        seed: int,
        ranks: Ranks,
        *,
        imitation: ImitationSettings,
        recordings: Sequence[Recording],
        load: PlayerLoader,
    ) -> None:
        policy = actor.policy
        env = recordings[0].env
        self._task_vectors = load.curriculum.vectors(policy.task_encoder, policy.network.shape.task_width)

        # A reward wrapper may remember things about each life, so the follower needs one of its own.
        own_wrapper = type(policy.wrapper)(policy.wrapper.settings)
        self._follower = Actor(
            replace(policy, wrapper=own_wrapper),
            self._task_vectors,
            num_seats=settings.num_envs * env.seats,
            seed=seed,
            device=actor.device,
            bf16=settings.bf16,
            sim_device=actor.sim_device,
            graphs=False,
        )
        worlds = RecordedWorlds(recordings, load.curriculum, settings.num_envs, derive_seed(seed))
        without_pool = settings.model_copy(update={"pool_kernel": (0,)})
        seats = TrainingSeats(self._follower, without_pool, env, load, Sampler(), ranks)
        self._recorded = _RecordedTeacher(worlds, Collector(worlds, seats, self._follower, without_pool))

        super().__init__(actor, settings, seed, ranks, imitation=imitation, make_teacher=lambda seed: self._recorded)
        # The optimizer has given every rank the leader's weights, on which the encoded tasks depend.
        self._follower.set_tasks(self._task_vectors)

        # The teacher is asked in the recorded worlds, and not in the trainer's.
        self._student = _RecordedStudent(self._follower, self._recorded, worlds)
        seats.players[LEARNER] = self._student  # type: ignore[assignment]
        self.player = actor

    def update(
        self, trajectories: Trajectories, learning_rate: float, on_progress: Callable[[float], None]
    ) -> UpdateResult:
        """Read a rollout's worth of recorded steps, and distil them. Reading counts as a third of the progress."""
        recorded = self._recorded.collect(lambda done: on_progress(done / 3))
        losses, _ = super().update(recorded, learning_rate, lambda done: on_progress((1 + 2 * done) / 3))
        losses["recorded_steps"] = sum(self._ranks.all_gather(len(recorded)))
        # The trainer needs a figure for each step of its own rollout.
        return UpdateResult(losses, self.targets(trajectories).advantage.abs())

    def actions(self, trajectories: Trajectories, steps: Tensor) -> Tensor:
        """Return the recorded actions of some steps. The follower's own draws were never played."""
        num_heads = NUM_HEADS + 1 if self._actor.network.sends_tokens else NUM_HEADS
        return self._recorded.actions.rows[trajectories.observation[steps], :num_heads].clamp(min=0)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._follower.set_tasks(self._task_vectors)  # The encoded tasks depend on the weights.


class _RecordedStudent(Student):
    """A student whose decisions hold the recorded actions, so that a reward that reads them is for what was played."""

    def __init__(self, actor: Actor, teacher: Teacher, worlds: RecordedWorlds) -> None:
        super().__init__(actor, teacher)
        self._worlds = worlds

    def act(self, frame: TensorFrame) -> Decision:
        decision = super().act(frame)
        num_heads = decision.actions.shape[1]
        played = self._worlds.actions()[:, :num_heads].clamp(min=0)
        return replace(decision, actions=played.to(decision.actions))


class _RecordedTeacher:
    """A teacher whose answer is what was recorded, together with the collector that goes through the recordings.

    Attributes:
        actions: The recorded action for each observation of the latest rollout.
    """

    def __init__(self, worlds: RecordedWorlds, collector: Collector) -> None:
        self._worlds = worlds
        self._collector = collector
        self.actions = RowBuffer(torch.zeros(0, ACTION_WIDTH, dtype=torch.int32, device=collector.actor.sim_device))

    def collect(self, on_progress: Callable[[float], None]) -> Trajectories:
        self.actions.clear()
        return self._collector.collect(on_progress)

    def targets_for(self, frame: TensorFrame, decision: Decision) -> TeacherTargets:
        actions = self.actions.append(self._worlds.actions())
        # The follower's filter must go by what was really played, and not by the follower's own draw.
        self._collector.actor.set_previous_actions(frame.seats, actions.clamp(min=0))
        return targets_from_actions(actions)

    def state_dict(self) -> dict[str, Any]:
        return self._worlds.state_dict() | {"collector": self._collector.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        return self._worlds.load_state_dict(state) and self._collector.load_state_dict(state["collector"])
