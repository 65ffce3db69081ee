"""Agent steps a second in a PvE match, beside the forager, which needs no network.

python benchmarks/evaluation_speed.py policies/swift.pt
"""

import sys
import time
from collections import deque
from contextlib import closing

import torch

from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from evaluation.match import Match
from evaluation.settings import WORLDS_AT_ONCE, evaluation_env
from nmmo_lab.benchmarks.training import matmul_gflops
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import WorldConfig

if __name__ == "__main__":
    tasks = load_curriculum("heldout")
    rules = WorldConfig(tasks.tasks, evaluation_env("pve"), evaluation_maps=True)
    load = PlayerLoader(tasks, WORLDS_AT_ONCE * MAX_AGENTS, torch.device("cpu"))
    print(f"{matmul_gflops():.0f} GFLOPS")
    for source in (*sys.argv[1:], "forager"):
        with closing(make_worlds(rules, WORLDS_AT_ONCE)) as worlds:
            match = Match([load(source, 0)], worlds, WORLDS_AT_ONCE, MAX_AGENTS, WORLDS_AT_ONCE, 1)
            ticks = match.ticks()
            next(ticks), next(ticks)  # these make the maps, and compile
            began = time.perf_counter()
            deque(ticks, 0)
            steps = match.lives["lifespan"].sum() - WORLDS_AT_ONCE * MAX_AGENTS
            print(f"{source}: {steps / (time.perf_counter() - began):,.0f} steps/s")
