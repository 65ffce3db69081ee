import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.actions.slots import SLOT_ORDER, Slots
from agent_zoo.core.policies.policy_file import save_policy
from nmmo_common.compute.tensors import CPU, RecordTensor
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.experiments.sweeps.conditions import changed_conditions, conditions_of
from nmmo_sim.actions import HEADS, TOKEN, Head
from nmmo_sim.game import System
from nmmo_sim.scripted.drivers import random_legal
from nmmo_sim.scripted.steering import DO_NOTHING
from reinforcement_learning.algorithms.imitation.teacher_targets import (
    DEPENDS_ON,
    kl_from_teacher,
    targets_from_actions,
    targets_from_policy,
    to_student_slots,
)
from reinforcement_learning.datasets.recordings import Recording
from tests.helpers import (
    ONE_UPDATE,
    ROOT,
    SAMPLES,
    assert_same_run,
    busy_frames,
    final_weights,
    make_actor,
    make_policy,
    read_metrics,
    same_weights,
    train,
)

SWIFT, SAMPLE = ROOT / "policies" / "swift.pt", SAMPLES / "recording_v1.npz"
TASKS = ("-c", "heldout")
DISTIL = ("--learner", "imitate", "--imitation.teacher")
CLONE = ("--learner", "imitate", "--imitation.recording")


def living():
    return busy_frames()[0].select(~busy_frames()[0].ended)


def chances_by_option(values, slots, count):
    """Through the way back that loaded policies use, which shares no code with the way to the targets."""
    short, prices = values[:, :10, : slots.layout.short_legal.shape[2]], values[:, 10:12, :99]
    spread = slots.by_option(np.ascontiguousarray(short[:count]), prices[:count], 0)
    return [spread[head.name] for head in HEADS]


def dense(targets, count):
    values = np.zeros((count, 13, 400), np.float32)
    values[targets.agent, targets.head_index, targets.option] = targets.prob
    return values


@settings(max_examples=6)
@given(st.integers(0, 2**32))
def test_each_chance_reaches_the_same_option_whatever_the_student_closes(seed):
    frame, rng = living(), np.random.default_rng(seed)
    _, output, slots = make_actor(make_policy("swift", seed=seed)).act_with_output(frame)
    probs = np.zeros((slots.size, 12, 400), np.float32)
    short, prices = (block.softmax(-1).numpy() for block in output.choices)
    probs[:, :10, : short.shape[2]], probs[:, 10:, :99] = short, prices
    teachers = chances_by_option(probs, slots, len(frame))

    legal = frame.legal()
    legal.flags &= rng.random(legal.flags.shape) < 0.7
    legal.reopen_empty_heads()
    frame.agents["masks"] = legal.pack()
    agents = RecordTensor.of(frame.agents, CPU)
    targets, dropped = to_student_slots(targets_from_policy(output.choices, slots, len(frame)), agents, False)
    students, lost = chances_by_option(dense(targets, len(frame)), Slots(agents, CPU), len(frame)), 0
    for head in Head:
        wanted = teachers[head] * (1 - teachers[DEPENDS_ON[head]][:, -1:] if head in DEPENDS_ON else 1)
        np.testing.assert_allclose(students[head], wanted * legal[head], atol=2e-4)
        lost += (wanted * ~legal[head]).sum(1)
    np.testing.assert_allclose(dropped, lost, atol=3e-3)
    assert dropped.mean() > 0.5 and (targets.option[targets.head_index < 8] > 1).any()


def test_certain_advice_gives_the_slots_of_those_actions():
    frame = living()
    actions, agents = random_legal(frame, np.random.default_rng(0)), RecordTensor.of(frame.agents, CPU)
    targets, dropped = to_student_slots(targets_from_actions(torch.from_numpy(actions)), agents, False)
    probs = dense(targets, len(frame))[:, :12]
    played = Slots(agents, CPU).to_actions(torch.from_numpy(probs.argmax(2)).short().contiguous()).numpy()
    has_target = np.empty(played.shape, bool)
    has_target[:, SLOT_ORDER] = probs.any(2)
    for head in Head:
        other = DEPENDS_ON.get(head)
        assert (has_target[:, head] == (other is None or actions[:, other] != DO_NOTHING[other])).all()
    assert (played == actions)[has_target].all() and not dropped.any()


