"""Running an evaluation from start to end: checking its players, playing its repeats, and saving as it goes.

A save holds the seeds that are done, the lives of the other repeats' finished shards, and the state of each shard that
is under way, with its worlds and its players. All else follows from the request and its seeds, so on the native engine
a stopped evaluation continues exactly, with any number of jobs.
"""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.own.errors import PlayerFailed
from evaluation.formats.life_records import lives_from_tensor
from evaluation.formats.unfinished import Unfinished
from evaluation.playing.cores import plan_jobs
from evaluation.playing.jobs import Jobs
from evaluation.playing.venue import Venue
from evaluation.protocol.entrants import Entrant, entrants, seated_players
from evaluation.protocol.identity import EvaluationIdentity
from evaluation.protocol.shards import Shard, shards_of_match
from evaluation.request import EvaluationRequest
from evaluation.results import ResultWriter
from evaluation.settings import OPPONENT, training_changes
from nmmo_common.errors import UserError
from nmmo_common.signals import defer_stop_signals
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.settings import EnvSettings
from reinforcement_learning.hardware.devices import using_cores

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
        venue = Venue(request, _read_entrants(request))
        for name, player in venue.players.items():
            _check_player(name, player, request.game)
        self._venue = venue

        self._unfinished, knows_code = _open_unfinished(request, venue.identity)
        self._results = ResultWriter(
            request, venue.world_config, venue.policy_hashes, venue.device, venue.agent_code, knows_code
        )
        self._shards = {seed: self._shards_of_repeat(seed) for seed in request.seeds}
        policy_bytes = sum(len(entrant.content or b"") for entrant in venue.entrants.values())
        num_shards = sum(map(len, self._shards.values()))
        self._plan = plan_jobs(request, venue.device, num_shards, policy_bytes)

        self._stop_signals: Collection[int] = ()  # those that have been received
        self._last_save = time.monotonic()

    def _shards_of_repeat(self, seed: int) -> list[Shard]:
        # A GPU needs many worlds at once, and adaptive difficulty needs many episodes in each world.
        keep_whole = self._venue.device.type != "cpu" or self._venue.is_adaptive
        saved = {*self._unfinished.lives, *self._unfinished.states}
        shards = []
        for match in range(len(self._venue.matches)):
            shards += shards_of_match(seed, match, self._request.episodes, keep_whole, saved)
        return shards

    def run(self, progress: Progress) -> int:
        """Play the repeats that are still to do, and return the exit code."""
        if self._venue.is_adaptive:
            log.warning("Difficulty is adaptive, so the episodes are not independent. Intervals assume that they are.")
        seeds = self._seeds_to_play()
        shards = [shard for seed in seeds for shard in self._shards[seed] if shard not in self._unfinished.lives]

        with ExitStack() as stack:
            stack.enter_context(using_cores(self._plan.cores, self._plan.torch_threads))
            stack.enter_context(closing(self._venue))
            jobs = stack.enter_context(closing(Jobs(self._venue, self._unfinished, shards, self._plan)))
            jobs.start_children()
            self._venue.open_worlds()  # Ctrl-C can still end this at once, which matters if it compiles the engine.
            self._stop_signals = stack.enter_context(defer_stop_signals())
            for seed in seeds:
                try:
                    self._play_repeat(seed, jobs, progress)
                except _Stopped:
                    log.info("Stopped. The same command continues from here.")
                    first_signal = next(iter(self._stop_signals))
                    return 128 + first_signal
                except PlayerFailed as failure:
                    raise PlayerFailed(f"{failure}{self._keep_finished(jobs)}") from failure.__cause__
                self._finish_repeat(seed)

        self._unfinished.path.unlink(missing_ok=True)
        return 0

    def _seeds_to_play(self) -> list[int]:
        """Return the seeds of the repeats that are not done, and mark as done any whose results are to be kept."""
        seeds = []
        for seed in self._request.seeds:
            if seed in self._unfinished.seeds_done:
                continue
            if self._request.keep_results and self._results.are_written(seed):
                self._unfinished.mark_done(seed)
            else:
                seeds.append(seed)
        return seeds

    def _play_repeat(self, seed: int, jobs: Jobs, progress: Progress) -> None:
        """Let the jobs play until a repeat's shards have all ended. By then, some may have begun on later repeats."""
        shards = self._shards[seed]
        lives_per_episode = self._request.game.num_agents
        total_lives = sum(shard.num_episodes for shard in shards) * lives_per_episode

        with progress(f"{self._request.mode} seed {seed}", total_lives) as advance:
            num_lives_shown = 0
            while True:
                finished = [shard for shard in shards if shard in self._unfinished.lives]
                in_finished_shards = sum(shard.num_episodes for shard in finished) * lives_per_episode
                num_lives_ended = in_finished_shards + jobs.num_lives_ended(seed)
                advance(num_lives_ended - num_lives_shown)
                num_lives_shown = num_lives_ended
                if len(finished) == len(shards):
                    return
                jobs.advance()
                self._save_if_due(jobs)

    def _save_if_due(self, jobs: Jobs) -> None:
        """Save if it is time to, or if a signal has come. After a signal, raise `_Stopped`."""
        is_stopping = bool(self._stop_signals)
        if is_stopping or time.monotonic() > self._last_save + SECONDS_BETWEEN_SAVES:
            jobs.collect_states()
            self._last_save = time.monotonic()
            self._unfinished.save()
        if is_stopping:
            raise _Stopped

    def _keep_finished(self, jobs: Jobs) -> str:
        """Save after a player has failed, and return a line that says what was kept, or "" if nothing was."""
        jobs.take_in_sent()
        unfinished = self._unfinished
        if unfinished.is_empty:
            return ""
        unfinished.save()
        in_repeats = sum(shard.num_episodes for seed in unfinished.seeds_done for shard in self._shards.get(seed, ()))
        lives = [*unfinished.lives.values(), *(state["finished"] for state in unfinished.states.values())]
        in_shards = sum(len(lives_from_tensor(part)) for part in lives) // self._request.game.num_agents
        return (
            f"\nFinished episodes are kept: {in_repeats + in_shards} so far. The same command continues from there, "
            "unless you edit the player, since results of different code are never mixed."
        )

    def _finish_repeat(self, seed: int) -> None:
        """Write the result files of a repeat whose shards have all been played, and mark it as done."""
        unfinished = self._unfinished
        # Saving first means that no episode is played again if the results cannot be written.
        unfinished.save()
        lives = np.concatenate([lives_from_tensor(unfinished.lives[shard]) for shard in self._shards[seed]])
        self._results.write(seed, lives)

        unfinished.mark_done(seed)
        unfinished.save()


def _read_entrants(request: EvaluationRequest) -> dict[str, Entrant]:
    """Read the policy files and list the yardsticks. In PvP, check that they can all play together."""
    max_players = request.game.num_agents if request.mode == "pvp" else MAX_AGENTS
    files, yardsticks = request.policies, request.yardsticks
    if request.seats:
        files, yardsticks = seated_players(request.seats, request.folder, files, yardsticks)
    entered = entrants(request.folder, yardsticks, seats=max_players, files=files)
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


def _open_unfinished(request: EvaluationRequest, identity: EvaluationIdentity) -> tuple[Unfinished, bool]:
    """Return what an earlier attempt at the same evaluation has saved, or an empty record if there was none.

    Returns:
        The record, and whether its lives are known to have been played with the present code of the user's own.
    """
    without_code = Unfinished.open(request, identity.played, identity.legacy)
    if not identity.own_code:
        return without_code, True

    # Earlier releases left the user's own code out of the identity. Such a file keeps its name to the end.
    if not without_code.is_empty:
        log.warning("%s does not record your own code, so it cannot be checked that it is the same.", without_code.path)
        return without_code, False
    return Unfinished.open(request, [*identity.played, identity.own_code]), True
