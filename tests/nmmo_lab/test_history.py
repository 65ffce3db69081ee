"""A run's history: what continuing adds to it, and how it follows the weights through kills and copies."""

import json
import shutil
from pathlib import Path

import pytest

from analysis.results.runs import group_by_settings, read_run, read_runs
from evaluation.run_folders import find_runs
from tests.e2e.torchrun import succeeds_on_two_ranks
from tests.helpers import ONE_UPDATE, SAMPLES, train

NO_TIME_LIMIT = ("--train.max-minutes", "~")
SURVIVE = "- {predicate: TickGE, args: {num_tick: 50}}"
HOARD = "- {predicate: HoardGold, args: {amount: 9}}"


def groups(folder="runs"):
    """Return the names of each group's runs, by the group's name."""
    runs = read_runs(find_runs(Path(folder)))
    return {name: [run.path.name for run in members] for name, members in group_by_settings(runs).items()}


def stretches(name, fact):
    """Return the first update and a fact of each stretch in a run's file."""
    history = json.loads(Path("runs", name, "history.json").read_text())
    return [(stretch["update"], stretch["facts"][fact]) for stretch in history["stretches"]]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_seeds_that_changed_a_setting_midway_are_apart_from_the_others_and_together(succeeds):
    succeeds(*train("plain", steps=500))
    for seed in (2, 3):
        succeeds(*train(f"changed{seed}", "--train.seed", seed, "--train.gamma", 0.5, *ONE_UPDATE, steps=500))
        output = succeeds("train", "-n", f"changed{seed}", "--train.gamma", 0.99, *NO_TIME_LIMIT)
    assert "train.gamma changes from 0.5 to 0.99" in output
    assert groups() == {
        "hybrid, gamma 0.5 then 0.99 from update 2": ["changed2", "changed3"],
        "hybrid, gamma 0.99": ["plain"],
    }

    change = "train.gamma was 0.5, and is 0.99"
    assert succeeds("status").count(f"): {change}\n") == 2
    assert "from step 256 (nmmo-lab " in succeeds("status", "runs/changed2")
    assert "agent hybrid, learner ppo, game tasks, curriculum training (" in succeeds("status", "--history")
    succeeds("report", "runs")
    assert Path("runs/report.html").read_text().count(change) == 2


def test_a_finished_run_that_is_named_with_other_settings_keeps_every_file(succeeds):
    succeeds(*train("run", steps=200))
    before = contents("runs/run")
    assert "nothing trains" in succeeds("train", "-n", "run", "--train.save-seconds", 5)
    output = succeeds("train", "-n", "run", "--train.gamma", 0.5, "-c", "tutorial")
    assert contents("runs/run") == before
    assert "train.gamma was 0.99, and is 0.5" in output


@pytest.mark.parametrize(("flag", "num_groups"), [("--train.anneal-lr", 2), ("--train.no-anneal-lr", 1)])
@pytest.mark.slow
def test_a_run_that_was_trained_further_is_like_an_unbroken_one_only_at_a_constant_rate(succeeds, flag, num_groups):
    succeeds(*train("unbroken", flag, steps=500))
    succeeds(*train("extended", flag, steps=200))
    assert len(groups()) == 2
    succeeds(*train("extended", flag, steps=500))
    assert len(groups()) == num_groups


def test_a_task_file_counts_by_its_tasks_and_not_by_its_name(succeeds):
    for name, file, tasks in (("a", "t.yaml", SURVIVE), ("b", "copy.yaml", SURVIVE), ("c", "t.yaml", HOARD)):
        Path(file).write_text(tasks)
        succeeds(*train(name, "-c", file, steps=1))
    assert list(groups().values()) == [["a", "b"], ["c"]]
    assert all(name.startswith("hybrid, curriculum t.yaml (") for name in groups())


def test_a_run_does_not_take_up_another_folders_task_file_unasked(succeeds, refuses, monkeypatch, tmp_path):
    where = ("--train.data-dir", tmp_path / "runs")
    for folder, tasks in (("a", SURVIVE), ("b", HOARD), ("c", SURVIVE)):
        Path(folder).mkdir()
        Path(folder, "tasks.yaml").write_text(tasks)
    monkeypatch.chdir(tmp_path / "c")
    succeeds(*train("run", "-c", "tasks.yaml", *ONE_UPDATE, *where))
    monkeypatch.chdir(tmp_path / "a")
    assert "new episodes" not in succeeds("train", "-n", "run", *where)

    monkeypatch.chdir(tmp_path / "b")
    refusal = refuses("train", "-n", "run", *where)
    assert f"with {tmp_path / 'a/tasks.yaml'}, but here that name means {tmp_path / 'b/tasks.yaml'}" in refusal
    output = succeeds("train", "-n", "run", *where, *refusal.partition("pass ")[2].split())
    assert f"{tmp_path / 'b/tasks.yaml'} has changed since the run last trained" in output