def test_a_token_counts_only_where_it_is_heard():
    frame = living().select(np.arange(2))
    frame.agents["systems"] = [0, 1 << System.COMMUNICATION]
    advice, agents = targets_from_actions(torch.tensor([[-1] * 12 + [5]] * 2)), RecordTensor.of(frame.agents, CPU)
    targets, dropped = to_student_slots(advice, agents, True)
    assert [column.tolist() for column in (*targets, dropped)] == [[1], [TOKEN], [5], [1], [0, 0]]
    targets, dropped = to_student_slots(advice, agents, False)
    assert (len(targets.agent), dropped.tolist()) == (0, [0, 1])


def test_the_divergence_of_a_hand_worked_step():
    short = torch.tensor([[[0.0, 0.0, ILLEGAL]]], requires_grad=True)
    rest = torch.tensor([[[np.log(3), 0.0], [0.0, ILLEGAL]]], dtype=torch.float32)
    # A whole head; half of one; and one whose chances fall on a closed slot and past the block's end
    targets = torch.tensor([[[0.75, 0.25, 0.0], [0.25, 0.25, 0.0], [0.0, 0.5, 0.5]]])
    kl, closed = kl_from_teacher(targets, ActionDistribution(short, rest))
    whole, half = 0.75 * np.log(1.5) + 0.25 * np.log(0.5), 0.5 * np.log(0.5 / 0.75) + 0.5 * np.log(0.5 / 0.25)
    assert (kl.item(), closed.item()) == pytest.approx((whole + half / 2, 1))
    assert torch.autograd.grad(kl, short)[0].flatten().tolist() == pytest.approx([-0.25, 0.25, 0])


def test_a_recurrent_teacher_agrees_with_its_own_copy_across_rollouts(trainer_with):
    """Any slip in the order of steps, in slots or in either's recurrent state would show as a divergence."""
    save_policy(trainer_with("-a swift -c heldout").policy, Path("twin.pt"))
    trainer = trainer_with("-a swift -c heldout --learner imitate --imitation.teacher twin.pt")
    other = trainer_with(f"-a swift -c heldout --learner imitate --imitation.teacher {SWIFT}")
    for _ in range(3):
        losses = trainer.learner.update(trainer.collector.collect(), 0.0, lambda done: None).losses
        assert abs(losses["teacher_kl"]) < 1e-3 and losses["unavailable"] == 0
    assert other.update()["losses/teacher_kl"] > 0.1


def test_cloning_learns_from_the_recorded_steps_and_measures_the_students_own(trainer_with):
    flags = f"-a swift -c heldout --learner imitate --imitation.recording {SAMPLE} --train.learning-rate 0.02"
    trainer = trainer_with(flags)
    learner, [steps] = trainer.learner, Recording(SAMPLE).batches(10**6)

    def played(agents, actions):
        states = map(tuple, agents["state"].tolist())
        return set(zip(states, map(tuple, actions[:, :12].tolist()), strict=True))

    recorded = learner._recorded.collector.collect()
    actions = learner.actions(recorded, torch.arange(len(recorded)))
    agents = recorded.inputs.agents.take(recorded.observation).numpy()
    assert played(agents, actions) <= played(steps.observation.agents, steps.actions)
    names = {trainer._task_names[task] for task in agents["task"]}
    assert names <= set(Recording(SAMPLE).tasks)

    lines = [trainer.update() for _ in range(8)]
    assert lines[-1]["losses/teacher_kl"] < 0.8 * lines[0]["losses/teacher_kl"]
    assert max(line["agent_episodes"] for line in lines) > 8  # the recorded worlds have 4 agents each


