"""Players of the user's own in evaluations, replays and recordings."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest

import nmmo_lab
from evaluation.formats.episode_files import read_episodes
from evaluation.playing.messages import Finished
from evaluation.replays.replay_files import METADATA_SUFFIX, read_metadata
from nmmo_common.errors import UserError
from reinforcement_learning.datasets.recordings import Recording
from tests.evaluation.support import env_flags, folder_contents, rerun_until_finished, send_sigterm_every
from tests.evaluation.test_jobs import when_a_child_sends

SMALL = {"num_agents": 4, "num_npcs": 4, "num_maps": 2, "max_episode_length": 12}
SMALL_GAME = env_flags(SMALL)
# Agents starve within this, so episodes end on different ticks.
DEADLY_GAME = env_flags(SMALL | {"max_episode_length": 80})

BOTS = """
import os
import random
from pathlib import Path


class Walker:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.heading = {}

    def act(self, observations):
        for agent in observations:
            if agent not in self.heading or self.rng.random() < 0.3:
                self.heading[agent] = self.rng.randrange(4)
        return {agent: {"Move": {"Direction": self.heading[agent]}} for agent in observations}


class Flaky(Walker):
    def act(self, observations):
        tick = next(iter(observations.values()))["CurrentTick"]
        with open("calls", "a") as calls:
            calls.write(".")
        if Path("outage").exists() and tick == int(Path("outage").read_text()):
            call_the_service()
        return super().act(observations)


class FailsInAJob(Walker):
    def act(self, observations):
        tick = next(iter(observations.values()))["CurrentTick"]
        if os.environ["FIRST_JOB"] != str(os.getpid()) and tick == int(os.environ["LAST_TICK"]):
            call_the_service()
        return super().act(observations)


class Opaque(Walker):
    def __init__(self, seed):
        super().__init__(seed)
        self.connection = Path()


class ThirdTimeUnlucky(Walker):
    made = 0

    def __init__(self, seed):
        super().__init__(seed)
        ThirdTimeUnlucky.made += 1
        assert ThirdTimeUnlucky.made < 3


def call_the_service():
    raise ConnectionError("no answer")
