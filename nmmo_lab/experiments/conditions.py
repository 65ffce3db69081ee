"""The *conditions* of a study or a sweep: what its runs must have in common for their scores to be compared.

They are recorded when it begins, and checked whenever it is continued.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, get_args

from agent_zoo.settings import YardstickName
from curriculum_generation.meanings import task_prompt
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import Layer
from nmmo_lab.experiments.setting_names import rule_setting, values_by_name
from nmmo_sim.games.rule_book import SETTING_OF_RULE
from reinforcement_learning.algorithms.imitation.settings import find_recordings

# These say only where and how quickly a run trains, and what it keeps, so they may differ between workers.
_FREE_SETTINGS = {
    "run.preset",
    "run.vectorization",
    "run.worker_timeout",
    "env.map_force_generation",
    "train.data_dir",
    "train.device",
    "train.envs_per_worker",
    "train.compile",
    "train.compile_mode",
    "train.keep_checkpoints",
    "train.save_seconds",
    "train.tensorboard",
    "train.verbose",
    "wandb.project",
    "wandb.entity",
    "wandb.group",
}
_HASH_LENGTH = 12


def conditions_of(request: TrainingRequest, varied: Collection[str]) -> dict[str, Any]:
    """Return the settings that are not varied, with hashes of the files that they name, since a file can change.

    The keys are worded so that they can stand in a message, as in "the hash of --init-from".
    """
    settings = request.settings
    conditions = fixed_settings(settings.as_layer(), varied)

    task_settings = ["run.curriculum"]
    if settings.train.eval_interval:
        task_settings.append("train.eval_tasks")
    for name in task_settings:
        if name in conditions:
            conditions[f"the hash of the tasks in {name}"] = _hash_of_tasks(request, conditions[name])

    for name in ("imitation.teacher", "imitation.recording"):
        files = _imitation_files(conditions.get(name))
        if files:
            conditions[f"the hash of {name}"] = _short_hash(b"".join(_file_digest(path) for path in files))

    # A file that is missing is left out, so that a worker without it can still report, or continue a run.
    init_from = request.options.init_from
    if init_from is None:
        conditions["the hash of --init-from"] = None
    elif init_from.is_file():
        conditions["the hash of --init-from"] = _short_hash(init_from.read_bytes())
    return conditions


def fixed_settings(layer: Layer, varied: Collection[str]) -> dict[str, Any]:
    """Return, by full name, the settings and rules of a layer that affect learning and are not varied."""
    values = values_by_name(layer)
    for rule, value in values.pop("env.rules", {}).items():
        values[rule_setting(rule)] = value

    left_out = _FREE_SETTINGS | set(varied)
    # Some rules are also settings of `env`, and to vary the rule is to vary that setting.
    for rule, key in SETTING_OF_RULE.items():
        if rule_setting(rule) in varied:
            left_out.add(f"env.{key}")
    return {name: value for name, value in values.items() if name not in left_out}


def changed_conditions(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Return a phrase for each condition that has changed.

    A condition that only one side has is passed over, since releases differ in the settings that they have.
    """
    changed = [name for name in now if name in before and before[name] != now[name]]
    return [f"{name} was {before[name]}, and is {now[name]}" for name in changed]


def _hash_of_tasks(request: TrainingRequest, source: str) -> str:
    tasks = request.load_tasks(source).tasks
    goals = [(task_prompt(task), float(task.weight), task.category) for task in tasks]
    return _short_hash(json.dumps(goals).encode())


def _imitation_files(source: Any) -> list[Path]:
    """Return the files that a teacher or a recording is read from. A yardstick has none."""
    if source is None or source in get_args(YardstickName):
        return []
    return find_recordings(source)


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_HASH_LENGTH]


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
