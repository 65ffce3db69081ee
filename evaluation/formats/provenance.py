"""What an evaluation played. It is stored with each result, and decides which results may be averaged or ranked."""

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

VERSION = 1


class Provenance(BaseModel):
    """A field is None where an older or foreign result file did not record it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: int = VERSION
    mode: Literal["pve", "pvp"] | None = None
    policies: dict[str, str | None]  # each name's SHA-256, empty for a yardstick. In PvP, they are the pool.
    goals: dict[str, Any] | None = None  # each task's definition, by its name
    sampling_weights: dict[str, NonNegativeFloat] | None = None
    game: dict[str, Any] | None = None
    versions: dict[str, str] = {}

    @classmethod
    def of(
        cls,
        mode: Literal["pve", "pvp"],
        policies: Mapping[str, str],
        tasks: Sequence[Task],
        env: EnvSettings,
        **other_rules: Any,
    ) -> "Provenance":
        """`other_rules` is whatever else changes play, as JSON values. Leave out those that are at their default."""
        drawn = [task for task in tasks if task.weight > 0]
        return cls(
            mode=mode,
            policies=dict(policies),
            goals={task.name: _definition(task) for task in drawn},
            sampling_weights={task.name: task.weight for task in drawn},
            game=_rules_of(env) | json.loads(json.dumps(other_rules)),
            versions={name: version for name in ("nmmo-lab", "nmmo", "torch") if (version := _installed(name))},
        )

    def identity(self) -> str:
        """Equal for evaluations that play alike. Order counts, since it numbers the players and the tasks."""
        defaults = _rules_of(EnvSettings())  # left out, so that a setting added in a later release changes nothing
        game = {key: value for key, value in sorted((self.game or {}).items()) if value != defaults.get(key)}
        return _sha256(json.dumps([self.mode, self.policies, self.goals, self.sampling_weights, game]).encode())

    def differences(self, other: "Provenance") -> list[str]:
        """Why the two cannot be averaged or ranked together, as far as both recorded it."""
        found = []
        if self.mode and other.mode and self.mode != other.mode:
            found.append(f"another mode ({self.mode} and {other.mode})")
        if self.game is not None and other.game is not None:
            # A setting that is newer than a result had its default there.
            ours, theirs = (_rules_of(EnvSettings()) | game for game in (self.game, other.game))
            if keys := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
                changes = [f"{key} {ours.get(key)} and {theirs.get(key)}" for key in keys]
                found.append(f"another game ({abbreviate_names(changes)})")
        if names := _changed(self.goals, other.goals):
            found.append(f"another goal under one name ({abbreviate_names(names)})")
        if names := _changed(self.sampling_weights, other.sampling_weights):
            found.append(f"other sampling weights ({abbreviate_names(names)})")
        if "pve" not in (self.mode, other.mode) and (names := sorted(self.policies.keys() ^ other.policies.keys())):
            found.append(f"another pool (only one has {abbreviate_names(names)})")
        if names := _changed(self.policies, other.policies):
            found.append(f"another policy file under one name ({abbreviate_names(names)})")
        return found

    def unrecorded(self) -> list[str]:
        """What `differences` cannot check."""
        missing = {
            "goals": self.goals is None,
            "game": self.game is None,
            "policy files": None in self.policies.values(),
        }
        return [name for name, is_missing in missing.items() if is_missing]


def abbreviate_names(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _changed(ours: Mapping[str, Any] | None, theirs: Mapping[str, Any] | None) -> list[str]:
    """The names for which both have a value, and not the same one."""
    pairs = {name: (value, (theirs or {}).get(name)) for name, value in (ours or {}).items()}
    return [name for name, (one, other) in pairs.items() if None not in (one, other) and one != other]


def _rules_of(env: EnvSettings) -> dict[str, Any]:
    return env.model_dump(mode="json", exclude=NON_RULE_SETTINGS)


def _definition(task: Task) -> Any:
    """A goal that is code is known by the hash of its whole file, since it may call anything in there."""
    goal = task.goal
    if isinstance(goal, NmmoSpec):
        return {"code": _sha256(goal.code.encode()), "file": _file_hash(goal.source)}
    if isinstance(goal, ArrayPredicate):
        file = getattr(inspect.getmodule(goal.function), "__file__", None)
        return {"function": getattr(goal.function, "__qualname__", task.label), "file": _file_hash(file)}
    return goal_to_data(goal)


def _file_hash(file: str | None) -> str | None:
    return _sha256(Path(file).read_bytes()) if file and Path(file).is_file() else None


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _installed(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
