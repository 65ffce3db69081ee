"""Time a whole `evaluate.py` command in this checkout and in another, on the other's policies.

    git worktree add ../baseline 863cbca
    python benchmarks/evaluation_against_checkout.py ../baseline 2 pvp -n 32

The two take turns, so that a machine whose speed varies affects both alike. The times include starting up, but not
compiling the engine or making the maps, which an untimed command does first.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

THIS_CHECKOUT = Path(__file__).resolve().parents[1]
_SAMPLE_SECONDS = 0.25


class Measurement(NamedTuple):
    seconds: float
    peak_mb: float  # the resident memory of all the command's processes together


def resident_mb(process: psutil.Process) -> float:
    """Return the resident memory of a process and its descendants, or 0 if one of them has just ended."""
    with suppress(psutil.NoSuchProcess):
        return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]) / 1e6
    return 0


def measure(checkout: Path, policies: Path, flags: list[str]) -> Measurement:
    """Evaluate a fresh copy of the policies with a checkout's code."""
    with tempfile.TemporaryDirectory() as folder:
        for policy in policies.glob("*.pt"):
            shutil.copy(policy, folder)
        command = [sys.executable, "evaluate.py", folder, *flags]
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}

        began = time.perf_counter()
        process = psutil.Popen(command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL)
        peak_mb = 0.0
        while process.poll() is None:
            peak_mb = max(peak_mb, resident_mb(process))
            time.sleep(_SAMPLE_SECONDS)
        if process.returncode:
            sys.exit(f"The evaluation failed in {checkout}.")
        return Measurement(time.perf_counter() - began, peak_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("baseline", type=Path, help="the other checkout")
    parser.add_argument("rounds", type=int, help="how often each checkout is timed")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="the mode and the flags of evaluate.py")
    options = parser.parse_args()

    policies = options.baseline / "policies"
    checkouts = (options.baseline, THIS_CHECKOUT)
    for checkout in checkouts:
        measure(checkout, policies, [*options.flags, "--env.max-episode-length", "2"])

    total_seconds = [0.0, 0.0]
    for _ in range(options.rounds):
        for index, checkout in enumerate(checkouts):
            seconds, peak_mb = measure(checkout, policies, options.flags)
            total_seconds[index] += seconds
            print(f"{checkout}: {seconds:.1f} s, at most {peak_mb:,.0f} MB", flush=True)
    print(f"{total_seconds[0] / total_seconds[1]:.2f} times")


if __name__ == "__main__":
    main()
