"""Wiring for replays: recording one, recording one for each task, and watching live."""

import argparse
import atexit
import gc
import itertools
import logging
import shlex
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from analysis.viewer.scenes import Scene, scenes_of, scenes_of_replay
from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import Curriculum, load_curriculum
from evaluation.protocol.entrants import Entrant, entrants
from evaluation.replays.episode_recorder import ReplayRecorder
from evaluation.replays.replay_files import METADATA_SUFFIX, REPLAY_SUFFIX, metadata_path, write_metadata, write_replay
from nmmo_common.errors import UserError, suggest
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.cli.browser import open_in_browser
from nmmo_lab.config.games import read_game
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Settings
from nmmo_lab.progress import progress_bar
from nmmo_sim.worlds import WorldConfig, derive_seed
from reinforcement_learning.hardware.devices import choose_device

log = logging.getLogger(__name__)

_PAUSE_BETWEEN_GAMES = 3


def find_task(curriculum: Curriculum, wanted: str | None) -> int | None:
    if wanted is None:
        return None
    if not (names := [task.name for task in curriculum.drawn]):
        raise UserError("-t gives agents a task, and this game draws none. Leave -t out, or play tasks or team_tasks.")
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    found = [i for i, name in enumerate(names) if wanted == name] or [i for i, n in enumerate(names) if wanted in n]
    if len(found) == 1:
        return found[0]
    hint = f"It fits {len(found)}." if found else suggest(wanted, names, otherwise=" ")
    for_teams = curriculum.source in BUILTIN_SETS and curriculum.drawn[0].reward_to == "team"
    source = "team" if for_teams else curriculum.source
    command = shlex.join(["nmmo-lab", "tasks", "list", *["--"] * source.startswith("-"), source])
    raise UserError(
        f"-t is {wanted!r}, and should be an index from 0 to {len(names) - 1} or a part of one task's name. "
        f"{hint} See `{command}`."
    )


def _note_idle_tasks(curriculum: Curriculum, given: bool) -> None:
    if given and not curriculum.drawn:
        log.info("The tasks, %s, have no effect here: none is of a kind that this game draws.", curriculum.source)


@contextmanager
def _tuned_for_recording() -> Iterator[None]:
    threads, thresholds = torch.get_num_threads(), gc.get_threshold()
    torch.set_num_threads(1)  # one world gains little from more, and they would spin on the core that packs the replay
    gc.set_threshold(50_000)  # or the growing metadata sets off searches of all that torch and Numba hold
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        gc.set_threshold(*thresholds)


@dataclass(frozen=True)
class Stage:
    """All that recordings of one folder have in common."""

    folder: Path
    entrants: dict[str, Entrant]
    curriculum: Curriculum
    rules: WorldConfig
    settings: Settings
    agent_sources: Sequence[str]

    def __post_init__(self) -> None:
        if any(setup.adaptive for setup in self.rules.setups):
            log.info("Each recording is a first episode, at the first level. --env.difficulty N chooses another.")

    @classmethod
    def for_evaluation(cls, options: argparse.Namespace, settings: Settings, writing: bool) -> "Stage":
        env = read_game(options, "pvp")
        curriculum = load_curriculum(options.curriculum or "heldout", options.allow_import).for_games(env)
        _note_idle_tasks(curriculum, given=bool(options.curriculum))
        rules = WorldConfig(curriculum.tasks, env, evaluation_maps=True)
        entered = entrants(options.policy_dir, options.yardstick, writing, env.num_agents)
        return cls(options.policy_dir, entered, curriculum, rules, settings, options.agent)

    def recording(self, seed: int, task: int | None) -> ReplayRecorder:
        env, device = self.rules.env, choose_device(self.settings.train.device)
        load, players = PlayerLoader(self.curriculum, env.seats, device, self.agent_sources), {}
        for number, (name, entrant) in enumerate(self.entrants.items()):
            players[name] = player = load(entrant.source, derive_seed(seed, number, 0), entrant.content)
            try:
                if isinstance(player, Actor):
                    player.policy.agent.require_can_play(env)
            except UserError as error:
                raise UserError(f"{entrant.source}: {error}") from None
        return ReplayRecorder(players, self.rules, self.settings.run.engine, seed, task)

    @_tuned_for_recording()
    def record(self, seed: int, task: int | None, with_replay: bool = True) -> Path:
        recording, of_task = self.recording(seed, task), "" if task is None else f"task_{task}_"
        stem = f"replay_seed_{seed}_{of_task}{datetime.now():%Y%m%d_%H%M%S}"
        names = (self.folder / f"{stem}{f'_{n}' * (n > 1)}{REPLAY_SUFFIX}" for n in itertools.count(1))
        path = next(path for path in names if not path.exists() and not metadata_path(path).exists())
        if with_replay:
            with progress_bar(path.name, self.rules.env.max_episode_length + 1) as advance:
                write_replay(path, recording.tiles, (advance(1) or packet for packet in recording.packets()))
        else:
            deque(recording.frames(), maxlen=0)
        write_metadata(metadata_path(path), recording.metadata)
        log.info("Wrote %s.", path if with_replay else metadata_path(path))
        return path

    def scenes(self, seed: int, task: int | None) -> Iterator[Scene]:
        recording = self.recording(seed, task)
        title = f"{self.folder.resolve().name}, seed {seed}"
        return scenes_of(recording.tiles, recording.packets(), recording.metadata, title)


