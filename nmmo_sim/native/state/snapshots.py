"""Stored worlds: their state by field name, with the settings and tasks that it belongs to."""

import functools
import hashlib
import json
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from nmmo_sim.game import MAP_SIDE
from nmmo_sim.native.episodes.rule_records import episode_record
from nmmo_sim.native.state import layout, version_1
from nmmo_sim.tasks.definition import Clip, Goal, Predicate, Product, Sum, Threshold, walk_goal
from nmmo_sim.worlds import Snapshot, WorldConfig

TASKS = "tasks"  # the entry that holds a hash of the tasks and of which maps are played
GAME = "game"  # the same for these settings, unless they are the defaults
_GAME_SETTINGS = {"game", "team_size", "difficulty", "rules"}


def _leaves(name: str, dtype: np.dtype) -> Iterator[str]:
    if not dtype.base.names:
        yield name
    for part in dtype.base.names or ():
        if part != "columns":  # it lies over other fields
            yield from _leaves(f"{name}.{part}", dtype.base[part])


FIELDS = [leaf for name, *_ in layout.STATE for leaf in _leaves(name, layout.WORLD_STATE_DTYPE[name])]


def field(worlds: Any, name: str) -> Any:
    """A view, of an array or of `RecordTensor`, by a name such as "entities.skills.exp"."""
    return functools.reduce(operator.getitem, name.split("."), worlds)


def _definition(term: Goal) -> Any:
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


def _hash(facts: Any) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).digest(), np.uint8)


def _settings_of(rules: WorldConfig) -> dict[str, int]:
    env = rules.env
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
        "early_stop": rules.early_stop,
    }


def _of_the_only_game(rules: WorldConfig, snapshot: Snapshot) -> Snapshot:
    """What worlds lack that were stored when `tasks` was the only game, and its fog moved a tile a tick."""
    episode = episode_record(rules, 0, rules.env.setups[0], 0, {})
    ticks_of_fog = (snapshot["tick"] - max(int(episode["rules"]["DEATH_FOG_ONSET"]), 1) + 1).clip(0)
    fog = episode["game"]["border"] - np.arange(layout.FOG_RINGS) + ticks_of_fog[:, None]
    own = {name: field(episode, name) for name in FIELDS if name.startswith(("rules.", "game."))}
    fog = np.minimum(fog, 2048)  # in float16, 2048 + 1 is 2048
    unsafe = fog[:, : layout.FOG_RINGS - episode["rules"]["DEATH_FOG_FINAL_SIZE"]]
    own |= {
        "fog": fog,
        "fog_shown": np.pad(unsafe, ((0, 0), (0, layout.WORLD_STATE_DTYPE["fog_shown"].shape[0] - unsafe.shape[1]))),
    }
    return own | {"seniority": snapshot["living"], "frame_sizes.actions": snapshot["num_living"] * snapshot["running"]}


class Snapshots:
    """`beside` is state that is kept outside the worlds' records, by name."""

    def __init__(self, rules: WorldConfig, count: int, beside: Snapshot) -> None:
        self._rules, self._settings, self._count, self._beside = rules, _settings_of(rules), count, beside
        self._game = rules.env.model_dump(include=_GAME_SETTINGS, exclude_defaults=True)

    @functools.cached_property
    def _labels(self) -> Snapshot:
        tasks = [[float(task.weight), *map(_definition, walk_goal(task.goal))] for task in self._rules.tasks]
        labels = {f"settings.{name}": np.array(value, np.int32) for name, value in self._settings.items()}
        kinds = {GAME: _hash([self._game, self._rules.drawable_tasks("team").tolist()])} if self._game else {}
        return labels | kinds | {TASKS: _hash([self._rules.evaluation_maps, tasks])}

    def labelled(self, fields: Snapshot) -> Snapshot:
        labels = {name: np.repeat(label[None], self._count, 0) for name, label in self._labels.items()}
        return fields | labels | {name: array.copy() for name, array in self._beside.items()}

    def _fits(self, snapshot: Snapshot) -> bool:
        labels = dict(self._labels)
        if version_1.FINGERPRINT in snapshot:
            labels[version_1.FINGERPRINT] = version_1.fingerprint(self._rules, self._settings)
            del labels[TASKS]
        if (GAME in snapshot) != (GAME in labels) or len(snapshot["tick"]) != self._count:
            return False
        return all((snapshot[name] == label).all() for name, label in labels.items())

    def restore(self, snapshot: Snapshot) -> Snapshot | None:
        """A value for each of FIELDS, or None if it is of other settings, tasks or sizes. It sets what is `beside`."""
        if not self._fits(snapshot):
            return None
        defaults = layout.DEFAULTS | ({} if "fog" in snapshot else _of_the_only_game(self._rules, snapshot))
        fields, blank = {}, np.zeros(0, layout.WORLD_STATE_DTYPE)
        for name in FIELDS:
            shape, dtype = (self._count, *field(blank, name).shape[1:]), field(blank, name).dtype
            fields[name] = snapshot[name].astype(dtype) if name in snapshot else np.full(shape, defaults[name], dtype)
            if fields[name].shape != shape:
                return None
        for name, array in self._beside.items():
            array[:] = snapshot[name]
        return fields
