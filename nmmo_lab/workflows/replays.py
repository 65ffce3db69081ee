"""Playing a folder of policies to be seen: one replay, a replay for each task, an animation, or live in a browser."""

import atexit
import gc
import itertools
import logging
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from agent_zoo.core.policies.builtin import is_single_policy, policy_name
from analysis.viewer.scenes import Scene, scenes_of, scenes_of_replay
from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import Curriculum, load_curriculum
from evaluation.protocol.entrants import Entrant, entrants
from evaluation.replays.episode_recorder import ReplayRecorder
from evaluation.replays.replay_files import METADATA_SUFFIX, REPLAY_SUFFIX, metadata_path, write_metadata, write_replay
from nmmo_common.errors import UserError, suggest
from nmmo_common.files import rename, rename_to_free_name
from nmmo_common.partial_files import partial_file
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.config.play import PlayRequest
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Settings
from nmmo_lab.outputs import ANIMATION, check_output
from nmmo_lab.progress import progress_bar
from nmmo_sim.worlds import WorldConfig, derive_seed
from reinforcement_learning.hardware.devices import choose_device

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_EPISODES = 3
_ALLOCATIONS_PER_GARBAGE_COLLECTION = 50_000


def record_replay(
    request: TrainingRequest, folder: Path, yardsticks: Sequence[str], wanted_task: str | None, gif: Path | None
) -> None:
    """Write a replay of some policies and yardsticks in the game of training, as `nmmo-lab train -m replay` does."""
    if gif:
        check_output(gif, ANIMATION, "--gif")
    settings = request.settings
    curriculum = request.load_tasks(settings.run.curriculum).for_games(settings.env)
    if "run.curriculum" in request.written:
        _report_if_never_drawn(curriculum)
    task = find_task(curriculum, wanted_task)
    maker = ReplayMaker(
        folder=folder,
        entrants=entrants(folder, yardsticks, seats=settings.env.num_agents),
        curriculum=curriculum,
        world_config=WorldConfig(curriculum.tasks, settings.env),
        settings=settings,
        agent_sources=request.options.agent_sources,
    )
    request.report_for_replay()
    atexit.register(gc.freeze)  # This spares Python a slow last search of torch's and Numba's objects for garbage.
    path = maker.record(settings.train.seed, task)
    if gif:
        _write_animation(gif, scenes_of_replay(path))


def record_each_task(request: PlayRequest, wanted_tasks: Sequence[str], repeats: int, with_replays: bool) -> None:
    """Record episodes in which all agents have the same task, for each of `wanted_tasks` or else for every task."""
    maker = ReplayMaker.on_evaluation_maps(request, writes_files=True)
    tasks: Sequence[int | None]
    if wanted_tasks:
        tasks = [find_task(maker.curriculum, wanted) for wanted in wanted_tasks]
    elif maker.curriculum.drawn:
        tasks = range(len(maker.curriculum.drawn))
    else:
        tasks = [None]  # A game that has a task of its own is recorded with that.

    for task in tasks:
        for seed in range(request.seed, request.seed + repeats):
            maker.record(seed, task, with_replay=with_replays)
    log.info("`nmmo-lab behaviour` makes a table of the *%s files in %s.", METADATA_SUFFIX, maker.output_folder)


def animate_episode(request: PlayRequest, wanted_task: str | None, gif: Path) -> None:
    """Write a short animation of the episode with which `watch_live` would begin."""
    check_output(gif, ANIMATION, "--gif")
    first_episode = next(_endless_episodes(request, wanted_task))
    _write_animation(gif, first_episode)


