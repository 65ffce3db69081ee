"""How a teacher's probabilities become a student's targets, and the divergence between the two."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.actions.slots import SLOT_ORDER, Slots
from agent_zoo.core.policies.policy_file import load_policy
from nmmo_common.compute.tensors import CPU, RecordTensor
from nmmo_sim.actions import HEADS, LEFT_OUT, TOKEN, Head
from nmmo_sim.game import System
from nmmo_sim.scripted.drivers import random_legal
from nmmo_sim.scripted.steering import DO_NOTHING
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.algorithms.imitation.teacher_targets import (
    DEPENDS_ON,
    kl_from_teacher,
    targets_from_actions,
    targets_from_policy,
    to_student_slots,
)
from reinforcement_learning.algorithms.imitation.teachers import LiveTeacher
from tests.helpers import SAMPLES, busy_frames, make_actor, make_policy

MAX_SLOTS = 400


def living_agents():
    frame = busy_frames()[0]
    return frame.select(~frame.ended)


def dense(targets, num_agents):
    """Return targets as probabilities [agents, heads, slots]."""
    probs = np.zeros((num_agents, 13, MAX_SLOTS), np.float32)
    probs[targets.agent, targets.head_index, targets.option] = targets.prob
    return probs


def probs_by_option(probs, slots, num_agents):
    """Return each head's [agents, options], by the way that loaded policies use, which the targets do not share."""
    short = probs[:num_agents, :10, : slots.layout.short_legal.shape[2]]
    prices = probs[:num_agents, 10:12, :99]
    by_name = slots.by_option(np.ascontiguousarray(short), prices, 0)
    return [by_name[head.name] for head in HEADS]


@settings(max_examples=6)
@given(st.integers(0, 2**32))
def test_each_probability_reaches_the_same_option_whatever_the_student_closes(seed):
    frame = living_agents()
    _, output, slots = make_actor(make_policy("swift", seed=seed)).act_with_output(frame)
    short, prices = (logits.softmax(-1).numpy() for logits in output.choices)
    probs = np.zeros((slots.size, 12, MAX_SLOTS), np.float32)
    probs[:, :10, : short.shape[2]] = short
    probs[:, 10:, :99] = prices
    teacher_probs = probs_by_option(probs, slots, len(frame))

    # The student's filter closes options at random.
    legal = frame.legal()
    legal.flags &= np.random.default_rng(seed).random(legal.flags.shape) < 0.7
    legal.reopen_empty_heads()
    frame.agents["masks"] = legal.pack()
    agents = RecordTensor.of(frame.agents, CPU)
    by_option = targets_from_policy(output.choices, slots, len(frame))
    targets, dropped = to_student_slots(by_option, agents, sends_tokens=False)
    student_targets = probs_by_option(dense(targets, len(frame)), Slots(agents, CPU), len(frame))

    expected_dropped = 0
    for head in Head:
        expected = teacher_probs[head]
        if head in DEPENDS_ON:
            prob_of_doing_nothing = teacher_probs[DEPENDS_ON[head]][:, -1:]
            expected = expected * (1 - prob_of_doing_nothing)
        np.testing.assert_allclose(student_targets[head], expected * legal[head], atol=2e-4)
        expected_dropped += (expected * ~legal[head]).sum(1)
    np.testing.assert_allclose(dropped, expected_dropped, atol=3e-3)
    # The case is not a trivial one.
    assert dropped.mean() > 0.5
    assert (targets.option[targets.head_index < 8] > 1).any()


def test_a_certain_teacher_gives_the_slots_of_its_actions_where_they_have_an_effect():
    frame = living_agents()
    agents = RecordTensor.of(frame.agents, CPU)
    actions = random_legal(frame, np.random.default_rng(0))
    targets, dropped = to_student_slots(targets_from_actions(torch.from_numpy(actions)), agents, sends_tokens=False)
    assert not dropped.any()

    probs = dense(targets, len(frame))[:, :12]
    has_target = np.empty(actions.shape, bool)
    has_target[:, SLOT_ORDER] = probs.any(2)
    for head in Head:
        needed_head = DEPENDS_ON.get(head)
        has_effect = needed_head is None or actions[:, needed_head] != DO_NOTHING[needed_head]
        assert (has_target[:, head] == has_effect).all()

    target_slots = torch.from_numpy(probs.argmax(2)).short().contiguous()
    assert (Slots(agents, CPU).to_actions(target_slots).numpy() == actions)[has_target].all()


def test_a_token_counts_only_where_it_is_heard():
    frame = living_agents().select(np.arange(2))
    frame.agents["systems"] = [0, 1 << System.COMMUNICATION]
    agents = RecordTensor.of(frame.agents, CPU)
    only_token_5 = targets_from_actions(torch.tensor([[LEFT_OUT] * 12 + [5]] * 2))

    targets, dropped = to_student_slots(only_token_5, agents, sends_tokens=True)
    assert [column.tolist() for column in targets] == [[1], [TOKEN], [5], [1]]
    assert dropped.tolist() == [0, 0]

    targets, dropped = to_student_slots(only_token_5, agents, sends_tokens=False)
    assert len(targets.agent) == 0
    assert dropped.tolist() == [0, 1]


def test_a_greedy_teacher_is_certain_of_its_best_options():
    frame = TensorFrame.of(living_agents(), CPU)
    teacher = LiveTeacher(make_actor(load_policy(SAMPLES / "greedy_v2.pt")), identity="")
    targets = teacher.targets_for(frame, make_actor(make_policy("swift")).act(frame))
    assert targets.prob.tolist() == [1] * 12 * len(frame)


def test_the_divergence_is_as_worked_out_by_hand():
    first_block = torch.tensor([[[0.0, 0.0, ILLEGAL]]], requires_grad=True)
    second_block = torch.tensor([[[np.log(3), 0.0], [0.0, ILLEGAL]]], dtype=torch.float32)
    # A whole head, half of one, and one whose probabilities fall on a closed slot and past the block's end
    targets = torch.tensor([[[0.75, 0.25, 0.0], [0.25, 0.25, 0.0], [0.0, 0.5, 0.5]]])
    kl, unavailable = kl_from_teacher(targets, ActionDistribution(first_block, second_block))

    of_whole_head = 0.75 * np.log(1.5) + 0.25 * np.log(0.5)
    of_half_head = 0.5 * np.log(0.5 / 0.75) + 0.5 * np.log(0.5 / 0.25)
    assert kl.item() == pytest.approx(of_whole_head + of_half_head / 2)
    assert unavailable.item() == pytest.approx(1)
    [gradient] = torch.autograd.grad(kl, first_block)
    assert gradient.flatten().tolist() == pytest.approx([-0.25, 0.25, 0])
