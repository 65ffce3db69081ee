"""A closed terminal or pipe stops a command as a signal does."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nmmo_common.signals import defer_stop_signals
from reinforcement_learning.runs.run_files import model_files, update_number_of
from tests.helpers import read_metrics, read_until, start, train, wait_until


def assert_last_update_is_saved():
    assert update_number_of(model_files(Path("runs/run"))[-1].name) == read_metrics("runs/run")[-1]["update"]


def test_a_run_whose_pipe_is_closed_saves():
    with start(*train("run", steps=10**8)) as process:
        read_until(process, "update 1")
        process.stdout.close()
    assert process.returncode == 128 + signal.SIGPIPE
    assert_last_update_is_saved()


def test_a_run_whose_terminal_is_closed_saves():
    ours, theirs = os.openpty()
    on_terminal = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
    command = [sys.executable, "-c", on_terminal, "-m", "nmmo_lab", *train("run", steps=10**8)]
    with subprocess.Popen(command, stdin=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        try:
            wait_until(lambda: os.read(ours, 1 << 16) and Path("runs/run/metrics.jsonl").exists())
        finally:
            os.close(ours)
    assert process.returncode == 128 + signal.SIGHUP
    assert_last_update_is_saved()


@pytest.mark.parametrize(("before", "noted"), [(signal.SIG_DFL, [signal.SIGHUP]), (signal.SIG_IGN, [])])
def test_a_hangup_is_noted_except_under_nohup(before, noted):
    original = signal.signal(signal.SIGHUP, before)
    try:
        with defer_stop_signals() as signals:
            signal.raise_signal(signal.SIGHUP)
        assert (list(signals), signal.getsignal(signal.SIGHUP)) == (noted, before)
    finally:
        signal.signal(signal.SIGHUP, original)
