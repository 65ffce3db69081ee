"""What `nmmo-lab record` does."""

import argparse
import logging
import zipfile
from contextlib import closing
from pathlib import Path

from agent_zoo.core.players.seating import PlayerLoader
from curriculum_generation.curriculum import load_curriculum
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_common.signals import defer_stop_signals
from nmmo_lab.progress import progress_bar
from nmmo_lab.workflows.imitation import load_player
from nmmo_sim.settings import EnvSettings
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import WorldConfig, derive_seed
from reinforcement_learning.datasets.recorder import Recorder
from reinforcement_learning.datasets.recording_files import RecordingHeader, task_fingerprint, write_chunk, write_header

log = logging.getLogger(__name__)


def _output(options: argparse.Namespace) -> Path:
    path = (options.output or Path(f"{Path(options.policy).stem}_{options.seed}.npz")).expanduser()
    if path.suffix.lower() != ".npz":
        raise UserError(f"The name of a recording ends in .npz, and {path} does not. Choose another -o.")
    if path.exists():
        raise UserError(f"{path} is there already. Remove it, or choose another -o.")
    return path


def record(options: argparse.Namespace, env: EnvSettings) -> int:
    """Returns the exit code. After a signal, the file holds the episodes that were whole."""
    path, seed = _output(options), options.seed
    curriculum = load_curriculum(options.curriculum, options.allow_import).for_games(env)
    load = PlayerLoader(curriculum, env.seats, CPU, options.agent)
    player, identity = load_player(options.policy, load, env, derive_seed(seed))
    episodes: list[list[int]] = []
    with (
        atomic_write(path) as file,
        closing(make_worlds(WorldConfig(curriculum.tasks, env), 1, options.engine, "serial")) as worlds,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        defer_stop_signals() as signals,
        progress_bar("Recording", options.num_episode) as advance,
    ):
        recorder = Recorder(worlds, player)
        while len(episodes) < options.num_episode and not signals:
            steps: list[int] = []
            for chunk in recorder.episode(derive_seed(seed, len(episodes))):
                if signals:
                    break
                write_chunk(archive, len(episodes), len(steps), chunk)
                steps.append(sum(len(played.actions) for played in chunk.played))
            else:
                episodes.append(steps)
                advance(1)
        if not episodes:
            raise KeyboardInterrupt
        tasks = [(task.name, task_fingerprint(task)) for task in map(curriculum.tasks.__getitem__, recorder.tasks)]
        facts = {"player": Path(options.policy).name, "identity": identity, "curriculum": curriculum.source}
        write_header(archive, RecordingHeader(**facts, seed=seed, env=env, tasks=tasks, episodes=episodes))

    if recorder.forbidden:
        log.warning(
            "%s choices were outside nmmo's masks, and were played as doing nothing.", f"{recorder.forbidden:,}"
        )
    total, size = sum(map(sum, episodes)), path.stat().st_size
    print(f"{path}: {len(episodes)} episodes, {total:,} steps, {size / 1e6:,.1f} MB, {size / total:,.0f} bytes a step")
    return 128 + next(iter(signals)) if signals else 0
