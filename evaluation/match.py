"""A match: some players share the seats for a number of whole episodes."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from evaluation.dealing import Dealer
from evaluation.wrong_tasks import MisledPlayer, WrongTasks
from nmmo_common.tensors import CPU
from nmmo_sim.game import MAX_AGENTS, EntityColumn
from nmmo_sim.worlds import Start, Worlds, derive_seed
from reinforcement_learning.play import Tick, play
from reinforcement_learning.stored_worlds import load_worlds, store_worlds

log = logging.getLogger(__name__)

CAUSES = ("survived", "agent", "npc", "starved", "dehydrated", "starved and dehydrated")
LIFE = np.dtype(
    [(name, "i4") for name in ("episode", "map", "task")]
    + [("progress", "f8"), ("lifespan", "i2"), ("player", "u1"), ("seat", "u1"), ("cause", "u1")]
)
_IDLE = -1


def seat_numbers(seed: int, episode: int, num_agents: int) -> np.ndarray:
    """A match's lives are numbered from 0, and go round the players. These are an episode's, by seat, shuffled."""
    return np.random.default_rng([seed, episode]).permutation(episode * num_agents + np.arange(num_agents))


def seating(seed: int, episode: int, num_players: int, num_agents: int) -> np.ndarray:
    """The player of each seat. Shares are equal, the spare seats rotate, and the order is shuffled."""
    return seat_numbers(seed, episode, num_agents) % num_players


def causes_of_death(agents: np.ndarray, hunger: np.ndarray) -> np.ndarray:
    """Indices of CAUSES. `hunger` is from the tick before, since an agent still eats on the tick when it starves."""
    state = agents["state"]
    by_blow = np.where(state[:, EntityColumn.ATTACKER_ID] > 0, CAUSES.index("agent"), CAUSES.index("npc"))
    cause = np.where(state[:, EntityColumn.DAMAGE] > 0, by_blow, CAUSES.index("npc") + hunger)
    return np.where(agents["died"], cause, CAUSES.index("survived"))


def lives_as_tensor(lives: np.ndarray) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(lives).view(np.uint8))


class Match:
    """An episode's seed and seating depend on its number alone, not on the world that plays it."""

    def __init__(
        self,
        players: Sequence[Any],
        worlds: Worlds,
        num_worlds: int,
        num_agents: int,
        episodes: int,
        seed: int,
        place: torch.device = CPU,
        dealer: Dealer | None = None,
        wrong_tasks: WrongTasks | None = None,
    ) -> None:
        """Without a `dealer`, each agent draws its task."""
        self._wrong_tasks = wrong_tasks
        players = [MisledPlayer(player, wrong_tasks) for player in players] if wrong_tasks else players
        self.players, self.owners = dict(enumerate(players)), np.zeros((num_worlds, MAX_AGENTS), int)
        self._worlds, self._num_agents, self._seed, self._dealer = worlds, num_agents, seed, dealer
        self._waiting, self._playing = deque(range(episodes)), np.full(num_worlds, _IDLE)
        self._under_way = np.zeros(self.owners.shape, LIFE)
        self._hunger = torch.zeros(
            self.owners.size, dtype=torch.uint8, device=place
        )  # 1 for no food, plus 2 for no water
        self._finished: list[np.ndarray] = []
        self._ticks = play(worlds, self, place=place)

    @property
    def lives(self) -> np.ndarray:
        """Those of the finished episodes, by episode and then by seat."""
        lives = np.concatenate([np.zeros(0, LIFE), *self._finished])
        return lives[np.argsort(lives["episode"], kind="stable")]

    @property
    def lives_ended(self) -> int:
        return len(self._finished) * self._num_agents + int(np.count_nonzero(self._under_way["lifespan"]))

    def take_seats(self, begun: np.ndarray) -> None:
        pass

    def next_episode(self, world: int) -> Start | None:
        if not self._waiting:
            return None
        self._playing[world] = episode = self._waiting.popleft()
        numbers = seat_numbers(self._seed, episode, self._num_agents)
        lives_before, self.owners[world, : self._num_agents] = np.divmod(numbers, len(self.players))
        if self._wrong_tasks:
            self._wrong_tasks.begin(world, episode)
        tasks = self._dealer.tasks_of(lives_before) if self._dealer else None
        return Start(seed=derive_seed(self._seed, episode), tasks=tasks)

    def ticks(self) -> Iterator[None]:
        """Plays to the end. Between ticks, the match can be saved."""
        for tick in self._ticks:
            self._record(tick)
            yield

    def _record(self, tick: Tick) -> None:
        frame, worlds = tick.frame, tick.worlds
        if len(ended := tick.ended):
            agents, seats, lives = ended.agents, ended.seats, self._under_way.ravel()
            for field, values in (("task", "task"), ("progress", "max_progress"), ("lifespan", "tick"), ("seat", "id")):
                lives[field][seats] = agents[values]
            lives["cause"][seats] = causes_of_death(agents, self._hunger[frame.seats[frame.ended]].cpu().numpy())
        state = frame.agents["state"]
        hunger = (state[:, EntityColumn.FOOD] == 0) + 2 * (state[:, EntityColumn.WATER] == 0)
        self._hunger.index_copy_(0, frame.seats, hunger.byte())
        for world, map_id, lost in worlds[worlds["over"]][["world", "map_id", "lost"]].tolist():
            lives, episode = self._under_way[world, : self._num_agents].copy(), int(self._playing[world])
            lives["episode"], lives["map"], lives["player"] = episode, map_id, self.owners[world, : self._num_agents]
            if lost:  # only whole episodes count
                self._waiting.appendleft(episode)
            else:
                self._finished.append(lives)
            self._under_way[world], self._playing[world] = 0, _IDLE

    def state_dict(self) -> dict[str, Any]:
        return {
            "finished": lives_as_tensor(self.lives),
            "waiting": list(self._waiting),
            "playing": self._playing.tolist(),
            "under_way": lives_as_tensor(self._under_way),
            "hunger": self._hunger.to("cpu", copy=True),
            "owners": torch.tensor(self.owners),
            "players": [player.state_dict() for player in self.players.values()],
            "worlds": store_worlds(self._worlds),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """For a match that has not begun."""
        self._finished = list(state["finished"].numpy().view(LIFE).reshape(-1, self._num_agents))
        self._waiting = deque(state["waiting"])
        for player, saved in zip(self.players.values(), state["players"], strict=True):
            player.load_state_dict(saved)
        if (frame := load_worlds(self._worlds, state["worlds"])) is None:
            self._waiting = deque(sorted([*self._waiting, *(e for e in state["playing"] if e != _IDLE)]))
            log.warning("Unfinished episodes start again, so the results will differ a little from an unbroken run's.")
            return
        self._playing[:], self._hunger[:], self.owners[:] = state["playing"], state["hunger"], state["owners"]
        self._under_way[:] = state["under_way"].numpy().view(LIFE)
        for world, episode in enumerate(state["playing"]):
            if self._wrong_tasks and episode != _IDLE:
                self._wrong_tasks.begin(world, episode)
        self._ticks = play(self._worlds, self, frame, place=self._hunger.device)
