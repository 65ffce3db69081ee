"""The team learners and users' own learners, in the real game and from the command line."""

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
    read_metrics,
)
from tests.reinforcement_learning.marks import slow_except

HILL = "--game king_of_the_hill --env.team-size 4 --train.pool-kernel 0,0,1 --train.pool-yardsticks random"

SUBCLASS_OF_VDN = """
from reinforcement_learning.algorithms.vdn.settings import VdnSettings
from reinforcement_learning.algorithms.vdn.vdn import VDN

class Timid(VDN):
    def __init__(self, actor, settings, seed, ranks, teams):
        super().__init__(actor, settings, seed, ranks, teams, VdnSettings(epsilon_start=0.25))
"""


def train(name, learner, *flags):
    """Return the command that trains adept for a few updates in King of the Hill."""
    command = f"train -a adept -n {name} --learner {learner} -c heldout {HILL} --train.total-timesteps=1200"
    return (*command.split(), *TINY, *flags)


def test_teams_are_those_of_the_frames_and_outlive_their_members(trainer_with):
    trainer = trainer_with(f"-a adept -c heldout --learner qmix {HILL} --train.batch-size 2000")
    trainer.seats.draw_opponents(["random"], 0)
    trajectories = trainer.collector.collect()
    teams = trajectories.teams
    agents = agents_of(trajectories)
    members = teams.members.numpy()
    is_alive = members >= 0

    # Each of the learner's steps is in one step of a team, at its own place, with the same world, team and tick.
    assert sorted(members[is_alive]) == list(range(len(agents)))
    assert set(agents["team"]) == {0, 1, 3}
    assert np.array_equal((agents["id"] - agents["leader"])[members[is_alive]], is_alive.nonzero()[1])
    for field in ("world", "team", "tick"):
        assert np.array_equal(agents[field], agents[field][members.max(1)][teams.team_step])
    assert teams.reward.sum().item() == pytest.approx(trajectories.reward.sum().item(), rel=1e-4)

    # The global state begins with ten features of each of the four members, of which the eighth is health.
    features = teams.state[:, :40].view(-1, 4, 10).numpy()
    health = agents["state"][members[is_alive], EntityColumn.HEALTH]
    assert features[is_alive][:, 7] == pytest.approx(health / 100)
    assert not features[~is_alive].any()
    # Next comes the number of other agents. At first they are 12 of 16, opponents among them.
    assert teams.state[0, 40].item() == pytest.approx((12 / 16) ** 0.5)

    continuing = np.flatnonzero(teams.continues)
    assert torch.equal(teams.next_state[continuing], teams.state[continuing + 1])
    assert (is_alive[continuing + 1].sum(1) < is_alive[continuing].sum(1)).any()


