"""Teachers, and the player that asks one at each step of a rollout and keeps its answers for the learner."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from agent_zoo.core.players.actor import Actor, Decision
from agent_zoo.core.players.yardsticks import Yardstick
from nmmo_common.compute.tensors import RowBuffer, nonzero_rows
from nmmo_sim.actions import NUM_HEADS, TOKENS
from nmmo_sim.frame import expand_spans
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.algorithms.imitation.teacher_targets import (
    TeacherTargets,
    targets_from_actions,
    targets_from_policy,
    to_student_slots,
)
from reinforcement_learning.datasets.recorder import within_masks


class Teacher(Protocol):
    """Something that says what it would do in a student's place."""

    def targets_for(self, frame: TensorFrame, decision: Decision) -> TeacherTargets:
        """Return its probabilities of nmmo's options. `frame` has nmmo's masks, and `decision` is the student's."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """Restore a saved state, or return False if that was another teacher's."""


class LiveTeacher:
    """A policy or a yardstick as a teacher.

    A policy follows the student's lives with a recurrent state, an action filter and task vectors of its own.
    """

    def __init__(self, player: Actor | Yardstick, identity: str) -> None:
        """`identity` tells this teacher's saved state from another's: a yardstick's name, or a policy file's hash."""
        self._player = player
        self._identity = identity

    def targets_for(self, frame: TensorFrame, decision: Decision) -> TeacherTargets:
        if isinstance(self._player, Yardstick):
            on_host = frame.numpy()
            actions, _, _ = within_masks(self._player.act(on_host).actions, on_host)
            return targets_from_actions(torch.from_numpy(actions))

        _, output, slots = self._player.act_with_output(frame)
        # The teacher's filter must go by what was really played, and not by the teacher's own draw.
        self._player.set_previous_actions(frame.seats, decision.actions)
        return targets_from_policy(self._player.behaviour(output), slots, len(frame))

    def state_dict(self) -> dict[str, Any]:
        return {"identity": self._identity, "player": self._player.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        if state.get("identity") != self._identity:
            return False
        self._player.load_state_dict(state["player"])
        return True


class TeachersByGame:
    """Several teachers, each of which sees and advises only the agents of its own games.

    Args:
        teachers: The teachers.
        teacher_of_game: For each game of the mix, the index of its teacher.
    """

    def __init__(self, teachers: Sequence[Teacher], teacher_of_game: Sequence[int]) -> None:
        self._teachers = teachers
        self._teacher_of_game = torch.tensor(teacher_of_game)

    def targets_for(self, frame: TensorFrame, decision: Decision) -> TeacherTargets:
        worlds = frame.worlds["world"].long()
        teacher_of_world = worlds.new_zeros(int(worlds.max()) + 1)
        teacher_of_world[worlds] = self._teacher_of_game.to(frame.device)[frame.worlds["setup"].long()]
        teacher_of_agent = teacher_of_world[frame.agents["world"].long()]

        parts = []
        for index, teacher in enumerate(self._teachers):
            rows = nonzero_rows(teacher_of_agent == index)
            if len(rows):
                targets = teacher.targets_for(frame.select(rows), decision.select(rows)).to(frame.device)
                parts.append(targets._replace(agent=rows[targets.agent]))
        joined = TeacherTargets(*map(torch.cat, zip(*parts, strict=True)))
        return joined.select(joined.agent.argsort(stable=True))

    def state_dict(self) -> dict[str, Any]:
        return {"teachers": [teacher.state_dict() for teacher in self._teachers]}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        states = state.get("teachers", [])
        if len(states) != len(self._teachers):
            return False
        are_restored = [teacher.load_state_dict(own) for teacher, own in zip(self._teachers, states, strict=True)]
        return all(are_restored)


class Student:
    """A player that acts as its actor does, and keeps a teacher's targets for each observation of the rollout.

    Most options have no probability, so the targets are kept as a list, of which each observation owns a span.
    Observations have the numbers that the actor's store gives them.

    Attributes:
        asks_teacher: If False, it only acts.
    """

    def __init__(self, actor: Actor, teacher: Teacher) -> None:
        self._actor = actor
        self._teacher = teacher
        self.asks_teacher = True
        self._buffers: list[RowBuffer[Tensor]] = []

        # A row for each target
        self._head_index = self._new_buffer(torch.int16)
        self._slot = self._new_buffer(torch.int16)
        self._prob = self._new_buffer(torch.float32)
        # A row for each observation
        self._first_target = self._new_buffer(torch.int64)
        self._num_targets = self._new_buffer(torch.int64)
        self._dropped = self._new_buffer(torch.float32)

    def _new_buffer(self, dtype: torch.dtype) -> RowBuffer[Tensor]:
        self._buffers.append(RowBuffer(torch.zeros(0, dtype=dtype, device=self._actor.sim_device)))
        return self._buffers[-1]

    def act(self, frame: TensorFrame) -> Decision:
        is_new_rollout = len(self._actor.store) == 0
        if is_new_rollout:
            for buffer in self._buffers:
                buffer.clear()
        decision = self._actor.act(frame)
        if self.asks_teacher:
            self._record_targets(frame, decision)
        return decision

    def _record_targets(self, frame: TensorFrame, decision: Decision) -> None:
        by_option = self._teacher.targets_for(frame, decision).to(self._actor.sim_device)
        by_slot, dropped = to_student_slots(by_option, decision.frame.agents, self._actor.network.sends_tokens)

        num_targets = torch.bincount(by_slot.agent, minlength=len(frame))
        self._first_target.append(len(self._prob) + num_targets.cumsum(0) - num_targets)
        self._num_targets.append(num_targets)
        self._dropped.append(dropped)
        self._head_index.append(by_slot.head_index)
        self._slot.append(by_slot.option)
        self._prob.append(by_slot.prob)

    def dropped(self, observations: Tensor) -> Tensor:
        """Return, for each observation, the teacher's total probability of options that the student's filter closed."""
        return self._dropped.rows[observations]

    def teacher_probs(self, observations: Tensor, padded_size: int, num_slots: int) -> Tensor:
        """Return the teacher's probabilities for some observations, as a dense tensor on the network's device.

        Returns:
            [padded_size, heads, `num_slots` or more] The probability of each of the student's slots, or 0 for padding.
        """
        actor = self._actor
        first_target = self._first_target.rows[observations].cpu().numpy()
        num_targets = self._num_targets.rows[observations].cpu().numpy()
        step_of_target, _, target_index = expand_spans(first_target, num_targets)

        targets = torch.from_numpy(target_index).to(actor.sim_device)
        step = torch.from_numpy(step_of_target).to(actor.device)
        head_index = self._head_index.rows[targets].long().to(actor.device)
        slot = self._slot.rows[targets].long().to(actor.device)
        prob = self._prob.rows[targets].to(actor.device)

        num_heads = NUM_HEADS + 1 if actor.network.sends_tokens else NUM_HEADS
        dense = prob.new_zeros(padded_size, num_heads, max(num_slots, TOKENS))
        return dense.index_put_((step, head_index, slot), prob)
