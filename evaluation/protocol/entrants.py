"""The entrants of an evaluation: the policy files of a folder, and the yardsticks that the user names."""

import hashlib
import logging
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agent_zoo.core.players.naming import YARDSTICKS, check_yardstick, yardstick_name
from agent_zoo.core.policies.builtin import is_single_policy, policy_name
from agent_zoo.core.policies.policy_file import policy_files, read_policy_bytes
from evaluation.formats.provenance import abbreviate_names
from nmmo_common.errors import UserError, suggest
from nmmo_sim.game import MAX_AGENTS

log = logging.getLogger(__name__)


class Entrant(NamedTuple):
    """A policy file or a yardstick that is to play.

    A file is read only once. So what plays is what was hashed, even if the file is then replaced or deleted.
    """

    source: str  # the path of a policy file, the name of a built-in yardstick, or the user's own as FILE.py:NAME
    content: bytes | None = None  # of the policy file

    @property
    def hash(self) -> str:
        """The SHA-256 of a policy file, or "" for a yardstick."""
        return "" if self.content is None else hashlib.sha256(self.content).hexdigest()


def entrants(
    folder: Path,
    yardsticks: Sequence[str],
    writing: bool = True,
    seats: int = MAX_AGENTS,
    files: Mapping[str, Path] | None = None,
) -> dict[str, Entrant]:
    """Return the entrants by name, with the policies first and then the yardsticks.

    Args:
        folder: Its `*.pt` files are the policies, and each takes its name from its file. It may be a single policy.
        yardsticks: The built-in yardsticks by name, and the user's own as `FILE.py:NAME` or `MODULE:NAME`.
        writing: Whether results will be written to the folder. If so, a read-only folder is refused.
        seats: The most entrants that there is room for.
        files: Policy files by name, to take the place of the folder's.
    """
    if files is None:
        files = _files_by_name(folder)

    sources = _yardsticks_by_name(yardsticks)
    clashes = files.keys() & sources.keys()
    if clashes:
        raise UserError(f"{files[min(clashes)]} has the name of a yardstick. Rename it.")
    num_players = len(files) + len(sources)
    if num_players == 0:
        raise UserError(f"{folder} holds no policy files (*.pt). Copy some from a run, or name a run's folder.")
    if num_players > seats:
        in_all = f", {num_players} players with the yardsticks" if yardsticks else ""
        raise UserError(f"{folder} holds {len(files)} policies{in_all}, and there are {seats} seats. Move some away.")
    if writing and not is_single_policy(folder) and not os.access(folder, os.W_OK):
        raise UserError(f"The results cannot be written to {folder}. Copy the policies to a folder of yours.")

    for name in dict.fromkeys(yardsticks):
        if yardsticks.count(name) > 1:
            log.warning(
                "The yardstick %s is named %d times, and all but the first are ignored: players get equal shares of "
                "the seats. To give one more, evaluate with --seats.",
                name,
                yardsticks.count(name),
            )

    policies = {name: Entrant(str(path), read_policy_bytes(path)) for name, path in files.items()}
    return policies | {name: Entrant(source) for name, source in sources.items()}


def seated_players(
    seated: Collection[str], folder: Path, files: Mapping[str, Path] | None, yardsticks: Sequence[str]
) -> tuple[dict[str, Path], list[str]]:
    """Return the policy files and the yardsticks that `--seats` names, for `entrants`.

    A built-in yardstick needs no other mention. A folder's other policies sit out, but a player that the user gave
    must have seats.
    """
    given = [*(files or ()), *map(yardstick_name, yardsticks)]
    if files is None:
        files = _files_by_name(folder)

    known = [*files, *map(yardstick_name, yardsticks)]
    for name in seated:
        if name not in known and name not in YARDSTICKS:
            hint = suggest(name, [*known, *YARDSTICKS], f"The players are {', '.join(known)} and the yardsticks.")
            raise UserError(f"--seats names {name}, and there is no such player. {hint}")
    for name in given:
        if name not in seated:
            raise UserError(f"--seats gives {name} no seats. Give it some, or leave that player out.")

    left_out = [name for name in files if name not in seated]
    if left_out:
        log.info("--seats leaves out %s.", abbreviate_names(left_out))
    implied_yardsticks = sorted(name for name in seated if name not in known)
    return {name: path for name, path in files.items() if name in seated}, [*yardsticks, *implied_yardsticks]


def _files_by_name(folder: Path) -> dict[str, Path]:
    return {policy_name(path): path for path in policy_files(folder)}


def _yardsticks_by_name(yardsticks: Sequence[str]) -> dict[str, str]:
    """Return each yardstick's source by its name in the results, which no two may share."""
    sources: dict[str, str] = {}
    for source in yardsticks:
        check_yardstick(source)
        name = yardstick_name(source)
        other = name if name in YARDSTICKS else sources.get(name, source)
        if other != source:
            raise UserError(
                f"{source} and {other} would both be called {name}. Give the class another name in its file, as with "
                f"`{name}2 = {name}`."
            )
        sources[name] = source
    return sources