def watch_live(
    request: PlayRequest,
    wanted_task: str | None,
    host: str,
    port: int,
    ticks_per_second: int,
    announce: Callable[[str], None],
) -> None:
    """Serve episodes to a browser until a signal stops it. `announce` is called with the page's address."""
    episodes = _endless_episodes(request, wanted_task)
    first_episode = next(episodes)  # So a bad policy is refused before there is a page.

    from analysis.viewer.live import LiveServer

    with LiveServer(host, port) as server, defer_stop_signals() as signals:
        announce(server.url)
        for scenes in itertools.chain([first_episode], episodes):
            next_tick_time = time.monotonic()
            for scene in scenes:
                if signals:
                    return
                server.send(scene)
                # A tick that took too long is not made up for by hurrying the later ones.
                next_tick_time = max(next_tick_time + 1 / ticks_per_second, time.monotonic())
                time.sleep(max(0, next_tick_time - time.monotonic()))
            time.sleep(_SECONDS_BETWEEN_EPISODES)


def _endless_episodes(request: PlayRequest, wanted_task: str | None) -> Iterator[Iterator[Scene]]:
    """Yield the scenes of one episode after another, each with the next seed."""
    maker = ReplayMaker.on_evaluation_maps(request, writes_files=False)
    task = find_task(maker.curriculum, wanted_task)
    for seed in itertools.count(request.seed):
        yield maker.scenes(seed, task)


def _write_animation(path: Path, scenes: Iterator[Scene]) -> None:
    from analysis.viewer.animation import write_gif

    write_gif(path, scenes)
    log.info("Wrote %s.", path)


def find_task(curriculum: Curriculum, wanted: str | None) -> int | None:
    """Return the index of the task that -t names: by its index, its whole name, or a part of only its name."""
    if wanted is None:
        return None
    names = [task.name for task in curriculum.drawn]
    if not names:
        raise UserError("-t gives agents a task, and this game draws none. Leave -t out, or play tasks or team_tasks.")
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)

    exact_matches = [index for index, name in enumerate(names) if wanted == name]
    matches = exact_matches or [index for index, name in enumerate(names) if wanted in name]
    if len(matches) == 1:
        return matches[0]
    hint = f"It fits {len(matches)}." if matches else suggest(wanted, names, otherwise=" ")
    raise UserError(
        f"-t is {wanted!r}, and should be an index from 0 to {len(names) - 1} or a part of one task's name. "
        f"{hint} See `{_command_that_lists(curriculum)}`."
    )


def _command_that_lists(curriculum: Curriculum) -> str:
    source = curriculum.source
    if source in BUILTIN_SETS and curriculum.drawn[0].reward_to == "team":
        source = "team"  # A game for teams draws from this set, whichever built-in one was named.
    end_of_flags = ["--"] if source.startswith("-") else []
    return shlex.join(["nmmo-lab", "tasks", "list", *end_of_flags, source])


def _report_if_never_drawn(curriculum: Curriculum) -> None:
    if not curriculum.drawn:
        log.info("The tasks, %s, have no effect here: none is of a kind that this game draws.", curriculum.source)


@contextmanager
def _tuned_for_one_world() -> Iterator[None]:
    """Set torch's threads and Python's garbage collector for recording a replay, and put them back afterwards."""
    earlier_threads = torch.get_num_threads()
    earlier_thresholds = gc.get_threshold()
    # One world gains little from more threads, and they would spin on the core that compresses the replay.
    torch.set_num_threads(1)
    # Otherwise the growing metadata sets off searches of all the objects that torch and Numba hold.
    gc.set_threshold(_ALLOCATIONS_PER_GARBAGE_COLLECTION)
    try:
        yield
    finally:
        torch.set_num_threads(earlier_threads)
        gc.set_threshold(*earlier_thresholds)


