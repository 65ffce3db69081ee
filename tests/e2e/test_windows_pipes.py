"""What pipes need on Windows, as far as another system can show it. The pipes are real, and the errors injected."""

import errno
import io
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nmmo_common import signals
from nmmo_lab.api.calls import reraise_signal
from nmmo_lab.cli import main
from reinforcement_learning.runs.run_files import model_files, update_number_of
from tests.helpers import read_metrics, train

# A study's worker, which waits for a stop signal where it would train.
WAITING_WORKER = """
import os, time
from nmmo_lab.experiments.studies import worker

def wait(queue):
    print("null device" if os.path.samestat(os.fstat(0), os.stat(os.devnull)) else "pipe", flush=True)
    while not queue._signals:
        time.sleep(0.01)
    print(*queue._signals)

worker.work_through = wait
worker.main()
"""


class WindowsPipe(io.FileIO):
    """The writing end of a real pipe, which fails as on Windows once its reader has gone."""

    def write(self, data):
        try:
            return super().write(data)
        except BrokenPipeError:
            raise OSError(errno.EINVAL, "Invalid argument") from None


@pytest.fixture
def closed_pipe(monkeypatch):
    """Give a text stream whose reader has gone, on what passes for Windows."""
    monkeypatch.setattr(signals, "_IS_WINDOWS", True, raising=False)
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    with io.TextIOWrapper(WindowsPipe(writing_end, "w"), write_through=True) as stream:
        yield stream


def test_a_run_whose_pipe_is_closed_saves(closed_pipe, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed_pipe)
        patch.setattr(sys, "stderr", closed_pipe)
        exit_code = main(list(train("run", steps=10**8)))
    assert exit_code == 128 + signal.SIGPIPE
    last_policy = model_files(Path("runs/run"))[-1]
    assert update_number_of(last_policy.name) == read_metrics("runs/run")[-1]["update"]


def test_a_listing_whose_pipe_is_closed_ends_quietly(closed_pipe, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed_pipe)
        assert main(["tasks", "list", "heldout"]) == 1
    assert capsys.readouterr().err == ""


def test_only_windows_means_a_closed_pipe_by_einval_and_not_for_a_file(monkeypatch):
    of_a_pipe = OSError(errno.EINVAL, "Invalid argument")
    of_a_file = OSError(errno.EINVAL, "Invalid argument", "what?.txt")
    for is_windows in (False, True):
        monkeypatch.setattr(signals, "_IS_WINDOWS", is_windows)
        assert signals.is_closed_pipe(of_a_pipe) == is_windows
        assert not signals.is_closed_pipe(of_a_file)


def test_a_python_call_that_lost_its_pipe_exits_where_there_is_no_sigpipe(monkeypatch):
    def refuse(number):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(signal, "valid_signals", lambda: {signal.SIGINT, signal.SIGTERM})
    monkeypatch.setattr(signal, "raise_signal", refuse)
    with pytest.raises(SystemExit, match="141"):
        reraise_signal(141)


def test_a_studys_worker_waits_on_its_pipe_and_not_on_its_standard_input():
    command = [sys.executable, "-c", WAITING_WORKER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        pickle.dump((range(os.cpu_count()), ".", []), worker.stdin)
        worker.stdin.flush()
        assert worker.stdout.readline().strip() == b"null device"
        worker.stdin.close()
        assert int(worker.stdout.readline()) == signal.SIGTERM
