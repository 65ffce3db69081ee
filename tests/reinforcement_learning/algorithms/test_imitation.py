"""Runs that learn from a teacher or from a recording."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from agent_zoo.core.policies.policy_file import save_policy
from nmmo_common.errors import UserError
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.experiments.conditions import changed_conditions, conditions_of
from nmmo_sim.games.definition import NMMO_GAMES
from reinforcement_learning.algorithms.imitation.teacher_targets import kl_from_teacher
from reinforcement_learning.algorithms.ppo.shards import describe_shards
from reinforcement_learning.datasets.recordings import Recording
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS
from tests.helpers import (
    ONE_UPDATE,
    ROOT,
    SAMPLES,
    agents_of,
    assert_same_run,
    make_policy,
    read_metrics,
    same_weights,
    train,
)

SWIFT = ROOT / "policies" / "swift.pt"
SAMPLE = SAMPLES / "recording_v1.npz"
TASKS = ("-c", "heldout")
DISTIL = ("--learner", "imitate", "--imitation.teacher")
CLONE = ("--learner", "imitate", "--imitation.recording")
HILL = "king_of_the_hill"
RACE = "race_to_center"


def test_a_recurrent_teacher_agrees_with_its_own_copy_across_rollouts(trainer_with):
    """Any slip in the order of steps, in slots or in either one's recurrent state would show as a divergence."""
    save_policy(trainer_with("-a swift -c heldout").policy, Path("twin.pt"))
    trainer = trainer_with("-a swift -c heldout --learner imitate --imitation.teacher twin.pt")
    for _ in range(3):
        losses, _ = trainer.learner.update(trainer.collector.collect(), 0.0, lambda done: None)
        assert abs(losses["teacher_kl"]) < 1e-3
        assert losses["unavailable"] == 0

    with_another_teacher = trainer_with(f"-a swift -c heldout --learner imitate --imitation.teacher {SWIFT}")
    assert with_another_teacher.update()["losses/teacher_kl"] > 0.1


def save_specialist(trainer_with, name, game, seed=1):
    save_policy(trainer_with(f"-a adept --game {game} --train.seed {seed}").policy, Path(name))


def test_a_specialist_teaches_its_own_game_and_no_other(trainer_with):
    """The student is a copy of one of its two teachers, so it diverges only in the game of the other."""
    save_specialist(trainer_with, "twin.pt", HILL)
    student = f"-a adept --init-from twin.pt --learner imitate --train.num-envs 6 --game {RACE},{HILL}"
    trainer = trainer_with(f"{student} --imitation.teacher forager --imitation.specialists twin.pt")
    learner = trainer.learner
    for _ in range(2):
        trajectories = trainer.collector.collect()
        sequences = np.arange(len(trajectories.sequence_starts))
        [shard] = describe_shards(trajectories, [sequences], trajectories.value, SINGLE_PROCESS)
        minibatch, _ = learner.gather(trajectories, trajectories.value[:, None], shard)
        divergence, _ = kl_from_teacher(minibatch.teacher.probs, learner.unroll(minibatch).choices)
        divergence = divergence.detach().numpy()[: len(trajectories)]

        is_on_hill = agents_of(trajectories)["game"] == NMMO_GAMES.index("KingoftheHill")
        assert 0 < is_on_hill.mean() < 1
        assert abs(divergence[is_on_hill]).max() < 1e-2
        assert divergence[~is_on_hill].mean() > 0.1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"--game {RACE} --imitation.specialists hill.pt", "hill.pt, which did not last train on any game of this run"),
        ("--game meta:kh_only --imitation.specialists hill.pt", "did not last train on any game"),
        (f"--game {RACE},{HILL} --imitation.specialists hill.pt,hill.pt", f"both trained on {HILL}"),
        (f"--game {HILL} --imitation.specialists hill.pt", "leaves no game to imitation.teacher"),
        (f"--game {RACE},{HILL} --imitation.specialists tactician", "tactician, which is not a file"),
        ("--imitation.specialists hill.pt --imitation.teacher ~", "imitation.specialists needs imitation.teacher"),
    ],
)
def test_specialists_that_do_not_divide_the_games_are_refused(trainer_with, flags, message):
    save_specialist(trainer_with, "hill.pt", HILL)
    with pytest.raises(UserError, match=message):
        trainer_with(f"-a adept --imitation.teacher forager {flags}")


def state_action_pairs(agents, actions):
    states = map(tuple, agents["state"].tolist())
    return set(zip(states, map(tuple, actions[:, :12].tolist()), strict=True))


