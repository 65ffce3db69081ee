"""A run of several populations: continuing it, and what the other commands make of its folder."""

import contextlib
import io
import json
import shutil
from pathlib import Path

import pytest
import yaml

import nmmo_lab
from analysis.results.runs import group_by_settings, read_runs
from evaluation.run_folders import find_runs
from nmmo_common.errors import UserError
from tests.helpers import ONE_UPDATE, SAMPLES, TINY, assert_same_run, read_metrics

NAMES = ("first", "second", "third")
CONFIG = """
env: {game: "team_tasks", team_size: 2}
train: {pool_kernel: [0, 0, 0, 1], pool_interval: 1, pool_sampling: pfsp, checkpoint_interval: 2}
populations:
  first: {agent: takeru}
  second: {agent: hybrid, run: {learner: mappo}, mappo: {critic_size: 8}}
  third: {agent: takeru, run: {learner: vdn}}
"""
PLAY = ("--env.num-agents", 16, "--env.num-npcs", 16, "--env.max-episode-length", 8, "-n", 1, "--jobs", 1)


def train(name, *flags):
    short_episodes = ("--env.max-episode-length", "10")
    return "train", "-n", name, *TINY, *short_episodes, "--train.total-timesteps", "1000", *map(str, flags)


def assert_same_populations(a, b):
    for name in NAMES:
        assert_same_run(f"{a}/populations/{name}", f"{b}/populations/{name}")


@pytest.fixture(scope="module")
def _trained(tmp_path_factory):
    from nmmo_lab.cli import main

    folder = tmp_path_factory.mktemp("populations")
    (folder / "three.yaml").write_text(CONFIG)
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        assert main(train("whole", "--config", "three.yaml")) == 0
    return folder


@pytest.fixture
def whole(_trained):
    shutil.copytree(_trained, ".", dirs_exist_ok=True)
    return Path("runs/whole")


def test_it_continues_exactly_after_being_moved_and_copied_through_a_store(whole, succeeds):
    succeeds(*train("begun", "--config", "three.yaml", *ONE_UPDATE))
    Path("runs/begun").rename("runs/moved")
    succeeds("train", "-n", "moved")
    succeeds("sync", "runs/moved", "store", "--all")
    succeeds("sync", "runs/fetched", "store", "--fetch", "--all")
    output = succeeds("train", "-n", "fetched", "--train.max-minutes", "~")

    assert "start new episodes" not in output
    assert_same_populations("whole", "fetched")
    assert "changes" not in succeeds("status", "runs/fetched")


def test_each_population_has_its_own_metrics_and_the_run_counts_the_steps_of_all(whole):
    last_lines = {name: read_metrics(whole / "populations" / name)[-1] for name in NAMES}
    *_, before_last, last = read_metrics(whole)
    assert before_last["agent_step"] < 1000 <= last["agent_step"]
    assert sum(line["agent_step"] for line in last_lines.values()) == last["agent_step"]
    assert last["populations/second/losses/total"] == last_lines["second"]["losses/total"]
    assert "losses/policy_loss" not in last_lines["third"]

    rate = yaml.safe_load((whole / "config.yaml").read_text())["populations"]["first"]["train"]["learning_rate"]
    assert last_lines["first"]["learning_rate"] == pytest.approx(rate * (1 - before_last["agent_step"] / 1000))
    met = {
        key.split("/", 2)[2] for line in read_metrics(whole / "populations/first") for key in line if "members" in key
    }
    assert "(second)/rating" in met
    assert any(key.endswith("/model_000000/rating") for key in met)


def test_a_kill_between_the_files_loses_nothing(whole, succeeds):
    shutil.copytree(whole, "runs/killed")
    Path("runs/killed/trainer_state.pt").unlink()
    max(Path("runs/killed/populations/third").glob("model_*.pt")).unlink()
    succeeds("train", "-n", "killed")
    assert_same_populations("whole", "killed")


@pytest.mark.slow
def test_its_policies_are_evaluated_summarized_and_reported(whole, succeeds):
    succeeds("evaluate", whole, "pve", *PLAY)
    summary = succeeds("summarize", whole)
    assert "unfinished" not in summary
    assert all(name in summary for name in ("population first", "population third", "hybrid"))
    succeeds("report", whole)
    assert "population third" in (whole / "report.html").read_text()

    output = succeeds("evaluate", whole, "pvp", *PLAY)
    results = output.split("`nmmo-lab summarize ")[1].split("`")[0]
    assert all(name in succeeds("summarize", results) for name in NAMES)


def test_status_shows_the_run_and_its_populations(whole, succeeds):
    run_line, *population_lines = succeeds("status").splitlines()
    assert run_line.startswith("whole  finished  100%")
    assert [line.split()[0] for line in population_lines] == list(NAMES)
    assert "stopped" not in succeeds("status", whole / "populations")


@pytest.mark.slow
def test_a_change_of_one_population_sets_the_others_apart_too(whole, succeeds):
    shutil.copytree(whole, "runs/changed")
    config = yaml.safe_load(Path("runs/changed/config.yaml").read_text())
    config["populations"]["second"]["train"]["gamma"] = 0.5
    Path("runs/changed/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    for name in ("whole", "changed"):
        succeeds("train", "-n", name, "--train.total-timesteps", 1100)

    assert "second/train.gamma was 0.99, and is 0.5" in succeeds("status", "runs/changed")
    groups = group_by_settings(read_runs(find_runs(Path("runs"))))
    assert len(groups) == 6
    assert any("population first" in name and "second/gamma 0.99 then 0.5" in name for name in groups)


def test_a_store_gets_the_latest_and_the_best_of_each(whole, succeeds):
    succeeds("sync", whole, "store")
    succeeds("sync", "runs/fetched", "store", "--fetch")
    for name in NAMES:
        folder = whole / "populations" / name
        wanted = {max(folder.glob("model_*.pt")).name, json.loads((folder / "best.json").read_text())["policy"]}
        assert {file.name for file in Path("runs/fetched/populations", name).glob("*.pt")} == wanted


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train -n whole -a takeru", "is a run of the populations first (takeru), second (hybrid), third (takeru)"),
        ("train -n whole --populations first,third", "not of the populations first (takeru), third (takeru)"),
        ("train -n first --train.data-dir runs/whole/populations", "cannot be continued"),
        ("train -a takeru --init-from runs/whole", "Give the folder of one"),
        ("train -m sweep --populations takeru,takeru", "takes no populations"),
        ("train -m replay --populations takeru,takeru", "takes no populations"),
        ("tasks stats runs/whole", "Give the folder of one"),
    ],
)
def test_what_needs_one_policy_is_refused(whole, refuses, command, message):
    assert message in refuses(*command.split())


def test_python_gives_each_population_as_a_run(whole):
    run = nmmo_lab.train(name="whole", quiet=True)
    assert run.finished
    assert run.populations["second"].policy == max(whole.glob("populations/second/model_*.pt"))
    with pytest.raises(UserError, match=r"run.populations\['first'\]"):
        nmmo_lab.train("takeru", init_from=run)


def test_a_stored_run_and_its_copy_in_a_store_still_open(succeeds):
    shutil.copytree(SAMPLES / "populations_store_v4", "store")
    succeeds("sync", "runs/old", "store", "--fetch")
    output = succeeds("train", "-n", "old", "--train.max-minutes", "~")
    assert "Continuing from update 1" in output
    assert "start new episodes" not in output
    assert [line["update"] for line in read_metrics("runs/old/populations/swift_2")] == [1, 2]