def test_an_edit_that_is_declared_harmless_is_recorded_and_sets_nothing_apart(succeeds, refuses):
    Path("t.yaml").write_text("- {name: Live, goal: {TickGE: {num_tick: 50}}}")
    succeeds(*train("whole", "-c", "t.yaml", steps=600))
    succeeds(*train("edited", "-c", "t.yaml", *ONE_UPDATE, steps=600))
    Path("t.yaml").write_text("- {name: Survive, goal: {TickGE: {num_tick: 50}}}")
    assert "a few words" in refuses("train", "-n", "edited", "--harmless-edit", " ")
    succeeds("train", "-n", "edited", "--harmless-edit", "a new name")
    assert "was declared harmless: 'a new name'" in succeeds("status")

    Path("t.yaml").write_text(HOARD)
    assert "reason for an earlier edit" in refuses("train", "-n", "edited", "--harmless-edit", "a new name")
    assert groups() == {"hybrid": ["edited", "whole"]}


def test_a_change_that_no_saved_update_had_leaves_the_history(succeeds):
    succeeds(*train("run", *ONE_UPDATE))
    succeeds("train", "-n", "run", "--train.gamma", 0.5)
    assert stretches("run", "train.gamma") == [(0, 0.99), (1, 0.5)]

    # The run goes back to the state before, as it also does if it is killed before it saves.
    Path("runs/run/trainer_state.pt").write_text("damaged")
    succeeds("train", "-n", "run", "--train.gamma", 0.99)
    assert stretches("run", "train.gamma") == [(0, 0.99)]
    assert list(groups()) == ["hybrid"]


@pytest.mark.slow
def test_a_change_whose_first_update_failed_describes_no_weights(succeeds, refuses):
    succeeds(*train("a", *ONE_UPDATE))
    shutil.copytree("runs/a", "runs/b")
    assert "not finite" in refuses("train", "-n", "b", "--train.learning-rate", 1e38)
    assert groups() == {"hybrid": ["a", "b"]}
    assert "learning_rate" not in succeeds("status")


@pytest.mark.slow
def test_the_history_travels_through_a_store(succeeds):
    succeeds(*train("run", *ONE_UPDATE))
    succeeds("sync", "runs/run", "store")
    succeeds("sync", "runs/copy", "store", "--fetch")
    succeeds("train", "-n", "run", "--train.gamma", 0.5)
    succeeds("sync", "runs/run", "store")
    succeeds("sync", "runs/copy", "store", "--fetch")
    assert groups() == {"hybrid": ["copy", "run"]}
    assert stretches("copy", "train.gamma") == [(0, 0.99), (1, 0.5)]


@pytest.mark.slow
def test_a_run_from_before_histories_gains_one_that_says_what_is_unknown(succeeds):
    shutil.copytree(SAMPLES / "formats_v2" / "run", "runs/old")
    assert "before runs kept a history" in succeeds("status", "--history")
    succeeds("train", "-n", "old", "--train.gamma", 0.5)
    assert stretches("old", "train.gamma") == [(0, 0.997), (2, 0.5)]
    assert stretches("old", "hash.run.curriculum")[0] == (0, "(not recorded)")
    assert "): train.gamma was 0.997, and is 0.5\n" in succeeds("status")


def test_a_version_1_history_comes_from_a_version_3_store_and_goes_on_unchanged(succeeds):
    """If a new setting makes this fail, `read_history` must give earlier stretches the value that they had."""
    succeeds("sync", "runs/old", SAMPLES / "store_v3", "--fetch")
    run = read_run(Path("runs/old"))
    assert run.settings["train.gamma"] == "0.5 then 0.9 from update 2"
    succeeds("train", "-n", "old")
    assert read_run(Path("runs/old")).settings == run.settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is damaged"),
        ('{"version": 1, "stretches": []}', "is damaged"),
        ('{"version": 1, "stretches": [{"update": 0, "agent_step": 0, "nmmo_lab": "1", "facts": {}}]}', "is damaged"),
        ('{"version": 2}', "has version 2"),
    ],
)
def test_a_history_that_cannot_be_read_is_named(refuses, text, message):
    shutil.copytree(SAMPLES / "formats_v2" / "run", "runs/old")
    Path("runs/old/history.json").write_text(text)
    for command in (("status",), ("summarize", "runs"), ("train", "-n", "old")):
        assert f"history.json {message}" in refuses(*command)


def test_a_setting_that_lacks_what_it_needs_is_named(succeeds):
    output = succeeds(*train("run", "--train.pool-interval", 3, "--syllabus.stage-return", 0.5, *ONE_UPDATE))
    assert "train.pool_interval (it needs a pool" in output
    assert "syllabus.stage_return (it needs the sampler staged)" in output
    assert "it needs" not in succeeds("train", "-n", "run")


@pytest.mark.loopback
def test_two_ranks_keep_one_history_that_counts_them(succeeds):
    succeeds_on_two_ranks(*train("run", *ONE_UPDATE, steps=1000))
    succeeds("train", "-n", "run", *NO_TIME_LIMIT)
    assert stretches("run", "ranks") == [(0, 2), (1, 1)]
    before = contents("runs/run")
    assert succeeds_on_two_ranks("train", "-n", "run", "--train.gamma", 0.5).count("nothing trains") == 1
    assert contents("runs/run") == before