def test_cloning_learns_from_the_recorded_steps_and_measures_the_students_own(trainer_with):
    flags = f"-a swift -c heldout --learner imitate --imitation.recording {SAMPLE} --train.learning-rate 0.02"
    trainer = trainer_with(flags)
    recording = Recording(SAMPLE)
    [in_file] = recording.batches(len(recording))

    collected = trainer.learner._recorded.collect(lambda done: None)
    agents = agents_of(collected)
    actions = trainer.learner.actions(collected, torch.arange(len(collected)))
    assert state_action_pairs(agents, actions) <= state_action_pairs(in_file.observation.agents, in_file.actions)
    assert {trainer.run.curriculum.tasks[task].name for task in agents["task"]} <= set(recording.tasks)

    lines = [trainer.update() for _ in range(8)]
    assert lines[-1]["losses/teacher_kl"] < 0.8 * lines[0]["losses/teacher_kl"]
    assert max(line["agent_episodes"] for line in lines) > 8  # The two recorded worlds have only 4 agents each.


def train_whole_and_in_pieces(succeeds, *flags):
    """Check that a run which is stopped twice equals one that is not, and return its metrics."""
    succeeds(*train("whole", *TASKS, *flags, steps=1200))
    succeeds(*train("pieces", *TASKS, *flags, *ONE_UPDATE, steps=1200))
    assert "afresh" not in succeeds("train", "-n", "pieces")
    succeeds("train", "-n", "pieces", "--train.max-minutes", "~")
    assert_same_run("whole", "pieces")
    return read_metrics("runs/whole")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(*DISTIL, SWIFT), (*CLONE, SAMPLE)], ids=["distilling", "cloning"])
def test_imitation_continues_exactly_and_its_teacher_never_fades(succeeds, flags):
    lines = train_whole_and_in_pieces(succeeds, *flags)
    assert {line["losses/teacher_weight"] for line in lines} == {1}


@pytest.mark.slow
def test_a_run_with_a_specialist_continues_exactly_and_notices_if_that_changes(trainer_with, succeeds):
    save_specialist(trainer_with, "hill.pt", HILL)
    games = ("-a", "adept", "--game", f"{RACE},{HILL}", "--train.num-envs", 4)
    train_whole_and_in_pieces(succeeds, *games, *DISTIL, "forager", "--imitation.specialists", "hill.pt")

    before = conditions_of(request_from_flags(["-n", "whole"]), ())
    save_specialist(trainer_with, "hill.pt", HILL, seed=2)
    after = conditions_of(request_from_flags(["-n", "whole"]), ())
    assert "the hash of imitation.specialists" in changed_conditions(before, after)[0]


def test_kickstarting_continues_exactly_and_stops_asking_a_teacher_that_has_faded(succeeds):
    lines = train_whole_and_in_pieces(succeeds, "--imitation.teacher", "tactician", "--imitation.fade-steps", 600)
    weights = [line["losses/teacher_weight"] for line in lines]
    steps_before = [0, *(line["agent_step"] for line in lines[:-1])]
    assert weights == [max(0, 1 - steps / 600) for steps in steps_before]
    assert weights[-1] == 0
    assert ["losses/teacher_kl" in line for line in lines] == [weight > 0 for weight in weights]


def test_only_the_teachers_weight_sets_kickstarting_apart_from_ppo(trainer_with):
    def weights_after_one_update(flags):
        trainer = trainer_with(f"-a hybrid -c heldout {flags}")
        trainer.update()
        return trainer.policy.network.state_dict()

    plain = weights_after_one_update("")
    with_faint_teacher = weights_after_one_update("--imitation.teacher forager --imitation.kl-weight 1e-30")
    with_teacher = weights_after_one_update("--imitation.teacher forager --imitation.kl-weight 1")
    torch.testing.assert_close(with_faint_teacher, plain, rtol=0, atol=1e-9)
    assert not same_weights(with_teacher, plain)


def test_a_changed_teacher_is_noticed_by_a_continued_run_and_by_a_sweep(succeeds):
    def sweep_conditions():
        return conditions_of(request_from_flags(["-n", "a"]), ())

    save_policy(make_policy(), Path("teacher.pt"))
    succeeds(*train("a", *TASKS, *DISTIL, "teacher.pt", *ONE_UPDATE))
    before = sweep_conditions()

    save_policy(make_policy("hybrid", layers=1), Path("teacher.pt"))
    assert "teacher or the recording starts afresh" in succeeds("train", "-n", "a")
    assert "the hash of imitation.teacher" in changed_conditions(before, sweep_conditions())[0]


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
    another_game = ("--env.max-episode-length", 2, "--env.num-maps", 2)
    succeeds("record", "random", "-o", "data/b.npz", "-n", 1, *TASKS, *another_game)
    assert "of another game" in refuses(*train("a", *TASKS, *CLONE, "data"))
