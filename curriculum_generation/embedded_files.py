"""The files that `nmmo-lab tasks embed` writes: tasks with their vectors, in a NumPy archive that holds no pickle.

The array `header` is JSON, which lists the tasks and the encoders. `vectors_0`, `vectors_1` and so on hold each
encoder's vectors. A task's code is never stored: the header names the file that has it.
"""

import json
import os
import shlex
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from curriculum_generation.task_data import read_entry, task_to_entry
from curriculum_generation.task_files import guarded_importer, read_python_tasks, refuse
from nmmo_common.errors import UserError
from nmmo_common.files import atomic_write
from nmmo_sim.tasks.definition import ArrayPredicate, Task

FORMAT = "nmmo-lab embedded tasks"
VERSION = 2  # Version 2 added descriptions. A file without any keeps version 1, which release 0.1 reads.
MAX_MEGABYTES = 1024


class _Archive(NamedTuple):
    """What a file holds, before its entries are made into tasks."""

    entries: list[dict[str, Any]]
    code_folder: str  # from which custom predicates are imported, relative to the file
    vectors: dict[str, np.ndarray]  # by encoder


def write_embedded(path: Path, tasks: Sequence[Task], vectors: Mapping[str, np.ndarray]) -> None:
    """Write tasks with their vectors, by encoder. The first encoder is the one that training will use."""
    entries = [task_to_entry(task) or _reference_to(task) for task in tasks]
    folders = {task.goal.folder for task in tasks if isinstance(task.goal, ArrayPredicate) and task.goal.path}
    code_folder = os.path.relpath(min(folders), path.resolve().parent) if folders else "."
    version = VERSION if any(task.description for task in tasks) else 1
    header = {"format": FORMAT, "version": version, "encoders": list(vectors), "tasks": entries, "code": code_folder}
    header_bytes = np.frombuffer(json.dumps(header).encode(), np.uint8)
    arrays: dict[str, Any] = {f"vectors_{index}": array for index, array in enumerate(vectors.values())}
    with atomic_write(path) as file:
        np.savez(file, header=header_bytes, **arrays)


def _reference_to(task: Task) -> dict[str, Any]:
    """Return where a task that is code can be found. Its description is the one that its vectors were made from."""
    reference = {"module": task.module, "task": task.name}
    return reference | {"description": task.description} if task.description else reference


def read_embedded(path: Path, allow_import: Collection[str]) -> tuple[list[Task], dict[str, np.ndarray]]:
    """Return a file's tasks, and their vectors by encoder. Only the code in `allow_import` may be imported."""
    archive = _read_archive(path)
    try:
        tasks = _make_tasks(archive.entries, path.parent / archive.code_folder, allow_import)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    for encoder, array in archive.vectors.items():
        if array.dtype != np.float16:
            raise UserError(f"{path}: the vectors of {encoder} are {array.dtype}, and policies take float16.")
        if array.ndim != 2 or len(array) != len(tasks) or not np.isfinite(array).all():
            raise UserError(f"{path}: {encoder} should have a finite vector for each task. Embed again.")
    return tasks, archive.vectors


def _read_archive(path: Path) -> _Archive:
    try:
        with zipfile.ZipFile(path) as zip_file:
            unpacked_bytes = sum(member.file_size for member in zip_file.infolist())
        if unpacked_bytes > MAX_MEGABYTES * 2**20:
            raise UserError(f"{path} is too large for a task file. The limit is {MAX_MEGABYTES} MB.")
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == FORMAT and header["version"] not in range(1, VERSION + 1):
                raise UserError(
                    f"{path} has version {header['version']}, and this nmmo-lab reads up to {VERSION}. Upgrade it."
                )
            return _Archive(
                entries=[dict(entry) for entry in header["tasks"]],
                code_folder=str(header["code"]),
                vectors={str(encoder): arrays[f"vectors_{index}"] for index, encoder in enumerate(header["encoders"])},
            )
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, RecursionError, MemoryError) as error:
        raise UserError(f"{path} is not a file from `nmmo-lab tasks embed`, or is damaged. Embed again.") from error


def _make_tasks(entries: list[dict[str, Any]], code_folder: Path, allow_import: Collection[str]) -> list[Task]:
    """Return the task of each entry, which either defines it or names it in a Python module."""
    importer = guarded_importer(code_folder, allow_import)
    tasks_by_module: dict[str, dict[str, Task]] = {}
    tasks = []
    for entry in entries:
        if "module" not in entry:
            tasks.append(read_entry(entry, importer)[0])
            continue
        module = str(entry["module"])
        name = str(entry.get("task"))
        if module not in tasks_by_module:
            tasks_by_module[module] = _import_tasks(module, allow_import)
        if name not in tasks_by_module[module]:
            raise UserError(f"{module} no longer has {name}. Embed it again.")
        task = tasks_by_module[module][name]
        if task.description != entry.get("description"):
            raise UserError(f"{module} has another description of {name} than was embedded. Embed it again.")
        tasks.append(task)
    return tasks


def _import_tasks(module: str, allow_import: Collection[str]) -> dict[str, Task]:
    """Return a module's tasks by name, if the user has allowed it to be imported."""
    if module not in allow_import:
        flag = f"--allow-import {shlex.quote(module)}"
        raise UserError(f"Some of its tasks are code, in {module}. If you trust that, pass {flag}")
    return {task.name: replace(task, module=module) for task in read_python_tasks(module, refuse)}
