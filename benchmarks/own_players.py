"""Measure a trivial player of one's own in both forms, and `forager` both built in and seated as one's own.

    python benchmarks/own_players.py

Each figure is of a whole PvE evaluation in one process: the engine, the player, the saves and the result files.
"""

import argparse
import tempfile
import time

import numpy as np

import nmmo_lab
from nmmo_lab.bots import me, step_towards
from nmmo_sim.actions import Head
from nmmo_sim.frame import Frame
from nmmo_sim.scripted.players import Forager


class WithDicts:
    """It walks in a square."""

    def act(self, observations: dict) -> dict:
        return {agent: {"Move": {"Direction": seen["CurrentTick"] % 4}} for agent, seen in observations.items()}


class WithFrames:
    """It takes the same actions as `WithDicts`."""

    def act_frame(self, frame: Frame) -> np.ndarray:
        actions = np.full((len(frame), len(Head)), -1)
        actions[:, Head.MOVE] = frame.agents["tick"] % 4
        return actions


class WithHelpers:
    """It finds a way to food or water on every step."""

    def act(self, observations: dict) -> dict:
        actions = {}
        for agent, seen in observations.items():
            own = me(seen)
            actions[agent] = step_towards(seen, "water" if own.water < own.food else "foliage")
        return actions


def measure(player: str | type, episodes: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        cpu_began = time.process_time()
        lives = nmmo_lab.evaluate(folder, "pve", episodes=episodes, yardsticks=[player], jobs=1, quiet=True)
        seconds = time.perf_counter() - began
        cpu_seconds = time.process_time() - cpu_began
    steps = lives["lifespan"].sum()
    return f"{steps:>9,} steps  {steps / seconds:>9,.0f} a second  {steps / cpu_seconds:>9,.0f} a second of CPU time"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-n", "--episodes", type=int, default=64, help="for the trivial players [64]")
    episodes = parser.parse_args().episodes

    measure("forager", episodes=4)  # This loads the compiled code and the maps.
    cases = {
        "trivial, dictionary form": (WithDicts, episodes),
        "trivial, frame form": (WithFrames, episodes),
        "step_towards on every step": (WithHelpers, 2),
        "forager, built in": ("forager", 16),
        "forager, as one's own": (Forager, 16),
    }
    for label, (player, num_episodes) in cases.items():
        print(f"{label:<28}{measure(player, num_episodes)}", flush=True)


if __name__ == "__main__":
    main()
