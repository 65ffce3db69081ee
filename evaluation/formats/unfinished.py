"""The hidden file that holds what an evaluation has done so far, so that the same command can continue it."""

import hashlib
import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch

from agent_zoo.core.policies.policy_file import DamagedFile, load_versioned, save_versioned
from evaluation.formats.life_records import upgrade_legacy_lives
from nmmo_common.errors import UserError

log = logging.getLogger(__name__)

FORMAT = "nmmo-lab unfinished evaluation"
VERSION = 3


@dataclass
class Unfinished:
    """How far an evaluation has come.

    Attributes:
        path: The file in which it is saved.
        seeds_done: The repeats whose result files have been written.
        matches_done: The lives of each finished match of the next repeat, as `lives_as_tensor` gives them.
        match: The state of the match after those, if it has begun.
    """

    path: Path
    seeds_done: list[int] = field(default_factory=list)
    matches_done: list[torch.Tensor] = field(default_factory=list)
    match: dict[str, Any] | None = None

    @classmethod
    def open(cls, folder: Path, prefix: str, identity: Any, legacy_identity: Any = None) -> Self:
        """Load what an evaluation has saved, or return an empty record if it has saved nothing that can be read.

        Args:
            folder: The folder of its results.
            prefix: The prefix of its files.
            identity: All that it plays, as JSON can hold it. Evaluations that differ in this have files of their own.
            legacy_identity: The identity that release 0.1 gave it, if that release could play it.
        """
        path = _path_of(folder, prefix, identity)
        legacy_path = _path_of(folder, prefix, legacy_identity)
        if legacy_identity and legacy_path.exists() and not path.exists():
            log.warning("%s does not record its goals, so it cannot be checked that they are the same.", legacy_path)
            legacy_path.rename(path)
        if not path.exists():
            return cls(path)

        try:
            saved = load_versioned(path, FORMAT, VERSION)
        except DamagedFile:
            log.warning("%s is damaged, so the evaluation starts again.", path)
            return cls(path)
        log.info("Continuing the interrupted evaluation.")
        unfinished = cls(path, saved["seeds_done"], saved["matches_done"], saved["match"])
        if saved["version"] < 3:
            log.warning("Its lives so far have no killer, and an earlier definition of the cause of death.")
            unfinished._upgrade_legacy_lives()
        return unfinished

    def _upgrade_legacy_lives(self) -> None:
        self.matches_done = [upgrade_legacy_lives(lives) for lives in self.matches_done]
        if self.match:
            self.match["finished"] = upgrade_legacy_lives(self.match["finished"])
            self.match["under_way"] = upgrade_legacy_lives(self.match["under_way"])

    def mark_done(self, seed: int) -> None:
        """Record that a repeat's result files have been written, and forget its matches."""
        self.seeds_done.append(seed)
        self.matches_done = []
        self.match = None

    def save(self) -> None:
        """Write the file. If that fails, the last save stays as it was."""
        content = {"seeds_done": self.seeds_done, "matches_done": self.matches_done, "match": self.match}
        try:
            save_versioned(self.path, FORMAT, VERSION, content)
        except OSError as error:
            raise UserError(
                f"The evaluation cannot be saved in {self.path.parent}: {error.strerror or error}. Earlier results "
                "and its last save are kept. Make room, and the same command continues."
            ) from None


def _path_of(folder: Path, prefix: str, identity: Any) -> Path:
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
    return folder / f".{prefix}.{digest[:12]}.unfinished"
