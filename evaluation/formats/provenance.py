"""The record of what an evaluation played, which decides whether two results may be averaged or ranked together."""

import hashlib
import inspect
import json
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat

from curriculum_generation.task_data import goal_to_data
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings
from nmmo_sim.tasks.definition import ArrayPredicate, NmmoSpec, Task

PROVENANCE_VERSION = 1
_RECORDED_PACKAGES = ("nmmo-lab", "nmmo", "torch")


class Provenance(BaseModel):
    """What one evaluation played. It is stored with each result.

    A value is None where an older or foreign result file did not record it.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: int = PROVENANCE_VERSION
    mode: Literal["pve", "pvp"] | None = None
    policies: dict[str, str | None]  # each name's SHA-256, or "" for a yardstick. In PvP, these are the pool.
    goals: dict[str, Any] | None = None  # each task's definition, by its name
    sampling_weights: dict[str, NonNegativeFloat] | None = None  # each task's weight in the draw, by its name
    game: dict[str, Any] | None = None  # the `env` settings that change play, and whatever else does
    versions: dict[str, str] = {}  # of packages. They are only for information.

    @classmethod
    def of(
        cls,
        mode: Literal["pve", "pvp"],
        policies: Mapping[str, str],
        tasks: Sequence[Task],
        env: EnvSettings,
        **other_rules: Any,
    ) -> "Provenance":
        """Return the record of an evaluation.

        Args:
            mode: Its mode.
            policies: Each player's hash, by name.
            tasks: Its tasks. Those that cannot be drawn are left out.
            env: Its game.
            **other_rules: Whatever else changes play, as values that JSON can hold. Leave out those that are at their
                default, so that the record equals one from before they existed.
        """
        drawn = [task for task in tasks if task.weight > 0]
        other_rules_as_stored = json.loads(json.dumps(other_rules))
        versions = {package: installed_version(package) for package in _RECORDED_PACKAGES}
        return cls(
            mode=mode,
            policies=dict(policies),
            goals={task.name: _goal_definition(task) for task in drawn},
            sampling_weights={task.name: task.weight for task in drawn},
            game=_play_settings(env) | other_rules_as_stored,
            versions={package: version for package, version in versions.items() if version},
        )

    def identity(self) -> str:
        """Return a hash that is equal for evaluations that play alike.

        The order of the players and the tasks counts, since it numbers them. Settings at their default are left out,
        so that one that a later release adds does not change the hash.
        """
        defaults = _play_settings(EnvSettings())
        settings = sorted((self.game or {}).items())
        changed = {key: value for key, value in settings if value != defaults.get(key)}
        played = [self.mode, self.policies, self.goals, self.sampling_weights, changed]
        return _sha256(json.dumps(played).encode())

    def differences(self, other: "Provenance") -> list[str]:
        """Return the reasons why two results cannot be averaged or ranked together, as far as both recorded them."""
        reasons = []
        if self.mode and other.mode and self.mode != other.mode:
            reasons.append(f"another mode ({self.mode} and {other.mode})")

        settings = _changed_settings(self.game, other.game)
        if settings:
            reasons.append(f"another game ({abbreviate_names(settings)})")

        goals = _changed_names(self.goals, other.goals)
        if goals:
            reasons.append(f"another goal under one name ({abbreviate_names(goals)})")

        weights = _changed_names(self.sampling_weights, other.sampling_weights)
        if weights:
            reasons.append(f"other sampling weights ({abbreviate_names(weights)})")

        # In PvE the policies never meet, so it does not matter which others took part.
        in_only_one = sorted(self.policies.keys() ^ other.policies.keys())
        if in_only_one and "pve" not in (self.mode, other.mode):
            reasons.append(f"another pool (only one has {abbreviate_names(in_only_one)})")

        policies = _changed_names(self.policies, other.policies)
        if policies:
            reasons.append(f"another policy file under one name ({abbreviate_names(policies)})")
        return reasons

    def unrecorded(self) -> list[str]:
        """Return the names of what this record lacks, and `differences` therefore cannot check."""
        missing = []
        if self.goals is None:
            missing.append("goals")
        if self.game is None:
            missing.append("game")
        if None in self.policies.values():
            missing.append("policy files")
        return missing


def abbreviate_names(names: Sequence[str], most: int = 3) -> str:
    """Join names for a message, showing only the first `most` of them, as in "a, b, c and 2 more"."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


def installed_version(package: str) -> str | None:
    """Return the version of a package, or None if it is not installed."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _changed_settings(ours: dict[str, Any] | None, theirs: dict[str, Any] | None) -> list[str]:
    """Describe each setting in which two recorded games differ, as in "map_size 128 and 80"."""
    if ours is None or theirs is None:
        return []
    # A setting that is newer than a result had its default there.
    defaults = _play_settings(EnvSettings())
    ours = defaults | ours
    theirs = defaults | theirs
    changed = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
    return [f"{key} {ours.get(key)} and {theirs.get(key)}" for key in changed]


def _changed_names(ours: Mapping[str, Any] | None, theirs: Mapping[str, Any] | None) -> list[str]:
    """Return the names for which both sides recorded a value, and not the same one."""
    if ours is None or theirs is None:
        return []
    recorded_by_both = [name for name in ours if ours[name] is not None and theirs.get(name) is not None]
    return [name for name in recorded_by_both if ours[name] != theirs[name]]


def _play_settings(env: EnvSettings) -> dict[str, Any]:
    """Return the `env` settings that change play, as JSON holds them."""
    return env.model_dump(mode="json", exclude=NON_RULE_SETTINGS)


def _goal_definition(task: Task) -> Any:
    """Return a task's goal as data that JSON can hold.

    A goal that is code is known by the hash of its whole file, since it may call anything in there.
    """
    goal = task.goal
    if isinstance(goal, NmmoSpec):
        return {"code": _sha256(goal.code.encode()), "file": _file_hash(goal.source)}
    if isinstance(goal, ArrayPredicate):
        name = getattr(goal.function, "__qualname__", task.label)
        file = getattr(inspect.getmodule(goal.function), "__file__", None)
        return {"function": name, "file": _file_hash(file)}
    return goal_to_data(goal)


def _file_hash(file: str | None) -> str | None:
    if not file or not Path(file).is_file():
        return None
    return _sha256(Path(file).read_bytes())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
