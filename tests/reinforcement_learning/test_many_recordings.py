"""There can be more recordings than a process may have open files."""

import errno
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from reinforcement_learning.datasets.recordings import Recording
from tests.helpers import SAMPLES, read_metrics, train

resource = pytest.importorskip("resource", reason="only POSIX systems limit open files in this way")
SAMPLE = SAMPLES / "recording_v1.npz"


@contextmanager
def max_open_files(count):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_folder_of_more_recordings_than_the_limit_is_learned_from(succeeds):
    game = ("--env.num-agents", 2, "--env.num-npcs", 0, "--env.num-maps", 2, "--env.max-episode-length", 4)
    Path("recordings").mkdir()
    succeeds("record", "forager", "-n", 1, "-o", "recordings/first.npz", *game)
    limit = psutil.Process().num_fds() + 40
    for number in range(limit):
        shutil.copy("recordings/first.npz", f"recordings/{number}.npz")

    with max_open_files(limit):
        succeeds(*train("run", "--learner", "imitate", "--imitation.recording", "recordings", steps=8 * limit))
    assert read_metrics("runs/run")[-1]["agent_step"] >= 8 * limit


def test_a_file_that_cannot_be_opened_is_not_called_damaged():
    with max_open_files(0), pytest.raises(OSError) as error:
        Recording(SAMPLE)
    assert error.value.errno == errno.EMFILE


def test_a_recording_is_still_found_from_another_working_folder():
    shutil.copy(SAMPLE, "mine.npz")
    recording = Recording("mine.npz")
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    assert sum(len(steps.actions) for steps in recording.batches(1000)) == len(recording)
