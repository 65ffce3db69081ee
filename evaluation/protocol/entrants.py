"""The players that a folder and some yardsticks' names give."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agent_zoo.core.policies.policy_file import policy_files, read_policy_bytes
from nmmo_common.errors import UserError
from nmmo_sim.game import MAX_AGENTS


class Entrant(NamedTuple):
    """A file is read once, so it plays under its own hash even if it is then replaced or deleted."""

    source: str  # a policy file, or a yardstick's name
    content: bytes | None = None

    @property
    def hash(self) -> str:
        """The SHA-256 of a policy file. A yardstick has none."""
        return "" if self.content is None else hashlib.sha256(self.content).hexdigest()


def entrants(
    folder: Path,
    yardsticks: Sequence[str],
    writing: bool = True,
    seats: int = MAX_AGENTS,
    files: Mapping[str, Path] | None = None,
) -> dict[str, Entrant]:
    """By name. `files` take the place of the folder's."""
    files = {path.stem: path for path in policy_files(folder)} if files is None else files
    if clashes := files.keys() & set(yardsticks):
        raise UserError(f"{files[min(clashes)]} has the name of a yardstick. Rename it.")
    if not (count := len({*files, *yardsticks})):
        raise UserError(f"{folder} holds no policy files (*.pt). Copy some from a run, or name a run's folder.")
    if count > seats:
        besides = f", {count} players with the yardsticks" * bool(yardsticks)
        raise UserError(f"{folder} holds {len(files)} policies{besides}, and there are {seats} seats. Move some away.")
    if writing and not os.access(folder, os.W_OK):
        raise UserError(f"The results cannot be written to {folder}. Copy the policies to a folder of yours.")
    policies = {name: Entrant(str(path), read_policy_bytes(path)) for name, path in files.items()}
    return policies | {name: Entrant(name) for name in yardsticks}
