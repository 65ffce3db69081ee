"""The request for an evaluation: what it plays, and what its result files are called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from curriculum_generation.builtin import BUILTIN_SETS
from evaluation.protocol.schedule import game_order
from evaluation.protocol.seats import Seats, check_seats, mark_of_seats
from evaluation.settings import OPPONENT, EvaluationMode, evaluation_env, mark_of_changes
from nmmo_common.errors import UserError
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.games.setups import Setup, drawn_task_kinds
from nmmo_sim.settings import Engine, EnvSettings, Vectorization
from reinforcement_learning.settings import Device

_MAX_PREFIX_BYTES = 200  # Most file systems allow 255 for a whole name.
_MAX_EPISODES_CHECKED = 100_000  # A game of a mix must come up within this many episodes.


@dataclass(frozen=True)
class EvaluationRequest:
    """All that says what an evaluation plays and where its results go. A request that makes no sense is refused.

    The Python API names a results folder after a hash of the request's `repr`. So if a field is added, renamed or
    moved, an interrupted call no longer finds its folder.

    Attributes:
        folder: The folder of policy files, which also gets the results.
        mode: In "pvp" the players share the seats. In "pve" each has a match to itself.
        episodes: The number of episodes in a match.
        seed: The seed of the first repeat. Later repeats count on from it.
        repeats: The number of repeats, each of which has its own result files.
        tasks: The name of a task set, or a task file. `task_set` gives the default.
        deal_tasks: Whether to deal the tasks by their weights in the score, instead of drawing them at random.
        env: The game. None is the standard game of the mode.
        yardsticks: The names of scripted players that take part beside the policies.
        prefix: How the names of the result files start. None is `eval_<mode>`.
        agent_sources: Where the user says that the code of agents is.
        allow_import: The modules that the user allows a task file to import.
        engine: The engine that plays.
        vectorization: Where the worlds run. None chooses for the engine and the device.
        device: Where the networks run.
        worker_timeout: The seconds to wait for a worker before it counts as failed.
        policies: Policy files by name, to play in place of those in the folder.
        wrong_tasks: Whether to play the control in which each agent is shown the vector of another task.
        keep_results: Whether to skip a repeat whose results the folder already has.
        jobs: How many processes play. None is one for each core. It changes no result, and so is not in the `repr`.
        seats: In PvP, how many seats each player gets, by name. None shares them equally. It is not in the `repr`
            either, so that the calls without it keep their folders.
    """

    folder: Path
    mode: EvaluationMode
    episodes: int
    seed: int = 1
    repeats: int = 1
    tasks: str | None = None
    deal_tasks: bool = False
    env: EnvSettings | None = None
    yardsticks: Sequence[str] = ()
    prefix: str | None = None
    agent_sources: Sequence[str] = ()
    allow_import: Sequence[str] = ()
    engine: Engine = "native"
    vectorization: Vectorization | None = None
    device: Device = "auto"
    worker_timeout: float = 300
    policies: Mapping[str, Path] | None = None
    wrong_tasks: bool = False
    keep_results: bool = False
    jobs: int | None = field(default=None, repr=False)
    seats: Seats | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._check_prefix()
        if self.seats is not None:
            check_seats(self.seats, self.mode, self.game)
        self._check_task_flags()
        self._check_every_game_is_played()
        self._check_opponent_has_a_team()

    @property
    def game(self) -> EnvSettings:
        """The `env` settings that are played."""
        return self.env or evaluation_env(self.mode)

    @property
    def task_set(self) -> str:
        """The task set or task file that is played: by default the held-out tasks, or the team tasks for teams."""
        if self.tasks:
            return self.tasks
        return "team" if drawn_task_kinds(self.game.setups) == {"team"} else "heldout"

    @property
    def seeds(self) -> range:
        """The seed of each repeat."""
        return range(self.seed, self.seed + self.repeats)

    @property
    def result_files(self) -> list[Path]:
        """The JSON file of each game and repeat."""
        return [self.results_path(setup, seed) for setup in self.game.setups for seed in self.seeds]

    def results_path(self, setup: Setup, seed: int) -> Path:
        """Return the JSON file of one game and repeat."""
        return self.folder / f"{self.prefix_of(setup)}_{seed}.json"

    @property
    def file_prefix(self) -> str:
        """The prefix of a file that belongs to the whole evaluation, and not to one of its games."""
        return self._prefix(game_part="")

    def prefix_of(self, setup: Setup) -> str:
        """Return the prefix of one game's result files. Each game of a mix has files of its own."""
        is_mix = len(self.game.setups) > 1
        if not is_mix and (self.prefix or setup.game.name == DEFAULT_GAME):
            return self.file_prefix
        return self._prefix(game_part="-" + setup.game.name.replace(":", "_"))

    def _prefix(self, game_part: str) -> str:
        """Return a prefix that marks a changed game, a seating and a control, which must not displace other results."""
        prefix = (self.prefix or f"eval_{self.mode}") + game_part
        if not self.prefix:
            prefix += mark_of_changes(self.game.model_dump(), self.mode)
        if self.seats and not self.prefix:
            prefix += mark_of_seats(self.seats)
        if self.wrong_tasks:
            prefix += "-wrong-tasks"
        return prefix

    def _check_prefix(self) -> None:
        if not self.prefix:
            return
        has_folder = Path(self.prefix).name != self.prefix
        if has_folder or len(self.prefix.encode()) > _MAX_PREFIX_BYTES:
            raise UserError(
                f"--save-file-prefix is {self.prefix!r}, and should be the start of a file's name, with no folder."
            )

    def _check_task_flags(self) -> None:
        setups = self.game.setups
        name = self.game.game
        task_kinds = drawn_task_kinds(setups)
        flags = {"-t": self.tasks is not None, "--deal-tasks": self.deal_tasks, "--wrong-tasks": self.wrong_tasks}
        for flag, is_given in flags.items():
            if not is_given:
                continue
            if not task_kinds:
                raise UserError(f"{flag} is for games that draw tasks, and {name} is played to win. Leave it out.")
            if flag != "-t" and len(setups) > 1:
                raise UserError(f"{flag} is for one game that draws tasks, and {name} is a mix. Play that game alone.")
        if task_kinds == {"team"} and self.task_set in BUILTIN_SETS and self.task_set != "team":
            raise UserError(f"The set {self.tasks} has no tasks for teams, which {name} draws. Leave out -t.")

    def _check_every_game_is_played(self) -> None:
        setups = self.game.setups
        if len(setups) == 1:
            return
        played = game_order([setup.weight for setup in setups], min(self.episodes, _MAX_EPISODES_CHECKED))
        for index, setup in enumerate(setups):
            if index not in played:
                raise UserError(
                    f"In {self.episodes} episodes of this mix, none would go to {setup.game.name}. "
                    "Play more episodes, with -n or train.eval_episodes, or raise its weight."
                )

    def _check_opponent_has_a_team(self) -> None:
        if self.mode != "pve":
            return
        for setup in self.game.setups:
            if setup.game.goal and setup.num_teams < 2:
                raise UserError(
                    f"{setup.game.name} has one team here, which leaves none for {OPPONENT}. Raise env.num_agents."
                )