def _animate(path: Path, scenes: Iterator[Scene]) -> None:
    from analysis.viewer.animation import write_gif

    write_gif(path, scenes)
    log.info("Wrote %s.", path)


def run_replay(request: TrainingRequest) -> int:
    options, settings = request.options, request.settings
    folder, curriculum = options.eval_model_path, request.load_tasks(settings.run.curriculum).for_games(settings.env)
    _note_idle_tasks(curriculum, given="run.curriculum" in request.written)
    task, sources = find_task(curriculum, options.task_to_assign), [options.agent] if options.agent else []
    entered = entrants(folder, (), seats=settings.env.num_agents)
    stage = Stage(folder, entered, curriculum, WorldConfig(curriculum.tasks, settings.env), settings, sources)
    request.report_for_replay()
    atexit.register(gc.freeze)  # spares Python a slow last search of torch's and Numba's objects for garbage
    path = stage.record(settings.train.seed, task)
    if options.gif:
        _animate(options.gif, scenes_of_replay(path))
    return 0


def run_conditioning(options: argparse.Namespace, settings: Settings) -> None:
    stage = Stage.for_evaluation(options, settings, writing=True)
    # A game that has a task of its own is recorded with that.
    every_task: Sequence[int | None] = range(len(stage.curriculum.drawn)) or [None]
    tasks = [find_task(stage.curriculum, wanted) for wanted in options.task_to_assign] or every_task
    for task, seed in itertools.product(tasks, range(options.seed, options.seed + options.repeat)):
        stage.record(seed, task, with_replay=not options.no_replays)
    log.info("`nmmo-lab behaviour` makes a table of the *%s files in %s.", METADATA_SUFFIX, options.policy_dir)


def run_watch(options: argparse.Namespace, settings: Settings) -> None:
    stage = Stage.for_evaluation(options, settings, writing=False)
    task = find_task(stage.curriculum, options.task_to_assign)
    games = (stage.scenes(seed, task) for seed in itertools.count(options.seed))
    game = next(games)  # a bad policy is refused before there is a page
    if options.gif:
        return _animate(options.gif, game)

    from analysis.viewer.live import LiveServer

    with LiveServer(options.host, options.port) as server, defer_stop_signals() as signals:
        print(f"Watch at {server.url} (Ctrl-C stops).", flush=True)
        if not options.no_open:
            open_in_browser(server.url)
        for game in itertools.chain([game], games):  # noqa: B020
            due = time.monotonic()
            for scene in game:
                if signals:
                    return None
                server.send(scene)
                due = max(due + 1 / options.speed, time.monotonic())
                time.sleep(max(0, due - time.monotonic()))
            time.sleep(_PAUSE_BETWEEN_GAMES)
