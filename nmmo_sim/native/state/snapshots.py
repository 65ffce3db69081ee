"""Stored worlds. A snapshot holds their state by field name, with labels that say which settings and tasks it is for.

Names such as "entities.skills.exp" do not depend on the layout of the record, so later releases can add, drop and
move fields.
"""

import functools
import hashlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from nmmo_sim.game import MAP_SIDE
from nmmo_sim.in_effect import digest_of_own_games
from nmmo_sim.native.episodes.rule_records import episode_record
from nmmo_sim.native.state import layout, version_1
from nmmo_sim.tasks.definition import Clip, Goal, Predicate, Product, Sum, Threshold, walk_goal
from nmmo_sim.worlds import Snapshot, WorldConfig

_TASKS_LABEL = "tasks"  # a hash of the tasks, and of whether the maps are those for evaluation
_GAME_LABEL = "game"  # a hash of `_GAME_SETTINGS`, which is absent if they all have their defaults
_GAME_SETTINGS = {"game", "team_size", "difficulty", "rules"}
_MAX_FLOAT16_COUNT = 2048  # In float16, 2048 + 1 is 2048.
_NO_WORLDS = np.zeros(0, layout.WORLD_STATE_DTYPE)


def _leaf_names(name: str, dtype: np.dtype) -> Iterator[str]:
    """Yield the dotted name of each array of plain numbers within a field."""
    if not dtype.base.names:
        yield name
        return
    for part in dtype.base.names:
        if part != "columns":  # That one lies over other fields.
            yield from _leaf_names(f"{name}.{part}", dtype.base[part])


FIELDS = [leaf for name, *_ in layout.STORED_FIELDS for leaf in _leaf_names(name, layout.WORLD_STATE_DTYPE[name])]


def field(worlds: Any, name: str) -> Any:
    """Return a view of one field of a structured array or a `RecordTensor`, by a name such as "entities.skills.exp"."""
    view = worlds
    for part in name.split("."):
        view = view[part]
    return view


def blank_field(name: str) -> np.ndarray:
    """Return a field for no worlds, which gives its dtype and the rest of its shape."""
    return field(_NO_WORLDS, name)


def _term_as_data(term: Goal) -> Any:
    """Return one term of a goal, without its parts, as values that JSON can hold."""
    match term:
        case Predicate(name, args):
            return [name, {key: value if isinstance(value, str) else float(value) for key, value in args.items()}]
        case Sum(parts):
            return ["sum", len(parts)]
        case Product(parts):
            return ["product", len(parts)]
        case Threshold(_, level):
            return ["threshold", float(level)]
        case Clip(_, low, high):
            return ["clip", float(low), float(high)]
    assert isinstance(term, int | float), "custom predicates are dealt with before the engine"
    return float(term)


def _hash(data: Any) -> np.ndarray:
    digest = hashlib.sha256(json.dumps(data, sort_keys=True).encode()).digest()
    return np.frombuffer(digest, np.uint8)


def _settings_of(world_config: WorldConfig) -> dict[str, int]:
    """Return the settings that a snapshot is labelled with, under their stored names."""
    env = world_config.env
    return {
        "num_agents": env.num_agents,
        "num_npcs": env.num_npcs,
        "num_maps": env.num_maps,
        "num_resilient": round(env.resilient_population * env.num_agents),
        "horizon": env.max_episode_length,
        "map_size": env.map_size,
        "border": (MAP_SIDE - env.map_size) // 2,
        "fog_onset": layout.NO_FOG if env.death_fog_tick is None else env.death_fog_tick,
        "spawn_immunity": env.spawn_immunity,
        "early_stop": world_config.early_stop,
    }


