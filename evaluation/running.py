"""Running an evaluation from start to end: loading its players, playing its repeats, and saving as it goes.

A save holds the seeds that are done, the lives of the present repeat's finished matches, and the state of the match
under way, with its worlds and its players. All else follows from the request and its seeds, so on the native engine a
stopped evaluation continues exactly.
"""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.curriculum import Curriculum, load_curriculum
from evaluation.formats.life_records import lives_as_tensor, lives_from_tensor
from evaluation.formats.provenance import Provenance
from evaluation.formats.unfinished import Unfinished
from evaluation.match import Match
from evaluation.protocol.dealing import Dealer
from evaluation.protocol.entrants import Entrant, entrants
from evaluation.protocol.schedule import Schedule
from evaluation.protocol.scoring import scoring_weights
from evaluation.protocol.wrong_tasks import WrongTasks, require_two_tasks
from evaluation.request import EvaluationRequest
from evaluation.results import ResultWriter, task_flags
from evaluation.settings import GPU_WORLDS_AT_ONCE, OPPONENT, WORLDS_AT_ONCE, evaluation_env, training_changes
from nmmo_common.errors import UserError
from nmmo_common.signals import defer_stop_signals
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import WorldConfig, Worlds, derive_seed
from reinforcement_learning.hardware.devices import choose_device
from reinforcement_learning.hardware.placement import choose_placement, open_worlds

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 30  # The end of a repeat is saved too.

# Moves a progress bar on by the number of lives that have ended since the last call.
Advance = Callable[[int], None]
# Opens a progress bar, given its title and its total number of lives.
Progress = Callable[[str, int], AbstractContextManager[Advance]]


def no_progress_bar(title: str, total: int) -> AbstractContextManager[Advance]:
    """A `Progress` that shows nothing."""
    return nullcontext(lambda num_lives: None)


def evaluate(request: EvaluationRequest, progress: Progress = no_progress_bar) -> int:
    """Play an evaluation and write its result files.

    Returns:
        0, or 128 plus the number of a signal that stopped it. The same request then continues it.
    """
    return _Evaluation(request).run(progress)


class _Stopped(Exception):
    """A signal asked the evaluation to stop, and it has been saved."""


