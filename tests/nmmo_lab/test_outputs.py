"""No command's output replaces its input, or a file of another kind, however the path is spelt."""

import os
import pickle
import shutil
from pathlib import Path

import pytest

from agent_zoo.core.policies.policy_file import save_policy
from tests.helpers import SAMPLES, make_policy
from tests.support.results import around, write_match

VIEW = ("view", "kings.replay.lzma", "--no-open")
SMALL_GAME = ["--env.num-agents", "8", "--env.num-npcs", "8", "--env.num-maps", "2", "--env.max-episode-length", "2"]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _stored_files(_in_an_empty_folder):
    for sample in [*SAMPLES.glob("replay_v2/*"), SAMPLES / "recording_v1.npz", SAMPLES / "formats_v1" / "tasks.pkl"]:
        shutil.copy(sample, ".")
    Path("old.metadata.pkl").write_bytes(pickle.dumps({"tick": 3, "task": {1: "Task_CountEvent"}}))
    Path("notes").write_text("mine")
    Path("folder").mkdir()
    write_match({"a": around(0.5)}, episodes=2)
    save_policy(make_policy(), Path("policy.pt"))

    Path("to_metadata.html").symlink_to("kings.metadata.json")
    Path("to_policy.html").symlink_to("policy.pt")
    Path("to_recording.npz").symlink_to("recording_v1.npz")
    Path("to_here").symlink_to(".")
    os.link("kings.replay.lzma", "same_replay.html")
    os.mkfifo("pipe")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ((*VIEW, "-o", "kings.metadata.json"), "write over kings.metadata.json"),
        ((*VIEW, "-o", "folder/../kings.metadata.json"), "write over kings.metadata.json"),
        ((*VIEW, "-o", "to_here/kings.metadata.json"), "write over kings.metadata.json"),
        ((*VIEW, "-o", "to_metadata.html"), "write over kings.metadata.json"),
        ((*VIEW, "-o", "same_replay.html"), "write over kings.replay.lzma"),
        ((*VIEW, "-o", "to_policy.html"), "is not an HTML page"),
        ((*VIEW, "-o", "notes"), "is not an HTML page"),
        ((*VIEW, "-o", "pipe"), "is not an HTML page"),
        ((*VIEW, "-o", "another.metadata.json"), "should end in .html"),
        ((*VIEW, "--gif", "kings.metadata.json"), "write over kings.metadata.json"),
        ((*VIEW, "--gif", "new.gif", "-o", "policy.pt"), "should end in .html"),
        ((*VIEW, "--gif", "both", "-o", "to_here/both"), "both name"),
        (("report", ".", "-o", "eval_pvp_1.json"), "should end in .html"),
        (("report", ".", "-o", "new.pdf"), "should end in .html"),
        (("report", ".", "-o", "folder"), "is a folder"),
        (("watch", ".", "--gif", "policy.pt", *SMALL_GAME), "should end in .gif"),
        (("train", "-m", "replay", "-p", ".", "--gif", "policy.pt", *SMALL_GAME), "should end in .gif"),
        (("tasks", "embed", "tutorial", "-o", "recording_v1.npz", "--model", "folder"), "is not a task file"),
        (("tasks", "embed", "tutorial", "-o", "to_recording.npz", "--model", "folder"), "is not a task file"),
        (("tasks", "export", "tutorial", "-o", "old.metadata.pkl"), "is not a pickle of tasks"),
        (("tasks", "export", "tasks.pkl"), "tasks.pkl"),
        (("tasks", "export", "tasks.pkl", "-o", "to_here/tasks.pkl"), "tasks.pkl"),
        (("tasks", "plot", "tutorial", "-o", "policy.pt"), "should end in .png"),
        (("record", "random", "-o", "to_recording.npz"), "is there already"),
        (("import", "policy.pt", "to_here/policy.pt"), "already exists"),
    ],
    ids=lambda value: " ".join(value[:7]) if isinstance(value, tuple) else "",
)
def test_it_is_refused_before_anything_is_written(refuses, command, message):
    before = contents()
    assert message in refuses(*command)
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [(*VIEW, "-o", "page"), ("tasks", "export", "tutorial", "--task-size", 8, "-o", "tasks.pkl")],
    ids=["page", "pickle"],
)
def test_an_earlier_file_of_the_same_kind_is_replaced(succeeds, command):
    for _ in range(2):
        assert f"Wrote {command[-1]}." in succeeds(*command)


@pytest.mark.slow
def test_a_task_file_may_be_embedded_again(refuses):
    shutil.copy(SAMPLES / "formats_v1" / "tasks.npz", ".")
    # It gets as far as the model, of which the folder has none.
    assert "cannot be loaded" in refuses("tasks", "embed", "tasks.npz", "--model", "folder")
