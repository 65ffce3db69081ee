"""A closed terminal or pipe stops a command as a signal does."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nmmo_common.signals import defer_stop_signals
from reinforcement_learning.runs.run_files import model_files, update_number_of
from tests.helpers import default_signals_in_children, read_metrics, read_until, start, train, wait_until

RUN = Path("runs/run")
ENDLESS_TRAINING = train(RUN.name, steps=10**8)

# This makes its standard input its controlling terminal, and then becomes Python with the remaining arguments.
PYTHON_ON_A_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"


def assert_last_update_is_saved():
    assert update_number_of(model_files(RUN)[-1].name) == read_metrics(RUN)[-1]["update"]


@pytest.mark.slow
def test_a_run_whose_pipe_is_closed_saves():
    with start(*ENDLESS_TRAINING) as process:
        read_until(process, "update 1")
        process.stdout.close()
    assert process.returncode == 128 + signal.SIGPIPE
    assert_last_update_is_saved()


@pytest.mark.slow
def test_a_run_whose_terminal_is_closed_saves():
    our_end, its_end = os.openpty()
    command = [sys.executable, "-c", PYTHON_ON_A_TERMINAL, "-m", "nmmo_lab", *ENDLESS_TRAINING]
    with default_signals_in_children():
        process = subprocess.Popen(command, stdin=its_end, env=os.environ | {"TERM": "xterm"})
    os.close(its_end)

    try:
        with os.fdopen(our_end, "rb", buffering=0) as terminal:
            # The output has to be read, or the run would block once the terminal's buffer was full.
            wait_until(lambda: terminal.read(2**16) and (RUN / "metrics.jsonl").exists())
        assert process.wait(timeout=120) == 128 + signal.SIGHUP
    finally:
        process.kill()
        process.wait()
    assert_last_update_is_saved()


@pytest.mark.parametrize(
    ("disposition", "expected"),
    [pytest.param(signal.SIG_DFL, [signal.SIGHUP], id="as usual"), pytest.param(signal.SIG_IGN, [], id="under nohup")],
)
def test_a_hangup_counts_as_a_stop_signal_unless_it_was_being_ignored(disposition, expected):
    original = signal.signal(signal.SIGHUP, disposition)
    try:
        with defer_stop_signals() as received:
            signal.raise_signal(signal.SIGHUP)
        assert list(received) == expected
        assert signal.getsignal(signal.SIGHUP) == disposition
    finally:
        signal.signal(signal.SIGHUP, original)
