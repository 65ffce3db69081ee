"""The seats of a training run: the learner's, and those of the opponent pool."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from agent_zoo.core.players.yardsticks import YARDSTICKS, Yardstick
from curriculum_generation.samplers import Sampler
from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import EpisodeStart, derive_seed
from reinforcement_learning.collection.episode_statistics import join_reports
from reinforcement_learning.settings import TrainSettings, pool_roles

log = logging.getLogger(__name__)

LEARNER = 0


class TrainingSeats:
    """With the `pool_kernel` 0,1,0,2, every other seat is the learner's, and two opponents share the rest.
    In a game of teams, it is every other team.

    The opponents that are drawn are the line-up. A world takes the latest line-up when it resets.
    """

    def __init__(
        self,
        actor: Actor,
        settings: TrainSettings,
        env: EnvSettings,
        load_opponent: PlayerLoader,
        sampler: Sampler,
        rank: int,
    ) -> None:
        self._sampler, self._rank = sampler, rank
        self._longest_first_episode = env.max_episode_length * settings.stagger_episodes
        self._seed, self.load_opponent, self._num_agents = settings.seed, load_opponent, env.num_agents
        self.games = [setup.game for setup in env.setups]
        roles = np.array([pool_roles(settings.pool_kernel, setup) for setup in env.setups])
        numbers = np.unique(roles)
        self._roles = numbers.searchsorted(roles)  # [games, agents]: 0 is the learner, and the rest the line-up
        self.num_opponents, self._interval = len(numbers) - 1, settings.pool_interval
        self.players: dict[int, Actor | Yardstick] = {LEARNER: actor}
        self.owners = np.zeros((settings.num_envs, env.seats), int)
        self._sources: dict[int, str] = {}
        self.run_folder: Path | None = None  # where the run's own checkpoints are
        self._plays_past_selves = settings.pool_dir is None
        self._line_up: list[int] = []
        self._progress = np.zeros(self.owners.shape)
        self._first_seeds: dict[int, int] = {}

    def start_afresh(self, update: int) -> None:
        """Seed every world's next episode. Later ones carry on with the world's generator."""
        count = len(self.owners)
        self._first_seeds = {
            world: derive_seed(self._seed, update, self._rank * count + world) for world in range(count)
        }

    @property
    def sources(self) -> list[str]:
        """What the opponents in play were loaded from."""
        return list(self._sources.values())

    def needs_opponents(self, update: int) -> bool:
        return self.num_opponents > 0 and (not self._line_up or update % self._interval == 0)

    def draw_opponents(self, candidates: list[str], update: int) -> None:
        rng = np.random.default_rng([self._seed, update, self._rank])
        drawn = rng.choice(len(candidates), self.num_opponents, replace=len(candidates) < self.num_opponents)
        self._line_up = [self._seat(candidates[i], int(rng.integers(2**62))) for i in drawn]

    def _seat(self, source: str, seed: int) -> int:
        for key, seated in self._sources.items():
            if seated == source:
                return key
        key = max(self.players) + 1
        self.players[key], self._sources[key] = self.load_opponent(source, seed), source
        return key

    def next_episode(self, world: int) -> EpisodeStart:
        self.owners[world] = LEARNER
        for key in [key for key in self._sources if key not in self._line_up and key not in self.owners]:
            del self.players[key], self._sources[key]
        seed, tasks = self._first_seeds.pop(world, None), self._sampler.sample(self._num_agents)
        abandon_at = 0 if seed is None else math.ceil(self._longest_first_episode * (world + 1) / len(self.owners))
        return EpisodeStart(seed=seed, tasks=tasks, abandon_at=abandon_at)

    def take_seats(self, begun: np.ndarray) -> None:
        self.owners[begun["world"], : self._num_agents] = np.array([LEARNER, *self._line_up])[
            self._roles[begun["setup"]]
        ]

    def is_learner(self, frame: Frame) -> np.ndarray:
        return self.owners.ravel()[frame.seats] == LEARNER

    def report(self, frame: Frame) -> dict[str, np.ndarray]:
        """The results of the opponents that ended on this frame, and the learner's in the episodes that did."""
        ended = frame.select(frame.finished)
        self._progress.ravel()[ended.seats] = ended.agents["max_progress"]
        opponents = ended.agents[~self.is_learner(ended)]
        wins = [self._learners_win(world) for world in frame.worlds[frame.worlds["over"] & ~frame.worlds["lost"]]]
        return join_reports([{"pool/length": opponents["tick"], "pool/max_progress": opponents["max_progress"]}, *wins])

    def _learners_win(self, world: np.void) -> dict[str, np.ndarray]:
        game, is_learner = self.games[world["setup"]], self._roles[world["setup"]] == LEARNER
        if is_learner.all():
            return {}
        if game.goal is None:  # by whose task went better
            progress = self._progress[world["world"], : self._num_agents]
            lead = progress[is_learner, None] - progress[~is_learner]
            return {"pool/win_rate": (np.sign(lead).mean(keepdims=True).ravel() + 1) / 2}
        winners = winners_of(world)[: self._num_agents]
        return {f"games/{game.name}/win_rate": np.array([is_learner[winners].mean() if winners.any() else 0.0])}

    def state_dict(self) -> dict[str, Any]:
        return {
            "roles": self._roles.ravel().tolist(),
            "opponents": {key: (source, self.players[key].state_dict()) for key, source in self._sources.items()},
            "run_folder": self.run_folder and str(self.run_folder),
            "line_up": self._line_up,
            "owners": torch.tensor(self.owners),
            "progress": torch.tensor(self._progress),
        }

    def _moved(self, source: str, state: dict[str, Any]) -> str:
        """The run's own checkpoints go with it when it is renamed, copied or fetched."""
        if source in YARDSTICKS or self.run_folder is None:
            return source
        # A version 1 state does not say where its run was.
        own = str(Path(source).parent) == state["run_folder"] if "run_folder" in state else self._plays_past_selves
        return str(self.run_folder / Path(source).name) if own else source

    def restore(self, state: dict[str, Any]) -> bool:
        """False, and nothing is changed, if the seats are now different or an opponent's file has gone."""
        if state["roles"] != self._roles.ravel().tolist() or state["owners"].shape != self.owners.shape:
            return False
        opponents = {key: (self._moved(source, state), own) for key, (source, own) in state["opponents"].items()}
        if gone := [source for source, _ in opponents.values() if not (source in YARDSTICKS or Path(source).is_file())]:
            log.warning("The episodes under way cannot go on without their opponent, %s, which is missing.", gone[0])
            return False
        for key, (source, actor_state) in opponents.items():
            self.players[key], self._sources[key] = self.load_opponent(source, 0), source
            self.players[key].load_state_dict(actor_state)
        self._first_seeds.clear()
        self._line_up = state["line_up"]
        self.owners, self._progress = state["owners"].numpy(), state["progress"].numpy()
        return True
