"""A curriculum: some tasks, and the vectors by which a policy knows them."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.embedded_files import read_embedded
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER, encode_structure
from curriculum_generation.task_files import OnProblem, read_python_tasks, read_yaml_tasks, refuse
from curriculum_generation.upstream_tasks import FILE_ENCODER, read_task_file
from nmmo_common.errors import UserError, suggest
from nmmo_sim.games.setups import drawn_task_kinds, with_game_tasks
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Task

LANGUAGE_ENCODER = "lm-1"  # its full name is lm-1/<dtype>/<fingerprint of the weights>/<model>


def _identity(encoder: str) -> list[str]:
    """The same weights are the same encoder, whether they came by name or from a folder."""
    return encoder.split("/")[:3]


@dataclass(frozen=True)
class Curriculum:
    source: str
    tasks: list[Task]
    stored: Mapping[str, np.ndarray] = field(default_factory=dict)  # vectors by encoder

    @property
    def encoder(self) -> str:
        """The encoder that a policy trained on this curriculum has."""
        return next(iter(self.stored), STRUCTURE_ENCODER)

    @property
    def width(self) -> int | None:
        """Of that encoder's vectors, unless they can have any."""
        return self.stored[self.encoder].shape[1] if self.stored else None

    @property
    def drawn(self) -> list[Task]:
        """Without the games' own tasks, which come last."""
        return [task for task in self.tasks if task.shown_as is None]

    def for_games(self, env: EnvSettings) -> "Curriculum":
        """The tasks that its games draw, and their own. A built-in set that has none for teams gains the set `team`."""
        kinds, tasks = drawn_task_kinds(env.setups), self.drawn
        if self.source in BUILTIN_SETS and not any(task.reward_to == "team" for task in tasks):
            tasks += BUILTIN_SETS["team"]()
        kept = [index for index, task in enumerate(tasks) if task.reward_to in kinds]
        stored = {encoder: vectors[kept] for encoder, vectors in self.stored.items() if kept}
        return Curriculum(self.source, with_game_tasks(env.setups, [tasks[index] for index in kept]), stored)

    def vectors(self, encoder: str, width: int) -> np.ndarray:
        """float16 [tasks, width]. A game's own task has the vector that nmmo shows for it, whatever the encoder."""
        drawn, vectors = self.drawn, np.zeros((len(self.tasks), width), np.float16)
        if drawn:
            vectors[: len(drawn)] = self._encoded(drawn, encoder, width)
        for vector, task in zip(vectors[len(drawn) :], self.tasks[len(drawn) :], strict=True):
            shown = (task.shown_as or ())[:width]
            vector[: len(shown)] = shown
        return vectors

    def _encoded(self, tasks: list[Task], encoder: str, width: int) -> np.ndarray:
        if encoder == STRUCTURE_ENCODER:
            return encode_structure(tasks, width)
        for name, vectors in self.stored.items():
            if _identity(name) == _identity(encoder):
                if vectors.shape[1] != width:
                    raise UserError(
                        f"The vectors in {self.source} are {vectors.shape[1]} wide, but task_size is {width}."
                    )
                return vectors
        has = f"those of {', '.join(self.stored)}" if self.stored else "none"
        if encoder == FILE_ENCODER:
            raise UserError(
                f"The policy was trained on the vectors of a task file, and {self.source!r} has {has}. "
                "Pass a task file from the same encoder, with -t to evaluate or -c to train. Upstream's policies "
                "need its files, such as heldout_task_with_embedding.pkl."
            )
        if not encoder.startswith(f"{LANGUAGE_ENCODER}/") or encoder.count("/") < 3:
            raise UserError(f"The task encoder {encoder!r} is unknown to this version. Upgrade nmmo-lab.")
        _, dtype, _, model = encoder.split("/", 3)
        command = ["nmmo-lab", "tasks", "embed", self.source, "--model", model, "--dtype", dtype, "-o", "FILE.npz"]
        raise UserError(
            f"The policy was trained on the vectors of {encoder}, and {self.source!r} has {has}. Add them with "
            f"`{shlex.join(command)}`, and pass that file."
        )


def is_python_source(source: str) -> bool:
    """A Python file, or a dotted module."""
    dotted = "." in source and all(part.isidentifier() for part in source.split(".")) and not Path(source).exists()
    return source.endswith(".py") or (dotted and Path(source).suffix.lower() not in _DATA_SUFFIXES)


_YAML_SUFFIXES = (".yaml", ".yml", ".json")
_DATA_SUFFIXES = (*_YAML_SUFFIXES, ".npz", ".pkl", ".pickle", ".tsv", ".txt")


def _read(source: str, allow_import: Collection[str], on_problem: OnProblem) -> Curriculum:
    path = Path(source).expanduser()
    if is_python_source(source):
        return Curriculum(source, [replace(task, module=source) for task in read_python_tasks(source, on_problem)])
    if not path.is_file():
        raise UserError(f"{source!r} is neither a task set nor a file. {suggest(source, BUILTIN_SETS)}")
    if path.suffix.lower() in _YAML_SUFFIXES:
        return Curriculum(source, read_yaml_tasks(path, allow_import, on_problem))
    if path.suffix.lower() == ".npz":
        return Curriculum(source, *read_embedded(path, allow_import))
    return Curriculum(source, *read_task_file(path))


def load_curriculum(
    source: str | Path, allow_import: Collection[str] = (), on_problem: OnProblem = refuse
) -> Curriculum:
    """A built-in set by its name, or a task file. `allow_import` are the modules that a data file may use."""
    if isinstance(source, str) and source in BUILTIN_SETS:
        return Curriculum(source, list(BUILTIN_SETS[source]()))
    curriculum = _read(str(source), allow_import, on_problem)
    if not any(task.weight for task in curriculum.tasks):
        on_problem(f"{source} has no task with a sampling weight above 0.")
    # Those for teams go last, so that an agent's task has the same number in every game.
    order = sorted(range(len(curriculum.tasks)), key=lambda index: curriculum.tasks[index].reward_to == "team")
    stored = {encoder: vectors[order] for encoder, vectors in curriculum.stored.items()}
    return Curriculum(curriculum.source, [curriculum.tasks[index] for index in order], stored)
