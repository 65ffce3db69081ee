"""The program of a study's worker processes, which `running.py` starts. Each trains one run after another."""

import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_common.interpreters import take_input_pipe
from nmmo_common.signals import defer_stop_signals
from nmmo_common.user_code.loader import one_version_of_code
from nmmo_lab.experiments.runner import RunQueue, exit_code_after, work_through
from nmmo_lab.experiments.studies.plan import PlannedRun
from nmmo_lab.experiments.studies.record import checked_request
from nmmo_lab.notices import as_user_errors, showing_notices


class _StudyQueue(RunQueue[PlannedRun]):
    """A study's runs, which a worker goes through once.

    Args:
        runs: The runs that were unfinished when the workers started.
        tried_folder: A folder that the workers share, with a file for each run that one of them has begun. It keeps a
            run that fails from being tried again by every other worker.
        signals: The stop signals that this process has received, which grows as they come.
    """

    def __init__(self, runs: Sequence[PlannedRun], tried_folder: Path, signals: Collection[int]) -> None:
        self._remaining = iter(runs)
        self._tried_folder = tried_folder
        self._signals = signals

    def candidates(self) -> Iterator[PlannedRun]:
        return self._remaining

    def lock_path(self, run: PlannedRun) -> Path:
        return run.lock_path

    def train(self, run: PlannedRun) -> int:
        tried_file = self._tried_folder / run.path.name
        if not self._signals and not tried_file.exists() and not run.is_finished():
            tried_file.touch()
            _train_into_log(run)
        return exit_code_after(self._signals)


def _train_into_log(run: PlannedRun) -> None:
    """Train a run with all output going to its log. An error goes there too, since the other runs may still succeed."""
    # This is imported only here, so that torch starts once the worker is on its own cores.
    from nmmo_lab.workflows.training import train_run

    with run.log_path.open("ab") as log_file:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(log_file.fileno(), stream.fileno())
    try:
        with showing_notices(), as_user_errors(), one_version_of_code():
            train_run(checked_request(run))
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()


def _stop_when_input_closes(pipe: int) -> None:
    """Wait for the parent to close this worker's input, which also happens if it is killed, and then ask to stop."""
    os.read(pipe, 1)
    signal.raise_signal(signal.SIGTERM)


def main() -> None:
    # The pickle comes from the parent's own pipe, and so can be trusted.
    cores, tried_folder, runs = pickle.load(sys.stdin.buffer)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    with defer_stop_signals() as signals:
        threading.Thread(target=_stop_when_input_closes, args=[take_input_pipe()], daemon=True).start()
        work_through(_StudyQueue(runs, Path(tried_folder), signals))


if __name__ == "__main__":
    main()
