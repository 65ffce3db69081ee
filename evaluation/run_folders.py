"""Telling training runs, and folders of runs, from folders of policies. A run is known by its metrics file."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_common.files import require_folder
from reinforcement_learning.runs.run_files import METRICS_FILE


def find_runs(folder: Path) -> list[Path]:
    """Return the folder itself if it is a run, and then the runs directly inside it."""
    metrics_files = [*folder.glob(METRICS_FILE), *sorted(folder.glob(f"*/{METRICS_FILE}"))]
    return [file.parent for file in metrics_files]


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
    return any(folder.glob("*.pt")) or (folder / METRICS_FILE).exists()
