"""A process that trains a study's runs, one after another. It passes over those that another worker has."""

import json
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from nmmo_common.signals import noting_signals
from nmmo_lab import cli
from nmmo_lab.studies.plan import PlannedRun


def _stop_with_parent() -> None:
    """The parent stops its workers by closing their input, which also happens if it is killed."""
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGTERM)


def _train(run: PlannedRun) -> None:
    with run.log.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())
    try:
        cli.main(["train", *run.arguments])
    except Exception:  # the other runs may still succeed
        traceback.print_exc()


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, orders["cores"])
    with noting_signals() as signals:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        for path, arguments, total_steps in orders["runs"]:
            run, tried = PlannedRun(Path(path), arguments, total_steps), Path(orders["tried"], Path(path).name)
            with suppress(Timeout), FileLock(run.lock, blocking=False):
                if not (signals or tried.exists() or run.progress() == 1):
                    tried.touch()  # so that a run that fails is not tried again by every worker
                    _train(run)


if __name__ == "__main__":
    main()
