"""A run that starts a process for each core."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
import yaml

from nmmo_common.packing import decompress_arrays
from tests.helpers import (
    ONE_UPDATE,
    TINY,
    assert_same_run,
    have_ended,
    read_metrics,
    read_until,
    start,
    train,
    wait_until,
)

TWO = ("--train.processes", 2)

OWN_AGENT = """
import os

import numpy as np

from agent_zoo.registry import Agent
from agent_zoo.rewards import RewardWrapper

IS_CHILD = os.getpid() != int(os.environ["TEST_PROCESS"])
{on_import}


class Rewards(RewardWrapper):
    def bonus(self, before, after):
        {in_bonus}
        return np.zeros(len(after))


AGENT = Agent("agent_zoo.takeru.network:Takeru", Rewards)
"""


def write_agent(monkeypatch, on_import="", in_bonus="pass"):
    monkeypatch.setenv("TEST_PROCESS", str(os.getpid()))
    Path("mine").mkdir()
    Path("mine/__init__.py").write_text(OWN_AGENT.format(on_import=on_import, in_bonus=in_bonus))


def stored_processes(name):
    return yaml.safe_load(Path("runs", name, "config.yaml").read_text())["train"]["processes"]


def test_two_processes_divide_the_sizes_and_continue_exactly_after_ctrl_c(succeeds):
    def training(name):
        flags = ("-a", "adept", "--train.num-envs", 3, "--sampler", "learnable", "--train.pool-kernel", "0,0,1")
        return train(name, *flags, "--train.checkpoint-interval", 4, *TWO, steps=5000)

    with start(*training("interrupted")) as process:
        read_until(process, "update 1")
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert "To continue" in process.stdout.read()
    assert process.returncode == 128 + signal.SIGINT
    assert len(children) == 1
    assert have_ended(children)
    updates_before_the_stop = len(read_metrics("runs/interrupted"))

    assert "with 2 processes" in succeeds("train", "-n", "interrupted")
    succeeds(*training("whole"))
    assert_same_run("whole", "interrupted")
    metrics = read_metrics("runs/whole")
    assert updates_before_the_stop < len(metrics)

    # A batch is 256 steps and at most a tick more, as in one process, and the run is alike with one that has one.
    assert 256 <= metrics[0]["agent_step"] < 256 + 3 * 16
    history = json.loads(Path("runs/whole/history.json").read_text())
    assert [stretch["facts"]["ranks"] for stretch in history["stretches"]] == [1]

    leaders_state = torch.load("runs/whole/trainer_state.pt")
    generators = [
        decompress_arrays(state["collector"]["worlds"])["rng.state_low"].tolist()
        for state in (leaders_state, *leaders_state["other_ranks"])
    ]
    assert list(map(len, generators)) == [2, 1]
    assert len({*generators[0], *generators[1]}) == 3

    output = succeeds("train", "-n", "whole", "--train.total-timesteps", 5600, "--train.processes", 1)
    assert "had 2 ranks and now has 1" in output
    assert stored_processes("whole") == 1


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["mappo", "qmix"])
def test_learners_of_teams_continue_exactly_in_two_processes(succeeds, learner):
    flags = ("-a", "swift", "--learner", learner, "--game", "team_battle", "--env.team-size", 4, *TWO)
    succeeds(*train("whole", *flags))
    succeeds(*train("stopped", *flags, *ONE_UPDATE))
    succeeds(*train("stopped", *flags, "--train.max-minutes", "~"))
    assert_same_run("whole", "stopped")


@pytest.mark.slow
def test_a_killed_leader_leaves_no_process():
    with start(*train("run", *TWO, steps=10**8)) as process:
        read_until(process, "update 1")
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert children
    wait_until(lambda: have_ended(children), seconds=30)


@pytest.mark.slow
def test_a_killed_child_stops_the_run_with_a_message(succeeds):
    with start(*train("run", *TWO, "--train.save-seconds", 0, steps=10**8)) as process:
        read_until(process, "update 2")
        (child,) = psutil.Process(process.pid).children()
        child.kill()
        output = process.stdout.read()
    assert process.returncode == 2
    assert "has ended with exit code -9" in output
    assert "Traceback" not in output
    assert "Continuing from update" in succeeds("train", "-n", "run", *ONE_UPDATE)


@pytest.mark.slow
def test_an_exception_in_a_child_is_raised_with_its_traceback(cli, monkeypatch):
    write_agent(monkeypatch, in_bonus="assert not IS_CHILD, 'only there'")
    with pytest.raises(AssertionError, match="only there") as raised:
        cli(*train("run", "-a", "mine", *TWO))
    assert "in bonus" in raised.value.__notes__[0]


@pytest.mark.slow
def test_code_that_another_process_cannot_load_stays_in_one(succeeds, refuses, monkeypatch):
    write_agent(monkeypatch, on_import="assert not IS_CHILD, 'only here'")
    assert "only here" in refuses(*train("run", "-a", "mine", *TWO))

    Path("two.yaml").write_text("train: {processes: 2}")
    assert "one process in place of 2" in succeeds(*train("run", "-a", "mine", "--config", "two.yaml"))
    assert stored_processes("run") == 1


@pytest.mark.slow
def test_a_learner_that_ignores_the_other_processes_is_stopped(refuses):
    Path("alone.py").write_text(
        "from reinforcement_learning.algorithms.ppo.ppo import PPO\n"
        "class Alone(PPO):\n"
        "    def __init__(self, actor, settings, seed, ranks):\n"
        "        super().__init__(actor, settings, seed)\n"
    )
    assert "different weights" in refuses(*train("run", "--learner", "alone.py:Alone", *TWO))


@pytest.mark.slow
@pytest.mark.skipif(psutil.cpu_count(logical=False) < 2, reason="it needs two cores")
def test_a_script_without_a_main_guard_uses_both_cores_by_default():
    tiny = dict(zip(TINY[::2], TINY[1::2], strict=True))
    env = {flag.removeprefix("--env."): value for flag, value in tiny.items() if flag.startswith("--env.")}
    sizes = {"num_envs": 2, "batch_size": 512, "batch_rows": 32, "device": "cpu", "max_minutes": 1e-9}
    Path("script.py").write_text(f"import nmmo_lab\nnmmo_lab.train('swift', name='run', env={env}, train={sizes})\n")
    subprocess.run([sys.executable, "script.py"], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True, timeout=600)
    assert stored_processes("run") == 2
