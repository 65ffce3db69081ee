"""Tasks with their vectors, as a NumPy archive (.npz) that holds no pickle."""

import json
import os
import shlex
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from curriculum_generation.task_data import read_entry, task_to_entry
from curriculum_generation.task_files import guarded_importer, read_python_tasks, refuse
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_sim.tasks.definition import ArrayPredicate, Task

FORMAT, VERSION = "nmmo-lab embedded tasks", 1
MAX_MEGABYTES = 1024


def write_embedded(path: Path, tasks: Sequence[Task], vectors: Mapping[str, np.ndarray]) -> None:
    """The first encoder in `vectors` is the one that training takes. Code stays in its file, which is named."""
    entries = [task_to_entry(task) or {"module": task.module, "task": task.name} for task in tasks]
    folders = {task.goal.folder for task in tasks if isinstance(task.goal, ArrayPredicate) and task.goal.path}
    code_folder = os.path.relpath(min(folders), path.resolve().parent) if folders else "."
    header = {"format": FORMAT, "version": VERSION, "encoders": list(vectors), "tasks": entries, "code": code_folder}
    arrays: dict[str, Any] = {f"vectors_{i}": array for i, array in enumerate(vectors.values())}
    with atomic_write(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _read_archive(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MEGABYTES << 20:
                raise UserError(f"{path} is too large for a task file. The limit is {MAX_MEGABYTES} MB.")
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == FORMAT and header["version"] != VERSION:
                raise UserError(
                    f"{path} has version {header['version']}, and this nmmo-lab reads up to {VERSION}. Upgrade it."
                )
            vectors = {str(encoder): arrays[f"vectors_{i}"] for i, encoder in enumerate(header["encoders"])}
            return {"tasks": [dict(entry) for entry in header["tasks"]], "code": str(header["code"])}, vectors
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, RecursionError, MemoryError) as error:
        raise UserError(f"{path} is not a file from `nmmo-lab tasks embed`, or is damaged. Embed again.") from error


def _from_module(entry: dict[str, Any], allowed: Collection[str], known: dict[str, dict[str, Task]]) -> Task:
    module = str(entry["module"])
    if module not in allowed:
        flag = f"--allow-import {shlex.quote(module)}"
        raise UserError(f"Some of its tasks are code, in {module}. If you trust that, pass {flag}")
    if module not in known:
        known[module] = {task.name: replace(task, module=module) for task in read_python_tasks(module, refuse)}
    if (name := str(entry.get("task"))) not in known[module]:
        raise UserError(f"{module} no longer has {name}. Embed it again.")
    return known[module][name]


def read_embedded(path: Path, allow_import: Collection[str]) -> tuple[list[Task], dict[str, np.ndarray]]:
    header, vectors = _read_archive(path)
    importer, modules = guarded_importer(path.parent / header["code"], allow_import), dict[str, dict[str, Task]]()
    try:
        tasks = [
            _from_module(entry, allow_import, modules) if "module" in entry else read_entry(entry, importer)[0]
            for entry in header["tasks"]
        ]
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    for encoder, array in vectors.items():
        if array.dtype != np.float16:
            raise UserError(f"{path}: the vectors of {encoder} are {array.dtype}, and policies take float16.")
        if array.ndim != 2 or len(array) != len(tasks) or not np.isfinite(array).all():
            raise UserError(f"{path}: {encoder} should have a finite vector for each task. Embed again.")
    return tasks, vectors
