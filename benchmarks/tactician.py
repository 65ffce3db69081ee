"""How the yardstick `tactician` does in each game, with half of the teams against `random`, and against itself."""

import sys
from contextlib import closing

import numpy as np

from curriculum_generation.curriculum import load_curriculum
from nmmo_sim.frame import winners_of
from nmmo_sim.scripted.drivers import random_legal
from nmmo_sim.scripted.tactician import tactician
from nmmo_sim.settings import EnvSettings
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig

EPISODES = 8
GAMES = ["survive", "team_battle", "meta:tb_only_mini", "protect_the_king", "meta:pk_only", "race_to_center"]
GAMES += ["king_of_the_hill", "sandwich", "comm_together", "radio_raid"]


def play(game: str, against_random: bool) -> np.ndarray:
    """The last WORLD_INFO_DTYPE record of each episode. Against `random`, the tactician has the odd teams, which act later."""
    env = EnvSettings(game=game, difficulty="fixed", resilient_population=0)
    rules, rng = WorldConfig(load_curriculum("training").for_games(env).tasks, env), np.random.default_rng(0)
    with closing(make_worlds(rules, EPISODES)) as worlds:
        frame, ends = worlds.step(NO_ACTIONS, {world: EpisodeStart(world) for world in range(EPISODES)}), []
        while len(acting := frame.select(~frame.ended)):
            actions = tactician(acting, rng)
            if against_random and (others := acting.agents["team"] % 2 == 0).any():
                chosen = random_legal(acting.select(others), rng)
                actions[others, : chosen.shape[1]] = chosen
            frame = worlds.step(actions, {})
            ends.append(frame.worlds[frame.worlds["over"]])
    return np.concatenate(ends)


if __name__ == "__main__":
    print(f"Of {EPISODES} episodes: won and lost against random; decided in self-play, and their mean ticks")
    for name in sys.argv[1:] or GAMES:
        setup, alone = EnvSettings(game=name).setups[0], play(name, False)
        winners = winners_of(play(name, True))
        wins, losses = (
            winners[:, [agent - 1 for team in setup.teams[side::2] for agent in team]].any(axis=1).sum()
            for side in (1, 0)
        )
        print(
            f"{name:<20}{wins:>3}{losses:>3}{alone['winners'].any(axis=1).sum():>4}{alone['tick'].mean():>7.0f}",
            flush=True,
        )
