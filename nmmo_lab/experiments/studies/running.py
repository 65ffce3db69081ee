"""Training a study's runs in worker processes, and reporting how they went.

Ctrl-C reaches only this process, which then closes each worker's input and waits. A worker answers that by sending
itself SIGTERM, so its run is saved as any stopped run is. The inputs also close if this process is killed.
"""

import logging
import pickle
import subprocess
import tempfile
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack

from evaluation.run_folders import evaluation_command
from nmmo_common.errors import UserError
from nmmo_common.imports import any_in_memory
from nmmo_common.interpreters import start_interpreter
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.experiments.runner import exit_code_after, try_to_claim
from nmmo_lab.experiments.studies.machine import WorkerResources, divide_machine
from nmmo_lab.experiments.studies.plan import Plan, PlannedRun
from nmmo_lab.experiments.studies.record import checked_request, record_conditions
from nmmo_lab.outputs import require_room

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_REPORT_SECONDS = 30
_MAX_FAILURES_SHOWN = 5

Worker = subprocess.Popen[bytes]


def run_study(plan: Plan, jobs: int | None = None) -> int:
    """Train the plan's unfinished runs, `jobs` at a time. If any fails, raise a `UserError` once the others have ended.

    Returns:
        0, or the exit code of a signal that stopped the study. The same plan then continues it.
    """
    record_conditions(plan)
    waiting = [run for run in plan.runs if not run.is_finished()]
    if waiting:
        exit_code = _train_here(waiting) if any_in_memory() else _train_in_workers(plan, waiting, jobs)
        if exit_code:
            log.info("Stopped. The same command continues the study.")
            return exit_code
    _report(plan, unfinished=[run for run in waiting if not run.is_finished()])
    return 0


def _train_here(waiting: Sequence[PlannedRun]) -> int:
    """Train the runs one after another in this process. Return 0, or the exit code of a signal."""
    from nmmo_lab.workflows.training import train_run

    log.info("The runs train one at a time, since other processes would lack the objects that were passed.")
    for run in waiting:
        with ExitStack() as claim:
            if try_to_claim(run.lock_path, claim) and not run.is_finished():
                exit_code = train_run(checked_request(run)).exit_code
                if exit_code:
                    return exit_code
    return 0


def _train_in_workers(plan: Plan, waiting: Sequence[PlannedRun], jobs: int | None) -> int:
    """Start the workers, and wait until they have all ended. Return 0, or the exit code of a signal."""
    # The machine is divided as for all the runs, so that a run that is continued has the threads, and therefore the
    # results, of an unbroken one.
    all_settings = [request.settings for request in plan.requests.values()]
    resources = divide_machine(all_settings, len(plan.runs), jobs)[: len(waiting)]
    log.info(
        "Training %d of %d runs, %d at a time. Each one's output is in %s.",
        len(waiting),
        len(plan.runs),
        len(resources),
        plan.folder / "*.log",
    )
    with defer_stop_signals() as signals, tempfile.TemporaryDirectory() as tried_folder, ExitStack() as stack:
        # Leaving a worker's context waits for it. A worker saves and ends when its input closes, so all the inputs
        # close first, and the workers save at the same time.
        workers = [stack.enter_context(_start_worker(waiting, own, tried_folder)) for own in resources]
        for worker in workers:
            assert worker.stdin
            stack.callback(worker.stdin.close)
        _watch(plan.runs, workers, signals)
    return exit_code_after(signals)


def _start_worker(runs: Sequence[PlannedRun], resources: WorkerResources, tried_folder: str) -> Worker:
    """Start `worker.py`, and send it its work."""
    worker = start_interpreter("nmmo_lab.experiments.studies.worker", resources.environment)
    assert worker.stdin
    pickle.dump((resources.cores, tried_folder, runs), worker.stdin)
    worker.stdin.flush()
    return worker


def _watch(runs: Sequence[PlannedRun], workers: Sequence[Worker], signals: Collection[int]) -> None:
    """Log the study's progress now and then, until the workers have ended or a signal has come."""
    last_report = time.monotonic()
    while not signals and any(worker.poll() is None for worker in workers):
        time.sleep(_POLL_SECONDS)
        if time.monotonic() > last_report + _REPORT_SECONDS:
            progress = [run.progress() for run in runs]
            percent = 100 * sum(progress) / len(runs)
            log.info("%d of %d runs are finished, and %.0f%% of all.", progress.count(1), len(runs), percent)
            last_report = time.monotonic()


def _report(plan: Plan, unfinished: Sequence[PlannedRun]) -> None:
    """Say how the study ended. An unfinished run has failed, unless a worker of another process has claimed it."""
    failures = []
    for run in unfinished:
        with ExitStack() as claim:
            if try_to_claim(run.lock_path, claim):
                failures.append(f"{run.log_path}: {_reason_for_failure(run)}")

    if failures:
        require_room(plan.folder)  # On a full disk, the logs could not say why.
        summary = f"{len(failures)} of the {len(plan.runs)} runs did not finish. The same command tries them again."
        raise UserError("\n".join([summary, *failures[:_MAX_FAILURES_SHOWN]]))
    if unfinished:
        log.info("Another process is still training %d of the runs.", len(unfinished))
    else:
        log.info("All %d runs in %s are finished.", len(plan.runs), plan.folder)
        paths = [run.path for run in plan.runs]
        games = [request.settings.env.game for request in plan.requests.values()]
        log.info("To score them for `summarize` and `report`, run: %s", evaluation_command(paths, games))


def _reason_for_failure(run: PlannedRun) -> str:
    """Return the last line of a run's log."""
    if not run.log_path.exists():
        return "It never began."
    lines = run.log_path.read_text(errors="replace").splitlines()
    return lines[-1].removeprefix("error: ") if lines else ""
