"""The learners other than PPO, in the game and from the command line."""

import io
from pathlib import Path

import numpy as np
import pytest
import torch
from rich.console import Console

from agent_zoo.core.policies.policy_file import load_policy
from nmmo_common.compute.graphs import map_tensors
from nmmo_common.compute.tensors import CPU
from nmmo_sim.game import EntityColumn
from nmmo_sim.tensor_frame import TensorFrame
from reinforcement_learning.algorithms.imitation.teachers import LiveTeacher
from reinforcement_learning.runs.display import Display
from tests.helpers import (
    ONE_UPDATE,
    SAMPLES,
    TINY,
    agents_of,
    assert_same_run,
    busy_frames,
    code_blocks,
    make_actor,
    make_policy,
    read_metrics,
)

HILL = "--game king_of_the_hill --env.team-size 4 --train.pool-kernel 0,0,1 --train.pool-yardsticks random"


def train(name, learner, *flags):
    return (
        "train",
        "-a",
        "adept",
        "-n",
        name,
        "--learner",
        learner,
        *TINY,
        *HILL.split(),
        "--train.total-timesteps=1200",
        *flags,
    )


def test_teams_are_those_of_the_frames_and_outlive_their_members(trainer_with):
    trainer = trainer_with(f"-a adept --learner qmix {HILL} --train.batch-size 2000")
    trainer.seats.draw_opponents(["random"], 0)
    trajectories = trainer.collector.collect()
    teams, agents = trajectories.teams, agents_of(trajectories)
    members, there = teams.members.numpy(), teams.members.numpy() >= 0
    assert sorted(members[there]) == [*range(len(agents))] and set(agents["team"]) == {0, 1, 3}
    assert np.array_equal((agents["id"] - agents["leader"])[members[there]], there.nonzero()[1])
    for field in ("world", "team", "tick"):
        assert np.array_equal(agents[field], agents[field][members.max(1)][teams.team_step])
    assert teams.reward.sum().item() == pytest.approx(trajectories.reward.sum().item(), rel=1e-4)

    shown, goes_on = teams.state[:, :40].view(-1, 4, 10).numpy(), np.flatnonzero(teams.continues)
    assert shown[there][:, 7] == pytest.approx(agents["state"][members[there], EntityColumn.HEALTH] / 100)
    assert not shown[~there].any()
    assert torch.equal(teams.next_state[goes_on], teams.state[goes_on + 1])
    assert (there[goes_on + 1].sum(1) < there[goes_on].sum(1)).any()
    # At first the others are 12 of 16 agents, opponents among them.
    assert teams.state[0, 40].item() == pytest.approx((12 / 16) ** 0.5)


