"""Wiring for replays: recording one, recording one for each task, and watching live."""

import argparse
import itertools
import logging
import shlex
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from agent_zoo.seating import PlayerLoader
from analysis.viewer.scenes import Scene, Scenes, scenes_of_replay
from curriculum_generation.curriculum import Curriculum, load_curriculum
from evaluation.entrants import Entrant, entrants
from evaluation.recording import Recording
from evaluation.replay_files import METADATA_SUFFIX, REPLAY_SUFFIX, metadata_path, write_metadata, write_replay
from nmmo_common.errors import UserError, suggest
from nmmo_common.signals import noting_signals
from nmmo_lab.browser import open_in_browser
from nmmo_lab.config.games import read_game
from nmmo_lab.config.request import Request
from nmmo_lab.config.settings import Settings
from nmmo_lab.progress import progress_bar
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.worlds import Rules, derive_seed
from reinforcement_learning.devices import choose_device

log = logging.getLogger(__name__)

_PAUSE_BETWEEN_GAMES = 3


def find_task(curriculum: Curriculum, wanted: str | None) -> int | None:
    if wanted is None:
        return None
    names = [task.name for task in curriculum.tasks]
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    if (
        len(
            found := [i for i, name in enumerate(names) if wanted == name]
            or [i for i, n in enumerate(names) if wanted in n]
        )
        == 1
    ):
        return found[0]
    hint = f"It fits {len(found)}." if found else suggest(wanted, names, otherwise=" ")
    command = shlex.join(["nmmo-lab", "tasks", "list", *["--"] * curriculum.source.startswith("-"), curriculum.source])
    raise UserError(
        f"-t is {wanted!r}, and should be an index from 0 to {len(names) - 1} or a part of one task's name. "
        f"{hint} See `{command}`."
    )


@dataclass(frozen=True)
class Stage:
    """All that recordings of one folder have in common."""

    folder: Path
    entrants: dict[str, Entrant]
    curriculum: Curriculum
    rules: Rules
    settings: Settings
    agent_sources: Sequence[str]

    @classmethod
    def for_evaluation(cls, options: argparse.Namespace, settings: Settings, writing: bool) -> "Stage":
        curriculum = load_curriculum(options.curriculum, options.allow_import)
        rules = Rules(curriculum.tasks, read_game(options, "pvp"), evaluation_maps=True)
        entered = entrants(options.policy_dir, options.yardstick, writing, rules.env.num_agents)
        return cls(options.policy_dir, entered, curriculum, rules, settings, options.agent)

    def recording(self, seed: int, task: int | None) -> Recording:
        load = PlayerLoader(self.curriculum, MAX_AGENTS, choose_device(self.settings.train.device), self.agent_sources)
        players = {
            name: load(entrant.source, derive_seed(seed, number, 0), entrant.content)
            for number, (name, entrant) in enumerate(self.entrants.items())
        }
        return Recording(players, self.rules, self.settings.run.engine, seed, task)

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
        scenes = Scenes(recording.tiles, recording.metadata, f"{self.folder.resolve().name}, seed {seed}")
        for tick, packet in enumerate(recording.packets()):
            if not tick:
                yield scenes.setting(packet)
            yield scenes.scene(packet)


def _animate(path: Path, scenes: Iterator[Scene]) -> None:
    from analysis.viewer.animation import write_gif

    write_gif(path, scenes)
    log.info("Wrote %s.", path)


def run_replay(request: Request) -> int:
    options, settings = request.options, request.settings
    folder, curriculum = options.eval_model_path, request.load_tasks(settings.run.curriculum)
    task, sources = find_task(curriculum, options.task_to_assign), [options.agent] if options.agent else []
    stage = Stage(folder, entrants(folder, ()), curriculum, Rules(curriculum.tasks, settings.env), settings, sources)
    request.report_for_replay()
    path = stage.record(settings.train.seed, task)
    if options.gif:
        _animate(options.gif, scenes_of_replay(path))
    return 0


def run_conditioning(options: argparse.Namespace, settings: Settings) -> None:
    stage = Stage.for_evaluation(options, settings, writing=True)
    tasks = [find_task(stage.curriculum, wanted) for wanted in options.task_to_assign] or range(len(stage.rules.tasks))
    for task, seed in itertools.product(tasks, range(options.seed, options.seed + options.repeat)):
        stage.record(seed, task, with_replay=not options.no_replays)
    log.info("`nmmo-lab behaviour` makes a table of the *%s files in %s.", METADATA_SUFFIX, options.policy_dir)


def run_watch(options: argparse.Namespace, settings: Settings) -> None:
    stage = Stage.for_evaluation(options, settings, writing=False)
    task = find_task(stage.curriculum, options.task_to_assign)
    games = (stage.scenes(seed, task) for seed in itertools.count(options.seed))
    game = next(games)
    if options.gif:
        return _animate(options.gif, game)

    from analysis.viewer.live import LiveServer

    setting = next(game)  # a bad policy is refused before there is a page
    with LiveServer(options.host, options.port) as server, noting_signals() as signals:
        print(f"Watch at {server.url} (Ctrl-C stops).", flush=True)
        if not options.no_open:
            open_in_browser(server.url)
        for game in itertools.chain([itertools.chain([setting], game)], games):  # noqa: B020
            due = time.monotonic()
            for scene in game:
                if signals:
                    return None
                server.send(scene)
                due = max(due + 1 / options.speed, time.monotonic())
                time.sleep(max(0, due - time.monotonic()))
            time.sleep(_PAUSE_BETWEEN_GAMES)
