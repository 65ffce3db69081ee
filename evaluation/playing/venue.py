"""A venue: the loaded players and the worlds with which one process plays the shards of an evaluation."""

import copy
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.own.errors import PlayerNotSaved
from agent_zoo.core.players.own.player import OwnPlayer
from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from evaluation.match import Match
from evaluation.protocol.dealing import Dealer
from evaluation.protocol.entrants import Entrant
from evaluation.protocol.identity import EvaluationIdentity
from evaluation.protocol.schedule import Schedule
from evaluation.protocol.shards import Shard
from evaluation.protocol.wrong_tasks import WrongTasks, require_two_tasks
from evaluation.request import EvaluationRequest
from evaluation.settings import GPU_WORLDS_AT_ONCE, OPPONENT, WORLDS_AT_ONCE
from nmmo_sim.worlds import WorldConfig, Worlds, derive_seed
from reinforcement_learning.hardware.devices import choose_device
from reinforcement_learning.hardware.placement import choose_placement, open_worlds

log = logging.getLogger(__name__)


class Venue:
    """An evaluation's tasks and players, loaded in this process. Call `begin`, then `tick` to the end, then `finish`.

    Attributes:
        players: Each entrant's player, by name.
        matches: The matches of a repeat, each as the names of its players.
        agent_code: The hash of the user's own code, by the name of each player or policy that has any.
        policy_hashes: The hash of each entrant, by name.
        identity: What has been loaded. Two venues with the same identity play a shard alike.
        is_adaptive: Whether a world's difficulty depends on its earlier episodes.
        state_is_due: Whether to keep the state now, since an episode has just ended and a user's player may yet fail.
        shard: The one that is being played, if any.
    """

    def __init__(self, request: EvaluationRequest, entrants: dict[str, Entrant]) -> None:
        self.request = request
        self.entrants = entrants
        env = request.game
        curriculum = load_curriculum(request.task_set, request.allow_import).for_games(env)
        if request.wrong_tasks:
            require_two_tasks(curriculum.tasks)
        self.world_config = WorldConfig(curriculum.tasks, env, evaluation_maps=True)
        self.is_adaptive = any(setup.adaptive for setup in env.setups)

        self.device = choose_device(request.device)
        max_worlds = WORLDS_AT_ONCE if self.device.type == "cpu" else GPU_WORLDS_AT_ONCE
        self._num_worlds = min(max_worlds, request.episodes)
        self._placement = choose_placement(
            self.world_config, self._num_worlds, request.engine, request.vectorization, self.device, compiled=True
        )

        # Each player is loaded once, with the seed 0. Every shard gives its players new seeds.
        num_seats = self._num_worlds * env.seats
        sim_device = self._placement.sim_device
        load = PlayerLoader(
            curriculum,
            num_seats,
            self.device,
            request.agent_sources,
            sim_device,
            env=env,
            named_players=request.yardsticks,
        )
        self.players = {name: load(entrant.source, 0, entrant.content) for name, entrant in entrants.items()}
        has_opponent = request.mode == "pve" and any(setup.game.goal for setup in env.setups)
        self._opponent = load(OPPONENT, 0) if has_opponent else None
        self.matches = [list(entrants)] if request.mode == "pvp" else [[name] for name in entrants]

        actors = {name: player for name, player in self.players.items() if isinstance(player, Actor)}
        for actor in actors.values():
            actor.fix_weights()
        agent_code = {name: actor.policy.agent.code for name, actor in actors.items() if actor.policy.agent.code}
        own_players = {name: player.code for name, player in self.players.items() if isinstance(player, OwnPlayer)}
        self.agent_code = agent_code | {name: code.hash for name, code in own_players.items()}
        code_versions = agent_code | {name: code.version for name, code in own_players.items()}
        self.policy_hashes = {name: entrant.hash for name, entrant in entrants.items()}
        self.identity = EvaluationIdentity.of(request, curriculum, self.policy_hashes, code_versions)

        self.shard: Shard | None = None
        self.state_is_due = False
        self._has_own_players = bool(own_players)
        self._has_warned_of_saving = False
        self._states_before_play: dict[str, Any] = {}  # by name, for each player that has played
        self._worlds: Worlds | None = None
        self._match: Match
        self._ticks: Iterator[None]

    def begin(self, shard: Shard, state: dict[str, Any] | None) -> None:
        """Begin a shard, or go on with it from what `state` returned, here or in another process."""
        self._match = self._new_match(shard)
        if state:
            self._match.load_state_dict(state)
        self._ticks = self._match.ticks()
        self.shard = shard

    def tick(self) -> bool:
        """Play one tick, or return False if the shard has ended."""
        num_finished = self._match.num_episodes_finished
        try:
            next(self._ticks)
        except StopIteration:
            return False
        self.state_is_due = self._has_own_players and self._match.num_episodes_finished > num_finished
        return True

    @property
    def num_lives_ended(self) -> int:
        return self._match.num_lives_ended

    def state(self) -> dict[str, Any]:
        """Return all that continuing the shard needs, as a copy that later ticks leave alone."""
        try:
            return copy.deepcopy(self._match.state_dict())
        except PlayerNotSaved as error:
            if not self._has_warned_of_saving:
                self._has_warned_of_saving = True
                log.warning("%s Without that, the episodes under way start again if the evaluation stops.", error)
            return self._match.state_of_episodes()

    def finish(self) -> np.ndarray:
        """Return the `LIFE` records of a shard that has ended."""
        assert self.shard
        names = self.matches[self.shard.match]
        self.shard = None
        # The shards share their worlds, unless difficulty is adaptive. A world then keeps its level, which must not
        # pass from one match to the next.
        if self.is_adaptive:
            self.close()

        # PvE's opponent is the last player of its match. It is a part of the game, and gets no results.
        lives = self._match.lives
        lives = lives[lives["player"] < len(names)]
        # A match numbers its own players from 0, and the results number those of the whole evaluation.
        lives["player"] += list(self.players).index(names[0])
        return lives

    def open_worlds(self) -> Worlds:
        """Return the worlds, and first make them if they are not open. That may compile the engine."""
        if self._worlds is None:
            request = self.request
            self._worlds = open_worlds(
                self._placement,
                self.world_config,
                self._num_worlds,
                request.engine,
                request.vectorization,
                worlds_per_worker=1,
                timeout=request.worker_timeout,
            )
        return self._worlds

    def close(self) -> None:
        """Close the worlds. Another shard would open new ones."""
        if self._worlds is not None:
            self._worlds.close()
            self._worlds = None

    def _new_match(self, shard: Shard) -> Match:
        request = self.request
        env = self.world_config.env
        tasks = self.world_config.tasks
        sim_device = self._placement.sim_device
        seed = shard.seed

        players = [self._as_loaded(name) for name in self.matches[shard.match]]
        has_opponent = self._opponent is not None
        if has_opponent:
            players.append(self._opponent)
        for number, player in enumerate(players):
            player.reseed(derive_seed(seed, number, shard.first_episode))

        seats = [request.seats[name] for name in self.matches[shard.match]] if request.seats else None
        wrong_tasks = WrongTasks(tasks, self._num_worlds, seed, sim_device, env.seats) if request.wrong_tasks else None
        return Match(
            players,
            self.open_worlds(),
            num_worlds=self._num_worlds,
            num_agents=env.num_agents,
            episodes=shard.num_episodes,
            seed=seed,
            sim_device=sim_device,
            dealer=Dealer.for_tasks(tasks, seed) if request.deal_tasks else None,
            wrong_tasks=wrong_tasks,
            schedule=Schedule(env.setups, request.episodes, len(players), seed, has_opponent, seats),
            first_episode=shard.first_episode,
        )

    def _as_loaded(self, name: str) -> Any:
        """Return a player as it was before it first played. A user's wrapper may remember things across episodes."""
        player = self.players[name]
        if name in self._states_before_play:
            player.load_state_dict(copy.deepcopy(self._states_before_play[name]))
        else:
            self._states_before_play[name] = copy.deepcopy(player.state_dict())
        return player