def _fields_before_games(world_config: WorldConfig, snapshot: Snapshot) -> Snapshot:
    """Work out the fields that a snapshot lacks if it is of a version that had only the game `tasks`.

    That version stored neither the rules nor the fog, which always moved by one tile on each tick.
    """
    episode = episode_record(world_config, 0, world_config.env.setups[0], level=0, drawn={})
    fields = {name: field(episode, name) for name in FIELDS if name.startswith(("rules.", "game."))}

    first_tick_of_fog = max(int(episode["rules"]["DEATH_FOG_ONSET"]), 1)
    ticks_of_fog = (snapshot["tick"] - first_tick_of_fog + 1).clip(0)
    initial_fog = episode["game"]["border"] - np.arange(layout.FOG_RINGS)
    fog = np.minimum(initial_fog + ticks_of_fog[:, None], _MAX_FLOAT16_COUNT)
    unsafe_rings = fog[:, : layout.FOG_RINGS - episode["rules"]["DEATH_FOG_FINAL_SIZE"]]
    num_safe_rings = blank_field("fog_shown").shape[1] - unsafe_rings.shape[1]
    fields["fog"] = fog
    fields["fog_shown"] = np.pad(unsafe_rings, ((0, 0), (0, num_safe_rings)))

    fields["seniority"] = snapshot["living"]
    fields["frame_sizes.actions"] = np.where(snapshot["running"], snapshot["num_living"], 0)
    return fields


class SnapshotFormat:
    """The labelling and checking of snapshots, for one engine's worlds.

    Args:
        world_config: What the worlds play.
        num_worlds: How many there are.
        extra_state: Arrays, by name, that are kept outside the worlds' records. They are stored with the worlds, and
            are restored in place.
    """

    def __init__(self, world_config: WorldConfig, num_worlds: int, extra_state: Snapshot) -> None:
        self._world_config = world_config
        self._num_worlds = num_worlds
        self._extra_state = extra_state
        self._settings = _settings_of(world_config)
        self._game_settings = world_config.env.model_dump(include=_GAME_SETTINGS, exclude_defaults=True)
        if world_config.env.own_games:  # These count by what they are, and not by where their files lie.
            self._game_settings["game"] = [
                [[setup.game.name, setup.weight] for setup in world_config.setups],
                digest_of_own_games(world_config.env),
            ]

    @functools.cached_property
    def _labels(self) -> Snapshot:
        config = self._world_config
        labels = {f"settings.{name}": np.array(value, np.int32) for name, value in self._settings.items()}
        if self._game_settings:
            labels[_GAME_LABEL] = _hash([self._game_settings, config.drawable_tasks("team").tolist()])
        tasks = [[float(task.weight), *map(_term_as_data, walk_goal(task.goal))] for task in config.tasks]
        labels[_TASKS_LABEL] = _hash([config.evaluation_maps, tasks])
        return labels

    def to_snapshot(self, fields: Snapshot) -> Snapshot:
        """Return a snapshot of the given `FIELDS`, with the labels for each world and a copy of the extra state."""
        labels = {name: np.repeat(label[None], self._num_worlds, axis=0) for name, label in self._labels.items()}
        extra_state = {name: array.copy() for name, array in self._extra_state.items()}
        return fields | labels | extra_state

    def _labels_match(self, snapshot: Snapshot) -> bool:
        labels = dict(self._labels)
        if version_1.FINGERPRINT in snapshot:
            labels[version_1.FINGERPRINT] = version_1.fingerprint(self._world_config, self._settings)
            del labels[_TASKS_LABEL]
        if (_GAME_LABEL in snapshot) != (_GAME_LABEL in labels):
            return False
        if len(snapshot["tick"]) != self._num_worlds:
            return False
        return all((snapshot[name] == label).all() for name, label in labels.items())

    def restore(self, snapshot: Snapshot) -> Snapshot | None:
        """Restore the extra state, and return a value for each of `FIELDS` for the caller to copy into its worlds.

        If the snapshot is of other settings, tasks or sizes, change nothing and return None.
        """
        if not self._labels_match(snapshot):
            return None
        defaults = dict(layout.DEFAULTS)
        if "fog" not in snapshot:
            defaults |= _fields_before_games(self._world_config, snapshot)

        fields = {}
        for name in FIELDS:
            blank = blank_field(name)
            shape = (self._num_worlds, *blank.shape[1:])
            if name in snapshot:
                fields[name] = snapshot[name].astype(blank.dtype)
            else:
                fields[name] = np.full(shape, defaults[name], blank.dtype)
            if fields[name].shape != shape:
                return None
        for name, array in self._extra_state.items():
            array[:] = snapshot[name]
        return fields
