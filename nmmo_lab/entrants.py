"""The players that a folder and some flags name."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from agent_zoo.policy_file import policy_files
from agent_zoo.yardsticks import YARDSTICKS
from nmmo_common.errors import UserError
from nmmo_sim.game import MAX_AGENTS


def entrants(folder: Path, yardsticks: Sequence[str], writing: bool = True) -> dict[str, str]:
    """Each player's name, and what it is loaded from."""
    files = {path.stem: str(path) for path in policy_files(folder)}
    if clashes := files.keys() & set(yardsticks):
        raise UserError(f"{files[min(clashes)]} has the name of a yardstick. Rename it.")
    sources = files | {name: name for name in yardsticks}
    if not sources:
        raise UserError(f"{folder} holds no policy files (*.pt). Copy some from a run, or name a run's folder.")
    if len(sources) > MAX_AGENTS:
        raise UserError(f"{folder} holds {len(files)} policies, and there are {MAX_AGENTS} seats. Move some away.")
    if writing and not os.access(folder, os.W_OK):
        raise UserError(f"The results cannot be written to {folder}. Copy the policies to a folder of yours.")
    return sources


def hash_of(source: str) -> str:
    """The SHA-256 of a policy file. A yardstick has none."""
    if source in YARDSTICKS:
        return ""
    with Path(source).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
