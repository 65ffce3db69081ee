"""Telling runs, and folders of runs, from folders of policies."""

from collections.abc import Sequence
from pathlib import Path

from nmmo_common.errors import UserError
from nmmo_common.files import require_folder
from reinforcement_learning.runs.run_files import METRICS_FILE


def find_runs(folder: Path) -> list[Path]:
    """The folder itself if it is a run, and the runs in it."""
    return [path.parent for pattern in ("", "*/") for path in sorted(folder.glob(pattern + METRICS_FILE))]


def runs_to_compare(folders: Sequence[Path]) -> list[Path]:
    """The runs in some folders. There are none if the one folder is to be taken as a folder of policies."""
    for folder in folders:
        require_folder(folder)
    if len(folders) == 1 and (any(folders[0].glob("*.pt")) or (folders[0] / METRICS_FILE).exists()):
        return []
    if len(folders) > 1 and (others := [folder for folder in folders if not find_runs(folder)]):
        raise UserError(f"{others[0]} is neither a run nor a folder of runs. Give a folder of policies by itself.")
    return list({run.resolve(): run for folder in folders for run in find_runs(folder)}.values())
