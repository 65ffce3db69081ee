"""The steps a second of three adepts that learn in the same worlds, beside those of one.

    python benchmarks/populations.py [UPDATES [flags of `nmmo-lab train` ...]]

The two take turns twice, so that a change in the machine's load falls on both.
"""

import sys

from nmmo_lab.benchmarks.training import bench_training
from nmmo_lab.cli.training_flags import request_from_flags

CASES = ("adept", "adept,adept,adept")
TURNS = 2
WARM_UP = 1


def main(updates: int, flags: list[str]) -> None:
    steps = dict.fromkeys(CASES, 0.0)
    seconds = dict.fromkeys(CASES, 0.0)
    for populations in CASES * TURNS:
        figures = bench_training(request_from_flags(["--populations", populations, *flags]), updates, WARM_UP)
        steps[populations] += figures["agent_steps"]
        seconds[populations] += figures["agent_steps"] / figures["steps_per_second"]

    one, three = (steps[populations] / seconds[populations] for populations in CASES)
    print(f"device {figures['device']}, processes {figures['processes']}")
    print(f"one adept     {one:9,.0f} steps/s")
    print(f"three adepts  {three:9,.0f} steps/s, which is {three / one:.0%} of that")


if __name__ == "__main__":
    main(updates=int(sys.argv[1]) if len(sys.argv) > 1 else 4, flags=sys.argv[2:])
