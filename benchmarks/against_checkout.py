"""Measure the speed and memory of training in this checkout and in another.

    git worktree add ../baseline 863cbca
    python benchmarks/against_checkout.py ../baseline WARM_UP UPDATES [FLAGS OF train.py ...]

Each checkout trains in a process of its own. The two take their updates in turn, so that a machine whose speed varies
affects both alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

THIS_CHECKOUT = Path(__file__).resolve().parents[1]

# This runs in either checkout. For each line that it reads, it takes one update and prints an `Update`.
TRAINER_PROGRAM = """
import sys

try:
    from nmmo_lab.cli.training_flags import request_from_flags
    from nmmo_lab.workflows.training import make_trainer
except ModuleNotFoundError:  # The checkout is of commit 863cbca or earlier.
    from nmmo_lab.arguments import Parser
    from nmmo_lab.config.request import read_request
    from nmmo_lab.training import make_trainer

    def request_from_flags(flags):
        return read_request(Parser("worker"), flags)

with make_trainer(request_from_flags(sys.argv[1:]).settings) as trainer:
    for _ in sys.stdin:
        steps_before = trainer.agent_steps
        metrics = trainer.update()
        print(trainer.agent_steps - steps_before, metrics["SPS"], metrics["performance/memory_mb"], flush=True)
"""


class Update(NamedTuple):
    steps: float
    steps_per_second: float
    memory_mb: float


def start_trainer(checkout: Path, flags: list[str]) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-c", TRAINER_PROGRAM, *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
    )


def take_update(trainer: subprocess.Popen[str]) -> Update:
    assert trainer.stdin and trainer.stdout
    print(file=trainer.stdin, flush=True)
    return Update(*(float(figure) for figure in trainer.stdout.readline().split()))


def overall_speed(updates: list[Update]) -> float:
    seconds = sum(update.steps / update.steps_per_second for update in updates)
    return sum(update.steps for update in updates) / seconds


def print_summary(name: str, updates: list[Update]) -> None:
    peak_memory = max(update.memory_mb for update in updates)
    print(f"{name}: {overall_speed(updates):,.0f} steps a second, at most {peak_memory:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("baseline", type=Path, help="the other checkout")
    parser.add_argument("warm_up", type=int, help="updates that are not timed")
    parser.add_argument("updates", type=int, help="updates that are timed")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="flags of train.py")
    options = parser.parse_args()

    theirs = []
    ours = []
    with (
        start_trainer(options.baseline, options.flags) as their_trainer,
        start_trainer(THIS_CHECKOUT, options.flags) as our_trainer,
    ):
        for _ in range(options.warm_up):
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
