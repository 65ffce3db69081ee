"""Runs that go on under another name, from a parent, or with another measure of their policies."""

import hashlib
import json
import re
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import yaml

from agent_zoo.core.policies.policy_file import save_policy
from curriculum_generation.curriculum import load_curriculum
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.background_evaluation import BackgroundEvaluator, _evaluate
from nmmo_lab.workflows.score_conditions import evaluation_measure
from nmmo_sim.settings import EnvSettings
from tests.helpers import ONE_UPDATE, TINY, assert_same_run, make_policy, train

NO_TIME_LIMIT = ("--train.max-minutes", "~")


def best_of(run):
    return json.loads(Path("runs", run, "best.json").read_text())


@pytest.mark.slow
def test_a_self_play_run_continues_exactly_under_another_name(succeeds):
    flags = ("--train.pool-kernel", "0,1", "--train.checkpoint-interval", 1, "--train.keep-checkpoints", 1)
    succeeds(*train("whole", *flags, steps=700))
    succeeds(*train("old", *flags, *ONE_UPDATE, steps=700))
    shutil.copytree("runs/old", "runs/released")
    Path("runs/old").rename("runs/renamed")

    # The state of release 0.1 does not say where the run was.
    state = torch.load("runs/released/trainer_state.pt", weights_only=True)
    del state["collector"]["seats"]["run_folder"]
    torch.save(state, "runs/released/trainer_state.pt")

    for name in ("renamed", "released"):
        assert "new episodes" not in succeeds("train", "-n", name, *NO_TIME_LIMIT)
        assert_same_run("whole", name)


@pytest.mark.slow
def test_a_missing_opponent_is_named(succeeds):
    succeeds(*train("run", "--train.pool-kernel", "0,1", *ONE_UPDATE))
    Path("runs/run/model_000000.pt").unlink()
    assert "model_000000.pt, which is missing" in succeeds("train", "-n", "run")


