"""Players of the user's own as opponents and as teachers."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import nmmo_lab
from tests.evaluation.test_own_players import BOTS
from tests.helpers import ONE_UPDATE, TINY, assert_same_run, read_metrics, train

NO_TIME_LIMIT = ("--train.max-minutes", "~")
ALLOWED = ("--allow-import", "bots.py")
MARKS_ITS_IMPORT = f'open("imported", "w").close()\n{BOTS}'


def as_opponent(source):
    return "--train.pool-kernel", "0,1,2", "--train.pool-yardsticks", f"random, {source}"


def as_teacher(source):
    return "--imitation.teacher", source


ROLES = pytest.mark.parametrize(
    ("role", "fact"), [(as_opponent, "hash.train.pool_yardsticks"), (as_teacher, "hash.imitation.teacher")]
)


@pytest.fixture(autouse=True)
def _with_bots():
    Path("bots.py").write_text(BOTS)


def facts_of(run):
    return [stretch["facts"] for stretch in json.loads(Path(run, "history.json").read_text())["stretches"]]


@ROLES
def test_a_run_continues_exactly_and_its_history_has_the_players_code(succeeds, role, fact):
    succeeds(*train("whole", *role("bots.py:Walker"), steps=500))
    succeeds(*train("stopped", *role("bots.py:Walker"), *ONE_UPDATE, steps=500))
    shutil.copytree("runs/stopped", "runs/edited")
    succeeds("train", "-n", "stopped", *NO_TIME_LIMIT, *ALLOWED)
    assert_same_run("whole", "stopped")

    Path("bots.py").write_text(BOTS.replace("0.3", "0.4"))
    output = succeeds("train", "-n", "edited", *NO_TIME_LIMIT, *ALLOWED)
    assert "has changed since the run last trained" in output
    before, after = facts_of("runs/edited")
    assert before[fact] == facts_of("runs/whole")[0][fact] != after[fact]


@ROLES
def test_no_file_of_a_run_can_have_a_player_imported(succeeds, refuses, role, fact):
    succeeds(*train("first", *role("bots.py:Walker"), *ONE_UPDATE, steps=500))
    Path("bots.py").write_text(MARKS_ITS_IMPORT)
    assert "is code. If you trust that, pass --allow-import bots.py" in refuses("train", "-n", "first")
    succeeds("status", "runs/first")
    succeeds("inspect", "runs/first/model_000001.pt")

    # The saved state names the player too.
    succeeds("train", "-n", "first", *role("forager"), *NO_TIME_LIMIT)
    assert not Path("imported").exists()


@ROLES
def test_a_player_that_cannot_be_saved_is_refused_on_the_first_tick(refuses, role, fact):
    assert "Give Opaque a state_dict()" in refuses(*train("first", *role("bots.py:Opaque")))
    assert not Path("runs/first/metrics.jsonl").exists() or not read_metrics("runs/first")


def test_a_pool_of_built_in_yardsticks_has_no_hash(succeeds, refuses):
    succeeds(*train("first", *as_opponent("forager"), steps=100))
    assert "hash.train.pool_yardsticks" not in facts_of("runs/first")[0]
    assert "Did you mean 'forager'? A player of your own is" in refuses(*train("second", *as_opponent("forger")))


@pytest.mark.slow
def test_it_reaches_a_runs_other_processes_and_its_failure_comes_back(succeeds, refuses):
    two = ("--train.processes", 2)
    succeeds(*train("first", *as_opponent("bots.py:Flaky"), *two, steps=250))
    assert torch.load("runs/first/model_000001.pt", weights_only=True)["agent_step"] > 0
    Path("outage").write_text("3")
    output = refuses(*train("second", *as_opponent("bots.py:Flaky"), *two))
    assert "The player Flaky failed on tick 3" in output
    assert "in call_the_service" in output


@pytest.mark.slow
def test_a_study_takes_a_class_from_a_notebook():
    namespace = {"__name__": "__main__"}
    exec(BOTS, namespace)
    sections = {}
    for flag, value in zip(TINY[::2], TINY[1::2], strict=True):
        section, key = flag.removeprefix("--").replace("-", "_").split(".")
        sections.setdefault(section, {})[key] = value
    sections["train"] |= {"total_timesteps": 100, "pool_kernel": [0, 1]}

    vary = {"train.pool_yardsticks": [["random"], [namespace["Flaky"]]]}
    folder = nmmo_lab.study("pools", "hybrid", vary=vary, seeds=1, **sections)
    assert len(list(folder.glob("*/model_000001.pt"))) == 2
    assert Path("calls").read_text()
