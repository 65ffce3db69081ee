"""What an evaluation has done so far, kept so that the same command continues it."""

import hashlib
import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agent_zoo.core.policies.policy_file import DamagedFile, load_versioned, save_versioned
from evaluation.formats.life_records import upgraded
from nmmo_common.errors import UserError

log = logging.getLogger(__name__)

FORMAT, VERSION = "nmmo-lab unfinished evaluation", 3


@dataclass
class Unfinished:
    path: Path
    seeds_done: list[int] = field(default_factory=list)
    matches_done: list[Any] = field(default_factory=list)  # of the next seed: their lives, as bytes
    match: dict[str, Any] | None = None  # the state of the one after those

    @classmethod
    def of(cls, folder: Path, prefix: str, identity: Any, older: Any = None) -> "Unfinished":
        """Evaluations that differ in `identity` have files of their own. `older` is its identity in release 0.1."""
        path, old_path = (
            folder / f".{prefix}.{hashlib.sha256(json.dumps(own).encode()).hexdigest()[:12]}.unfinished"
            for own in (identity, older)
        )
        if older and old_path.exists() and not path.exists():
            log.warning("%s does not record its goals, so it cannot be checked that they are the same.", old_path)
            old_path.rename(path)
        if not path.exists():
            return cls(path)
        try:
            saved = load_versioned(path, FORMAT, VERSION)
        except DamagedFile:
            log.warning("%s is damaged, so the evaluation starts again.", path)
            return cls(path)
        log.info("Continuing the interrupted evaluation.")
        if saved["version"] < 3:
            log.warning("Its lives so far have no killer, and an earlier definition of the cause of death.")
            saved["matches_done"] = [*map(upgraded, saved["matches_done"])]
            for key in ("finished", "under_way") if saved["match"] else ():
                saved["match"][key] = upgraded(saved["match"][key])
        return cls(path, saved["seeds_done"], saved["matches_done"], saved["match"])

    def save(self) -> None:
        content = {key: value for key, value in vars(self).items() if key != "path"}
        try:
            save_versioned(self.path, FORMAT, VERSION, content)
        except OSError as error:
            raise UserError(
                f"The evaluation cannot be saved in {self.path.parent}: {error.strerror or error}. Earlier results "
                "and its last save are kept. Make room, and the same command continues."
            ) from None
