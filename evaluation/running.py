"""An evaluation from start to end: its matches and repeats, its saves, and its result files."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from importlib import metadata
from pathlib import Path

import numpy as np

from agent_zoo.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from evaluation.dealing import Dealer
from evaluation.entrants import entrants
from evaluation.episode_files import Episodes, episode_rows, read_episodes
from evaluation.impossible_tasks import impossible_tasks
from evaluation.match import CAUSES, LIFE, Match, lives_as_tensor
from evaluation.provenance import Provenance
from evaluation.request import EvaluationRequest
from evaluation.results import episodes_path, write_results
from evaluation.scoring import weights_of
from evaluation.settings import GPU_WORLDS_AT_ONCE, WORLDS_AT_ONCE, evaluation_env
from evaluation.unfinished import Unfinished
from evaluation.wrong_tasks import WrongTasks, tasks_in_play
from nmmo_common.errors import UserError
from nmmo_common.signals import noting_signals
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.settings import NOT_RULES
from nmmo_sim.worlds import Rules, Worlds, derive_seed
from reinforcement_learning.devices import choose_device
from reinforcement_learning.placement import choose_placement, open_worlds

log = logging.getLogger(__name__)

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


class _Evaluation:
    def __init__(self, request: EvaluationRequest) -> None:
        self._request, mode, env = request, request.mode, request.game
        curriculum = load_curriculum(request.tasks, request.allow_import).for_games(env)
        if request.wrong_tasks:
            tasks_in_play(curriculum.tasks)
        seats = env.num_agents if mode == "pvp" else MAX_AGENTS
        entered = entrants(request.folder, request.yardsticks, seats=seats, files=request.policies)
        self._hashes = {name: entrant.hash for name, entrant in entered.items()}
        self._matches = [list(entered)] if mode == "pvp" else [[name] for name in entered]
        self._rules = Rules(curriculum.tasks, env, evaluation_maps=True)
        self._device = device = choose_device(request.device)
        self._num_worlds = count = min(WORLDS_AT_ONCE if device.type == "cpu" else GPU_WORLDS_AT_ONCE, request.episodes)
        self._placement = choose_placement(self._rules, count, request.engine, request.vectorization, device, True)
        load = PlayerLoader(curriculum, count * MAX_AGENTS, device, request.agent_sources, self._placement.frames)
        # Each player is loaded once, so a bad file is found before any play.
        self._players = {name: load(entrant.source, 0, entrant.content) for name, entrant in entered.items()}
        other_rules = {name: True for name in ("deal_tasks", "wrong_tasks") if getattr(request, name)}
        self._provenance = Provenance.of(mode, self._hashes, curriculum.tasks, env, **other_rules)
        tasks = [(task.name, task.weight) for task in curriculum.tasks]
        identity: list[object] = [mode, request.seed, request.episodes, self._hashes, tasks, list(curriculum.stored)]
        # Release 0.1 played the standard game only, and its identity had neither the game nor the goals.
        older = identity if env == evaluation_env(mode) and not other_rules else None
        identity = [*identity, self._provenance.identity()]
        if request.deal_tasks:  # the deal follows the weights in the score
            identity.append(weights_of(curriculum.tasks))
        self._done = Unfinished.of(request.folder, request.file_prefix, identity, older)

    def run(self, progress: Progress) -> int:
        request, done = self._request, self._done
        worlds = open_worlds(
            self._placement,
            self._rules,
            self._num_worlds,
            request.engine,
            request.vectorization,
            1,
            request.worker_timeout,
        )
        with closing(worlds), noting_signals() as self._signals:
            for seed in range(request.seed, request.seed + request.repeats):
                if seed in done.seeds_done or (request.keep_results and self._has_results(seed)):
                    continue
                total = len(self._matches) * request.episodes * self._rules.env.num_agents
                try:
                    with progress(f"{request.mode} seed {seed}", total) as advance:
                        self._play_repeat(worlds, seed, advance)
                except _Stopped:
                    log.info("Stopped. The same command continues from here.")
                    return 128 + next(iter(self._signals))
                done.save()  # so that no episode is played again if the results cannot be written
                self._write(seed)
                done.seeds_done, done.matches_done = [*done.seeds_done, seed], []
                done.save()
        done.path.unlink(missing_ok=True)
        return 0

    def _results_path(self, seed: int) -> Path:
        return self._request.folder / f"{self._request.file_prefix}_{seed}.json"

    def _has_results(self, seed: int) -> bool:
        """Of this very evaluation, or of one in PvE that played other policies besides."""
        if not ((path := self._results_path(seed)).is_file() and episodes_path(path).is_file()):
            return False
        try:
            stored = read_episodes(episodes_path(path))
        except UserError:
            return False
        if not (theirs := stored.provenance):
            return False
        if theirs.mode == "pve" and self._hashes.items() <= theirs.policies.items():
            theirs = theirs.model_copy(update={"policies": self._hashes})
        wanted = self._provenance.identity(), self._request.episodes, weights_of(self._rules.tasks)
        if alike := (theirs.identity(), stored.facts.get("episodes"), stored.weights) == wanted:
            log.info("%s already has these results.", path)
        return alike

    def _dealer(self, seed: int) -> Dealer | None:
        if not self._request.deal_tasks:
            return None
        tasks, weights = self._rules.tasks, weights_of(self._rules.tasks)
        played = [index for index, task in enumerate(tasks) if task.weight > 0]
        return Dealer(np.array(played), np.array([weights[tasks[index].name][1] for index in played]), seed)

    def _play_repeat(self, worlds: Worlds, seed: int, advance: Callable[[int], None]) -> None:
        done, episodes, num_agents = self._done, self._request.episodes, self._rules.env.num_agents
        advance(len(done.matches_done) * episodes * num_agents)
        for names in self._matches[len(done.matches_done) :]:
            players = [self._players[name] for name in names]
            for number, player in enumerate(players):
                player.reseed(derive_seed(seed, number, 0))
            place, dealer = self._placement.frames, self._dealer(seed)
            wrong = WrongTasks(self._rules.tasks, self._num_worlds, seed, place) if self._request.wrong_tasks else None
            match = Match(players, worlds, self._num_worlds, num_agents, episodes, seed, place, dealer, wrong)
            shown, saved = 0, time.monotonic()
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
            lives = match.lives
            lives["player"] += list(self._players).index(names[0])
            done.matches_done, done.match = [*done.matches_done, lives_as_tensor(lives)], None

    def _write(self, seed: int) -> None:
        request, tasks = self._request, self._rules.tasks
        lives = np.concatenate([part.numpy().view(LIFE) for part in self._done.matches_done])
        facts = {"nmmo_lab": _version(), "mode": request.mode, "seed": seed, "episodes": request.episodes}
        facts |= {"tasks": request.tasks, "engine": request.engine, "device": self._device.type}
        facts["env"] = self._rules.env.model_dump(exclude=NOT_RULES)
        facts["impossible"] = impossible_tasks(self._rules, np.unique(lives["map"]).tolist(), request.engine)
        rows = episode_rows(lives, seed, self._hashes, [task.name for task in tasks], CAUSES)
        path = self._results_path(seed)
        write_results(path, Episodes(rows, weights_of(tasks), facts, self._provenance))
        log.info("Wrote %s.", path)


def evaluate(request: EvaluationRequest, progress: Progress = unwatched) -> int:
    """Returns 0, or 128 plus the number of a signal that stopped it. The same request then continues it."""
    return _Evaluation(request).run(progress)
