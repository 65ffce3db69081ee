"""On a disk that is really full, finished work stays, and the message names the path."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from agent_zoo.core.policies.policy_file import save_policy
from curriculum_generation import language_encoder
from nmmo_lab import UserError
from reinforcement_learning.datasets.recordings import Recording
from tests.helpers import SAMPLES, TINY, make_policy, read_metrics, train
from tests.nmmo_lab.experiments.test_sweeps import sweep, untrained_trials, write_config  # noqa: F401
from tests.support.disks import fill, small_disk
from tests.support.results import around, write_match

NO_SPACE = os.strerror(errno.ENOSPC)
SMALL_GAME = ["--env.num-agents", "8", "--env.num-npcs", "8", "--env.num-maps", "2", "--env.max-episode-length", "4"]
RECORD = ("record", "random", "-c", "heldout", *SMALL_GAME)
REPLAY = SAMPLES / "replay_v2" / "kings.replay.lzma"


@pytest.fixture
def disk():
    with small_disk(kilobytes=4096) as folder:
        yield folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def members_of(recording):
    with zipfile.ZipFile(recording) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name != "header.json"}


def actions_in(path):
    with Recording(path) as recording:
        [steps] = recording.batches(len(recording))
    return steps.actions


def test_record_keeps_its_whole_episodes_wherever_the_disk_fills(disk, succeeds, refuses):
    succeeds(*RECORD, "-n", 12, "-o", "whole.npz")
    whole = members_of("whole.npz")
    path = disk / "cut.npz"
    kilobytes_per_episode = Path("whole.npz").stat().st_size // 12 // 1024

    counts = []
    for room in range(12, 24 + 4 * kilobytes_per_episode, 4):
        fill(disk, leaving_kilobytes=room)
        output = refuses(*RECORD, "-n", 12, "-o", path)
        assert f"{path}: {NO_SPACE}" in output
        arrays = members_of(path)
        assert arrays.items() <= whole.items()
        count = len({name.split("/")[0] for name in arrays})
        assert f"It holds {count} of the 12 episodes" in output
        assert len(actions_in(path)) == count * len(actions_in("whole.npz")) // 12
        # No more is given up than the episode that did not fit.
        assert room - path.stat().st_size / 1024 < kilobytes_per_episode + 2
        counts.append(count)
        path.unlink()
    assert counts == sorted(counts)
    assert counts[-1] > counts[0]


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ((*RECORD, "-o", "DISK/new.npz"), "new.npz"),
        (("view", REPLAY, "--no-open", "-o", "DISK/page.html"), "page.html"),
        (("view", REPLAY, "--gif", "DISK/new.gif"), "new.gif"),
        (("summarize", "DISK"), ".tsv"),
        (("tasks", "export", "tutorial", "-o", "DISK/new.pkl"), "new.pkl"),
        (("tasks", "export", "tutorial", "--projector", "DISK"), "vectors.tsv"),
        (("tasks", "plot", "tutorial", "-o", "DISK/new.png"), "new.png"),
        (("import", "DISK/policy.pt", "DISK/new.pt"), "new.pt"),
        (("condition", "DISK", "-t", 0, *SMALL_GAME), ".replay.lzma"),
        (("condition", "DISK", "-t", 0, "--no-replays", *SMALL_GAME), ".metadata.json"),
        (("evaluate", "DISK", "pve", "-n", 1, *SMALL_GAME), ""),
        (train("run", "--train.data-dir", "DISK"), "run"),
        pytest.param(("report", "DISK", "-o", "DISK/page.html"), "page.html", marks=pytest.mark.slow),
        pytest.param(
            ("study", "s", "-a", "hybrid", "--seeds", 1, *TINY, "--train.data-dir", "DISK"), "s", marks=pytest.mark.slow
        ),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else value,
)
def test_a_command_names_the_path_and_changes_nothing(disk, refuses, command, named):
    write_match({"a": around(0.5)}, folder=disk, episodes=2)
    save_policy(make_policy(), disk / "policy.pt")
    (disk / "page.html").write_text("an earlier page")
    fill(disk)
    before = contents(disk)

    message = refuses(*(str(word).replace("DISK", str(disk)) for word in command)).partition("error: ")[2]
    assert str(disk) in message
    assert f"{named}: {NO_SPACE}" in message or f"/{named}/" in message
    assert "Make room" in message
    assert ".partial" not in message
    assert {path: content for path, content in contents(disk).items() if content} == before


def test_half_an_agent_does_not_keep_its_name_taken(disk, succeeds, refuses):
    Path("agent_zoo").symlink_to(disk)
    filler = fill(disk, leaving_kilobytes=4)
    assert f".py: {NO_SPACE}" in refuses("new-agent", "mine")
    filler.unlink()
    succeeds("new-agent", "mine")
    assert len(list((disk / "mine").iterdir())) == 4


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
@pytest.mark.parametrize("command", ["config", "games"], ids=["more than a buffer", "less than a buffer"])
def test_output_that_is_sent_to_a_full_disk_is_an_error(command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with Path("/dev/full").open("w") as full:
        arguments = [sys.executable, "-m", "nmmo_lab", command]
        ended = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True, env=environment, check=False)
    assert ended.stderr == f"error: The file that the output is sent to: {NO_SPACE}. Make room, and try again.\n"
    assert ended.returncode == 2


@pytest.mark.parametrize("full", ["the store", "the run's folder", "the temporary folder"])
def test_sync_names_the_end_that_is_full(disk, succeeds, refuses, monkeypatch, full):
    run = shutil.copytree(SAMPLES / "run_v1", "run")
    succeeds("sync", run, "store")
    command = ("sync", disk / "run", "store", "--fetch") if full == "the run's folder" else ("sync", run, disk / "run")
    if full == "the temporary folder":
        monkeypatch.setattr(tempfile, "tempdir", str(disk))
        command = ("sync", run, "another store")

    filler = fill(disk, leaving_kilobytes=4)
    output = refuses(*command)
    assert output.startswith(f"error: {disk}")
    assert NO_SPACE in output
    assert "credentials" not in output
    assert list(contents(disk)) == [filler]

    filler.unlink()
    succeeds(*command)


def test_a_sweep_goes_on_after_its_record_was_cut_short(disk, succeeds, refuses, untrained_trials):  # noqa: F811
    write_config("sweep: {parameters: {train.gamma: {min: 0.9, max: 0.99}}}")
    command = sweep("--trials", 12, "--train.data-dir", disk)
    filler = fill(disk, leaving_kilobytes=8)
    assert f"study.log: {NO_SPACE}" in refuses(*command)
    num_before = len(untrained_trials)
    assert num_before > 0

    filler.unlink()
    assert "The best of 12 trials" in succeeds(*command)
    assert len(untrained_trials) <= 13  # Only the trial whose result could not be entered is judged again.


def test_a_run_goes_on_if_there_is_no_room_to_evaluate_it(disk, succeeds, monkeypatch):
    fill(disk)
    monkeypatch.setattr(tempfile, "tempdir", str(disk))
    output = succeeds(*train("run", "--train.eval-interval", 1, steps=600))
    assert f"model_000001.pt is not evaluated. {disk}: {NO_SPACE}" in output
    assert len(read_metrics("runs/run")) > 1
    assert [path.name for path in disk.iterdir()] == ["filler"]


def test_the_cache_of_task_vectors_keeps_what_it_has():
    path = Path("cache.sqlite")
    with closing(language_encoder._open_cache(path)) as cache:
        language_encoder._add_to_cache(cache, path, {"first": b"vector"})
        cache.execute("PRAGMA max_page_count = 1")  # SQLite then gives the error of a full disk.
        with pytest.raises(UserError, match=r"cache\.sqlite cannot be written: database or disk is full"):
            language_encoder._add_to_cache(cache, path, {"second": bytes(10**5)})
    with closing(sqlite3.connect(path)) as cache:
        assert cache.execute("SELECT * FROM by_tokens").fetchall() == [("first", b"vector")]
