"""Measure the speed of the native engine in this checkout and in another, on one world of the default game.

    git worktree add ../baseline 863cbca
    python benchmarks/engine_against_checkout.py ../baseline

As in `nmmo-lab bench engine`, each checkout records the actions of a scripted player, and is timed on playing them
again, with the resets. The two take short turns, so that a machine whose speed varies affects both alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

THIS_CHECKOUT = Path(__file__).resolve().parents[1]
NUM_TURNS = 15

# This runs in either checkout. For each line that it reads, it takes one turn and prints its agent steps a second.
ENGINE_PROGRAM = """
import itertools
import sys
import time

import numpy as np

from curriculum_generation.curriculum import load_curriculum
from nmmo_sim.native.worlds import NativeWorlds

try:
    from nmmo_sim.scripted.drivers import DRIVERS
    from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig
except ImportError:  # The checkout is of commit 863cbca or earlier.
    from nmmo_sim.drivers import DRIVERS
    from nmmo_sim.worlds import NO_ACTIONS, Rules as WorldConfig, Start as EpisodeStart

MIN_STEPS = 20_000
MIN_SECONDS_PER_TURN = 0.3

driver = DRIVERS[sys.argv[1]]
rng = np.random.default_rng(0)
world_config = WorldConfig(load_curriculum("training").tasks, early_stop=8)
worlds = NativeWorlds(world_config, range(1), 1)  # one world, on one thread

# Record the arguments of every step of some whole episodes.
calls = []
num_steps = 0
seeds = itertools.count()
while num_steps < MIN_STEPS:
    calls.append((NO_ACTIONS, {0: EpisodeStart(next(seeds))}))
    frame = worlds.step(*calls[-1])
    while not frame.worlds["over"][0]:
        acting = frame.select(~frame.ended)
        num_steps += len(acting)
        calls.append((driver(acting, rng), {}))
        frame = worlds.step(*calls[-1])

for _ in sys.stdin:
    num_passes = 0
    began = time.perf_counter()
    while time.perf_counter() < began + MIN_SECONDS_PER_TURN:
        for call in calls:
            worlds.step(*call)
        num_passes += 1
    print(num_passes * num_steps / (time.perf_counter() - began), flush=True)
"""


def start_engine(checkout: Path, driver: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-c", ENGINE_PROGRAM, driver],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
    )


def take_turn(engine: subprocess.Popen[str]) -> float:
    assert engine.stdin and engine.stdout
    print(file=engine.stdin, flush=True)
    return float(engine.stdout.readline())


def compare(baseline: Path, driver: str) -> None:
    ours = []
    theirs = []
    with start_engine(THIS_CHECKOUT, driver) as our_engine, start_engine(baseline, driver) as their_engine:
        for _ in range(NUM_TURNS):
            ours.append(take_turn(our_engine))
            theirs.append(take_turn(their_engine))
    ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
    print(
        f"{driver}: {statistics.median(ours):,.0f} steps a second here and {statistics.median(theirs):,.0f} there, "
        f"a ratio of {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("baseline", type=Path, help="the other checkout")
    options = parser.parse_args()
    for driver in ("random", "adventurer"):
        compare(options.baseline, driver)


if __name__ == "__main__":
    main()