@pytest.mark.parametrize("agent", ["adept", "takeru"])
def test_replayed_inputs_give_the_values_that_were_played(trainer_with, agent):
    game = "--game team_tasks,survive --env.team-size 4"
    trainer = trainer_with(f"-a {agent} -c heldout --learner vdn {game} --recurrent.num-layers 1")
    learner = trainer.learner
    played = trainer.collector.collect()
    stored = learner.replay_buffer.add(played)
    trainer.collector.collect()  # This overwrites the store's own memory.

    batch = learner.replay_buffer.gather(np.arange(len(stored.starts)), CPU)
    assert batch.burn_in
    value = learner._unroll(trainer.actor.network, batch).value
    for rows, mask, expected in (
        (batch.row, batch.is_alive, played.value),
        (batch.row + 1, batch.has_next, played.next_value),
    ):
        torch.testing.assert_close(value[rows[mask]], expected[played.teams.members[mask]], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("learner", slow_except(["mappo", "vdn", "qmix"], "qmix"))
def test_a_run_continues_exactly_but_not_with_another_learner_or_team_size(succeeds, refuses, learner):
    is_value_learner = learner != "mappo"
    flags = (f"--{learner}.epsilon-steps=1000", f"--{learner}.replay-mb=3") if is_value_learner else ()
    succeeds(*train("whole", learner, *flags))
    succeeds(*train("pieces", learner, *flags, *ONE_UPDATE))
    succeeds("train", "-n", "pieces")

    assert f"learner is {learner}, not ppo" in refuses("train", "-n", "pieces", "--learner", "ppo")
    assert "teams of 4, and these have 2" in refuses("train", "-n", "pieces", "--env.team-size", 2)
    assert len(read_metrics("runs/pieces")) == 2

    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
    assert load_policy(max(Path("runs/whole").glob("model_*.pt"))).greedy == is_value_learner

    screen = io.StringIO()
    with Display("run", 1200, console=Console(file=screen, force_terminal=True, width=100)) as display:
        display.show_update(read_metrics("runs/whole")[-1], 1)
    assert ("td_error" if is_value_learner else "policy_loss") in screen.getvalue()


def test_a_buffer_that_cannot_go_on_is_said_to_start_empty(succeeds):
    succeeds(*train("run", "vdn", "--game=tasks", "--env.team-size=~", *ONE_UPDATE))
    assert "since the tasks have changed" in succeeds("train", "-n", "run", "-c", "tutorial", "--vdn.no-save-replay")
    assert "The replay buffer was not saved" in succeeds("train", "-n", "run")


def test_a_value_learners_policy_file_plays_greedily():
    path = SAMPLES / "greedy_v2.pt"
    assert torch.load(path, weights_only=True)["version"] == 2
    frame = busy_frames()[0]
    decision, output, _ = make_actor(load_policy(path)).act_with_output(frame.select(~frame.ended))
    assert torch.equal(decision.slots.long(), output.choices.best()[: len(decision.slots)])
    assert not decision.log_prob.any()


def test_a_value_learner_acts_and_unrolls_without_reading_a_tensor(trainer_with, monkeypatch):
    """Tensors on the meta device have no values. So this is fit for a CUDA graph, and leaves nothing on the host."""
    trainer = trainer_with("-a adept -c heldout --learner qmix --game team_battle --env.team-size 4")
    replay_buffer = trainer.learner.replay_buffer
    replay_buffer.add(trainer.collector.collect())
    batch = map_tensors(lambda tensor: tensor.to("meta"), replay_buffer.gather(np.arange(4), CPU))

    # Making the table of tasks does read values, but that happens once, before any acting.
    table = trainer.actor.observer.task_table.to("meta")
    monkeypatch.setattr(type(trainer.policy.network), "task_table", lambda *_: table)
    actor = make_actor(trainer.policy, device="meta")

    draws = torch.zeros(len(batch.unroll.inputs.seat), 13, device="meta")
    assert actor._sample(batch.unroll.inputs, draws, actor._advance[1])[0].is_meta
    assert trainer.learner._unroll(actor.network, batch).choices.below_best(batch.slots).is_meta


def test_settings_that_the_learner_does_not_use_are_named_and_not_stored(succeeds):
    output = succeeds(*train("run", "vdn", "--train.ent-coef=0.1", "--qmix.td-lambda=0.1", *ONE_UPDATE))
    assert "The learner vdn does not use these settings: train.ent_coef, qmix.td_lambda." in output
    config = Path("runs/run/config.yaml").read_text()
    assert "ent_coef" not in config
    assert "\nqmix:" not in config


def test_a_misspelt_learner_and_a_buffer_that_cannot_fit_are_refused(refuses):
    assert "qmix" in refuses("train", "--learner", "qmixx")
    assert "does not fit in memory" in refuses(*train("other", "qmix", "--qmix.replay-mb=1e9"))


def write_the_docs_learner(more=""):
    [code] = [block for block in code_blocks("guide/own-learner.md", "python") if "class Reinforce" in block]
    Path("mine.py").write_text(code + more)


def test_the_docs_own_learner_trains_and_only_the_command_line_can_import_it(succeeds, refuses):
    write_the_docs_learner()
    succeeds(*train("whole", "mine.py:Reinforce"))
    succeeds(*train("pieces", "mine.py:Reinforce", *ONE_UPDATE))
    assert "--allow-import mine.py" in refuses("train", "-n", "pieces")
    succeeds("train", "-n", "pieces", "--allow-import", "mine.py", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")


def test_a_class_that_is_not_a_learner_is_refused(refuses):
    write_the_docs_learner(more="\nclass Bare(Reinforce):\n    def __init__(self): ...\n")
    assert "should be a class with the methods update" in refuses(*train("other", "mine.py:UpdateResult"))
    assert "should take the arguments actor, settings, seed, ranks" in refuses(*train("other", "mine.py:Bare"))


def test_a_users_subclass_of_a_team_learner_is_given_teams(trainer_with):
    Path("mine.py").write_text(SUBCLASS_OF_VDN)
    assert trainer_with("-a takeru -c heldout --learner mine.py:Timid").update()["losses/epsilon"] == 0.25
