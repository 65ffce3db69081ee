"""What `nmmo-lab record` does: play episodes with one player in every seat, and write all their steps to a file."""

import itertools
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from agent_zoo.core.players.naming import is_own_player, yardstick_name
from agent_zoo.core.players.own.errors import PlayerFailed
from agent_zoo.core.players.seating import PlayerLoader
from agent_zoo.core.policies.builtin import policy_name
from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.curriculum import load_curriculum
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_common.files import rename_to_free_name, require_folder_for
from nmmo_common.partial_files import is_disk_full, partial_file
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.progress import progress_bar
from nmmo_lab.workflows.imitation import load_player
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.settings import Engine, EnvSettings
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import WorldConfig, derive_seed
from reinforcement_learning.datasets.recorder import Recorder
from reinforcement_learning.datasets.recording_files import Chunk, RecordingHeader, task_fingerprint
from reinforcement_learning.datasets.recording_writer import RecordingWriter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordingOptions:
    """All that a user says about a recording besides its game."""

    policy: str  # a policy file, a yardstick's name, or a player of the user's own
    output: Path | None
    num_episodes: int
    curriculum: str
    seed: int
    engine: Engine
    agent_sources: Sequence[str]  # where the code of the user's own agents is
    allow_import: Sequence[str]


class _Stopped(Exception):
    """A signal has cut an episode short."""


def record(options: RecordingOptions, env: EnvSettings) -> int:
    """Write a recording, and return the exit code. If it ends early, it holds the episodes that were finished."""
    path = _output_path(options)
    curriculum = load_curriculum(options.curriculum, options.allow_import).for_games(env)
    _warn_if_tasks_are_never_drawn(options.curriculum, env)
    load = PlayerLoader(curriculum, env.seats, CPU, options.agent_sources, env=env, named_players=[options.policy])
    player, identity = load_player(options.policy, load, env, derive_seed(options.seed))

    with (
        partial_file(path) as partial,
        closing(make_worlds(WorldConfig(curriculum.tasks, env), 1, options.engine, "serial")) as worlds,
        defer_stop_signals() as signals,
    ):
        recorder = Recorder(worlds, player)
        writer = RecordingWriter(partial)

        def make_header() -> RecordingHeader:
            tasks = [curriculum.tasks[index] for index in recorder.tasks]
            return RecordingHeader(
                player=Path(options.policy).name,
                identity=identity,
                seed=options.seed,
                env=env,
                curriculum=curriculum.source,
                tasks=[(task.name, task_fingerprint(task)) for task in tasks],
                episodes=writer.chunk_sizes,
            )

        error_in_episodes = _write_episodes(writer, recorder, options, signals)
        if not writer.chunk_sizes:  # This leaves no file behind.
            raise error_in_episodes or KeyboardInterrupt
        error_in_header = _finish(writer, make_header)
        path = _give_name(partial, path)

    _report(path, writer.chunk_sizes, recorder.num_forbidden)
    if isinstance(error_in_episodes, PlayerFailed):
        kept = f"{path} holds the {len(writer.chunk_sizes)} of the {options.num_episodes} episodes that were finished."
        raise PlayerFailed(f"{error_in_episodes}\n{kept}") from error_in_episodes.__cause__
    full_disk = error_in_episodes or error_in_header
    if full_disk:
        raise UserError(
            f"{path}: {full_disk.strerror}. It holds {len(writer.chunk_sizes)} of the {options.num_episodes} episodes. "
            "Make room, and record the others with another --seed."
        )
    return 128 + next(iter(signals)) if signals else 0


def _warn_if_tasks_are_never_drawn(source: str, env: EnvSettings) -> None:
    kinds = drawn_task_kinds(env.setups)
    if source in BUILTIN_SETS and source != "team":
        kinds -= {"team"}  # Teams draw from the set `team` instead.
    if source != "training" and not kinds:
        log.warning("The tasks, %s, have no effect here: none is of a kind that %s draws.", source, env.game)


def _output_path(options: RecordingOptions) -> Path:
    """Return the path of the new file, by default named for the player and the seed."""
    name = yardstick_name(options.policy) if is_own_player(options.policy) else policy_name(options.policy)
    path = (options.output or Path(f"{name}_{options.seed}.npz")).expanduser()
    if path.suffix.lower() != ".npz":
        raise UserError(f"The name of a recording ends in .npz, and {path} does not. Choose another -o.")
    if path.exists() or path.is_symlink():
        raise UserError(f"{path} is there already. Remove it, or choose another -o.")
    require_folder_for(path)
    return path


def _write_episodes(
    writer: RecordingWriter, recorder: Recorder, options: RecordingOptions, signals: Collection[int]
) -> OSError | PlayerFailed | None:
    """Play and write episodes until all are done or a signal comes. Return the error of a full disk or the player."""

    def chunks_of(episode: int) -> Iterator[Chunk]:
        for chunk in recorder.episode(derive_seed(options.seed, episode)):
            if signals:
                raise _Stopped
            yield chunk

    try:
        with progress_bar("Recording", options.num_episodes) as advance:
            for episode in range(options.num_episodes):
                writer.add_episode(chunks_of(episode))
                advance(1)
    except _Stopped:
        return None
    except PlayerFailed as error:
        return error
    except OSError as error:
        if not is_disk_full(error):
            raise
        return error
    return None


def _finish(writer: RecordingWriter, make_header: Callable[[], RecordingHeader]) -> OSError | None:
    """End the file. If the disk has no room for that, give up its last episodes until it has, and return the error."""
    full_disk = None
    while True:
        try:
            writer.finish(make_header())
        except OSError as error:
            if not is_disk_full(error) or len(writer.chunk_sizes) == 1:
                raise
            writer.drop_last_episode()
            full_disk = error
        else:
            return full_disk


def _give_name(partial: Path, wanted: Path) -> Path:
    """Give the finished file its name, with a number if another command has taken that name meanwhile."""
    numbered = (wanted.with_stem(f"{wanted.stem}_{number}") for number in itertools.count(2))
    path = rename_to_free_name(partial, itertools.chain([wanted], numbered))
    assert path  # The numbers never run out.
    if path != wanted:
        log.warning("Another command has written %s meanwhile, so this recording is %s.", wanted, path)
    return path


def _report(path: Path, episodes: list[list[int]], num_forbidden: int) -> None:
    if num_forbidden:
        log.warning("%s choices were outside nmmo's masks, and were played as doing nothing.", f"{num_forbidden:,}")
    num_steps = sum(map(sum, episodes))
    num_bytes = path.stat().st_size
    print(
        f"{path}: {len(episodes)} episodes, {num_steps:,} steps, "
        f"{num_bytes / 1e6:,.1f} MB, {num_bytes / num_steps:,.0f} bytes a step"
    )
