"""A match: some players share the seats for a number of whole episodes."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from evaluation.formats.life_records import LIFE, lives_as_tensor
from evaluation.protocol.dealing import Dealer
from evaluation.protocol.schedule import Schedule, seat_numbers, team_of_seats
from evaluation.protocol.wrong_tasks import MisledPlayer, WrongTasks
from nmmo_common.compute.tensors import CPU
from nmmo_sim.frame import winners_of
from nmmo_sim.game import MAX_AGENTS, DeathCause
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import EpisodeStart, Worlds, derive_seed
from reinforcement_learning.collection.play import TickResult, play
from reinforcement_learning.collection.stored_worlds import load_worlds, store_worlds

log = logging.getLogger(__name__)

_IDLE = -1


def seating(seed: int, episode: int, num_players: int, num_agents: int) -> np.ndarray:
    """The player of each seat. Shares are equal, the spare seats rotate, and the order is shuffled."""
    return seat_numbers(seed, episode, num_agents) % num_players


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
        sim_device: torch.device = CPU,
        dealer: Dealer | None = None,
        wrong_tasks: WrongTasks | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        """Without a `dealer`, each agent draws its task. Without a `schedule`, the worlds play the default game."""
        self._schedule = schedule or Schedule(EnvSettings(num_agents=num_agents).setups, episodes, len(players), seed)
        self._wrong_tasks = wrong_tasks
        players = [MisledPlayer(player, wrong_tasks) for player in players] if wrong_tasks else players
        self.players, self._sim_device = dict(enumerate(players)), sim_device
        self.owners = np.zeros((num_worlds, max(num_agents, MAX_AGENTS)), int)
        self._worlds, self._num_agents, self._seed, self._dealer = worlds, num_agents, seed, dealer
        self._waiting, self._playing = deque(range(episodes)), np.full(num_worlds, _IDLE)
        self._under_way = np.zeros(self.owners.shape, LIFE)
        self._finished: list[np.ndarray] = []
        self._ticks = play(worlds, self, sim_device=sim_device)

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

    def next_episode(self, world: int) -> EpisodeStart | None:
        if not self._waiting:
            return None
        self._playing[world] = episode = self._waiting.popleft()
        lineup = self._schedule.lineup(episode)
        self.owners[world, : self._num_agents] = lineup.players
        if self._wrong_tasks:
            self._wrong_tasks.begin(world, episode)
        tasks = self._dealer.tasks_of(lineup.earlier) if self._dealer else None
        # Naming a game skips one of the world's draws, which would change the episodes of a game by itself.
        setup = lineup.setup if len(self._schedule.setups) > 1 else None
        return EpisodeStart(seed=derive_seed(self._seed, episode), tasks=tasks, setup=setup)

    def ticks(self) -> Iterator[None]:
        """Plays to the end. Between ticks, the match can be saved."""
        for tick in self._ticks:
            self._record(tick)
            yield

    def _record(self, tick: TickResult) -> None:
        if len(ended := tick.ended):
            agents, seats, lives = ended.agents, ended.seats, self._under_way.ravel()
            for field, values in (("task", "task"), ("progress", "max_progress"), ("lifespan", "tick"), ("seat", "id")):
                lives[field][seats] = agents[values]
            # An agent that was revived on the last tick has a cause too, but is alive.
            lives["cause"][seats] = np.where(agents["died"], agents["cause"], DeathCause.NONE)
            lives["killer"][seats] = np.where(agents["died"], agents["killer"], 0)
        for summary in tick.worlds[tick.worlds["over"]]:
            world = int(summary["world"])
            if summary["lost"]:  # only whole episodes count
                self._waiting.appendleft(int(self._playing[world]))
            else:
                self._finished.append(self._lives_in(world, summary))
            self._under_way[world], self._playing[world] = 0, _IDLE

    def _lives_in(self, world: int, summary: np.void) -> np.ndarray:
        """Of an episode that is over."""
        lives, setup = self._under_way[world, : self._num_agents].copy(), self._schedule.setups[summary["setup"]]
        lives["episode"], lives["player"] = self._playing[world], self.owners[world, : self._num_agents]
        for field, value in (("map", "map_id"), ("setup", "setup"), ("level", "level"), ("episode_length", "tick")):
            lives[field] = summary[value]
        lives["team"] = teams = team_of_seats(setup)
        lives["won"] = winners_of(summary)[: self._num_agents]
        lives["winners"] = len(np.unique(teams[lives["won"]]))
        if setup.game.teams and not setup.game.goal:  # a team's task goes on after a member dies
            lives["progress"] = np.maximum.reduceat(lives["progress"], [team[0] - 1 for team in setup.teams])[teams]
        return lives

    def state_dict(self) -> dict[str, Any]:
        return {
            "finished": lives_as_tensor(self.lives),
            "waiting": list(self._waiting),
            "playing": self._playing.tolist(),
            "under_way": lives_as_tensor(self._under_way),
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
        self._playing[:], self.owners[:] = state["playing"], state["owners"]
        self._under_way[:] = state["under_way"].numpy().view(LIFE)
        for world, episode in enumerate(state["playing"]):
            if self._wrong_tasks and episode != _IDLE:
                self._wrong_tasks.begin(world, episode)
        self._ticks = play(self._worlds, self, frame, sim_device=self._sim_device)
