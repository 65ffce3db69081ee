"""The built-in task encoder: a fixed vector made from a task's structure, with nothing to download.

A task is a weighted bag of traits, such as its predicate, item and level. Each trait has a fixed
direction, unrelated to the others, so tasks are as near as the traits that they share.
Trained policies depend on these vectors: changing them needs a new encoder name.
"""

import functools
import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from curriculum_generation.definitions import COMPOSITES
from nmmo_sim.game import ITEM_GROUPS, SKILL_OF_ITEM, Item
from nmmo_sim.tasks.definition import ITEM_EVENTS, SIGNATURES, ArrayPredicate, NmmoSpec, Predicate, Task, walk_goal

STRUCTURE_ENCODER = "structure-1"

Traits = Iterator[tuple[str, float]]

_RMS = 0.25
MIN_READABLE_WIDTH = 512  # about twice the number of traits
_LEAST_EXPLAINED = 0.75  # of a vector's square. A label of the user's own is up to a fifth of it.
# The event by which a predicate advances ties it to the tasks that count that event.
_EVENT_OF = {name: event.name for name, event in ITEM_EVENTS.items()} | {
    "ScoreHit": "SCORE_HIT",
    "DefeatEntity": "PLAYER_KILL",
    "EquipItem": "EQUIP_ITEM",
    "FullyArmed": "EQUIP_ITEM",
    "AttainSkill": "LEVEL_UP",
    "GainExperience": "LEVEL_UP",
    "HoardGold": "EARN_GOLD",
    "EarnGold": "EARN_GOLD",
    "MakeProfit": "EARN_GOLD",
    "SpendGold": "BUY_ITEM",
    "OccupyTile": "GO_FARTHEST",
    "ProgressTowardCenter": "GO_FARTHEST",
}
_AMOUNTS = {"N", "quantity", "amount", "num_agent", "num_tick", "num_ticks", "experience", "dist"}
_GROUP_OF = {item: group for group, items in ITEM_GROUPS.items() for item in items}


def _on_scale(name: str, position: float, weight: float) -> Traits:
    """A number is spread over the marks near it, so that near numbers share traits."""
    marks = range(math.floor(position) - 2, math.floor(position) + 4)
    bell = [math.exp(-0.5 * (mark - position) ** 2) for mark in marks]
    for mark, height in zip(marks, bell, strict=True):
        yield f"{name} near {mark}", weight * height / math.hypot(*bell)


def _argument_traits(key: str, value: Any) -> Traits:
    if key == "item":
        item = Item[value.upper()]
        yield f"item {value}", 1.0
        yield f"item group {_GROUP_OF[item]}", 0.6
        if item in SKILL_OF_ITEM:
            yield f"skill {SKILL_OF_ITEM[item].name.title()}", 0.4
    elif isinstance(value, str):
        yield f"{'skill' if key == 'combat_style' else key} {value}", 1.2
    elif key in _AMOUNTS:
        yield from _on_scale("amount", 2 * math.log(max(value, 1e-3)), 0.5)
    else:
        yield from _on_scale(key, value / 8 if key in ("row", "col") else value, 0.5)


def _traits(task: Task) -> Traits:
    yield f"task {task.label}", 0.6
    if isinstance(task.goal, ArrayPredicate | NmmoSpec):  # only its arguments tell it from its kin
        for key, value in task.args.items():
            if isinstance(value, str):
                yield f"{key} {value}", 1.2
            else:
                yield from _on_scale(key, math.copysign(2 * math.log1p(abs(value)), value), 0.5)
    for term in walk_goal(task.goal):
        if isinstance(term, Predicate):
            yield f"predicate {term.name}", 0.6
            if term.name in _EVENT_OF:
                yield f"event {_EVENT_OF[term.name]}", 0.8
            for key, value in term.args.items():
                yield from _argument_traits(key, value)


@functools.lru_cache(4096)
def _direction(trait: str, width: int) -> np.ndarray:
    # From a hash, since NumPy does not promise the same random numbers in every version.
    bits = np.unpackbits(np.frombuffer(hashlib.shake_256(trait.encode()).digest(width // 8 + 1), np.uint8))
    return bits[:width] * 2.0 - 1


def encode_structure(tasks: Sequence[Task], width: int) -> np.ndarray:
    """float16 [tasks, width]."""
    vectors = np.zeros((len(tasks), width))
    for vector, task in zip(vectors, tasks, strict=True):
        weights: dict[str, float] = defaultdict(float)
        for trait, weight in _traits(task):
            weights[trait] += weight
        length = math.hypot(*weights.values())
        for trait, weight in weights.items():
            vector += _RMS * weight / length * _direction(trait, width)
    return vectors.astype(np.float16)


@functools.cache
def _known_traits() -> tuple[str, ...]:
    traits = [f"task {label}" for label in (*SIGNATURES, *COMPOSITES)] + [f"predicate {name}" for name in SIGNATURES]
    for key, kind in {pair for signature in SIGNATURES.values() for pair in signature.items()}:
        if isinstance(kind, tuple):
            traits += [trait for value in kind for trait, _ in _argument_traits(key, value)]
    traits += [f"{scale} near {mark}" for scale in ("amount", "level", "space", "row", "col") for mark in range(-2, 22)]
    return tuple(sorted(set(traits)))


@functools.lru_cache(4)
def _reader(width: int) -> tuple[np.ndarray, np.ndarray]:
    directions = np.stack([_RMS * _direction(trait, width) for trait in _known_traits()])
    return directions, np.linalg.solve(directions @ directions.T, directions).T


def read_traits(vectors: np.ndarray) -> dict[str, np.ndarray]:
    """The weight of each trait in each vector, by least squares, such as {"item Arrow": [0.52, 0.0, ...], ...}.

    All are 0 for a vector that another encoder made, or that is narrower than MIN_READABLE_WIDTH.
    """
    weights = np.zeros((len(vectors), len(_known_traits())))
    if vectors.shape[1] >= MIN_READABLE_WIDTH:
        vectors, (directions, inverse) = vectors.astype(float), _reader(vectors.shape[1])
        weights = vectors @ inverse
        explained = np.square(weights @ directions).sum(1) > _LEAST_EXPLAINED * np.square(vectors).sum(1)
        weights *= explained[:, None]
    return dict(zip(_known_traits(), weights.T, strict=True))