@pytest.mark.parametrize(
    "flags",
    [(*DISTIL, SWIFT), (*CLONE, SAMPLE), ("--imitation.teacher", "tactician", "--imitation.fade-steps", 600)],
    ids=["distilling", "cloning", "ppo"],
)
def test_a_stopped_run_continues_exactly(succeeds, flags):
    succeeds(*train("whole", *TASKS, *flags, steps=1200))
    succeeds(*train("pieces", *TASKS, *flags, *ONE_UPDATE, steps=1200))
    assert "afresh" not in succeeds("train", "-n", "pieces")
    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
    lines = read_metrics("runs/whole")
    weights = [line["losses/teacher_weight"] for line in lines]
    if "imitate" in flags:
        assert set(weights) == {1}
    else:
        assert weights == [max(0, 1 - steps / 600) for steps in [0, *(line["agent_step"] for line in lines[:-1])]]
        assert ["losses/teacher_kl" in line for line in lines] == [weight > 0 for weight in weights]
        assert weights[-1] == 0


def test_only_the_teachers_weight_sets_ppo_apart(succeeds):
    for name, weight in (("plain", None), ("faint", 1e-30), ("taught", 1)):
        teacher = ("--imitation.teacher", "forager", "--imitation.kl-weight", weight) if weight else ()
        succeeds(*train(name, *TASKS, *teacher, steps=1))
    plain, faint, taught = (final_weights(f"runs/{name}") for name in ("plain", "faint", "taught"))
    torch.testing.assert_close(faint, plain, rtol=0, atol=1e-9)
    assert not same_weights(taught, plain)


def test_a_changed_teacher_is_noticed(succeeds):
    def conditions():
        request = request_from_flags(["-n", "a"])
        request.options.init_from = None
        return conditions_of(request, ())

    save_policy(make_policy(), Path("teacher.pt"))
    succeeds(*train("a", *TASKS, *DISTIL, "teacher.pt", *ONE_UPDATE))
    before = conditions()
    save_policy(make_policy("hybrid", layers=1), Path("teacher.pt"))
    assert "teacher or the recording starts afresh" in succeeds("train", "-n", "a")
    assert "the hash of imitation.teacher" in changed_conditions(before, conditions())[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--learner", "imitate"], "needs --imitation.teacher"),
        ([*DISTIL, "absent.pt"], "neither a policy file nor a yardstick"),
        ([*DISTIL, "forager", "--imitation.recording", SAMPLE], "unset the other"),
        ([*DISTIL, "forager", "--imitation.fade-steps", 5], "is for --learner ppo"),
        ([*DISTIL, "forager", "--train.clip-coef", 0.3], "train.clip_coef is for the policy gradient"),
        (["--imitation.recording", SAMPLE], "is for --learner imitate"),
        (["--imitation.kl-weight", 2], "needs imitation.teacher"),
        ([*CLONE, "absent"], "no recording"),
        ([*CLONE, SWIFT], "is not a file of `nmmo-lab record`"),
        ([*CLONE, SAMPLE, "--sampler", "learnable"], "cannot choose the tasks"),
        ([*CLONE, SAMPLE, "--game", "survive"], "--game tasks"),
        ([*CLONE, SAMPLE, "-c", "tutorial"], "-c heldout"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(refuses, flags, message):
    assert message in refuses(*train("a", *TASKS, *flags))


def test_a_folder_may_not_mix_games(succeeds, refuses):
    Path("data").mkdir()
    shutil.copy(SAMPLE, "data")
    succeeds(
        "record", "random", "-o", "data/b.npz", "-n", 1, *TASKS, "--env.max-episode-length", 2, "--env.num-maps", 2
    )
    assert "of another game" in refuses(*train("a", *TASKS, *CLONE, "data"))
