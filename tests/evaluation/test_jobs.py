"""Evaluations that are played by several processes give the files that one process gives."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from agent_zoo.core.policies.policy_file import save_policy
from evaluation.playing import cores
from evaluation.playing.jobs import Jobs
from evaluation.playing.messages import Finished, Ticked
from evaluation.protocol.shards import Shard, shards_of_match
from evaluation.request import EvaluationRequest
from nmmo_common.errors import UserError
from tests.evaluation.support import env_flags, folder_contents, rerun_until_finished, send_sigterm_every
from tests.helpers import SAMPLES, make_policy

SMALL_GAME = env_flags({"num_agents": 8, "num_npcs": 8, "num_maps": 2, "max_episode_length": 20})
FOUR_SHARDS = ("pvp", "-n", 20, "-r", 2, "--yardstick", "random", *SMALL_GAME)

# Its filter draws from a global generator, and depends on how often it has been called in this process.
MOODY_AGENT = """
import numpy as np

from agent_zoo.registry import Agent
from agent_zoo.rewards import RewardWrapper
from nmmo_sim.actions import Head


class Moody(RewardWrapper):
    def __init__(self, settings):
        super().__init__(settings)
        self.calls = 0

    def restrict(self, frame, legal, previous_actions):
        print("restricting")
        self.calls += 1
        legal[Head.MOVE][:, (self.calls // 7 + np.random.randint(2)) % 4] = False


AGENT = Agent(network="agent_zoo.takeru.network:Takeru", reward_wrapper=Moody)
"""


@pytest.fixture
def alone(succeeds):
    """Give the files of an evaluation that one job has played. The folder `shared` has the same policy."""
    for folder in ("alone", "shared"):
        Path(folder).mkdir()
        save_policy(make_policy("swift"), Path(folder, "a.pt"))
    succeeds("evaluate", "alone", *FOUR_SHARDS, "--jobs", 1)
    return folder_contents("alone")


def when_a_child_sends(kind, monkeypatch, action=lambda child: None, after_own_tick=False):
    """Hold this process's own play back until a child sends a kind of message, and then call `action` with the child.

    Otherwise so small an evaluation would be over before a child had started. With `after_own_tick`, this process
    first begins a shard of its own.
    """
    arrivals = []
    act_on = Jobs._act_on
    play_own_tick = Jobs._play_own_tick

    def watch(jobs, child, message):
        act_on(jobs, child, message)
        if isinstance(message, kind) and not arrivals:
            arrivals.append(message)
            action(child)

    def play_unless_held_back(jobs):
        is_held_back = jobs._children and not arrivals and (jobs._venue.shard or not after_own_tick)
        return not is_held_back and play_own_tick(jobs)

    monkeypatch.setattr(Jobs, "_act_on", watch)
    monkeypatch.setattr(Jobs, "_play_own_tick", play_unless_held_back)
    return arrivals


def child_jobs(parent=None):
    children = psutil.Process(parent).children()
    return [child for child in children if "evaluation.playing.child_job" in child.cmdline()]


@given(episodes=st.integers(1, 300), keep_whole=st.booleans(), was_whole=st.booleans())
def test_shards_hold_each_episode_once_and_a_saved_match_keeps_its_cut(episodes, keep_whole, was_whole):
    shards = shards_of_match(3, 1, episodes, was_whole, saved=[Shard(4, 1, 0, episodes), Shard(3, 0, 0, episodes)])
    numbers = [shard.first_episode + index for shard in shards for index in range(shard.num_episodes)]
    assert numbers == list(range(episodes))
    assert len(shards) == (1 if was_whole else -(-episodes // 16))
    assert shards_of_match(3, 1, episodes, keep_whole, saved=shards[-1:]) == shards


def test_two_jobs_write_what_one_does_and_leave_no_process(succeeds, alone, monkeypatch):
    arrivals = when_a_child_sends(Finished, monkeypatch)
    output = succeeds("evaluate", "shared", *FOUR_SHARDS, "--jobs", 2)
    assert arrivals
    assert "pvp seed 2: 100%" in output
    assert "A job has stopped" not in output
    assert folder_contents("shared") == alone
    assert not child_jobs()

    lives = pl.read_parquet(next(Path("shared").glob("*_1.parquet")))
    assert lives["episode"].to_list() == [episode for episode in range(20) for _ in range(8)]


def test_an_evaluation_of_several_shards_continues_exactly(cli, alone, monkeypatch):
    send_sigterm_every(17, monkeypatch)
    assert len(rerun_until_finished(cli, "evaluate", "shared", *FOUR_SHARDS, "--jobs", 1, max_attempts=9)) >= 4
    assert folder_contents("shared") == alone


@pytest.mark.slow
def test_what_two_jobs_had_under_way_is_continued_by_one(cli, succeeds, alone, monkeypatch):
    long_game = ("--env.max-episode-length", 1024, "--env.num-npcs", 64, "--save-file-prefix", "long")
    succeeds("evaluate", "alone", *FOUR_SHARDS, *long_game, "--jobs", 1)
    with monkeypatch.context() as patch:
        when_a_child_sends(Ticked, patch, lambda child: signal.raise_signal(signal.SIGTERM), after_own_tick=True)
        assert cli("evaluate", "shared", *FOUR_SHARDS, *long_game, "--jobs", 2)[0] == 128 + signal.SIGTERM
    [saved] = Path("shared").glob(".*.unfinished")
    assert len(torch.load(saved)["states"]) == 2

    succeeds("evaluate", "shared", *FOUR_SHARDS, *long_game, "--jobs", 1)
    assert folder_contents("shared").items() <= folder_contents("alone").items()
    assert Path("shared/long_2.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("number", "reason"), [(signal.SIGKILL, "exit code -9"), (signal.SIGSTOP, "did not answer")])
def test_a_job_that_dies_or_hangs_changes_no_result(succeeds, alone, monkeypatch, number, reason):
    Path("impatient.yaml").write_text("run: {worker_timeout: 5}")
    when_a_child_sends(Ticked, monkeypatch, lambda child: child._process.send_signal(number))
    flags = ("--env.max-episode-length", 1024, "--save-file-prefix", "long", "--config", "impatient.yaml")
    succeeds("evaluate", "alone", *FOUR_SHARDS, *flags, "--jobs", 1)
    assert reason in succeeds("evaluate", "shared", *FOUR_SHARDS, *flags, "--jobs", 2)
    assert folder_contents("shared").items() <= folder_contents("alone").items()
    assert Path("shared/long_2.json").exists()
    assert not child_jobs()


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_own_code_plays_alike_in_every_job_and_an_edit_meanwhile_does_not_play(succeeds, monkeypatch, is_edited):
    source = Path("moody/__init__.py")
    source.parent.mkdir()
    source.write_text(MOODY_AGENT)
    for folder in ("alone", "shared"):
        Path(folder).mkdir()
        save_policy(make_policy("./moody"), Path(folder, "a.pt"))
    succeeds("evaluate", "alone", *FOUR_SHARDS, "-a", "./moody", "--jobs", 1)

    start_children = Jobs.start_children

    def edit_and_start_children(jobs):
        source.write_text(MOODY_AGENT.replace("// 7", "// 3") if is_edited else MOODY_AGENT)
        monkeypatch.setattr(Jobs, "start_children", start_children)
        start_children(jobs)

    monkeypatch.setattr(Jobs, "start_children", edit_and_start_children)
    arrivals = when_a_child_sends(Finished, monkeypatch)
    output = succeeds("evaluate", "shared", *FOUR_SHARDS, "-a", "./moody", "--jobs", 2)
    assert ("have been edited" in output) == is_edited
    assert bool(arrivals) != is_edited
    assert folder_contents("shared") == folder_contents("alone")


@pytest.mark.slow
def test_a_script_needs_no_guard_and_its_killed_process_leaves_no_job():
    Path("script.py").write_text(
        "import nmmo_lab\n"
        "open('runs.txt', 'a').write('once')\n"
        "nmmo_lab.evaluate([], 'pvp', yardsticks=['forager'], episodes=16_000, jobs=3)\n"
    )
    with subprocess.Popen([sys.executable, "script.py"]) as parent:
        try:
            # A job is playing once it has loaded the compiled engine and used some time.
            while sum(child.cpu_times().user > 8 for child in child_jobs(parent.pid)) < 2:
                assert parent.poll() is None
                time.sleep(0.2)
            children = child_jobs(parent.pid)
        finally:
            parent.kill()
    while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
        time.sleep(0.1)
    assert Path("runs.txt").read_text() == "once"


def test_a_version_4_unfinished_evaluation_continues(succeeds):
    arguments = ("pve", "-n", 18, "--yardstick", "random", *SMALL_GAME)
    shutil.copytree(SAMPLES / "unfinished_v4", "stopped")
    output = succeeds("evaluate", "stopped", *arguments)
    assert "Continuing" in output
    assert "start again" not in output
    Path("whole").mkdir()
    succeeds("evaluate", "whole", *arguments)
    assert folder_contents("stopped") == folder_contents("whole")


@pytest.mark.parametrize(
    ("fields", "num_shards", "free_gigabytes", "plan"),
    [
        ({}, 130, 100, (8, 1, 1)),
        ({}, 2, 100, (2, 4, 4)),
        ({"jobs": 1}, 2, 100, (1, 8, 4)),
        ({"jobs": 50}, 2, 100, (2, 4, 4)),
        ({}, 130, 3.5, (4, 2, 1)),
        ({"engine": "nmmo"}, 130, 100, (1, 8, 1)),
        ({"jobs": 8}, 130, 3.5, "--jobs 4 would fit"),
        ({"jobs": 2, "vectorization": "ray"}, 130, 100, "already spreads"),
    ],
)
def test_the_jobs_fill_the_machine_and_do_not_change_torchs_threads(
    monkeypatch, fields, num_shards, free_gigabytes, plan
):
    monkeypatch.setattr(cores, "usable_cores", lambda: 8)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(cores, "free_memory", lambda: int(free_gigabytes * 1e9))
    request = EvaluationRequest(Path(), "pvp", episodes=200, **fields)
    if isinstance(plan, str):
        with pytest.raises(UserError, match=plan):
            cores.plan_jobs(request, torch.device("cpu"), num_shards, policy_bytes=0)
    else:
        assert cores.plan_jobs(request, torch.device("cpu"), num_shards, policy_bytes=0) == plan
