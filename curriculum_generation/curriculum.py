"""A curriculum: some tasks, and the vectors by which a policy knows them."""

import logging
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.embedded_files import read_embedded
from curriculum_generation.own_vectors import OWN_VECTORS, stack_own_vectors
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER, encode_structure
from curriculum_generation.task_files import OnProblem, read_python_tasks, read_yaml_tasks, refuse
from curriculum_generation.upstream_tasks import FILE_ENCODER, read_pickled_tasks
from nmmo_common.errors import UserError, suggest
from nmmo_sim.games.setups import drawn_task_kinds, with_game_tasks
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Task

log = logging.getLogger(__name__)

LANGUAGE_ENCODER = "lm-1"  # Its full name is lm-1/<dtype>/<fingerprint of the weights>/<model>.

_YAML_SUFFIXES = (".yaml", ".yml", ".json")
_DATA_SUFFIXES = (*_YAML_SUFFIXES, ".npz", ".pkl", ".pickle", ".tsv", ".txt")


def _is_same_encoder(first: str, second: str) -> bool:
    """Compare encoders but for the model's name: the same weights may come from the hub or from a folder."""
    return first.split("/")[:3] == second.split("/")[:3]


@dataclass(frozen=True)
class Curriculum:
    """Some tasks, and the vectors by which a policy knows them.

    Attributes:
        source: The built-in set, the file or the module that the tasks came from.
        tasks: The tasks for agents, then those for teams, and then any that are a game's own.
        stored: The vectors that came with the tasks, [tasks, width], by encoder. They do not cover a game's own tasks.
    """

    source: str
    tasks: list[Task]
    stored: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def encoder(self) -> str:
        """The encoder of a policy that is trained on this curriculum: the first stored one, or else structure-1."""
        return next(iter(self.stored), STRUCTURE_ENCODER)

    @property
    def width(self) -> int | None:
        """The width of that encoder's vectors, or None if they can have any."""
        return self.stored[self.encoder].shape[1] if self.stored else None

    @property
    def drawn(self) -> list[Task]:
        """The tasks that can be drawn, which are all but the games' own."""
        return [task for task in self.tasks if not task.is_game_task]

    def for_games(self, env: EnvSettings) -> "Curriculum":
        """Return the curriculum as some games play it: the tasks of the kinds that they draw, and then their own.

        The two kinds are tasks for agents and for teams. A game's own task is the goal that it gives everybody.
        A built-in set that has no tasks for teams gains the set `team`.
        """
        tasks = self.drawn
        if self.source in BUILTIN_SETS and not any(task.reward_to == "team" for task in tasks):
            tasks += BUILTIN_SETS["team"]()
        kinds = drawn_task_kinds(env.setups)
        kept = [index for index, task in enumerate(tasks) if task.reward_to in kinds]
        stored = {encoder: vectors[kept] for encoder, vectors in self.stored.items()} if kept else {}
        return Curriculum(self.source, with_game_tasks(env.setups, [tasks[index] for index in kept]), stored)

    def vectors(self, encoder: str, width: int) -> np.ndarray:
        """Return each task's vector from an encoder, as float16 [tasks, width].

        A game's own task has the vector that nmmo shows for it, whatever the encoder.
        """
        vectors = np.zeros((len(self.tasks), width), np.float16)
        drawn = self.drawn
        if drawn and encoder == STRUCTURE_ENCODER:
            vectors[: len(drawn)] = encode_structure(drawn, width)
        elif drawn:
            vectors[: len(drawn)] = self._stored_vectors(encoder, width)
        for index in range(len(drawn), len(self.tasks)):
            shown = (self.tasks[index].shown_as or ())[:width]
            vectors[index, : len(shown)] = shown
        return vectors

    def warn_of_unused_inputs(self, encoder: str) -> None:
        """Warn if the tasks came with vectors or descriptions that a policy with this encoder is not shown."""
        if encoder != STRUCTURE_ENCODER:
            return
        if self.stored:
            log.warning("The policy keeps to the built-in encoder, so it is not shown the vectors in %s.", self.source)
        elif any(task.description for task in self.tasks):
            command = shlex.join(["nmmo-lab", "tasks", "embed", self.source])
            log.warning(
                "The policy is not shown the tasks' descriptions. For that, train on the file of `%s`.", command
            )

    def _stored_vectors(self, encoder: str, width: int) -> np.ndarray:
        for name, vectors in self.stored.items():
            if not _is_same_encoder(name, encoder):
                continue
            if vectors.shape[1] != width:
                raise UserError(f"The vectors in {self.source} are {vectors.shape[1]} wide, but task_size is {width}.")
            return vectors
        raise self._missing_vectors_error(encoder)

    def _missing_vectors_error(self, encoder: str) -> UserError:
        """Return an error that says how to get the vectors of an encoder that this curriculum lacks."""
        has = f"those of {', '.join(self.stored)}" if self.stored else "none"
        if encoder == FILE_ENCODER:
            return UserError(
                f"The policy was trained on the vectors of a task file, and {self.source!r} has {has}. "
                "Pass a task file from the same encoder, with -t to evaluate or -c to train. Upstream's policies "
                "need its files, such as heldout_task_with_embedding.pkl."
            )
        if encoder == OWN_VECTORS:
            return UserError(
                f"The policy was trained on tasks with their own vectors, and {self.source!r} has {has}. Pass a task "
                "file in which each task has a `vector` of the same kind, with -t to evaluate or -c to train."
            )
        if not encoder.startswith(f"{LANGUAGE_ENCODER}/") or encoder.count("/") < 3:
            return UserError(f"The task encoder {encoder!r} is unknown to this version. Upgrade nmmo-lab.")
        _, dtype, _, model = encoder.split("/", 3)
        command = ["nmmo-lab", "tasks", "embed", self.source, "--model", model, "--dtype", dtype, "-o", "FILE.npz"]
        return UserError(
            f"The policy was trained on the vectors of {encoder}, and {self.source!r} has {has}. Add them with "
            f"`{shlex.join(command)}`, and pass that file."
        )


