"""Small games for the tests of the adapters, as keywords of an environment."""

import numpy as np

from nmmo_sim.actions import LEFT_OUT, Head

# Some of its agents starve just before the episode ends.
SMALL = {"num_agents": 12, "num_npcs": 20, "num_maps": 2, "task_size": 8, "max_episode_length": 28}

TINY = {"num_agents": 8, "num_maps": 1, "task_size": 16}
HILL = TINY | {"game": "king_of_the_hill", "team_size": 4}
RACE = TINY | {"game": "race_to_center", "max_episode_length": 60}
# The fog kills some of its agents, and the others are cut off.
FOGGY = TINY | {"num_npcs": 8, "max_episode_length": 19, "death_fog_tick": 0}


def move_row(direction):
    """Return an action, as a row, that only moves."""
    row = np.full(len(Head), LEFT_OUT)
    row[Head.MOVE] = direction
    return row


def values_of(key, observations):
    """Return one key of each agent's observation, as a list."""
    return [observation[key] for observation in observations.values()]