@pytest.mark.slow
def test_a_parent_is_recorded_and_its_other_rewards_are_named_with_flags_that_keep_them(succeeds):
    path = Path("p.pt")
    save_policy(make_policy("hybrid", layers=1, hp_bonus_weight=-0.5, early_stop_agent_num=2), path)
    parent = {"file": "p.pt", "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    output = succeeds(*train("a", "--init-from", path, *ONE_UPDATE))
    assert "p.pt has other reward settings: hp_bonus_weight -0.5 (here 0.03)." in output
    flags = shlex.split(re.search("To keep its own, pass (.*)", output)[1])
    assert "other reward" not in succeeds(*train("b", "--init-from", path, *ONE_UPDATE, *flags))

    # The record outlives the file, and belongs to that run alone.
    path.unlink()
    assert "--init-from has no effect" in succeeds("train", "-n", "a", "--init-from", path)
    assert yaml.safe_load(Path("runs/a/config.yaml").read_text())["parent"] == parent
    assert "no effect here: parent" in succeeds("train", "--config", "runs/a/config.yaml", "-n", "c")
    assert "parent" not in yaml.safe_load(Path("runs/c/config.yaml").read_text())


@pytest.mark.parametrize(
    "name", ["-lr3", pytest.param("-3", marks=pytest.mark.slow), pytest.param("Ann's run", marks=pytest.mark.slow)]
)
def test_hints_work_as_printed_for_awkward_run_names(succeeds, refuses, name):
    output = succeeds(*train("replaced", f"--exp-name={name}", *ONE_UPDATE))
    continuing_flags = shlex.split(re.search("the same command with (.*)", output)[1])
    assert "Continuing from update 1" in succeeds("train", *continuing_flags)

    for state in Path("runs", name).glob("trainer_state.*"):
        state.unlink()
    refusal = refuses("train", *continuing_flags)
    restarting_flags = shlex.split(re.search("start a new run with (.*)", refusal)[1])
    assert restarting_flags == ["--init-from", f"runs/{name}/model_000002.pt"]


def test_a_replay_is_not_refused_over_a_training_setting(succeeds):
    save_policy(make_policy(), Path("a.pt"))
    flags = ("--env.num-agents", 8, "--env.max-episode-length", 3, "--train.gamma", 0.5)
    assert "no effect here: train.gamma." in succeeds("train", "-m", "replay", "-p", ".", *flags)
    assert len(list(Path().glob("*.replay.lzma"))) == 1


@pytest.fixture
def scores(monkeypatch):
    """A list of scores, which evaluations during training give in turn, at once and without playing."""
    remaining = []

    def results(evaluator):
        job = evaluator._waiting
        if job is None:
            return []
        evaluator._waiting = None
        return [job.facts | {"policy": job.policy_file.name, "score": remaining.pop(0)}]

    monkeypatch.setattr(BackgroundEvaluator, "_start_next", lambda evaluator: None)
    monkeypatch.setattr(BackgroundEvaluator, "results", results)
    return remaining


@pytest.mark.parametrize("released", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_best_policy_is_chosen_only_among_scores_on_the_same_tasks(succeeds, scores, released):
    def as_released():
        """Leave only the keys that release 0.1 wrote, which do not say how the score was measured."""
        if released:
            record = {key: best_of("run")[key] for key in ("version", "policy", "update", "score", "by")}
            Path("runs/run/best.json").write_text(json.dumps(record))

    scores += [90, 80, 5, 7, 6]
    succeeds(*train("run", "--train.eval-interval", 1, "--train.keep-checkpoints", 1, *ONE_UPDATE, steps=10**4))
    as_released()
    assert "anew" not in succeeds("train", "-n", "run")
    assert (best_of("run")["update"], best_of("run")["score"]) == (1, 90)

    as_released()
    output = succeeds("train", "-n", "run", "--train.eval-tasks", "sample_eval")
    assert "best.json starts its comparison anew. The best so far, model_000001.pt, is kept." in output
    assert best_of("run")["score"] < 10
    assert "anew" not in succeeds("train", "-n", "run")
    assert best_of("run")["score"] < 10
    assert Path("runs/run/model_000001.pt").exists()


def test_the_best_by_training_progress_starts_anew_when_the_tasks_change(succeeds):
    Path("easy.yaml").write_text("- {predicate: TickGE, args: {num_tick: 1}}")
    succeeds(*train("run", "-c", "easy.yaml", "--env.max-episode-length", 3, *ONE_UPDATE))
    assert best_of("run")["score"] == 1
    Path("easy.yaml").write_text("- {predicate: TickGE, args: {num_tick: 30}}")
    assert "anew" in succeeds("train", "-n", "run")
    assert (best_of("run")["update"], best_of("run")["score"]) == (2, pytest.approx(0.1))


def test_released_scores_count_only_on_sets_whose_weights_have_not_changed():
    settings = request_from_flags(TINY).settings
    Path("overlap.yaml").write_text("- {predicate: TickGE, args: {num_tick: [1024, 5]}}")
    assert evaluation_measure(settings, load_curriculum("heldout"), {}).as_before
    assert not evaluation_measure(settings, load_curriculum("overlap.yaml"), {}).as_before


def test_a_score_on_tasks_that_were_edited_during_the_run_is_not_entered(monkeypatch):
    for stream in ("stdout", "stderr"):  # `_evaluate` takes these over, and monkeypatch puts them back.
        monkeypatch.setattr(sys, stream, getattr(sys, stream))
    Path("t.yaml").write_text("- {predicate: TickGE, args: {num_tick: 5}}")
    request = request_from_flags([*TINY, "--train.eval-tasks", "t.yaml", "--train.eval-episodes", "1"])
    policy = make_policy()
    save_policy(policy, Path("a.pt"))
    evaluator = BackgroundEvaluator(request, policy)
    Path("t.yaml").write_text("- {predicate: TickGE, args: {num_tick: 6}}")
    with pytest.raises(SystemExit, match=r"t\.yaml has changed"):
        _evaluate(replace(evaluator._request, env=EnvSettings(max_episode_length=1)), evaluator._expected, None)