def is_python_source(source: str) -> bool:
    """Return whether a source of tasks is code: a Python file, or a dotted name that can only be a module's."""
    if source.endswith(".py"):
        return True
    is_dotted_name = "." in source and all(part.isidentifier() for part in source.split("."))
    path = Path(source)
    return is_dotted_name and not path.exists() and path.suffix.lower() not in _DATA_SUFFIXES


def _read_source(source: str, allow_import: Collection[str], on_problem: OnProblem) -> Curriculum:
    """Read a module or a file, in the format that its suffix names. Any unknown suffix is taken for a pickle."""
    path = Path(source).expanduser()
    if is_python_source(source):
        tasks = [replace(task, module=source) for task in read_python_tasks(source, on_problem)]
        return Curriculum(source, tasks, stack_own_vectors(source, tasks))
    if not path.is_file():
        raise UserError(f"{source!r} is neither a task set nor a file. {suggest(source, BUILTIN_SETS)}")
    suffix = path.suffix.lower()
    if suffix in _YAML_SUFFIXES:
        tasks = read_yaml_tasks(path, allow_import, on_problem)
        return Curriculum(source, tasks, stack_own_vectors(source, tasks))
    tasks, vectors = read_embedded(path, allow_import) if suffix == ".npz" else read_pickled_tasks(path)
    return Curriculum(source, tasks, vectors)


def load_curriculum(
    source: str | Path, allow_import: Collection[str] = (), on_problem: OnProblem = refuse
) -> Curriculum:
    """Return a built-in set of tasks, or the tasks of a file or a module.

    Args:
        source: The name of a built-in set; a YAML, Python, .npz or pickle file; or a dotted module.
        allow_import: The files and modules whose code a data file may name.
        on_problem: A function that is told of each bad entry, which is then left out. By default the first is raised.
    """
    if isinstance(source, str) and source in BUILTIN_SETS:
        return Curriculum(source, list(BUILTIN_SETS[source]()))
    curriculum = _read_source(str(source), allow_import, on_problem)
    tasks = curriculum.tasks
    if not any(task.weight for task in tasks):
        on_problem(f"{source} has no task with a sampling weight above 0.")

    # The tasks for teams go last, so that an agent's task has the same index in every game.
    order = sorted(range(len(tasks)), key=lambda index: tasks[index].reward_to == "team")
    tasks = [tasks[index] for index in order]
    stored = {encoder: vectors[order] for encoder, vectors in curriculum.stored.items()}
    if OWN_VECTORS in stored:  # Whatever the file's format, each task has the very vector that a policy is shown.
        tasks = [replace(task, vector=vector) for task, vector in zip(tasks, stored[OWN_VECTORS], strict=True)]
    return Curriculum(curriculum.source, tasks, stored)
