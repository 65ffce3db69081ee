"""Teachers, and the targets that they give a student at each step of a rollout."""

from typing import Any, Protocol

import torch
from torch import Tensor

from agent_zoo.core.players.actor import Actor, Decision
from agent_zoo.core.players.yardsticks import Yardstick
from nmmo_common.compute.tensors import RowBuffer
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
    def targets_for(self, frame: TensorFrame, decision: Decision) -> TeacherTargets:
        """`frame` has nmmo's masks, and `decision` is the student's on it."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        """False if that was another teacher's."""


class LiveTeacher:
    """A policy follows the student's lives with a recurrent state, a filter and task vectors of its own."""

    def __init__(self, player: Actor | Yardstick, identity: str) -> None:
        self._player, self._identity = player, identity

    def targets_for(self, frame: TensorFrame, decision: Decision) -> TeacherTargets:
        if isinstance(self._player, Yardstick):
            on_host = frame.numpy()
            return targets_from_actions(torch.from_numpy(within_masks(self._player.act(on_host).actions, on_host)[0]))
        _, output, slots = self._player.act_with_output(frame)
        self._player.set_previous_actions(frame.seats, decision.actions)
        return targets_from_policy(self._player.behaviour(output), slots, len(frame))

    def state_dict(self) -> dict[str, Any]:
        return {"identity": self._identity, "player": self._player.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        if same := state.get("identity") == self._identity:
            self._player.load_state_dict(state["player"])
        return same


class Student:
    """It takes an actor's seats, and keeps the teacher's targets by the numbers that its store gives to steps."""

    def __init__(self, actor: Actor, teacher: Teacher) -> None:
        self._actor, self._teacher, self.listens = actor, teacher, True
        whole, real = (torch.zeros(0, dtype=kind, device=actor.sim_device) for kind in (torch.int16, torch.float32))
        self._head_index, self._slot, self._prob = RowBuffer(whole), RowBuffer(whole), RowBuffer(real)  # by target
        self._first, self._count, self._dropped = (
            RowBuffer(whole.long()),
            RowBuffer(whole.long()),
            RowBuffer(real),
        )  # by step

    def act(self, frame: TensorFrame) -> Decision:
        if not len(self._actor.store):  # a new rollout
            for buffer in (self._head_index, self._slot, self._prob, self._first, self._count, self._dropped):
                buffer.clear()
        decision = self._actor.act(frame)
        if self.listens:
            advice = TeacherTargets(
                *(column.to(self._actor.sim_device) for column in self._teacher.targets_for(frame, decision))
            )
            targets, dropped = to_student_slots(advice, decision.frame.agents, self._actor.network.sends_tokens)
            counts = torch.bincount(targets.agent, minlength=len(frame))
            self._first.append(len(self._prob) + counts.cumsum(0) - counts)
            self._count.append(counts)
            self._dropped.append(dropped)
            self._head_index.append(targets.head_index)
            self._slot.append(targets.option)
            self._prob.append(targets.prob)
        return decision

    def dropped(self, observations: Tensor) -> Tensor:
        """For each, how many of the teacher's choices the student's filter had closed."""
        return self._dropped.rows[observations]

    def targets(self, observations: Tensor, size: int, slots: int) -> Tensor:
        """Chances [size, heads, slots or more], on the network's device. The padding has none."""
        first, count = (buffer.rows[observations].cpu().numpy() for buffer in (self._first, self._count))
        step, _, index = (torch.from_numpy(part).to(self._actor.sim_device) for part in expand_spans(first, count))
        step, head_index, slot, prob = (
            column.to(self._actor.device)
            for column in (
                step,
                self._head_index.rows[index].long(),
                self._slot.rows[index].long(),
                self._prob.rows[index],
            )
        )
        heads = NUM_HEADS + self._actor.network.sends_tokens
        return prob.new_zeros(size, heads, max(slots, TOKENS)).index_put_((step, head_index, slot), prob)
