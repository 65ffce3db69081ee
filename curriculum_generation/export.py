"""Tasks for other programs: a pickle for nmmo, and tables for TensorBoard's embedding projector."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from curriculum_generation.builtin import heldout, training
from curriculum_generation.task_data import task_to_entry
from curriculum_generation.upstream_tasks import ENCODER_TAG, ENTRY_TAG
from nmmo_common.files import atomic_write, write_text
from nmmo_common.imports import import_extra
from nmmo_sim.tasks.definition import Task

# The projector's column `used_for`, by whether a task is in the set training and whether it is in the set heldout.
_USED_FOR = {(True, True): "both", (True, False): "train", (False, True): "eval", (False, False): "custom"}


def write_pickle(path: Path, tasks: Sequence[Task], encoder: str, vectors: np.ndarray) -> None:
    """Write tasks and their vectors as nmmo's own kind of task file, which is a pickled list of `TaskSpec`s.

    Each spec's tags name the encoder and define the task, so that we can read the file back without running it.
    """
    from nmmo_sim.reference.task_specs import to_task_spec  # This needs the nmmo package.

    dill = import_extra("dill", "curriculum")
    specs = []
    for task, vector in zip(tasks, vectors, strict=True):
        spec = to_task_spec(task)
        spec.embedding = vector
        spec.tags = [*spec.tags, ENCODER_TAG + encoder]
        entry = task_to_entry(task)
        if entry:
            spec.tags.append(ENTRY_TAG + json.dumps(entry))
        specs.append(spec)
    with atomic_write(path) as file:
        dill.dump(specs, file, recurse=True)


def _tsv_line(*cells: str) -> str:
    """Return a line of tab-separated cells. Any run of white space within a cell becomes one space."""
    return "\t".join(" ".join(cell.split()) for cell in cells) + "\n"


def write_projector_files(vectors_path: Path, metadata_path: Path, tasks: Sequence[Task], vectors: np.ndarray) -> None:
    """Write the two tables that TensorBoard's embedding projector loads, each with a row for each task."""
    with atomic_write(vectors_path) as file:
        np.savetxt(file, vectors, fmt="%.5g", delimiter="\t")

    training_names = {task.name for task in training()}
    heldout_names = {task.name for task in heldout()}
    lines = [_tsv_line("task_name", "predicate", "used_for", "sampling_weight")]
    for task in tasks:
        used_for = _USED_FOR[task.name in training_names, task.name in heldout_names]
        lines.append(_tsv_line(task.name, task.label, used_for, f"{task.weight:g}"))
    write_text(metadata_path, "".join(lines))
