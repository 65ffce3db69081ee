"""The record of what an evaluation played, which decides whether two results may be averaged or ranked together."""

import functools
import hashlib
import inspect
import json
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveInt, TypeAdapter, model_validator

from curriculum_generation.identity import goal_definitions, has_unknown_code, own_input_hashes
from curriculum_generation.task_data import goal_to_data
from nmmo_common.likeness import UNKNOWN, Facts, compare
from nmmo_common.user_code.loader import UNKNOWN_CODE
from nmmo_sim.in_effect import GAME_HASH, settings_in_effect
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings
from nmmo_sim.tasks.definition import ArrayPredicate, NmmoSpec, Task

PROVENANCE_VERSION = 2
_RECORDED_PACKAGES = ("nmmo-lab", "nmmo", "torch")
_SEATS = TypeAdapter(dict[str, PositiveInt])


class Provenance(BaseModel):
    """What one evaluation played. It is stored with each result.

    A value is None where an older or foreign result file did not record it. Version 1 lacks `agent_code`, `goal_code`
    and `in_effect`. A record that lacks one of those is compared with any other by `goals` and `game` instead.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: int = PROVENANCE_VERSION
    mode: Literal["pve", "pvp"] | None = None
    policies: dict[str, str | None]  # each name's SHA-256, or "" for a yardstick. In PvP, these are the pool.
    goals: dict[str, Any] | None = None  # each task's definition, by its name
    sampling_weights: dict[str, NonNegativeFloat] | None = None  # each task's weight in the draw, by its name
    game: dict[str, Any] | None = None  # the `env` settings that change play, as given, and whatever else does
    in_effect: dict[str, Any] | None = None  # those `env` settings after the game's own have won
    agent_code: dict[str, str] | None = None  # a hash of the user's own code, by each policy or yardstick that has any
    goal_code: dict[str, Any] | None = None  # the definitions of the goals that are code, with a hash of all of it
    own_task_inputs: dict[str, str] = {}  # a hash of the description and the vector of each task that has its own
    versions: dict[str, str] = {}  # of packages. They are only for information.

    @model_validator(mode="after")
    def _check_seats(self) -> "Provenance":
        """Refuse a damaged record of `--seats`, which must give every player a positive number."""
        seats = (self.game or {}).get("seats")
        if seats is not None and _SEATS.validate_python(seats, strict=True).keys() != self.policies.keys():
            raise ValueError("The seats are not those of the players.")
        return self

    @classmethod
    def of(
        cls,
        mode: Literal["pve", "pvp"],
        policies: Mapping[str, str],
        tasks: Sequence[Task],
        env: EnvSettings,
        agent_code: Mapping[str, str] | None = None,
        **other_rules: Any,
    ) -> "Provenance":
        """Return the record of an evaluation.

        Args:
            mode: Its mode.
            policies: Each player's hash, by name.
            tasks: Its tasks. Those that cannot be drawn are left out.
            env: Its game.
            agent_code: `Agent.code`, by the name of each policy whose agent is the user's own.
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
            in_effect=settings_in_effect(env, evaluation_maps=True),
            agent_code=dict(agent_code or {}),
            goal_code=goal_definitions(task for task in drawn if isinstance(task.goal, NmmoSpec | ArrayPredicate)),
            own_task_inputs=own_input_hashes(drawn),
            versions={package: version for package, version in versions.items() if version},
        )

    def identity(self) -> str:
        """Return a hash that is equal for evaluations that play the same episodes, as long as their `own_code` is too.

        The order of the players and the tasks counts, since it numbers them. Settings at their default are left out,
        so that one that a later release adds does not change the hash.
        """
        defaults = _default_settings()
        settings = sorted((self.game or {}).items())
        changed = {key: value for key, value in settings if value != defaults.get(key)}
        played = [self.mode, self.policies, self.goals, self.sampling_weights, changed]
        if self.own_task_inputs:
            played.append(self.own_task_inputs)
        return _sha256(json.dumps(played).encode())

    def own_code(self) -> dict[str, Any]:
        """Return the hashes of the user's own code that played, as JSON can hold them. It is empty if none did."""
        agents = {name: code for name, code in (self.agent_code or {}).items() if name in self.policies}
        by_kind = {"agents": agents, "goals": self.goal_code, "games": (self.in_effect or {}).get(GAME_HASH)}
        return {kind: code for kind, code in by_kind.items() if code}

    def with_unknown_code(self) -> "Provenance":
        """Return a copy that does not vouch for the user's own code in it."""
        agent_code = dict.fromkeys(self.agent_code or {}, UNKNOWN_CODE)
        goal_code = {name: goal | {"user_code": UNKNOWN_CODE} for name, goal in (self.goal_code or {}).items()}
        return self.model_copy(update={"agent_code": agent_code, "goal_code": goal_code})

    def differences(self, other: "Provenance") -> list[str]:
        """Return the reasons why two results cannot be averaged or ranked together, as far as both recorded them."""
        reasons = []
        if self.mode and other.mode and self.mode != other.mode:
            reasons.append(f"another mode ({self.mode} and {other.mode})")

        settings = _changed_settings(self, other)
        if settings:
            reasons.append(f"another game ({abbreviate_names(settings)})")

        goals = changed_goals(self, other)
        if goals:
            reasons.append(f"another goal under one name ({abbreviate_names(goals)})")

        inputs = _changed_task_inputs(self, other)
        if inputs:
            reasons.append(f"another description or vector of a task ({abbreviate_names(inputs)})")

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

        agents = [name for name in _changed_names(self._code_facts(), other._code_facts()) if name not in policies]
        own_players = [name for name in agents if self.policies[name] == ""]
        agents = [name for name in agents if name not in own_players]
        if agents:
            reasons.append(f"other code in the agent of a policy ({abbreviate_names(agents)})")
        if own_players:
            reasons.append(f"other code or task descriptions for a player ({abbreviate_names(own_players)})")
        return reasons

    def _code_facts(self) -> Facts:
        """Return the code of each policy's agent: a hash, "" if it comes with nmmo-lab, or None if it is unknown."""
        if self.agent_code is None:
            return {name: "" if file_hash == "" else None for name, file_hash in self.policies.items()}
        code = {name: self.agent_code.get(name, "") for name in self.policies}
        return {name: None if value == UNKNOWN_CODE else value for name, value in code.items()}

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

    def unknown_code(self) -> list[str]:
        """Return the kinds of the user's own code that may have played, and of which this record has no hash."""
        kinds = []
        unknown = [name for name, code in (self.agent_code or {}).items() if code == UNKNOWN_CODE]
        if self.agent_code is None:
            has_unknown_agent = set(self.policies.values()) != {""}  # Only a yardstick is sure to have no such code.
        else:
            has_unknown_agent = any(self.policies.get(name) != "" for name in unknown)
        if has_unknown_agent:
            kinds.append("agents")
        if any(self.policies.get(name) == "" for name in unknown):
            kinds.append("players")
        if self.goal_code is None:
            has_unknown_goal = any(isinstance(goal, dict) and "file" in goal for goal in (self.goals or {}).values())
        else:
            has_unknown_goal = any(map(has_unknown_code, self.goal_code.values()))
        if has_unknown_goal:
            kinds.append("predicates")
        return kinds