@pytest.mark.parametrize("agent", ["adept", "takeru"])
def test_replayed_inputs_give_the_values_that_were_played(trainer_with, agent):
    trainer = trainer_with(
        f"-a {agent} --learner vdn --game team_tasks,survive --env.team-size 4 --recurrent.num-layers 1"
    )
    learner, played = trainer.learner, trainer.collector.collect()
    stored = learner.replay_buffer.add(played)
    trainer.collector.collect()  # which overwrites the observer's own memory
    batch = learner.replay_buffer.gather(0, np.arange(len(stored.starts)), CPU)
    value = learner._unroll(trainer.actor.network, batch).value
    assert batch.burn_in
    for rows, mask, expected in (
        (batch.row, batch.acts, played.value),
        (batch.row + 1, batch.goes_on, played.next_value),
    ):
        torch.testing.assert_close(value[rows[mask]], expected[played.teams.members[mask]], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("learner", ["mappo", "vdn", "qmix"])
def test_a_run_continues_exactly(succeeds, refuses, learner):
    flags = () if learner == "mappo" else (f"--{learner}.epsilon-steps=1000", f"--{learner}.replay-mb=3")
    succeeds(*train("whole", learner, *flags))
    succeeds(*train("pieces", learner, *flags, *ONE_UPDATE))
    succeeds("train", "-n", "pieces")
    assert f"learner is {learner}, not ppo" in refuses("train", "-n", "pieces", "--learner", "ppo")
    assert "teams of 4, and these have 2" in refuses("train", "-n", "pieces", "--env.team-size", 2)
    assert len(read_metrics("runs/pieces")) == 2
    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
    assert load_policy(max(Path("runs/whole").glob("model_*.pt"))).greedy == (learner != "mappo")

    screen = io.StringIO()
    with Display("run", 1200, console=Console(file=screen, force_terminal=True, width=100)) as display:
        display.show_update(read_metrics("runs/whole")[-1], 1)
    assert ("policy_loss" if learner == "mappo" else "td_error") in screen.getvalue()


def test_a_buffer_that_cannot_go_on_is_said_to_start_empty(succeeds):
    succeeds(*train("run", "vdn", "--game=tasks", "--env.team-size=~", *ONE_UPDATE))
    assert "since the tasks have changed" in succeeds("train", "-n", "run", "-c", "heldout", "--vdn.no-save-replay")
    assert "The replay buffer was not saved" in succeeds("train", "-n", "run")


def test_a_value_learners_policy_file_plays_greedily():
    path, frame = SAMPLES / "greedy_v2.pt", busy_frames()[0]
    assert torch.load(path, weights_only=True)["version"] == 2
    decision, output, _ = make_actor(load_policy(path)).act_with_output(frame.select(~frame.ended))
    assert torch.equal(decision.slots.long(), output.choices.best()[: len(decision.slots)])
    assert not decision.log_prob.any()


def test_a_value_learner_runs_where_tensors_cannot_be_read(trainer_with, monkeypatch):
    """As a CUDA graph must act, and as a check that a minibatch has nothing left on the host."""
    trainer = trainer_with("-a adept --learner qmix --game team_battle --env.team-size 4")
    trainer.learner.replay_buffer.add(trainer.collector.collect())
    batch = map_tensors(lambda tensor: tensor.to("meta"), trainer.learner.replay_buffer.gather(0, np.arange(4), CPU))
    table = trainer.actor.observer.task_table.to("meta")
    monkeypatch.setattr(type(trainer.policy.network), "task_table", lambda *_: table)  # read once, before any acting
    actor = make_actor(trainer.policy, device="meta")
    draws = torch.zeros(len(batch.unroll.inputs.seat), 13, device="meta")
    assert actor._sample(batch.unroll.inputs, draws, actor._advance[1])[0].is_meta
    assert trainer.learner._unroll(actor.network, batch).choices.below_best(batch.slots).is_meta


def test_settings_that_the_learner_does_not_use_are_named(succeeds, refuses):
    output = succeeds(*train("run", "vdn", "--train.ent-coef=0.1", "--qmix.td-lambda=0.1", *ONE_UPDATE))
    assert "The learner vdn does not use these settings: train.ent_coef, qmix.td_lambda." in output
    assert "ent_coef" not in (config := Path("runs/run/config.yaml").read_text()) and "\nqmix:" not in config
    assert "qmix" in refuses("train", "--learner", "qmixx")
    assert "does not fit in memory" in refuses(*train("other", "qmix", "--qmix.replay-mb=1e9"))


def test_the_docs_own_learner_trains_and_only_the_command_line_can_import_it(succeeds, refuses):
    [code] = [block for block in code_blocks("learners.md", "python") if "class Reinforce" in block]
    Path("mine.py").write_text(code + "\nclass Bare(Reinforce):\n    def __init__(self): ...\n")
    succeeds(*train("whole", "mine.py:Reinforce"))
    succeeds(*train("pieces", "mine.py:Reinforce", *ONE_UPDATE))
    assert "--allow-import mine.py" in refuses("train", "-n", "pieces")
    succeeds("train", "-n", "pieces", "--allow-import", "mine.py", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
    assert "should be a class with the methods update" in refuses(*train("other", "mine.py:UpdateResult"))
    assert "should take the arguments actor, settings, seed, ranks" in refuses(*train("other", "mine.py:Bare"))


def test_a_greedy_teacher_advises_only_its_best_options():
    frame = TensorFrame.of(busy_frames()[0].select(~busy_frames()[0].ended), CPU)
    teacher = make_actor(load_policy(SAMPLES / "greedy_v2.pt"))
    advice = LiveTeacher(teacher, "").targets_for(frame, make_actor(make_policy("swift")).act(frame))
    assert advice.prob.tolist() == [1] * 12 * len(frame)
