"""The loop by which the workers of a study or a sweep share its runs."""

import signal
from contextlib import ExitStack
from pathlib import Path

from nmmo_lab.experiments.runner import RunQueue, exit_code_after, try_to_claim, work_through


class Letters(RunQueue):
    """A queue of the runs a, b and c. Training `stop_at` is interrupted by SIGTERM."""

    def __init__(self, stop_at=None):
        self.stop_at = stop_at
        self.trained = []

    def candidates(self):
        return [run for run in "abc" if run not in self.trained]

    def lock_path(self, run):
        return Path(f"{run}.lock")

    def train(self, run):
        assert is_claimed(run)
        self.trained.append(run)
        return exit_code_after([signal.SIGTERM] if run == self.stop_at else [])


def is_claimed(run):
    with ExitStack() as claim:
        return not try_to_claim(Path(f"{run}.lock"), claim)


def test_a_worker_passes_over_a_run_that_another_has_claimed():
    queue = Letters()
    with ExitStack() as other_worker:
        assert try_to_claim(queue.lock_path("b"), other_worker)
        assert work_through(queue) == 0
    assert queue.trained == ["a", "c"]


def test_a_signal_stops_the_worker_and_frees_its_run():
    queue = Letters(stop_at="b")
    assert work_through(queue) == 143
    assert queue.trained == ["a", "b"]
    assert not is_claimed("b")
