"""An evaluation from start to end: its matches and repeats, its saves, and its result files."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from importlib import metadata
from typing import Any

import numpy as np

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from evaluation.formats.episode_files import EpisodeTable, episode_rows, read_episodes
from evaluation.formats.life_records import CAUSES, LIFE, lives_as_tensor
from evaluation.formats.meta_mmo_files import as_meta_json, meta_name
from evaluation.formats.provenance import Provenance
from evaluation.formats.result_files import episodes_path, write_results
from evaluation.formats.unfinished import Unfinished
from evaluation.match import Match
from evaluation.protocol.dealing import Dealer
from evaluation.protocol.entrants import entrants
from evaluation.protocol.impossible_tasks import impossible_tasks
from evaluation.protocol.schedule import Schedule
from evaluation.protocol.scoring import UNSCORED, TaskWeights, scoring_weights
from evaluation.protocol.wrong_tasks import WrongTasks, tasks_in_play
from evaluation.request import EvaluationRequest
from evaluation.settings import GPU_WORLDS_AT_ONCE, OPPONENT, WORLDS_AT_ONCE, evaluation_env, training_changes
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_common.signals import defer_stop_signals
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.games.setups import Setup
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings
from nmmo_sim.tasks.definition import Task
from nmmo_sim.worlds import WorldConfig, Worlds, derive_seed
from reinforcement_learning.hardware.devices import choose_device
from reinforcement_learning.hardware.placement import choose_placement, open_worlds

log = logging.getLogger(__name__)

META_FOLDER = "meta_mmo"  # has copies of the results under the names that Meta MMO gives them
SAVE_SECONDS = 30  # the most play that a kill can cost

# Given a title and a number of lives, it gives a function to call with the lives that have ended since the last call.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


class _Stopped(Exception):
    pass


def _version() -> str:
    try:
        return metadata.version("nmmo-lab")
    except metadata.PackageNotFoundError:  # run from a clone that was never installed
        return "unknown"


def unwatched(title: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda lives: None)


def _check_pool(names: list[str], env: EnvSettings) -> None:
    """For PvP."""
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
    if isinstance(player, Actor):
        try:
            player.policy.agent.require_can_play(env)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        if changes := training_changes(player.policy.game or {}, env):
            log.warning("%s trained on another game: %s.", name, changes)


class _Evaluation:
    def __init__(self, request: EvaluationRequest) -> None:
        self._request, mode, env = request, request.mode, request.game
        curriculum = load_curriculum(request.task_set, request.allow_import).for_games(env)
        if request.wrong_tasks:
            tasks_in_play(curriculum.tasks)
        seats = env.num_agents if mode == "pvp" else MAX_AGENTS
        entered = entrants(request.folder, request.yardsticks, seats=seats, files=request.policies)
        if mode == "pvp":
            _check_pool(list(entered), env)
        self._hashes = {name: entrant.hash for name, entrant in entered.items()}
        self._matches = [list(entered)] if mode == "pvp" else [[name] for name in entered]
        self._rules = WorldConfig(curriculum.tasks, env, evaluation_maps=True)
        self._device = device = choose_device(request.device)
        self._num_worlds = count = min(WORLDS_AT_ONCE if device.type == "cpu" else GPU_WORLDS_AT_ONCE, request.episodes)
        self._placement = choose_placement(self._rules, count, request.engine, request.vectorization, device, True)
        load = PlayerLoader(curriculum, count * env.seats, device, request.agent_sources, self._placement.sim_device)
        # Each player is loaded once, so a bad file is found before any play.
        self._players = {name: load(entrant.source, 0, entrant.content) for name, entrant in entered.items()}
        for name, player in self._players.items():
            _check_player(name, player, env)
        has_opponent = mode == "pve" and any(setup.game.goal for setup in env.setups)
        self._opponents = [load(OPPONENT, 0)] if has_opponent else []
        self._other_rules = other_rules = {
            name: True for name in ("deal_tasks", "wrong_tasks") if getattr(request, name)
        }
        tasks = [(task.name, task.weight) for task in curriculum.tasks]
        identity: list[object] = [mode, request.seed, request.episodes, self._hashes, tasks, list(curriculum.stored)]
        # Release 0.1 played the standard game only, and its identity had neither the game nor the goals.
        older = identity if env == evaluation_env(mode) and not other_rules else None
        identity = [*identity, Provenance.of(mode, self._hashes, curriculum.tasks, env, **other_rules).identity()]
        if request.deal_tasks:  # the deal follows the weights in the score
            identity.append(scoring_weights(curriculum.tasks))
        self._done = Unfinished.of(request.folder, request.file_prefix, identity, older)

    def _open_worlds(self) -> Worlds:
        request = self._request
        which = self._rules, self._num_worlds, request.engine, request.vectorization
        return open_worlds(self._placement, *which, 1, request.worker_timeout)

    def run(self, progress: Progress) -> int:
        request, done, setups = self._request, self._done, self._rules.setups
        # A world keeps its level of difficulty, which must not pass from one match to the next.
        is_adaptive = any(setup.adaptive for setup in setups)
        if is_adaptive:
            log.warning("Difficulty is adaptive, so the episodes are not independent. Intervals assume that they are.")
        with (
            nullcontext() if is_adaptive else closing(self._open_worlds()) as worlds,
            defer_stop_signals() as self._signals,
        ):
            for seed in request.seeds:
                if seed in done.seeds_done or (
                    request.keep_results and all(self._has_results(s, seed) for s in setups)
                ):
                    continue
                total = len(self._matches) * request.episodes * self._rules.env.num_agents
                try:
                    with progress(f"{request.mode} seed {seed}", total) as advance:
                        self._play_repeat(worlds, seed, advance)
                except _Stopped:
                    log.info("Stopped. The same command continues from here.")
                    return 128 + next(iter(self._signals))
                done.save()  # so that no episode is played again if the results cannot be written
                lives = np.concatenate([part.numpy().view(LIFE) for part in done.matches_done])
                for index, setup in enumerate(setups):
                    self._write(setup, seed, lives[lives["setup"] == index])
                done.seeds_done, done.matches_done = [*done.seeds_done, seed], []
                done.save()
        done.path.unlink(missing_ok=True)
        return 0

    def _tasks_of(self, setup: Setup) -> list[Task]:
        if own := setup.game.task:
            return [own]
        return [self._rules.tasks[index] for index in self._rules.drawable_tasks(setup.game.reward_to)]

    def _weights_of(self, setup: Setup) -> TaskWeights:
        return {own.name: UNSCORED} if (own := setup.game.task) else scoring_weights(self._tasks_of(setup))

    def _provenance_of(self, setup: Setup) -> Provenance:
        rules: dict[str, Any] = dict(self._other_rules)
        if len(self._rules.setups) > 1:
            rules["played"] = setup.game.name
        if self._opponents and setup.game.goal:
            rules["opponent"] = OPPONENT
        return Provenance.of(self._request.mode, self._hashes, self._tasks_of(setup), self._rules.env, **rules)

    def _has_results(self, setup: Setup, seed: int) -> bool:
        """Of this very evaluation, or of one in PvE that played other policies besides."""
        if not ((path := self._request.results_path(setup, seed)).is_file() and episodes_path(path).is_file()):
            return False
        try:
            stored = read_episodes(episodes_path(path))
        except UserError:
            return False
        if not (theirs := stored.provenance):
            return False
        if theirs.mode == "pve" and self._hashes.items() <= theirs.policies.items():
            theirs = theirs.model_copy(update={"policies": self._hashes})
        wanted = self._provenance_of(setup).identity(), self._request.episodes, self._weights_of(setup)
        if alike := (theirs.identity(), stored.facts.get("episodes"), stored.weights) == wanted:
            log.info("%s already has these results.", path)
        return alike

    def _dealer(self, seed: int) -> Dealer | None:
        if not self._request.deal_tasks:
            return None
        tasks, weights = self._rules.tasks, scoring_weights(self._rules.tasks)
        played = [index for index, task in enumerate(tasks) if task.weight > 0]
        return Dealer(np.array(played), np.array([weights[tasks[index].name][1] for index in played]), seed)

    def _play_repeat(self, shared: Worlds | None, seed: int, advance: Callable[[int], None]) -> None:
        done = self._done
        advance(len(done.matches_done) * self._request.episodes * self._rules.env.num_agents)
        for names in self._matches[len(done.matches_done) :]:
            with nullcontext(shared) if shared else closing(self._open_worlds()) as worlds:
                lives = self._play_match(self._new_match(names, worlds, seed), advance)
            lives = lives[lives["player"] < len(names)]  # the opponent is a part of the game
            lives["player"] += list(self._players).index(names[0])
            done.matches_done, done.match = [*done.matches_done, lives_as_tensor(lives)], None

    def _new_match(self, names: list[str], worlds: Worlds, seed: int) -> Match:
        request, env, sim_device, count = self._request, self._rules.env, self._placement.sim_device, self._num_worlds
        players = [*(self._players[name] for name in names), *self._opponents]
        for number, player in enumerate(players):
            player.reseed(derive_seed(seed, number, 0))
        wrong = WrongTasks(self._rules.tasks, count, seed, sim_device, env.seats) if request.wrong_tasks else None
        schedule = Schedule(env.setups, request.episodes, len(players), seed, bool(self._opponents))
        dealer = self._dealer(seed)
        return Match(
            players, worlds, count, env.num_agents, request.episodes, seed, sim_device, dealer, wrong, schedule
        )

    def _play_match(self, match: Match, advance: Callable[[int], None]) -> np.ndarray:
        done, shown, saved = self._done, 0, time.monotonic()
        if done.match:
            match.load_state_dict(done.match)
        for _ in match.ticks():
            advance(-shown + (shown := match.lives_ended))
            if self._signals or time.monotonic() > saved + SAVE_SECONDS:
                done.match, saved = match.state_dict(), time.monotonic()
                done.save()
                done.match = None  # it holds a copy of every world
                if self._signals:
                    raise _Stopped
        return match.lives

    def _write(self, setup: Setup, seed: int, lives: np.ndarray) -> None:
        request, env, game = self._request, self._rules.env, setup.game
        facts = {"nmmo_lab": _version(), "mode": request.mode, "seed": seed, "episodes": request.episodes}
        facts |= {
            "engine": request.engine,
            "device": self._device.type,
            "env": env.model_dump(exclude=NON_RULE_SETTINGS),
        }
        facts |= {"game": game.name, "teams": setup.num_teams, "team_size": setup.team_size, "adaptive": setup.adaptive}
        if game.goal:
            facts["scored_by"] = "wins"
        else:
            alone = replace(self._rules, tasks=self._tasks_of(setup), env=env.model_copy(update={"game": game.name}))
            impossible = impossible_tasks(alone, np.unique(lives["map"]).tolist(), request.engine)
            facts |= {"scored_by": "tasks", "tasks": request.task_set, "impossible": impossible}
        rows = episode_rows(lives, seed, self._hashes, [t.name for t in self._rules.tasks], CAUSES, bool(game.goal))
        path = request.results_path(setup, seed)
        write_results(path, EpisodeTable(rows, self._weights_of(setup), facts, self._provenance_of(setup)))
        log.info("Wrote %s.", path)
        if request.mode == "pvp" and (name := meta_name(game)):
            (folder := request.folder / META_FOLDER / request.prefix_of(setup)).mkdir(parents=True, exist_ok=True)
            with atomic_write(folder / f"{name}_{seed}.json") as file:
                file.write(as_meta_json(rows))


def evaluate(request: EvaluationRequest, progress: Progress = unwatched) -> int:
    """Returns 0, or 128 plus the number of a signal that stopped it. The same request then continues it."""
    return _Evaluation(request).run(progress)
