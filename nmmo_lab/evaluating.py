"""Wiring an evaluation together from its flags."""

import argparse
import logging
import time
from collections.abc import Callable
from contextlib import closing
from importlib import metadata

import numpy as np

from agent_zoo.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from evaluation.episode_files import Episodes, episode_rows
from evaluation.match import CAUSES, LIFE, Match, lives_as_tensor
from evaluation.provenance import Provenance
from evaluation.results import write_results
from evaluation.scoring import weights_of
from evaluation.settings import GPU_WORLDS_AT_ONCE, WORLDS_AT_ONCE, evaluation_env
from evaluation.unfinished import Unfinished
from nmmo_common.signals import noting_signals
from nmmo_lab.config.settings import Settings
from nmmo_lab.entrants import entrants, hash_of
from nmmo_lab.progress import progress_bar
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.worlds import Rules, Worlds, derive_seed
from reinforcement_learning.devices import choose_device
from reinforcement_learning.placement import choose_placement, open_worlds

log = logging.getLogger(__name__)

SAVE_SECONDS = 30  # the most play that a kill can cost


class _Stopped(Exception):
    pass


def _version() -> str:
    try:
        return metadata.version("nmmo-lab")
    except metadata.PackageNotFoundError:  # run from a clone that was never installed
        return "unknown"


class _Evaluation:
    def __init__(self, options: argparse.Namespace, settings: Settings) -> None:
        self._options, self._run = options, settings.run
        curriculum = load_curriculum(options.task_file, options.allow_import)
        self._sources = entrants(options.policy_dir, options.yardstick)
        self._hashes = {name: hash_of(source) for name, source in self._sources.items()}
        self._matches = [list(self._sources)] if options.mode == "pvp" else [[name] for name in self._sources]
        self._rules = Rules(curriculum.tasks, evaluation_env(options.mode), evaluation_maps=True)
        self._device = device = choose_device(settings.train.device)
        self._num_worlds = count = min(
            WORLDS_AT_ONCE if device.type == "cpu" else GPU_WORLDS_AT_ONCE, options.num_episode
        )
        self._placement = choose_placement(self._rules, count, self._run.engine, self._run.vectorization, device, True)
        load = PlayerLoader(curriculum, count * MAX_AGENTS, device, options.agent, self._placement.frames)
        # Each file is read once, so a bad one is found before any play, and one that is replaced meanwhile is not used.
        self._players = {name: load(source, 0) for name, source in self._sources.items()}
        tasks = [(task.name, task.weight) for task in curriculum.tasks]
        identity = [options.mode, options.seed, options.num_episode, self._hashes, tasks, list(curriculum.stored)]
        self._provenance = Provenance.of(options.mode, self._hashes, curriculum.tasks, self._rules.env)
        # Release 0.1 played the standard game only, and its identity had neither the game nor the goals.
        older = identity if self._rules.env == evaluation_env(options.mode) else None
        identity = [*identity, self._provenance.identity()]
        self._done = Unfinished.of(options.policy_dir, options.save_file_prefix, identity, older)

    def run(self) -> int:
        options, run, done = self._options, self._run, self._done
        worlds = open_worlds(
            self._placement, self._rules, self._num_worlds, run.engine, run.vectorization, 1, run.worker_timeout
        )
        with closing(worlds), noting_signals() as self._signals:
            for seed in range(options.seed, options.seed + options.repeat):
                if seed in done.seeds_done:
                    continue
                total = len(self._matches) * options.num_episode * self._rules.env.num_agents
                try:
                    with progress_bar(f"{options.mode} seed {seed}", total) as advance:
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

    def _play_repeat(self, worlds: Worlds, seed: int, advance: Callable[[int], None]) -> None:
        done, episodes, num_agents = self._done, self._options.num_episode, self._rules.env.num_agents
        advance(len(done.matches_done) * episodes * num_agents)
        for names in self._matches[len(done.matches_done) :]:
            players = [self._players[name] for name in names]
            for number, player in enumerate(players):
                player.reseed(derive_seed(seed, number, 0))
            match = Match(players, worlds, self._num_worlds, num_agents, episodes, seed, self._placement.frames)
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
            lives["player"] += list(self._sources).index(names[0])
            done.matches_done, done.match = [*done.matches_done, lives_as_tensor(lives)], None

    def _write(self, seed: int) -> None:
        options, tasks = self._options, self._rules.tasks
        lives = np.concatenate([part.numpy().view(LIFE) for part in self._done.matches_done])
        facts = {"nmmo_lab": _version(), "mode": options.mode, "seed": seed, "episodes": options.num_episode}
        facts |= {"tasks": options.task_file, "engine": self._run.engine, "device": self._device.type}
        facts["env"] = self._rules.env.model_dump(exclude={"maps_path", "map_force_generation", "task_size"})
        rows = episode_rows(lives, seed, self._hashes, [task.name for task in tasks], CAUSES)
        path = options.policy_dir / f"{options.save_file_prefix}_{seed}.json"
        write_results(path, Episodes(rows, weights_of(tasks), facts, self._provenance))
        log.info("Wrote %s.", path)


def run_evaluation(options: argparse.Namespace, settings: Settings) -> int:
    return _Evaluation(options, settings).run()
