"""A match: some players share the seats for a number of whole episodes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from evaluation.results import LENGTH, Results, task_key
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.worlds import Rules, Start, Worlds, derive_seed
from reinforcement_learning.play import Player, play


def seating(seed: int, episode: int, num_players: int, num_agents: int) -> np.ndarray:
    """The player of each seat. Shares are equal, the spare seats rotate, and the order is shuffled."""
    dealt = (episode * num_agents + np.arange(num_agents)) % num_players
    return np.random.default_rng([seed, episode]).permutation(dealt)


class MatchSeats:
    """An episode's seed and seating depend on its number alone, not on the world that plays it."""

    def __init__(self, players: Sequence[Player], num_worlds: int, num_agents: int, episodes: int, seed: int) -> None:
        self.players = dict(enumerate(players))
        self.owners = np.zeros((num_worlds, MAX_AGENTS), int)
        self._num_agents, self._seed, self._waiting = num_agents, seed, iter(range(episodes))

    def next_episode(self, world: int) -> Start | None:
        episode = next(self._waiting, None)
        if episode is None:
            return None
        self.owners[world, : self._num_agents] = seating(self._seed, episode, len(self.players), self._num_agents)
        return Start(seed=derive_seed(self._seed, episode))


def play_match(
    players: Mapping[str, Player],
    worlds: Worlds,
    num_worlds: int,
    rules: Rules,
    episodes: int,
    seed: int,
    on_lives_ended: Callable[[int], None] = lambda count: None,
) -> Results:
    seats = MatchSeats(list(players.values()), num_worlds, rules.env.num_agents, episodes, seed)
    records: list[dict[str, list[float]]] = [defaultdict(list, {LENGTH: []}) for _ in players]
    keys = [task_key(task.name) for task in rules.tasks]
    for tick in play(worlds, seats):
        ended = tick.frame.select(tick.frame.ended)
        lives = ended.agents[["tick", "task", "max_progress"]].tolist()
        for owner, (length, task, progress) in zip(seats.owners.ravel()[ended.seats], lives, strict=True):
            records[owner][LENGTH].append(length)
            records[owner][keys[task]].append(progress)
        on_lives_ended(len(ended))
    return {name: dict(record) for name, record in zip(players, records, strict=True)}
