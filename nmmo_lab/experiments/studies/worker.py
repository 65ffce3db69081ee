"""A process that trains a study's runs, one after another. It passes over those that another worker has."""

import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.experiments.studies.plan import PlannedRun
from nmmo_lab.notices import as_user_errors, showing_notices


def _stop_with_parent() -> None:
    """The parent stops its workers by closing their input, which also happens if it is killed."""
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGTERM)


def _train(run: PlannedRun) -> None:
    from nmmo_lab.workflows.training import train_run  # only now, so that torch starts on the worker's own cores

    with run.log.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(log.fileno(), stream.fileno())
    try:
        with showing_notices(), as_user_errors():
            train_run(run.order.request())
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception:  # the other runs may still succeed
        traceback.print_exc()


def main() -> None:
    cores, tried_folder, runs = pickle.load(sys.stdin.buffer)  # from the parent's own pipe
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    with defer_stop_signals() as signals:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        for run in runs:
            tried = Path(tried_folder, run.path.name)
            with suppress(Timeout), FileLock(run.lock, blocking=False):
                if not (signals or tried.exists() or run.progress() == 1):
                    tried.touch()  # so that a run that fails is not tried again by every worker
                    _train(run)


if __name__ == "__main__":
    main()
