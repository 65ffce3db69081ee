"""Measure the speed and memory of training in this checkout and in another.

    git worktree add ../baseline 863cbca
    python benchmarks/against_checkout.py ../baseline WARM_UP UPDATES [FLAGS OF train.py ...]

Each checkout runs its own `train.py`, with as many processes as that chooses. The two take their updates in turn, so
that a machine whose speed varies affects both alike. Memory is the sum of the processes' resident sets.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

THIS_CHECKOUT = Path(__file__).resolve().parents[1]

# This callback runs in either checkout. After each update it prints an `Update`, and waits for a line of input.
CALLBACK = """
import sys

import psutil


class Pause:
    steps = 0

    def on_update(self, metrics):
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        memory_mb = sum(process.memory_info().rss for process in processes) / 1e6
        print(metrics["agent_step"] - self.steps, metrics["SPS"], memory_mb, flush=True)
        self.steps = metrics["agent_step"]
        if not sys.stdin.readline():
            sys.exit()
"""


class Update(NamedTuple):
    steps: float
    steps_per_second: float
    memory_mb: float


@contextmanager
def paused_training(checkout: Path, flags: list[str]) -> Iterator[subprocess.Popen[str]]:
    """Start `train.py` of a checkout in a temporary folder, and wait until it has paused after its first update."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pause.py").write_text(CALLBACK)
        own_flags = ["--callback", "pause.py:Pause", "--no-track", "--train.verbose", "False"]
        with subprocess.Popen(
            [sys.executable, checkout.resolve() / "train.py", *own_flags, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
        ) as trainer:
            read_update(trainer)
            yield trainer


def read_update(trainer: subprocess.Popen[str]) -> Update:
    assert trainer.stdout
    return Update(*(float(figure) for figure in trainer.stdout.readline().split()))


def take_update(trainer: subprocess.Popen[str]) -> Update:
    print(file=trainer.stdin, flush=True)
    return read_update(trainer)


def overall_speed(updates: list[Update]) -> float:
    seconds = sum(update.steps / update.steps_per_second for update in updates)
    return sum(update.steps for update in updates) / seconds


def print_summary(name: str, updates: list[Update]) -> None:
    peak_memory = max(update.memory_mb for update in updates)
    print(f"{name}: {overall_speed(updates):,.0f} steps a second, at most {peak_memory:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("baseline", type=Path, help="the other checkout")
    parser.add_argument("warm_up", type=int, help="updates that are not timed, at least 1")
    parser.add_argument("updates", type=int, help="updates that are timed")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="flags of train.py")
    options = parser.parse_args()

    theirs = []
    ours = []
    with (
        paused_training(options.baseline, options.flags) as their_trainer,
        paused_training(THIS_CHECKOUT, options.flags) as our_trainer,
    ):
        for _ in range(options.warm_up - 1):
            take_update(their_trainer)
            take_update(our_trainer)
        for _ in range(options.updates):
            theirs.append(take_update(their_trainer))
            ours.append(take_update(our_trainer))

    print_summary(str(options.baseline), theirs)
    print_summary("this checkout", ours)
    ratios = [our.steps_per_second / their.steps_per_second for our, their in zip(ours, theirs, strict=True)]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}, median {statistics.median(ratios):.2f}"
    print(f"{overall_speed(ours) / overall_speed(theirs):.2f} times; by update {spread}")


if __name__ == "__main__":
    main()
