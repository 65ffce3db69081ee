"""Measure the agent steps a second of policies in a PvE match, beside the forager, which needs no network.

python benchmarks/evaluation_speed.py policies/swift.pt
"""

import argparse
import time
from contextlib import closing

import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from evaluation.match import Match
from evaluation.settings import WORLDS_AT_ONCE, evaluation_env
from nmmo_lab.benchmarks.training import matmul_gflops
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import WorldConfig
from reinforcement_learning.collection.play import Player

NUM_SEATS = WORLDS_AT_ONCE * MAX_AGENTS


def steps_per_second(player: Player, world_config: WorldConfig) -> float:
    """Time a match of one episode in each world."""
    with closing(make_worlds(world_config, WORLDS_AT_ONCE)) as worlds:
        match = Match([player], worlds, WORLDS_AT_ONCE, MAX_AGENTS, episodes=WORLDS_AT_ONCE, seed=1)
        ticks = match.ticks()
        next(ticks)  # The reset makes the maps.
        next(ticks)  # The first step compiles the player's kernels.
        began = time.perf_counter()
        for _ in ticks:
            pass
        seconds = time.perf_counter() - began
    num_timed_steps = match.lives["lifespan"].sum() - NUM_SEATS
    return num_timed_steps / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("players", nargs="*", help="policy files, or the names of yardsticks")
    options = parser.parse_args()

    curriculum = load_curriculum("heldout")
    world_config = WorldConfig(curriculum.tasks, evaluation_env("pve"), evaluation_maps=True)
    load_player = PlayerLoader(curriculum, NUM_SEATS, torch.device("cpu"))
    print(f"{matmul_gflops():.0f} GFLOPS")
    for source in (*options.players, "forager"):
        player = load_player(source, 0)
        if isinstance(player, Actor):
            player.fix_weights()  # An evaluation does so too.
        print(f"{source}: {steps_per_second(player, world_config):,.0f} steps/s")


if __name__ == "__main__":
    main()
