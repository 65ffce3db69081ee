"""All that says what an evaluation plays, and where."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from curriculum_generation.builtin import BUILTIN_SETS
from evaluation.protocol.schedule import game_order
from evaluation.settings import OPPONENT, EvaluationMode, changed_env_settings, evaluation_env
from nmmo_common.errors import UserError
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.games.setups import Setup, drawn_task_kinds
from nmmo_sim.settings import Engine, EnvSettings, Vectorization
from reinforcement_learning.settings import Device


@dataclass(frozen=True)
class EvaluationRequest:
    folder: Path  # of policies; it also gets the results
    mode: EvaluationMode
    episodes: int
    seed: int = 1
    repeats: int = 1
    tasks: str | None = None  # a task set or task file; see `task_set`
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
        self._check_task_flags()
        if len(setups := self.game.setups) > 1:
            dealt = game_order([setup.weight for setup in setups], min(self.episodes, 100_000))
            if left_out := [setup.game.name for index, setup in enumerate(setups) if index not in dealt]:
                raise UserError(
                    f"In {self.episodes} episodes of this mix, none would go to {left_out[0]}. "
                    "Play more episodes, with -n or train.eval_episodes, or raise its weight."
                )
        if self.mode == "pve" and (alone := [s.game.name for s in setups if s.game.goal and s.num_teams < 2]):
            raise UserError(f"{alone[0]} has one team here, which leaves none for {OPPONENT}. Raise env.num_agents.")

    def _check_task_flags(self) -> None:
        setups, name = self.game.setups, self.game.game
        kinds = drawn_task_kinds(setups)
        given = {"-t": self.tasks is not None, "--deal-tasks": self.deal_tasks, "--wrong-tasks": self.wrong_tasks}
        for flag in (flag for flag, is_given in given.items() if is_given):
            if not kinds:
                raise UserError(f"{flag} is for games that draw tasks, and {name} is played to win. Leave it out.")
            if flag != "-t" and len(setups) > 1:
                raise UserError(f"{flag} is for one game that draws tasks, and {name} is a mix. Play that game alone.")
        if kinds == {"team"} and self.task_set in BUILTIN_SETS and self.task_set != "team":
            raise UserError(f"The set {self.tasks} has no tasks for teams, which {name} draws. Leave out -t.")

    @property
    def task_set(self) -> str:
        return self.tasks or ("team" if drawn_task_kinds(self.game.setups) == {"team"} else "heldout")

    @property
    def game(self) -> EnvSettings:
        return self.env or evaluation_env(self.mode)

    def _prefix(self, game: str = "") -> str:
        """Another game's files, and a control's, have names of their own, and so never displace the standard ones."""
        changes = changed_env_settings(self.game.model_dump(), self.mode)
        mark = hashlib.sha256(json.dumps(changes, sort_keys=True).encode()).hexdigest()[:6]
        start = self.prefix + game if self.prefix else f"eval_{self.mode}{game}" + f"-{mark}" * bool(changes)
        return start + "-wrong-tasks" * self.wrong_tasks

    @property
    def file_prefix(self) -> str:
        return self._prefix()

    def prefix_of(self, setup: Setup) -> str:
        """Each game of a mix has files of its own."""
        is_named = len(self.game.setups) > 1 or (not self.prefix and setup.game.name != DEFAULT_GAME)
        return self._prefix(f"-{setup.game.name.replace(':', '_')}" * is_named)

    def results_path(self, setup: Setup, seed: int) -> Path:
        return self.folder / f"{self.prefix_of(setup)}_{seed}.json"

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.repeats)

    @property
    def result_files(self) -> list[Path]:
        return [self.results_path(setup, seed) for setup in self.game.setups for seed in self.seeds]
