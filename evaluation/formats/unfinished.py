"""The hidden file that holds what an evaluation has done so far, so that the same command can continue it."""

import hashlib
import itertools
import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch

from agent_zoo.core.policies.policy_file import DamagedFile, load_versioned, save_versioned
from evaluation.formats.life_records import upgrade_legacy_lives
from evaluation.protocol.shards import Shard
from evaluation.request import EvaluationRequest
from nmmo_common.errors import UserError

log = logging.getLogger(__name__)

FORMAT = "nmmo-lab unfinished evaluation"
VERSION = 4


@dataclass
class Unfinished:
    """How far an evaluation has come.

    Attributes:
        path: The file in which it is saved.
        seeds_done: The repeats whose result files have been written.
        lives: The lives of each finished shard of the other repeats, as `lives_as_tensor` gives them.
        states: The state of each shard that is under way.
    """

    path: Path
    seeds_done: list[int] = field(default_factory=list)
    lives: dict[Shard, torch.Tensor] = field(default_factory=dict)
    states: dict[Shard, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def open(cls, request: EvaluationRequest, identity: Any, legacy_identity: Any = None) -> Self:
        """Load what an evaluation has saved, or return an empty record if it has saved nothing that can be read.

        Args:
            request: It gives the folder, and the prefix of the file's name.
            identity: All that it plays, as JSON can hold it. Evaluations that differ in this have files of their own.
            legacy_identity: The identity that release 0.1 gave it, if that release could play it.
        """
        path = _path_of(request, identity)
        legacy_path = _path_of(request, legacy_identity)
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
        if saved["version"] < 3:
            log.warning("Its lives so far have no killer, and an earlier definition of the cause of death.")
            saved = _upgrade_version_2(saved)
        if saved["version"] < 4:
            saved = _upgrade_version_3(saved, request)

        lives = {Shard(*shard): of_shard for shard, of_shard in saved["lives"]}
        states = {Shard(*shard): state for shard, state in saved["states"]}
        return cls(path, saved["seeds_done"], lives, states)

    @property
    def is_empty(self) -> bool:
        return not (self.seeds_done or self.lives or self.states)

    def mark_done(self, seed: int) -> None:
        """Record that a repeat's result files have been written, and forget its shards."""
        self.seeds_done.append(seed)
        self.lives = {shard: lives for shard, lives in self.lives.items() if shard.seed != seed}
        self.states = {shard: state for shard, state in self.states.items() if shard.seed != seed}

    def save(self) -> None:
        """Write the file. If that fails, the last save stays as it was."""
        content = {
            "seeds_done": self.seeds_done,
            "lives": [(tuple(shard), lives) for shard, lives in self.lives.items()],
            "states": [(tuple(shard), state) for shard, state in self.states.items()],
        }
        try:
            save_versioned(self.path, FORMAT, VERSION, content)
        except OSError as error:
            raise UserError(
                f"The evaluation cannot be saved in {self.path.parent}: {error.strerror or error}. Earlier results "
                "and its last save are kept. Make room, and the same command continues."
            ) from None


def _path_of(request: EvaluationRequest, identity: Any) -> Path:
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
    return request.folder / f".{request.file_prefix}.{digest[:12]}.unfinished"


def _upgrade_version_2(saved: dict[str, Any]) -> dict[str, Any]:
    """Return a file of version 1 or 2 with its lives in the records of later versions."""
    match = saved["match"]
    if match:
        match = match | {part: upgrade_legacy_lives(match[part]) for part in ("finished", "under_way")}
    return saved | {"matches_done": [upgrade_legacy_lives(lives) for lives in saved["matches_done"]], "match": match}


def _upgrade_version_3(saved: dict[str, Any], request: EvaluationRequest) -> dict[str, Any]:
    """Return a file of version 3 as version 4 has it.

    Version 3 played one whole match at a time. It held those of the first repeat that was not done: some finished
    ones, and then perhaps one that was under way.
    """
    seed = next(seed for seed in itertools.count(request.seed) if seed not in saved["seeds_done"])
    whole_matches = (Shard(seed, match, 0, request.episodes) for match in itertools.count())
    lives = [(next(whole_matches), of_match) for of_match in saved["matches_done"]]
    states = [(next(whole_matches), saved["match"])] if saved["match"] else []
    return saved | {"lives": lives, "states": states}
