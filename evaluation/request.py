"""All that says what an evaluation plays, and where."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluation.settings import Mode, changed_rules, evaluation_env
from nmmo_common.errors import UserError
from nmmo_sim.settings import Engine, EnvSettings, Vectorization
from reinforcement_learning.settings import Device


@dataclass(frozen=True)
class EvaluationRequest:
    folder: Path  # of policies; it also gets the results
    mode: Mode
    episodes: int
    seed: int = 1
    repeats: int = 1
    tasks: str = "heldout"  # a task set or task file
    deal_tasks: bool = False  # instead of drawing them at random
    env: EnvSettings | None = None  # unset, the standard game of the mode
    yardsticks: Sequence[str] = ()
    prefix: str | None = None  # of the result files
    agent_sources: Sequence[str] = ()  # where the user says that agents' code is
    allow_import: Sequence[str] = ()
    engine: Engine = "native"
    vectorization: Vectorization | None = None
    device: Device = "auto"
    worker_timeout: float = 300
    policies: Mapping[str, Path] | None = None  # by name, to play in place of the folder's
    wrong_tasks: bool = False  # the control: each agent is shown another task's vector
    keep_results: bool = False  # a repeat whose results the folder already has is not played again

    def __post_init__(self) -> None:
        if self.prefix and (Path(self.prefix).name != self.prefix or len(self.prefix.encode()) > 200):
            raise UserError(
                f"--save-file-prefix is {self.prefix!r}, and should be the start of a file's name, with no folder."
            )

    @property
    def game(self) -> EnvSettings:
        return self.env or evaluation_env(self.mode)

    @property
    def file_prefix(self) -> str:
        """Another game's files, and a control's, have names of their own, and so never displace the standard ones."""
        changes = changed_rules(self.game.model_dump(), self.mode)
        mark = hashlib.sha256(json.dumps(changes, sort_keys=True).encode()).hexdigest()[:6]
        return (self.prefix or f"eval_{self.mode}" + f"-{mark}" * bool(changes)) + "-wrong-tasks" * self.wrong_tasks
