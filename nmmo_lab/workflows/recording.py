"""What `nmmo-lab record` does: play episodes with one player in every seat, and write all their steps to a file."""

import logging
import zipfile
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.progress import progress_bar
from nmmo_lab.workflows.imitation import load_player
from nmmo_sim.settings import Engine, EnvSettings
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import WorldConfig, derive_seed
from reinforcement_learning.datasets.recorder import Recorder
from reinforcement_learning.datasets.recording_files import RecordingHeader, task_fingerprint, write_chunk, write_header

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordingOptions:
    """All that a user says about a recording besides its game."""

    policy: str  # a policy file, or a yardstick's name
    output: Path | None
    num_episodes: int
    curriculum: str
    seed: int
    engine: Engine
    agent_sources: Sequence[str]  # where the code of the user's own agents is
    allow_import: Sequence[str]


def record(options: RecordingOptions, env: EnvSettings) -> int:
    """Write a recording, and return the exit code. After a signal, the file holds the episodes that were whole."""
    path = _output_path(options)
    curriculum = load_curriculum(options.curriculum, options.allow_import).for_games(env)
    load = PlayerLoader(curriculum, env.seats, CPU, options.agent_sources)
    player, identity = load_player(options.policy, load, env, derive_seed(options.seed))

    episodes: list[list[int]] = []  # the number of steps in each chunk of each whole episode
    with (
        atomic_write(path) as file,
        closing(make_worlds(WorldConfig(curriculum.tasks, env), 1, options.engine, "serial")) as worlds,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        defer_stop_signals() as signals,
        progress_bar("Recording", options.num_episodes) as advance,
    ):
        recorder = Recorder(worlds, player)
        while len(episodes) < options.num_episodes and not signals:
            number = len(episodes)
            chunk_sizes = _write_episode(archive, recorder, number, derive_seed(options.seed, number), signals)
            if chunk_sizes is not None:
                episodes.append(chunk_sizes)
                advance(1)
        if not episodes:  # This leaves no file behind.
            raise KeyboardInterrupt

        tasks = [curriculum.tasks[index] for index in recorder.tasks]
        header = RecordingHeader(
            player=Path(options.policy).name,
            identity=identity,
            seed=options.seed,
            env=env,
            curriculum=curriculum.source,
            tasks=[(task.name, task_fingerprint(task)) for task in tasks],
            episodes=episodes,
        )
        write_header(archive, header)

    _report(path, episodes, recorder.num_forbidden)
    return 128 + next(iter(signals)) if signals else 0


def _output_path(options: RecordingOptions) -> Path:
    """Return the path of the new file, by default named for the player and the seed."""
    path = (options.output or Path(f"{Path(options.policy).stem}_{options.seed}.npz")).expanduser()
    if path.suffix.lower() != ".npz":
        raise UserError(f"The name of a recording ends in .npz, and {path} does not. Choose another -o.")
    if path.exists():
        raise UserError(f"{path} is there already. Remove it, or choose another -o.")
    return path


def _write_episode(
    archive: zipfile.ZipFile, recorder: Recorder, number: int, seed: int, signals: Collection[int]
) -> list[int] | None:
    """Play and write one episode. Return the number of steps in each chunk, or None if a signal cut it short."""
    chunk_sizes: list[int] = []
    for chunk in recorder.episode(seed):
        if signals:
            return None
        write_chunk(archive, number, len(chunk_sizes), chunk)
        chunk_sizes.append(chunk.num_steps)
    return chunk_sizes


def _report(path: Path, episodes: list[list[int]], num_forbidden: int) -> None:
    if num_forbidden:
        log.warning("%s choices were outside nmmo's masks, and were played as doing nothing.", f"{num_forbidden:,}")
    num_steps = sum(map(sum, episodes))
    num_bytes = path.stat().st_size
    print(
        f"{path}: {len(episodes)} episodes, {num_steps:,} steps, "
        f"{num_bytes / 1e6:,.1f} MB, {num_bytes / num_steps:,.0f} bytes a step"
    )
