"""Telling training runs, and folders of runs, from folders of policies. A run is known by its metrics file."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_common.files import require_folder
from nmmo_sim.games import DEFAULT_GAME
from reinforcement_learning.runs.run_files import METRICS_FILE, population_folders


def find_runs(folder: Path) -> list[Path]:
    """Return the folder itself if it is a run, and then the runs directly inside it.

    A run of several populations gives the folder of each in its place, since those are laid out like runs.
    """
    metrics_files = [*folder.glob(METRICS_FILE), *sorted(folder.glob(f"*/{METRICS_FILE}"))]
    return [run for file in metrics_files for run in population_folders(file.parent) or [file.parent]]


def runs_to_compare(folders: Sequence[Path]) -> list[Path]:
    """Return each run in `folders` once, or nothing if they are to be taken as one folder of policies.

    A single run counts as a folder of policies, so that all of its checkpoints are played.
    """
    for folder in folders:
        require_folder(folder)
    if len(folders) == 1 and _is_folder_of_policies(folders[0]):
        return []

    runs_by_real_path = {}
    for folder in folders:
        runs = find_runs(folder)
        if not runs and len(folders) > 1:
            raise UserError(f"{folder} is neither a run nor a folder of runs. Give a folder of policies by itself.")
        for run in runs:
            runs_by_real_path[run.resolve()] = run
    return list(runs_by_real_path.values())


def _is_folder_of_policies(folder: Path) -> bool:
    if population_folders(folder):
        return False
    return any(folder.glob("*.pt")) or (folder / METRICS_FILE).exists()


def evaluation_command(runs: Sequence[Path], games: Iterable[object]) -> str:
    """Return the command that scores some runs, for a message to suggest.

    Args:
        runs: The runs' folders. A folder that holds only these runs is named in their place.
        games: The `env.game` of each run. If they all have the same, they are evaluated in it.
    """
    sources: list[Path] = []
    for parent in dict.fromkeys(run.parent for run in runs):
        inside = [run for run in runs if run.parent == parent]
        is_whole = len(inside) > 1 and set(find_runs(parent)) == set(inside) and not _is_folder_of_policies(parent)
        sources += [parent] if is_whole else inside

    game, *other_games = set(games)
    has_own_game = isinstance(game, str) and game != DEFAULT_GAME and not other_games
    flags = ["--game", str(game)] if has_own_game else ["--deal-tasks"]
    # A path that begins with a hyphen would be read as a flag.
    paths = [f"./{source}" if str(source).startswith("-") else str(source) for source in sources]
    return shlex.join(["nmmo-lab", "evaluate", *paths, "pve", *flags])
