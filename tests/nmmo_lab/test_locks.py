"""On a file system without flock, a killed process's lock stays. Messages must then say who holds it."""

import errno
import fcntl
import os
import socket
from pathlib import Path

import pytest

from reinforcement_learning.runs.run_folder import RunFolder
from tests.helpers import ONE_UPDATE, train
from tests.nmmo_lab.experiments.test_sweeps import sweep

pytestmark = pytest.mark.filterwarnings("ignore:flock not supported")
HOLDER = "process 4242 on node7"


@pytest.fixture
def without_flock(monkeypatch):
    def flock(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)


def leave_locked(path):
    """Write a lock file as filelock itself does, but from a process on another node."""
    with RunFolder(Path("elsewhere")):
        record = Path("elsewhere/.lock").read_text()
    Path(path).write_text(record.replace(f"{os.getpid()}\n{socket.gethostname()}\n", "4242\nnode7\n"))


@pytest.mark.slow
def test_a_lock_left_by_another_node_is_named_with_its_holder(without_flock, succeeds, refuses):
    succeeds(*train("run", *ONE_UPDATE))
    succeeds("sync", "runs/run", "store")
    leave_locked("runs/run/.lock")
    for command in (train("run"), ("sync", "runs/run", "store", "--fetch")):
        assert f"held by {HOLDER}. If that has ended, delete runs/run/.lock\n" in refuses(*command)
    assert f"locked by {HOLDER}" in succeeds("status")
    Path("runs/run/.lock").unlink()
    assert "Continuing" in succeeds(*train("run", *ONE_UPDATE))


def test_nobody_is_told_to_delete_a_real_lock(refuses):
    with RunFolder(Path("runs/run")):
        output = refuses(*train("run"))
    assert "Another process" in output
    assert "delete" not in output


def test_a_sweep_names_the_locks_that_it_waits_for(without_flock, cli, succeeds, monkeypatch):
    flags = sweep("--trials", 1)
    folder = Path("runs/sweep_hybrid")
    Path("config.yaml").write_text("sweep: {parameters: {train.gamma: {value: 0.9}}}")
    monkeypatch.setattr("nmmo_lab.experiments.sweeps.trials.run_training", lambda request: 143)
    assert cli(*flags)[0] == 143
    leave_locked(folder / ".trial_0.lock")
    assert f"{HOLDER}. If that has ended, delete {folder}/.trial_0.lock" in succeeds(*flags)

    def do_as_told(message, hint):
        assert HOLDER in hint
        Path(hint.rpartition("delete ")[2]).unlink()

    leave_locked(folder / ".study.lock")
    monkeypatch.setattr("nmmo_lab.experiments.sweeps.running._LOCK_SECONDS", 0.1)
    monkeypatch.setattr("nmmo_lab.experiments.sweeps.running.log.warning", do_as_told)
    assert "Other workers" in succeeds(*flags)