def abbreviate_names(names: Sequence[str], most: int = 3) -> str:
    """Join names for a message, showing only the first `most` of them, as in "a, b, c and 2 more".

    Names that hold commas themselves, as those of groups do, are parted by semicolons.
    """
    separator = "; " if any("," in name for name in names[:most]) else ", "
    shown = separator.join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most} more"
    return shown


def installed_version(package: str) -> str | None:
    """Return the version of a package, or None if it is not installed."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def changed_goals(ours: Provenance, theirs: Provenance) -> list[str]:
    """Return the names of the tasks that both records have, with different goals."""
    if ours.goal_code is None or theirs.goal_code is None:
        return _changed_names(ours.goals, theirs.goals)

    def goals_of(record: Provenance) -> Facts:
        known_code = {name: goal for name, goal in (record.goal_code or {}).items() if not has_unknown_code(goal)}
        return (record.goals or {}) | known_code

    return _changed_names(goals_of(ours), goals_of(theirs))


def _changed_task_inputs(ours: Provenance, theirs: Provenance) -> list[str]:
    """Return the names of the tasks for which one player was given another description or vector in each record.

    Different policies may well know a task by different vectors, and a built-in yardstick reads neither.
    """
    readers = [name for name, file_hash in ours.policies.items() if file_hash or name in (ours.agent_code or {})]
    if not any(theirs.policies.get(name) == ours.policies[name] for name in readers):
        return []
    shared = [name for name in ours.goals or {} if name in (theirs.goals or {})]
    return [name for name in shared if ours.own_task_inputs.get(name) != theirs.own_task_inputs.get(name)]


def _changed_settings(ours: Provenance, theirs: Provenance) -> list[str]:
    """Describe each setting in which two recorded games differ, as in "map_size 128 and 80"."""
    if ours.game is None or theirs.game is None:
        return []
    # A setting that is newer than a result had its default there, and a flag that it lacks was not set.
    defaults = dict.fromkeys(ours.game | theirs.game) | _default_settings()
    our_facts = defaults | ours.game
    their_facts = defaults | theirs.game
    if ours.in_effect is not None and theirs.in_effect is not None:
        our_facts = _with_settings_replaced(our_facts, ours.in_effect)
        their_facts = _with_settings_replaced(their_facts, theirs.in_effect)
    return [str(difference) for difference in compare(our_facts, their_facts).differences]


def _with_settings_replaced(game: Facts, in_effect: Facts) -> dict[str, Any]:
    flags = {key: value for key, value in game.items() if key not in EnvSettings.model_fields}
    return {name.removeprefix("env."): value for name, value in in_effect.items()} | flags


def _changed_names(ours: Facts | None, theirs: Facts | None) -> list[str]:
    """Return the names for which both sides recorded a value, and not the same one."""
    if ours is None or theirs is None:
        return []
    shared = [name for name in ours if name in theirs]
    our_facts, their_facts = (
        {name: UNKNOWN if side[name] is None else side[name] for name in shared} for side in (ours, theirs)
    )
    return [difference.name for difference in compare(our_facts, their_facts).differences]


@functools.cache
def _default_settings() -> dict[str, Any]:
    return _play_settings(EnvSettings())


def _play_settings(env: EnvSettings) -> dict[str, Any]:
    """Return the `env` settings that change play, as JSON holds them."""
    return env.model_dump(mode="json", exclude=NON_RULE_SETTINGS)


def _goal_definition(task: Task) -> Any:
    """Return a task's goal as data that JSON can hold.

    A goal that is code is known by the hash of its file alone, so that it can be compared with a record of version 1.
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