@dataclass(frozen=True)
class ReplayMaker:
    """A folder's players and their game, from which an episode is played for any seed and task.

    In its methods, `task` is the index of the task that every agent gets. With None, agents draw their tasks.
    """

    folder: Path
    entrants: dict[str, Entrant]
    curriculum: Curriculum
    world_config: WorldConfig
    settings: Settings
    agent_sources: Sequence[str]

    def __post_init__(self) -> None:
        if any(setup.adaptive for setup in self.world_config.setups):
            log.info("Each recording is a first episode, at the first level. --env.difficulty N chooses another.")

    @classmethod
    def on_evaluation_maps(cls, request: PlayRequest, writes_files: bool) -> Self:
        """Return the maker for a request. With `writes_files`, its folder must be one that can be written to."""
        curriculum = load_curriculum(request.curriculum or "heldout", request.allow_import).for_games(request.env)
        if request.curriculum:
            _report_if_never_drawn(curriculum)
        return cls(
            folder=request.folder,
            curriculum=curriculum,
            world_config=WorldConfig(curriculum.tasks, request.env, evaluation_maps=True),
            entrants=entrants(request.folder, request.yardsticks, writes_files, request.env.num_agents),
            settings=request.settings,
            agent_sources=request.agent_sources,
        )

    @property
    def output_folder(self) -> Path:
        """Where replays go: to the folder of policies, or for a single policy to replays/NAME in the working folder."""
        return Path("replays", policy_name(self.folder)) if is_single_policy(self.folder) else self.folder

    @_tuned_for_one_world()
    def record(self, seed: int, task: int | None, with_replay: bool = True) -> Path:
        """Play an episode, write its metadata and perhaps its replay to the folder, and return the replay's path."""
        recorder = self._recorder(seed, task)
        self.output_folder.mkdir(parents=True, exist_ok=True)
        task_part = "" if task is None else f"task_{task}_"
        stem = f"replay_seed_{seed}_{task_part}{datetime.now():%Y%m%d_%H%M%S}"
        wanted = self.output_folder / f"{stem}{REPLAY_SUFFIX}"

        with partial_file(wanted) as replay_file, partial_file(metadata_path(wanted)) as metadata_file:
            if with_replay:
                with progress_bar(wanted.name, self.world_config.env.max_episode_length + 1) as advance:
                    write_replay(replay_file, recorder.tiles, _counted(recorder.packets(), advance))
            else:
                for _ in recorder.frames():  # Playing the episode fills in its metadata.
                    pass
            write_metadata(metadata_file, recorder.metadata)

            # Every episode has metadata, so whoever gets that name has the replay's name too.
            metadata = rename_to_free_name(metadata_file, map(metadata_path, self._unused_paths(stem)))
            assert metadata  # The numbers never run out.
            path = metadata.with_name(metadata.name.removesuffix(METADATA_SUFFIX) + REPLAY_SUFFIX)
            if with_replay:
                rename(replay_file, path)
        log.info("Wrote %s.", path if with_replay else metadata)
        return path

    def scenes(self, seed: int, task: int | None) -> Iterator[Scene]:
        """Return the viewer's scenes of an episode, which is played as they are taken."""
        recorder = self._recorder(seed, task)
        title = f"{self.folder.resolve().name}, seed {seed}"
        return scenes_of(recorder.tiles, recorder.packets(), recorder.metadata, title)

    def _recorder(self, seed: int, task: int | None) -> ReplayRecorder:
        env = self.world_config.env
        device = choose_device(self.settings.train.device)
        yardsticks = [entrant.source for entrant in self.entrants.values() if entrant.content is None]
        load_player = PlayerLoader(
            self.curriculum, env.seats, device, self.agent_sources, env=env, named_players=yardsticks
        )
        players = {}
        for number, (name, entrant) in enumerate(self.entrants.items()):
            player = load_player(entrant.source, derive_seed(seed, number, 0), entrant.content)
            if isinstance(player, Actor):
                try:
                    player.policy.agent.require_can_play(env)
                except UserError as error:
                    raise UserError(f"{entrant.source}: {error}") from None
            players[name] = player
        return ReplayRecorder(players, self.world_config, self.settings.run.engine, seed, task)

    def _unused_paths(self, stem: str) -> Iterator[Path]:
        """Yield the paths that a replay may take. The later ones have a number, for replays begun in one second."""
        for number in itertools.count(1):
            name = stem if number == 1 else f"{stem}_{number}"
            path = self.output_folder / f"{name}{REPLAY_SUFFIX}"
            if not path.exists():
                yield path


def _counted(packets: Iterator[Any], advance: Callable[[int], None]) -> Iterator[Any]:
    """Pass the packets on, and advance a progress bar for each."""
    for packet in packets:
        advance(1)
        yield packet