class _Evaluation:
    """One evaluation. Making it loads and checks every player, so that a bad file is found before any play."""

    def __init__(self, request: EvaluationRequest) -> None:
        self._request = request
        env = request.game
        curriculum = load_curriculum(request.task_set, request.allow_import).for_games(env)
        if request.wrong_tasks:
            require_two_tasks(curriculum.tasks)
        entered = _read_entrants(request)

        self._world_config = WorldConfig(curriculum.tasks, env, evaluation_maps=True)
        device = choose_device(request.device)
        max_worlds = WORLDS_AT_ONCE if device.type == "cpu" else GPU_WORLDS_AT_ONCE
        self._num_worlds = min(max_worlds, request.episodes)
        self._placement = choose_placement(
            self._world_config, self._num_worlds, request.engine, request.vectorization, device, compiled=True
        )

        # Each player is loaded once, with the seed 0. Every match gives its players new seeds.
        num_seats = self._num_worlds * env.seats
        load_player = PlayerLoader(curriculum, num_seats, device, request.agent_sources, self._placement.sim_device)
        self._players = {name: load_player(entrant.source, 0, entrant.content) for name, entrant in entered.items()}
        for name, player in self._players.items():
            _check_player(name, player, env)
        has_opponent = request.mode == "pve" and any(setup.game.goal for setup in env.setups)
        self._opponent = load_player(OPPONENT, 0) if has_opponent else None

        # The matches of a repeat, each as the names of its players.
        self._matches = [list(entered)] if request.mode == "pvp" else [[name] for name in entered]

        policy_hashes = {name: entrant.hash for name, entrant in entered.items()}
        agent_code = _own_agents_code(self._players)
        self._unfinished, knows_code = _open_unfinished(request, curriculum, policy_hashes, agent_code)
        self._results = ResultWriter(request, self._world_config, policy_hashes, device, agent_code, knows_code)
        self._stop_signals: Collection[int] = ()  # those that have been received
        self._last_save = time.monotonic()

    def run(self, progress: Progress) -> int:
        """Play the repeats that are still to do, and return the exit code."""
        is_adaptive = any(setup.adaptive for setup in self._world_config.setups)
        if is_adaptive:
            log.warning("Difficulty is adaptive, so the episodes are not independent. Intervals assume that they are.")

        with ExitStack() as stack:
            # The matches share their worlds, unless difficulty is adaptive. A world then keeps its level, which must
            # not pass from one match to the next.
            shared_worlds = None if is_adaptive else stack.enter_context(self._open_worlds())
            self._stop_signals = stack.enter_context(defer_stop_signals())
            for seed in self._request.seeds:
                if seed in self._unfinished.seeds_done:
                    continue
                if self._request.keep_results and self._results.are_written(seed):
                    # Any saved matches are this repeat's, and must not be taken for the next one's.
                    self._unfinished.mark_done(seed)
                    continue
                try:
                    self._play_repeat(seed, shared_worlds, progress)
                except _Stopped:
                    log.info("Stopped. The same command continues from here.")
                    first_signal = next(iter(self._stop_signals))
                    return 128 + first_signal
                self._finish_repeat(seed)

        self._unfinished.path.unlink(missing_ok=True)
        return 0

    def _open_worlds(self) -> AbstractContextManager[Worlds]:
        request = self._request
        worlds = open_worlds(
            self._placement,
            self._world_config,
            self._num_worlds,
            request.engine,
            request.vectorization,
            worlds_per_worker=1,
            timeout=request.worker_timeout,
        )
        return closing(worlds)

    def _play_repeat(self, seed: int, shared_worlds: Worlds | None, progress: Progress) -> None:
        """Play the matches of a repeat that are still to do, and add their lives to the unfinished evaluation."""
        unfinished = self._unfinished
        num_matches_done = len(unfinished.matches_done)
        lives_per_match = self._request.episodes * self._world_config.env.num_agents

        with progress(f"{self._request.mode} seed {seed}", len(self._matches) * lives_per_match) as advance:
            advance(num_matches_done * lives_per_match)
            for names in self._matches[num_matches_done:]:
                with self._open_worlds() if shared_worlds is None else nullcontext(shared_worlds) as worlds:
                    lives = self._play_match(self._new_match(names, worlds, seed), advance)
                # PvE's opponent is the last player of its match. It is a part of the game, and gets no results.
                lives = lives[lives["player"] < len(names)]
                # A match numbers its own players from 0, and the results number those of the whole evaluation.
                lives["player"] += list(self._players).index(names[0])
                unfinished.matches_done.append(lives_as_tensor(lives))
                unfinished.match = None

    def _new_match(self, names: list[str], worlds: Worlds, seed: int) -> Match:
        request = self._request
        env = self._world_config.env
        tasks = self._world_config.tasks
        sim_device = self._placement.sim_device

        players = [self._players[name] for name in names]
        if self._opponent is not None:
            players.append(self._opponent)
        for number, player in enumerate(players):
            player.reseed(derive_seed(seed, number, 0))

        has_opponent = self._opponent is not None
        wrong_tasks = WrongTasks(tasks, self._num_worlds, seed, sim_device, env.seats) if request.wrong_tasks else None
        return Match(
            players,
            worlds,
            num_worlds=self._num_worlds,
            num_agents=env.num_agents,
            episodes=request.episodes,
            seed=seed,
            sim_device=sim_device,
            dealer=Dealer.for_tasks(tasks, seed) if request.deal_tasks else None,
            wrong_tasks=wrong_tasks,
            schedule=Schedule(env.setups, request.episodes, len(players), seed, last_is_opponent=has_opponent),
        )

    def _play_match(self, match: Match, advance: Advance) -> np.ndarray:
        """Play a match to its end, from its saved state if it has one, and return its lives."""
        if self._unfinished.match:
            match.load_state_dict(self._unfinished.match)

        num_lives_shown = 0
        for _ in match.ticks():
            num_lives_ended = match.num_lives_ended
            advance(num_lives_ended - num_lives_shown)
            num_lives_shown = num_lives_ended

            if self._stop_signals or time.monotonic() > self._last_save + SECONDS_BETWEEN_SAVES:
                self._unfinished.match = match.state_dict()
                self._last_save = time.monotonic()
                self._unfinished.save()
                self._unfinished.match = None  # Free the memory, since the state holds a copy of every world.
                if self._stop_signals:
                    raise _Stopped
        return match.lives

    def _finish_repeat(self, seed: int) -> None:
        """Write the result files of a repeat whose matches have all been played, and mark it as done."""
        unfinished = self._unfinished
        # Saving first means that no episode is played again if the results cannot be written.
        unfinished.save()
        lives = np.concatenate([lives_from_tensor(stored) for stored in unfinished.matches_done])
        self._results.write(seed, lives)

        unfinished.mark_done(seed)
        unfinished.save()


