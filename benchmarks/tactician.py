"""Measure how the yardstick `tactician` does in each game: with half of the teams against `random`, and against itself.

python benchmarks/tactician.py [GAME ...]
"""

import argparse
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
GAMES = [
    "survive",
    "team_battle",
    "meta:tb_only_mini",
    "protect_the_king",
    "meta:pk_only",
    "race_to_center",
    "king_of_the_hill",
    "sandwich",
    "comm_together",
    "radio_raid",
]


def play(game: str, against_random: bool) -> np.ndarray:
    """Play some episodes, and return the last WORLD_INFO_DTYPE record of each.

    Against `random`, the tactician has the odd teams, which act later.
    """
    env = EnvSettings(game=game, difficulty="fixed", resilient_population=0)
    world_config = WorldConfig(load_curriculum("training").for_games(env).tasks, env)
    rng = np.random.default_rng(0)
    endings = []
    with closing(make_worlds(world_config, EPISODES)) as worlds:
        frame = worlds.step(NO_ACTIONS, {world: EpisodeStart(seed=world) for world in range(EPISODES)})
        while not frame.ended.all():
            acting = frame.select(~frame.ended)
            actions = tactician(acting, rng)
            is_even_team = acting.agents["team"] % 2 == 0
            if against_random and is_even_team.any():
                random_actions = random_legal(acting.select(is_even_team), rng)
                actions[is_even_team, : random_actions.shape[1]] = random_actions
            frame = worlds.step(actions, {})
            endings.append(frame.worlds[frame.worlds["over"]])
    return np.concatenate(endings)


def episodes_won(endings: np.ndarray, teams: list[range]) -> int:
    """Return the number of episodes in which any of some teams won."""
    seats = [agent - 1 for ids in teams for agent in ids]
    return int(winners_of(endings)[:, seats].any(axis=1).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("games", nargs="*", default=GAMES)
    options = parser.parse_args()

    print(f"Of {EPISODES} episodes: won and lost against random; decided in self-play, and their mean ticks")
    for game in options.games:
        teams = EnvSettings(game=game).setups[0].teams
        against_random = play(game, against_random=True)
        wins = episodes_won(against_random, teams[1::2])
        losses = episodes_won(against_random, teams[0::2])
        self_play = play(game, against_random=False)
        decided = episodes_won(self_play, teams)
        print(f"{game:<20}{wins:>3}{losses:>3}{decided:>4}{self_play['tick'].mean():>7.0f}", flush=True)


if __name__ == "__main__":
    main()
