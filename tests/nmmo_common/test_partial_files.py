"""What a killed writer leaves behind is removed by the next writer, and what a living one is writing never is."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from nmmo_common.files import atomic_write, write_text
from reinforcement_learning.runs.run_folder import RunFolder
from tests.helpers import have_ended, wait_until

DAY = 24 * 3600
WRITER = """
import socket, sys
from pathlib import Path

name, host = sys.argv[1:]
socket.gethostname = lambda own=socket.gethostname(): host or own
from nmmo_common.files import atomic_write

with atomic_write(Path(name)) as file:
    file.write(b"whole")
    print("writing", flush=True)
    sys.stdin.read()
"""


@contextmanager
def writer_of(name, host=""):
    """Yield a process that has begun to write a file, and finishes it when the block ends."""
    command = [sys.executable, "-c", WRITER, name, host]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process


def partial_files():
    return sorted(Path().glob(".*.partial"))


def set_age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_the_next_writer_removes_what_a_killed_one_left_even_before_its_parent_has_waited_for_it():
    with writer_of("killed.npz") as process:
        watched = psutil.Process(process.pid)
        process.kill()
        wait_until(lambda: have_ended([watched]))
        assert partial_files()
        write_text(Path("another.json"), "{}")
    assert [path.name for path in Path().iterdir()] == ["another.json"]


def test_a_living_writer_keeps_its_file_however_long_it_has_paused():
    with writer_of("slow.npz"):
        set_age(*partial_files(), 100 * DAY)
        write_text(Path("slow.npz"), "meanwhile")
    assert Path("slow.npz").read_text() == "whole"


def test_a_file_of_another_node_is_removed_only_after_a_week():
    with writer_of("far.npz", host="node7") as process:
        process.kill()  # So its id means nothing here, as it would not for a living process on another node.
    [partial] = partial_files()
    set_age(partial, 6 * DAY)
    write_text(Path("another.json"), "{}")
    assert partial.exists()
    set_age(partial, 8 * DAY)
    write_text(Path("another.json"), "{}")
    assert not partial.exists()


def test_an_old_file_of_the_first_release_is_removed_and_the_users_own_are_not():
    own = [Path(".notes.partial"), Path("notes.0123abcd.partial")]
    for path in [*own, Path(".random_1.npz.0123abcd.partial")]:
        path.touch()
        set_age(path, 8 * DAY)
    write_text(Path("another.json"), "{}")
    assert sorted(Path().glob("*.partial")) == own


def test_a_run_that_starts_leaves_what_an_evaluation_is_writing_in_its_folder():
    with writer_of("trainer_state.pt", host="node7") as earlier_attempt:
        earlier_attempt.kill()
    with writer_of("eval_pve_1.json"), RunFolder(Path()):
        assert [path.name.split(".")[1] for path in partial_files()] == ["eval_pve_1"]
    assert Path("eval_pve_1.json").read_text() == "whole"


def test_a_file_may_have_the_longest_name_that_the_system_allows():
    path = Path("n" * 255)
    write_text(path, "text")
    assert path.read_text() == "text"


def test_an_error_names_the_file_and_not_the_hidden_one():
    Path("folder").mkdir()
    with pytest.raises(OSError, match="folder") as raised, atomic_write(Path("folder")):
        pass
    assert raised.value.filename == "folder"
    assert not partial_files()
