"""Tasks for other programs: a pickle for nmmo, and tables for TensorBoard's embedding projector."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from curriculum_generation.builtin import BUILTIN_SETS
from curriculum_generation.task_data import task_to_entry
from curriculum_generation.upstream_tasks import ENCODER_TAG, ENTRY_TAG
from nmmo_common.files import atomic_write, write_text
from nmmo_common.imports import import_extra
from nmmo_sim.tasks.definition import Task


def write_pickle(path: Path, tasks: Sequence[Task], encoder: str, vectors: np.ndarray) -> None:
    """Tags carry what we need to read it back without running it."""
    from nmmo_sim.reference.task_specs import to_task_spec

    dill, specs = import_extra("dill", "curriculum"), [to_task_spec(task) for task in tasks]
    for spec, task, vector in zip(specs, tasks, vectors, strict=True):
        entry = task_to_entry(task)
        spec.embedding = vector
        spec.tags = [*spec.tags, ENCODER_TAG + encoder, *([ENTRY_TAG + json.dumps(entry)] if entry else [])]
    with atomic_write(path) as file:
        dill.dump(specs, file, recurse=True)


def used_for(tasks: Sequence[Task]) -> list[str]:
    training, heldout = ({task.name for task in BUILTIN_SETS[name]()} for name in ("training", "heldout"))
    uses = {(True, True): "both", (True, False): "train", (False, True): "eval", (False, False): "custom"}
    return [uses[task.name in training, task.name in heldout] for task in tasks]


def write_projector_files(vectors_path: Path, metadata_path: Path, tasks: Sequence[Task], vectors: np.ndarray) -> None:
    with atomic_write(vectors_path) as file:
        np.savetxt(file, vectors, fmt="%.5g", delimiter="\t")
    rows = [("task_name", "predicate", "used_for", "sampling_weight")]
    rows += [(t.name, t.label, use, f"{t.weight:g}") for t, use in zip(tasks, used_for(tasks), strict=True)]
    write_text(metadata_path, "".join("\t".join(" ".join(cell.split()) for cell in row) + "\n" for row in rows))