"""


@pytest.fixture(autouse=True)
def _with_bots():
    Path("bots.py").write_text(BOTS)
    for folder in ("a", "b"):
        Path(folder).mkdir()


def lives_in(folder):
    return pl.read_parquet(next(Path(folder).glob("*.parquet")))


def provenance_in(folder):
    return read_episodes(next(Path(folder).glob("*.parquet"))).provenance


def test_results_name_it_and_tell_its_code_apart(succeeds):
    command = ("pvp", "-n", 1, "--yardstick", "bots.py:Walker", "--yardstick", "random", *SMALL_GAME)
    succeeds("evaluate", "a", *command)
    assert set(lives_in("a")["policy"]) == {"Walker", "random"}

    Path("bots.py").write_text(f"# A comment changes nothing.\n{BOTS}")
    succeeds("evaluate", "b", *command)
    assert provenance_in("a").differences(provenance_in("b")) == []

    Path("bots.py").write_text(BOTS.replace("0.3", "0.4"))
    succeeds("evaluate", "b", *command)
    assert provenance_in("a").differences(provenance_in("b")) == [
        "other code or task descriptions for a player (Walker)"
    ]


@pytest.mark.parametrize(
    ("yardsticks", "words"),
    [
        (["bots.py"], "A player of your own is FILE.py:NAME"),
        (["bots.py:Wlaker"], "Did you mean 'Walker'?"),
        (["gone.py:Walker"], "There is no file gone.py"),
        (["bots.py:call_the_service"], "should be a class, and is a function"),
        (["bots.py:random"], "would both be called random"),
        (["bots.py:Walker", "bots:Walker"], "would both be called Walker"),
    ],
)
def test_a_bad_name_is_refused(refuses, yardsticks, words):
    assert words in refuses("evaluate", "a", "pvp", *(f"--yardstick={name}" for name in yardsticks), *SMALL_GAME)
    assert not folder_contents("a")


def test_a_player_in_the_place_of_the_folder_is_told_of_the_flag(refuses):
    assert "Give it with --yardstick" in refuses("evaluate", "bots.py:Walker", "pve")


@pytest.mark.slow
def test_it_has_the_same_lives_on_both_engines(succeeds):
    command = ("pve", "-n", 1, "--yardstick", "bots.py:Walker", "--vectorization", "serial", *DEADLY_GAME)
    succeeds("evaluate", "a", *command)
    succeeds("evaluate", "b", *command, "--engine", "nmmo")
    assert lives_in("a").equals(lives_in("b"))


def test_a_stopped_evaluation_continues_exactly(cli, succeeds, monkeypatch):
    command = ("pvp", "-n", 2, "--yardstick", "bots.py:Walker", "--yardstick", "random", *DEADLY_GAME)
    succeeds("evaluate", "a", *command)
    send_sigterm_every(11, monkeypatch)
    assert len(rerun_until_finished(cli, "evaluate", "b", *command, max_attempts=10)) >= 2
    assert folder_contents("a") == folder_contents("b")


def test_one_that_cannot_be_saved_is_warned_of_and_its_episodes_start_again(cli, succeeds, monkeypatch):
    command = ("evaluate", "a", "pve", "-n", 2, "--yardstick", "bots.py:Opaque", *SMALL_GAME)
    with monkeypatch.context() as patch:
        send_sigterm_every(5, patch)
        exit_code, output = cli(*command)
    assert exit_code == 143
    assert "Opaque.connection holds a " in output
    assert "Unfinished episodes start again" in succeeds(*command)
    assert len(lives_in("a")) == 2 * 4


def test_an_exception_stops_with_the_users_traceback_and_finished_episodes_are_kept(succeeds, refuses):
    command = ("pve", "-n", 6, "--yardstick", "bots.py:Flaky", *DEADLY_GAME)
    succeeds("evaluate", "a", *command)
    lengths = lives_in("a").unique("episode")["episode_length"]
    last_tick = lengths.max() - 1
    num_finished = (lengths <= last_tick).sum()
    assert num_finished > 0

    Path("outage").write_text(str(last_tick))
    output = refuses("evaluate", "b", *command)
    failure = output[output.index("error: ") :]
    assert failure.startswith(f"error: The player Flaky failed on tick {last_tick}:\nTraceback")
    assert "in call_the_service" in failure
    assert failure.count('File "') == failure.count('bots.py", line') == 2
    assert f"ConnectionError: no answer\nFinished episodes are kept: {num_finished} so far." in failure

    Path("outage").unlink()
    Path("calls").unlink()
    succeeds("evaluate", "b", *command)
    assert folder_contents("a") == folder_contents("b")
    latest_end = lengths.filter(lengths <= last_tick).max()
    assert len(Path("calls").read_text()) == (lengths - latest_end).clip(0).sum()


@pytest.mark.slow
def test_it_plays_alike_in_a_child_job(succeeds, monkeypatch):
    command = ("pvp", "-n", 2, "-r", 2, "--yardstick", "bots.py:Walker", *DEADLY_GAME)
    succeeds("evaluate", "a", *command, "--jobs", 1)
    finished_by_child = when_a_child_sends(Finished, monkeypatch)
    succeeds("evaluate", "b", *command, "--jobs", 2)
    assert finished_by_child
    assert folder_contents("a") == folder_contents("b")


@pytest.mark.slow
def test_a_failure_in_a_child_job_stops_the_evaluation_and_keeps_its_episodes(succeeds, refuses, monkeypatch):
    monkeypatch.setenv("FIRST_JOB", str(os.getpid()))
    command = ("pve", "-n", 6, "--yardstick", "bots.py:FailsInAJob", *DEADLY_GAME)
    succeeds("evaluate", "a", *command)
    lengths = lives_in("a").unique("episode")["episode_length"]
    last_tick = lengths.max() - 1
    monkeypatch.setenv("LAST_TICK", str(last_tick))

    when_a_child_sends(Finished, monkeypatch)  # This process waits, and so the child takes the first repeat.
    output = refuses("evaluate", "b", *command, "--repeat", 2, "--jobs", 2)
    assert f"The player FailsInAJob failed on tick {last_tick}:\nTraceback" in output
    assert "in call_the_service" in output
    assert f"Finished episodes are kept: {(lengths <= last_tick).sum()} so far" in output


def test_a_class_from_a_notebook_plays_and_a_new_version_of_it_starts_afresh():
    def run_cell():
        namespace = {"__name__": "__main__"}
        exec(BOTS, namespace)
        return namespace["Flaky"]

    def num_calls_to_evaluate(player_class):
        Path("calls").write_text("")
        lives = nmmo_lab.evaluate("a", "pve", episodes=1, repeats=2, yardsticks=[player_class], env=SMALL)
        assert set(lives["policy"]) == {"Flaky"}
        return len(Path("calls").read_text())

    first_version = run_cell()
    act = first_version.act
    first_version.act = lambda self, seen: act(self, seen) if Path("calls").stat().st_size < 12 else 1 / 0
    with pytest.raises(UserError, match="Finished episodes are kept: 1 so far") as failure:
        num_calls_to_evaluate(first_version)
    assert isinstance(failure.value.__cause__, ZeroDivisionError)

    assert num_calls_to_evaluate(run_cell()) == 24
    assert provenance_in("a").unknown_code() == ["players"]
    first_version.act = act
    assert num_calls_to_evaluate(first_version) == 12
    with pytest.raises(UserError, match="other processes would lack the class"):
        nmmo_lab.evaluate("a", "pve", yardsticks=[first_version], jobs=2, env=SMALL)


def test_it_is_filmed(succeeds, refuses):
    succeeds("train", "-m", "replay", "-p", "a", "--yardstick", "bots.py:Walker", *SMALL_GAME)
    succeeds("condition", "b", "-t", 0, "--yardstick", "bots.py:Walker", "--no-replays", *SMALL_GAME)
    for folder in ("a", "b"):
        metadata = read_metadata(next(Path(folder).glob(f"*{METADATA_SUFFIX}")))
        assert {facts.policy for facts in metadata.agents.values()} == {"Walker"}

    succeeds("watch", "a", "--yardstick", "bots.py:Walker", "--gif", "walker.gif", *SMALL_GAME)
    assert Path("walker.gif").stat().st_size
    assert "--yardstick is for -m replay" in refuses("train", "--yardstick", "bots.py:Walker")


def test_a_recording_keeps_the_episodes_before_a_failure_and_opens_without_the_player(refuses):
    output = refuses("record", "bots.py:ThirdTimeUnlucky", "-n", 4, *SMALL_GAME)
    assert "The player ThirdTimeUnlucky failed on tick 0" in output
    assert "ThirdTimeUnlucky_1.npz holds the 2 of the 4 episodes that were finished" in output

    shutil.move("bots.py", "elsewhere.txt")
    header = Recording("ThirdTimeUnlucky_1.npz").header
    assert header.episodes == [[4 * 12], [4 * 12]]
    assert header.identity.startswith("ThirdTimeUnlucky ")
