"""What all trials of a sweep must have in common for their scores to be compared."""

import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, get_args

from agent_zoo.settings import YardstickName
from curriculum_generation.meanings import task_prompt
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import RULES_SECTION, Layer
from nmmo_sim.games.rule_book import SETTING_OF_RULE
from reinforcement_learning.algorithms.imitation.settings import find_recordings

# Where and how quickly a trial runs, and what it keeps, may differ between workers.
_FREE = {
    "run": {"preset", "vectorization", "worker_timeout"},
    "env": {"map_force_generation"},
    "train": {"data_dir", "device", "envs_per_worker", "compile", "compile_mode"}
    | {"keep_checkpoints", "save_seconds", "tensorboard", "verbose"},
    "wandb": {"project", "entity", "group"},
}


def fixed_settings(layer: Layer, varied: Collection[str]) -> dict[str, Any]:
    named = {f"{name}.{key}": value for name, values in layer.items() for key, value in values.items()}
    named |= {f"{RULES_SECTION}.{name}": value for name, value in named.pop("env.rules", {}).items()}
    varied = {
        *varied,
        *(f"env.{setting}" for name, setting in SETTING_OF_RULE.items() if f"{RULES_SECTION}.{name}" in varied),
    }
    free = {f"{name}.{key}" for name, keys in _FREE.items() for key in keys}
    return {name: value for name, value in named.items() if name not in free and name not in varied}


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def conditions_of(request: TrainingRequest, varied: Collection[str]) -> dict[str, Any]:
    """The settings that are not varied, and hashes of what they name: a file can change under its name."""
    settings, parent = request.settings, request.options.init_from
    conditions = fixed_settings(settings.as_layer(), varied)
    for name in ["run.curriculum", *["train.eval_tasks"] * bool(settings.train.eval_interval)]:
        if name in conditions:
            tasks = request.load_tasks(conditions[name]).tasks
            goals = [(task_prompt(task), float(task.weight), task.category) for task in tasks]
            conditions[f"the hash of the tasks in {name}"] = _short_hash(json.dumps(goals).encode())
    for name in ("imitation.teacher", "imitation.recording"):
        if conditions.get(name) not in (None, *get_args(YardstickName)) and (
            files := find_recordings(conditions[name])
        ):
            conditions[f"the hash of {name}"] = _short_hash(b"".join(map(_digest, files)))
    if parent is None or parent.is_file():  # a worker without the file can still report, or continue a trial
        conditions["the hash of --init-from"] = parent and _short_hash(parent.read_bytes())
    return conditions


def changed_conditions(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """A setting that only one of two versions has is passed over."""
    return [
        f"{name} was {before[name]}, and is {now[name]}" for name in now if before.get(name, now[name]) != now[name]
    ]
