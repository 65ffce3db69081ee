"""The seats of a training run: the learner's, and those of the opponent pool."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.builtin import locate_policy
from curriculum_generation.samplers import Sampler
from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import EpisodeStart, derive_seed
from reinforcement_learning.collection.episode_statistics import Report, join_reports
from reinforcement_learning.collection.own_sampler import OwnSampler
from reinforcement_learning.hardware.ranks import Ranks
from reinforcement_learning.league.episode_results import EpisodeResult, wins_by_progress, wins_in_contest
from reinforcement_learning.league.opponent_pool import OpponentPool
from reinforcement_learning.settings import TrainSettings, pool_roles

log = logging.getLogger(__name__)

LEARNER = 0  # Its key among the players, and its role in a pool kernel


class TrainingSeats:
    """The `Seating` of a training run, which also draws each episode's tasks.

    With the `pool_kernel` 0,1,0,2, every other seat is the learner's, and two opponents share the rest. In a game of
    teams, it is every other team.

    The opponents that were drawn last are the line-up. A world takes the latest line-up when it begins an episode, so
    an earlier opponent stays loaded for as long as some world has it in a seat.

    Attributes:
        players: The learner and the loaded opponents, by key.
        owners: [worlds, seats of a world] The key of each seat's player.
        games: The games of the mix.
        has_own_sampler: Whether the sampler is the user's own.
        has_several_players: Whether a learner meets anybody but itself.
        num_opponents: The size of a line-up.
        pool: Where the opponents are drawn from.
    """

    def __init__(
        self,
        actor: Actor,
        settings: TrainSettings,
        env: EnvSettings,
        load_opponent: PlayerLoader,
        sampler: Sampler,
        ranks: Ranks,
    ) -> None:
        self._settings = settings
        self._env = env
        self._sampler = sampler
        self.has_own_sampler = isinstance(sampler, OwnSampler)
        self._ranks = ranks
        self.load_opponent = load_opponent
        self._setups = env.setups
        self.games = [setup.game for setup in env.setups]
        self.pool = OpponentPool(settings)

        # [games, agents] Role 0 is the learner, and role i is the i-th opponent of the line-up.
        kernel_numbers = np.array([pool_roles(settings.pool_kernel, setup) for setup in env.setups])
        distinct_numbers = np.unique(kernel_numbers)
        self._roles = distinct_numbers.searchsorted(kernel_numbers)
        self.num_opponents = len(distinct_numbers) - 1
        self.has_several_players = self.num_opponents > 0

        self.players: dict[int, Actor | Yardstick] = {LEARNER: actor}
        self.owners = np.zeros((settings.num_envs, env.seats), int)
        self._sources: dict[int, str] = {}  # each opponent's policy file or yardstick's name, by its key
        self._line_up: list[int] = []  # the keys of the latest opponents
        self._final_progress = np.zeros(self.owners.shape)  # the task progress of each seat's latest life to end
        self._first_seeds: dict[int, int] = {}  # by world, until it has begun an episode with its seed

    def start_afresh(self, update: int) -> None:
        """Seed every world's next episode. Later episodes carry on with the world's own generator."""
        num_worlds = len(self.owners)
        self._first_seeds = {
            world: derive_seed(self._settings.seed, update, self._ranks.world_number(world, num_worlds))
            for world in range(num_worlds)
        }

    @property
    def sources(self) -> list[str]:
        """The policy files and the yardsticks' names of the opponents in play."""
        return list(self._sources.values())

    def needs_opponents(self, update: int) -> bool:
        """Return whether a new line-up is due after this many updates."""
        return self.num_opponents > 0 and (not self._line_up or update % self._settings.pool_interval == 0)

    def draw_opponents(self, members: list[str], update: int) -> None:
        """Draw a new line-up from the pool's members, which are policy files and yardsticks' names."""
        rng = np.random.default_rng([self._settings.seed, update, self._ranks.rank])
        drawn = self.pool.draw(members, self.num_opponents, rng)
        self._line_up = [self._key_of(source, seed=int(rng.integers(2**62))) for source in drawn]

    def _key_of(self, source: str, seed: int) -> int:
        """Return an opponent's key among the players, and load it first unless it is in play already."""
        for key, loaded_source in self._sources.items():
            if loaded_source == source:
                return key
        key = max(self.players) + 1
        self._load(key, source, seed)
        return key

    def _load(self, key: int, source: str, seed: int) -> None:
        self.players[key] = self.load_opponent(source, seed)
        self._sources[key] = source

    def next_episode(self, world: int) -> EpisodeStart:
        """Free a world's seats, and return the seed, the map and the tasks of its next episode."""
        self.owners[world] = LEARNER
        retired = [key for key in self._sources if key not in self._line_up and key not in self.owners]
        for key in retired:
            del self.players[key]
            del self._sources[key]

        seed = self._first_seeds.pop(world, None)
        is_first_episode = seed is not None
        abandon_at = 0
        if is_first_episode and self._settings.stagger_episodes:
            # Each world gives up its first episode at another tick, so that a rollout holds all stages of the game.
            abandon_at = math.ceil(self._env.max_episode_length * self._ranks.stagger_fraction(world, len(self.owners)))
        map_id = self._sampler.sample_map(self._env.num_maps)
        tasks = self._sampler.sample(self._env.num_agents)
        return EpisodeStart(seed=seed, map_id=map_id, tasks=tasks, abandon_at=abandon_at)

    def take_seats(self, begun: np.ndarray) -> None:
        """Seat the learner and the latest line-up in the worlds that have just begun."""
        key_of_role = np.array([LEARNER, *self._line_up])
        self.owners[begun["world"], : self._env.num_agents] = key_of_role[self._roles[begun["setup"]]]

    def is_learner(self, frame: Frame, learner: int = LEARNER) -> np.ndarray:
        """Return whether each agent of a frame belongs to the learner with this key."""
        return self.owners.ravel()[frame.seats] == learner

    def report(self, frame: Frame, learner: int = LEARNER) -> Report:
        """Return how the opponents that ended on this frame did, and how the learner did in the episodes that ended."""
        ended = frame.select(frame.finished)
        self._final_progress.ravel()[ended.seats] = ended.agents["max_progress"]
        opponents = ended.agents[~self.is_learner(ended, learner)]
        of_opponents = {"pool/length": opponents["tick"], "pool/max_progress": opponents["max_progress"]}

        finished_worlds = frame.worlds[frame.worlds["over"] & ~frame.worlds["lost"]]
        win_rates = [self._learner_win_rate(world, learner) for world in finished_worlds]
        return join_reports([of_opponents, *win_rates])

    def episode_results(self, finished_worlds: np.ndarray) -> list[EpisodeResult]:
        """Return the results of those episodes that had several players. Call `report` on their last frame first."""
        results = map(self._episode_result, finished_worlds)
        return [result for result in results if len(result.players) > 1]

    def _episode_result(self, world: np.void) -> EpisodeResult:
        num_agents = self._env.num_agents
        keys, owners = np.unique(self.owners[world["world"], :num_agents], return_inverse=True)
        names = [self._rated_name(key) for key in keys]

        setup = self._setups[world["setup"]]
        if setup.game.goal is None:
            return EpisodeResult(names, wins_by_progress(owners, self._final_progress[world["world"], :num_agents]))
        leaders = [team[0] - 1 for team in setup.teams]
        return EpisodeResult(names, wins_in_contest(owners[leaders], winners_of(world)[leaders]))

    def _rated_name(self, key: int) -> str:
        return self.pool.name_of(self._sources[key]) if key in self._sources else self.pool.learners[key]

    def _learner_win_rate(self, world: np.void, learner: int) -> Report:
        """Return how far the learner won one episode against its opponents, from 0 to 1."""
        game = self.games[world["setup"]]
        is_learner = self.owners[world["world"], : self._env.num_agents] == learner
        if is_learner.all():
            return {}

        if game.goal is None:
            # Each of the learner's agents is compared with each opponent by task progress, and a tie counts as half.
            progress = self._final_progress[world["world"], : self._env.num_agents]
            lead = progress[is_learner, None] - progress[~is_learner]
            return {"pool/win_rate": np.array([(np.sign(lead).mean() + 1) / 2])}

        is_winner = winners_of(world)[: self._env.num_agents]
        learners_fraction = is_learner[is_winner].mean() if is_winner.any() else 0.0
        return {f"games/{game.name}/win_rate": np.array([learners_fraction])}

    def state_dict(self) -> dict[str, Any]:
        return {
            "roles": self._roles.ravel().tolist(),
            "opponents": {key: (source, self.players[key].state_dict()) for key, source in self._sources.items()},
            "run_folder": str(self.pool.run_folder) if self.pool.run_folder else None,
            "line_up": self._line_up,
            "owners": torch.tensor(self.owners),
            "progress": torch.tensor(self._final_progress),
        }

    def restore(self, state: dict[str, Any]) -> bool:
        """Restore a saved state. If the seats differ or an opponent's file is gone, change nothing and return False."""
        if state["roles"] != self._roles.ravel().tolist() or state["owners"].shape != self.owners.shape:
            return False
        sources = {key: self._present_source(source, state) for key, (source, _) in state["opponents"].items()}
        for source in sources.values():
            if not self.load_opponent.is_yardstick(source) and not locate_policy(source).is_file():
                log.warning("The episodes under way cannot go on without their opponent, %s, which is missing.", source)
                return False

        for key, (_, player_state) in state["opponents"].items():
            self._load(key, sources[key], seed=0)
            self.players[key].load_state_dict(player_state)
        self._first_seeds.clear()
        self._line_up = state["line_up"]
        self.owners = state["owners"].numpy()
        self._final_progress = state["progress"].numpy()
        return True

    def _present_source(self, source: str, state: dict[str, Any]) -> str:
        """Return where a saved opponent is. A run's own checkpoints go with it when it is renamed or copied."""
        run_folder = self.pool.run_folder
        if self.load_opponent.is_yardstick(source) or run_folder is None:
            return source
        if "run_folder" in state:
            is_own_checkpoint = str(Path(source).parent) == state["run_folder"]
        else:  # A version 1 state does not say where its run was.
            is_own_checkpoint = self._settings.pool_dir is None
        return str(run_folder / Path(source).name) if is_own_checkpoint else source
