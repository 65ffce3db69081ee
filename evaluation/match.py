"""A match, in which some players share the seats of the worlds for a number of whole episodes."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from evaluation.formats.life_records import LIFE, lives_as_tensor, lives_from_tensor
from evaluation.protocol.dealing import Dealer
from evaluation.protocol.schedule import Schedule, team_of_seats
from evaluation.protocol.wrong_tasks import MisledPlayer, WrongTasks
from nmmo_common.compute.tensors import CPU
from nmmo_common.global_generators import seeded_generators
from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.game import MAX_AGENTS, DeathCause
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tensor_frame import TensorFrame
from nmmo_sim.worlds import EpisodeStart, Worlds, derive_seed
from reinforcement_learning.collection.play import TickResult, play
from reinforcement_learning.collection.stored_worlds import load_worlds, store_worlds

log = logging.getLogger(__name__)

_IDLE = -1  # In place of an episode's number, for a world that is playing none.


class Match:
    """Some episodes between some players, which yield a `LIFE` record for each agent of each episode.

    They may be all the episodes of an evaluation's match, or one shard of them.

    Episodes wait in a queue, and each world takes the next one when it is free. An episode's seed and seating depend on
    its number alone, and not on the world that plays it.

    A match is the `Seating` of the loop in `play`, which reads `players` and `owners`, and calls `next_episode` and
    `take_seats`.

    Args:
        players: Each has `act`, and also `state_dict` and `load_state_dict` if the match is to be saved.
        worlds: The worlds to play in. The caller closes them.
        num_worlds: How many of them there are.
        num_agents: The number of agents in each world.
        episodes: The number of episodes to play.
        seed: The seed from which those of the episodes are derived.
        sim_device: Where the frames are.
        dealer: Deals the tasks. Without one, each agent draws its task.
        wrong_tasks: Makes the match the control in which agents are shown other tasks than their own.
        schedule: Gives each episode its game and seating. Without one, the worlds must play the default game.
        first_episode: The number of the first of these episodes.
    """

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
        first_episode: int = 0,
    ) -> None:
        episode_numbers = range(first_episode, first_episode + episodes)
        if schedule is None:
            schedule = Schedule(EnvSettings(num_agents=num_agents).setups, episode_numbers.stop, len(players), seed)
        if wrong_tasks:
            players = [MisledPlayer(player, wrong_tasks) for player in players]
        self._worlds = worlds
        self._num_agents = num_agents
        self._seed = seed
        self._first_episode = first_episode
        self._sim_device = sim_device
        self._dealer = dealer
        self._wrong_tasks = wrong_tasks
        self._schedule = schedule

        seats_per_world = max(num_agents, MAX_AGENTS)
        self.players = dict(enumerate(players))
        self.owners = np.zeros((num_worlds, seats_per_world), int)  # the player of each seat

        self._waiting_episodes = deque(episode_numbers)
        self._episode_of_world = np.full(num_worlds, _IDLE)
        self._lives_under_way = np.zeros((num_worlds, seats_per_world), LIFE)  # Each is filled in when it ends.
        self._finished_episodes: list[np.ndarray] = []  # the lives of each
        self._ticks_under_way = 0  # the sum of the ticks of the episodes that are going on
        self._ticks = play(worlds, self, sim_device=sim_device)

    def ticks(self) -> Iterator[None]:
        """Play to the end, pausing after each tick so that the caller can save the match."""
        while True:
            with seeded_generators(self._seed_of_next_tick()):
                tick = next(self._ticks, None)
            if tick is None:
                return
            self._record(tick)
            yield

    def _seed_of_next_tick(self) -> int:
        """Return a seed that follows from how far the match has got, and so is the same after a stop."""
        progress = len(self._waiting_episodes), len(self._finished_episodes), self._ticks_under_way
        return derive_seed(self._seed, self._first_episode, *progress)

    @property
    def lives(self) -> np.ndarray:
        """The lives of the finished episodes, ordered by episode and then by seat."""
        lives = np.concatenate([np.zeros(0, LIFE), *self._finished_episodes])
        return lives[np.argsort(lives["episode"], kind="stable")]

    @property
    def num_episodes_finished(self) -> int:
        return len(self._finished_episodes)

    @property
    def num_lives_ended(self) -> int:
        """The number of lives that have ended, including those in episodes that are still going on."""
        in_finished_episodes = len(self._finished_episodes) * self._num_agents
        return in_finished_episodes + int(np.count_nonzero(self._lives_under_way["lifespan"]))

    def next_episode(self, world: int) -> EpisodeStart | None:
        """Seat the players of the next episode in a free world and return its start, or None if no episode is left."""
        if not self._waiting_episodes:
            return None
        episode = self._waiting_episodes.popleft()
        self._episode_of_world[world] = episode

        lineup = self._schedule.lineup(episode)
        self.owners[world, : self._num_agents] = lineup.players
        if self._wrong_tasks:
            self._wrong_tasks.begin_episode(world, episode)
        tasks = self._dealer.tasks_of(lineup.num_earlier_tasks) if self._dealer else None
        # The game is named only in a mix. Naming it makes the world skip one of its random draws, and so would change
        # the episodes of a game that is played by itself.
        setup = lineup.setup if len(self._schedule.setups) > 1 else None
        return EpisodeStart(seed=derive_seed(self._seed, episode), tasks=tasks, setup=setup)

    def take_seats(self, begun: np.ndarray) -> None:
        """Do nothing: the schedule knows each episode's game, so `next_episode` has seated the players already."""

    def _record(self, tick: TickResult) -> None:
        """Record the lives and the episodes that ended on a tick."""
        self._ticks_under_way = _ticks_under_way(tick.worlds)
        if len(tick.ended):
            self._record_ended_lives(tick.ended)
        for world_info in tick.worlds[tick.worlds["over"]]:
            world = int(world_info["world"])
            if world_info["lost"]:
                # Its worker failed. Only whole episodes count, so this one is played again.
                self._waiting_episodes.appendleft(int(self._episode_of_world[world]))
            else:
                self._finished_episodes.append(self._lives_of_finished_episode(world, world_info))
            self._lives_under_way[world] = 0
            self._episode_of_world[world] = _IDLE

    def _record_ended_lives(self, ended: Frame) -> None:
        agents = ended.agents
        seats = ended.seats
        lives = self._lives_under_way.ravel()  # a view, indexed by seat
        lives["seat"][seats] = agents["id"]
        lives["task"][seats] = agents["task"]
        lives["progress"][seats] = agents["max_progress"]
        lives["lifespan"][seats] = agents["tick"]
        # An agent that was revived on the last tick has a cause and a killer too, but it is alive.
        lives["cause"][seats] = np.where(agents["died"], agents["cause"], DeathCause.NONE)
        lives["killer"][seats] = np.where(agents["died"], agents["killer"], 0)

    def _lives_of_finished_episode(self, world: int, world_info: np.void) -> np.ndarray:
        """Return a copy of a world's lives, completed with what is known once their episode is over."""
        setup = self._schedule.setups[world_info["setup"]]
        teams = team_of_seats(setup)

        lives = self._lives_under_way[world, : self._num_agents].copy()
        lives["episode"] = self._episode_of_world[world]
        lives["player"] = self.owners[world, : self._num_agents]
        lives["map"] = world_info["map_id"]
        lives["setup"] = world_info["setup"]
        lives["level"] = world_info["level"]
        lives["episode_length"] = world_info["tick"]
        lives["team"] = teams
        lives["won"] = winners_of(world_info)[: self._num_agents]
        lives["winners"] = len(np.unique(teams[lives["won"]]))

        if setup.game.teams and not setup.game.goal:
            # A team's task goes on after a member dies, so every member gets the highest progress in its team.
            first_seats = [ids[0] - 1 for ids in setup.teams]
            progress_of_teams = np.maximum.reduceat(lives["progress"], first_seats)
            lives["progress"] = progress_of_teams[teams]
        return lives

    def state_dict(self) -> dict[str, Any]:
        """Return all that continuing needs, including the states of the players and the worlds."""
        return {
            **self.state_of_episodes(),
            "under_way": lives_as_tensor(self._lives_under_way),
            "owners": torch.tensor(self.owners),
            "players": [player.state_dict() for player in self.players.values()],
            "worlds": store_worlds(self._worlds),
        }

    def state_of_episodes(self) -> dict[str, Any]:
        """Return a state without the players and the worlds, from which the episodes under way start again."""
        return {
            "finished": lives_as_tensor(self.lives),
            "waiting": list(self._waiting_episodes),
            "playing": self._episode_of_world.tolist(),
            "players": None,
            "worlds": None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make a match that has not begun continue from a saved state.

        If the engine cannot restore its worlds, as nmmo cannot, the episodes that were under way start again.
        """
        self._finished_episodes = list(lives_from_tensor(state["finished"]).reshape(-1, self._num_agents))
        self._waiting_episodes = deque(state["waiting"])
        if state["players"] is not None:
            for player, player_state in zip(self.players.values(), state["players"], strict=True):
                player.load_state_dict(player_state)
        episodes_under_way = {world: episode for world, episode in enumerate(state["playing"]) if episode != _IDLE}

        frame = load_worlds(self._worlds, state["worlds"])
        if frame is None:
            self._waiting_episodes = deque(sorted([*self._waiting_episodes, *episodes_under_way.values()]))
            log.warning("Unfinished episodes start again, so the results will differ a little from an unbroken run's.")
            return

        self._episode_of_world[:] = state["playing"]
        self.owners[:] = state["owners"]
        self._lives_under_way[:] = lives_from_tensor(state["under_way"])
        if self._wrong_tasks:
            for world, episode in episodes_under_way.items():
                self._wrong_tasks.begin_episode(world, episode)
        self._ticks_under_way = _ticks_under_way(TensorFrame.of(frame, self._sim_device).worlds.numpy())
        self._ticks = play(self._worlds, self, frame, sim_device=self._sim_device)


def _ticks_under_way(world_infos: np.ndarray) -> int:
    """Return the sum of the ticks of those worlds whose episodes are not over."""
    return int(world_infos["tick"][~world_infos["over"]].sum())
