"""Training a study's runs in worker processes, and watching them."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack

from filelock import FileLock, Timeout

from nmmo_common.errors import UserError
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.experiments.studies.machine import WorkerResources, share_machine
from nmmo_lab.experiments.studies.plan import Plan, PlannedRun, record_conditions

log = logging.getLogger(__name__)

_POLL_SECONDS, _REPORT_SECONDS = 0.5, 30


def _start_worker(runs: Sequence[PlannedRun], share: WorkerResources, tried: str) -> subprocess.Popen[bytes]:
    """A new interpreter, since a fork is unsafe after torch has run, and a spawn would run the user's script again."""
    worker = subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", "nmmo_lab.experiments.studies.worker"],
        stdin=subprocess.PIPE,
        env=os.environ | share.environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # a terminal's Ctrl-C reaches it only through us
    )
    assert worker.stdin
    pickle.dump((share.cores, tried, runs), worker.stdin)
    worker.stdin.flush()
    return worker


def _watch(runs: Sequence[PlannedRun], workers: Sequence[subprocess.Popen[bytes]], signals: dict[int, float]) -> None:
    reported = time.monotonic()
    while not signals and any(worker.poll() is None for worker in workers):
        time.sleep(_POLL_SECONDS)
        if time.monotonic() > reported + _REPORT_SECONDS:
            shares, reported = [run.progress() for run in runs], time.monotonic()
            log.info(
                "%d of %d runs are finished, and %.0f%% of all.",
                shares.count(1),
                len(runs),
                100 * sum(shares) / len(runs),
            )


def _why_unfinished(run: PlannedRun) -> str | None:
    """None if another study's worker is training it."""
    try:
        with FileLock(run.lock, blocking=False):
            lines = run.log.read_text(errors="replace").splitlines() if run.log.exists() else ["It never began."]
            return f"{run.log}: {''.join(lines[-1:]).removeprefix('error: ')}"
    except Timeout:
        return None


def run_study(plan: Plan, jobs: int | None = None) -> int:
    """Returns 0, or 128 plus the number of a signal that stopped it. The same plan then continues it."""
    record_conditions(plan)
    if waiting := [run for run in plan.runs if run.progress() < 1]:
        # By all the runs, so that one that is continued has the threads, and so the results, of an unbroken one.
        shares = share_machine([own.settings for own in plan.requests.values()], len(plan.runs), jobs)[: len(waiting)]
        log.info(
            "Training %d of %d runs, %d at a time. Each one's output is in %s.",
            *(len(waiting), len(plan.runs), len(shares), plan.folder / "*.log"),
        )
        with defer_stop_signals() as signals, tempfile.TemporaryDirectory() as tried, ExitStack() as stack:
            # Leaving a worker's context closes its input, and waits while it saves. All are told before any is awaited.
            workers = [stack.enter_context(_start_worker(waiting, share, tried)) for share in shares]
            for pipe in filter(None, (worker.stdin for worker in workers)):
                stack.callback(pipe.close)
            _watch(plan.runs, workers, signals)
        if signals:
            log.info("Stopped. The same command continues the study.")
            return 128 + next(iter(signals))
    reasons = [_why_unfinished(run) for run in waiting if run.progress() < 1]
    if failed := list(filter(None, reasons)):
        summary = f"{len(failed)} of the {len(plan.runs)} runs did not finish. The same command tries them again."
        raise UserError("\n".join([summary, *failed[:5]]))
    if reasons:
        log.info("Another process is still training %d of the runs.", len(reasons))
    else:
        log.info("All %d runs in %s are finished.", len(plan.runs), plan.folder)
    return 0
