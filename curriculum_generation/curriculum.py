"""A curriculum: some tasks, and the vectors by which a policy knows them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.structure_encoder import STRUCTURE_ENCODER, encode_structure
from curriculum_generation.upstream_tasks import read_task_file
from nmmo_sim.errors import UserError, suggest
from nmmo_sim.tasks import Task

FILE_ENCODER = "task-file"  # the vectors come with the tasks


@dataclass(frozen=True)
class Curriculum:
    source: str
    tasks: list[Task]
    stored_vectors: np.ndarray | None = None

    @property
    def encoder(self) -> str:
        """The encoder that a policy trained on this curriculum has."""
        return STRUCTURE_ENCODER if self.stored_vectors is None else FILE_ENCODER

    def vectors(self, encoder: str, width: int) -> np.ndarray:
        """float16 [tasks, width]."""
        if encoder == STRUCTURE_ENCODER:
            return encode_structure(self.tasks, width)
        if encoder != FILE_ENCODER:
            raise UserError(f"The task encoder {encoder!r} is unknown to this version. Upgrade nmmo-lab.")
        if self.stored_vectors is None:
            raise UserError(
                f"The policy was trained on the vectors of a task file, and {self.source!r} has none. "
                "Pass a task file from the same encoder, with -t to evaluate or -c to train. Upstream's policies "
                "need its files, such as heldout_task_with_embedding.pkl."
            )
        if self.stored_vectors.shape[1] != width:
            raise UserError(
                f"The vectors in {self.source} are {self.stored_vectors.shape[1]} wide, but task_size is {width}."
            )
        return self.stored_vectors


def load_curriculum(source: str | Path) -> Curriculum:
    """A built-in set by its name, or a task file."""
    if isinstance(source, str) and source in BUILTIN_SETS:
        return Curriculum(source, list(BUILTIN_SETS[source]()))
    if not Path(source).is_file():
        raise UserError(f"{str(source)!r} is neither a task set nor a file. {suggest(source, BUILTIN_SETS)}")
    return Curriculum(str(source), *read_task_file(Path(source)))