def _read_entrants(request: EvaluationRequest) -> dict[str, Entrant]:
    """Read the policy files and list the yardsticks. In PvP, check that they can all play together."""
    max_players = request.game.num_agents if request.mode == "pvp" else MAX_AGENTS
    entered = entrants(request.folder, request.yardsticks, seats=max_players, files=request.policies)
    if request.mode == "pvp":
        _check_pvp_pool(list(entered), request.game)
    return entered


def _check_pvp_pool(names: list[str], env: EnvSettings) -> None:
    for setup in env.setups:
        if len(names) > setup.num_teams:
            raise UserError(
                f"There are {len(names)} players, and {setup.game.name} has {setup.num_teams} teams. A team is never "
                "split, so move some policies away, or use pve."
            )
        if setup.game.goal and len(names) == 1:
            raise UserError(
                f"{names[0]} would play {setup.game.name} against itself, which gives no win rate. Add another policy "
                f"or a --yardstick, or use pve, in which it plays against {OPPONENT}."
            )


def _check_player(name: str, player: object, env: EnvSettings) -> None:
    """Refuse a policy that cannot play the game, and warn of one that trained on another game."""
    if not isinstance(player, Actor):
        return  # A yardstick can play any game.
    try:
        player.policy.agent.require_can_play(env)
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    changes = training_changes(player.policy.game or {}, env)
    if changes:
        log.warning("%s trained on another game: %s.", name, changes)


def _own_agents_code(players: Mapping[str, object]) -> dict[str, str]:
    """Return the hash of the agent's code, by the name of each policy whose agent is the user's own."""
    agents = {name: player.policy.agent for name, player in players.items() if isinstance(player, Actor)}
    return {name: agent.code for name, agent in agents.items() if agent.code}


def _open_unfinished(
    request: EvaluationRequest, curriculum: Curriculum, policy_hashes: dict[str, str], agent_code: dict[str, str]
) -> tuple[Unfinished, bool]:
    """Return what an earlier attempt at the same evaluation has saved, or an empty record if there was none.

    The file is named after a hash of the identity that is built here. Any change to it loses users their saved files.

    Returns:
        The record, and whether its lives are known to have been played with the present code of the user's own.
    """
    sampling_weights = [(task.name, task.weight) for task in curriculum.tasks]
    stored_encoders = list(curriculum.stored)
    basics = [request.mode, request.seed, request.episodes, policy_hashes, sampling_weights, stored_encoders]

    flags = task_flags(request)
    provenance = Provenance.of(request.mode, policy_hashes, curriculum.tasks, request.game, agent_code, **flags)
    identity: list[object] = [*basics, provenance.identity()]
    if request.deal_tasks:
        identity.append(scoring_weights(curriculum.tasks))  # The deal follows these weights.

    # Release 0.1 played only the standard game, and its identity had neither the game nor the goals.
    is_standard = request.game == evaluation_env(request.mode) and not flags
    legacy_identity = basics if is_standard else None
    without_code = Unfinished.open(request.folder, request.file_prefix, identity, legacy_identity)
    own_code = provenance.own_code()
    if not own_code:
        return without_code, True

    # Earlier releases left the user's own code out of the identity. Such a file keeps its name to the end.
    is_from_earlier_release = bool(without_code.seeds_done or without_code.matches_done or without_code.match)
    if is_from_earlier_release:
        log.warning("%s does not record your own code, so it cannot be checked that it is the same.", without_code.path)
        return without_code, False
    return Unfinished.open(request.folder, request.file_prefix, [*identity, own_code]), True
