"""The loop by which any number of workers share the runs of a study or the trials of a sweep.

Workers do not talk to each other. A worker *claims* a run by locking that run's lock file, and passes over the runs
that others have claimed. The operating system frees a killed worker's lock, so the next worker continues its run.
On a file system without `flock`, the user may have to delete that lock file: see nmmo_common/locks.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Generic, TypeVar

from filelock import FileLock, Timeout

Run = TypeVar("Run")


class RunQueue(ABC, Generic[Run]):
    """The runs of a study or a sweep, as one worker sees them."""

    @abstractmethod
    def candidates(self) -> Iterable[Run]:
        """Return the runs that may need training, in the order to try them. It is read only until one is claimed."""

    @abstractmethod
    def lock_path(self, run: Run) -> Path:
        """Return the file whose lock is the claim on a run."""

    @abstractmethod
    def train(self, run: Run) -> int:
        """Train a run that this worker has claimed. Return 0, or the exit code of a signal that stops the worker."""

    def exclusive_access(self) -> AbstractContextManager[None]:
        """Return a context in which no other worker changes the queue. A fixed list of runs needs none."""
        return nullcontext()


def work_through(queue: RunQueue[Run]) -> int:
    """Claim and train one run after another.

    Returns:
        0 once the queue has no more runs that this worker can claim, or the exit code of a signal that stopped it.
    """
    while True:
        with ExitStack() as claim:
            run = _claim_next(queue, claim)
            if run is None:
                return 0
            exit_code = queue.train(run)
        if exit_code:
            return exit_code


def _claim_next(queue: RunQueue[Run], claim: ExitStack) -> Run | None:
    with queue.exclusive_access():
        for run in queue.candidates():
            if try_to_claim(queue.lock_path(run), claim):
                return run
    return None


def try_to_claim(lock_path: Path, claim: ExitStack) -> bool:
    """Lock a run's lock file until `claim` closes, and return whether that worked. It does not wait for the holder."""
    try:
        claim.enter_context(FileLock(lock_path, blocking=False))
    except Timeout:
        return False
    return True


def exit_code_after(signals: Iterable[int]) -> int:
    """Return 0 if no signal came, or else the shell's exit code for the first, which is 128 plus its number."""
    first_signal = next(iter(signals), None)
    return 0 if first_signal is None else 128 + first_signal
