"""The task encoder `structure-1`, which makes a vector from a task's structure and has nothing to download.

A task is a weighted bag of traits, such as "predicate EquipItem", "item Hat" and "level near 3". Each trait has a fixed
pseudorandom direction, which is nearly orthogonal to the others. A task's vector is the weighted sum of those, scaled
so that all vectors are about equally long. So two tasks are as near as the traits that they share, and `read_traits`
can find the traits in a vector again.

The traits come from a task's label, and from its predicates and their arguments. How a goal combines its predicates
leaves no trace, and nor does whether the task is for an agent or a team.

Trained policies depend on these vectors. Changing a trait's name or weight, or even the order in which they are summed,
needs a new encoder name.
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

Traits = Iterator[tuple[str, float]]  # names with weights

_RMS = 0.25  # the root mean square of a vector's entries

# The weights of the kinds of trait.
_LABEL_WEIGHT = 0.6
_PREDICATE_WEIGHT = 0.6
_EVENT_WEIGHT = 0.8
_ITEM_WEIGHT = 1.0
_ITEM_GROUP_WEIGHT = 0.6
_ITEM_SKILL_WEIGHT = 0.4
_NAME_WEIGHT = 1.2  # of any other argument that is a name
_NUMBER_WEIGHT = 0.5

MIN_READABLE_WIDTH = 512  # about twice the number of known traits
# A vector counts as this encoder's if the known traits explain this fraction of its squared length. They need not
# explain it all, since a label that a user made up is not a known trait, and is up to a fifth of it.
_MIN_EXPLAINED = 0.75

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
# A number's traits are the marks, or whole positions, that lie near it on a scale. These arguments all say how much,
# and share one logarithmic scale, on which each mark is about 1.65 times the last.
_AMOUNT_ARGUMENTS = {"N", "quantity", "amount", "num_agent", "num_tick", "num_ticks", "experience", "dist"}
_TILES_PER_MARK = 8  # on the scales of rows and columns
_GROUP_OF_ITEM = {item: group for group, items in ITEM_GROUPS.items() for item in items}


def encode_structure(tasks: Sequence[Task], width: int) -> np.ndarray:
    """Return the vectors of some tasks, as float16 [tasks, width]. A task's vector does not depend on the others."""
    vectors = np.zeros((len(tasks), width))
    for vector, task in zip(vectors, tasks, strict=True):
        weights: dict[str, float] = defaultdict(float)
        for trait, weight in _task_traits(task):
            weights[trait] += weight
        norm = math.hypot(*weights.values())
        for trait, weight in weights.items():
            vector += _RMS * weight / norm * _direction(trait, width)
    return vectors.astype(np.float16)


@functools.lru_cache(4096)
def _direction(trait: str, width: int) -> np.ndarray:
    """Return a trait's direction, whose entries are -1 or 1."""
    # They come from a hash, because NumPy does not promise the same random numbers in every version.
    digest = hashlib.shake_256(trait.encode()).digest(width // 8 + 1)
    bits = np.unpackbits(np.frombuffer(digest, np.uint8))
    return bits[:width] * 2.0 - 1


def _task_traits(task: Task) -> Traits:
    yield f"task {task.label}", _LABEL_WEIGHT
    if isinstance(task.goal, ArrayPredicate | NmmoSpec):
        # Code has no structure to read, so only its arguments tell such a task from others with its label.
        for key, value in task.args.items():
            yield from _custom_argument_traits(key, value)
    for term in walk_goal(task.goal):
        if isinstance(term, Predicate):
            yield from _predicate_traits(term)


def _predicate_traits(predicate: Predicate) -> Traits:
    yield f"predicate {predicate.name}", _PREDICATE_WEIGHT
    if predicate.name in _EVENT_OF:
        yield f"event {_EVENT_OF[predicate.name]}", _EVENT_WEIGHT
    for key, value in predicate.args.items():
        yield from _argument_traits(key, value)


def _argument_traits(key: str, value: Any) -> Traits:
    """Yield the traits of an argument of one of nmmo's predicates."""
    if key == "item":
        item = Item[value.upper()]
        yield f"item {value}", _ITEM_WEIGHT
        yield f"item group {_GROUP_OF_ITEM[item]}", _ITEM_GROUP_WEIGHT
        if item in SKILL_OF_ITEM:
            yield f"skill {SKILL_OF_ITEM[item].name.title()}", _ITEM_SKILL_WEIGHT
    elif key == "combat_style":
        yield f"skill {value}", _NAME_WEIGHT
    elif isinstance(value, str):
        yield f"{key} {value}", _NAME_WEIGHT
    elif key in _AMOUNT_ARGUMENTS:
        yield from _number_traits("amount", 2 * math.log(max(value, 1e-3)))
    elif key in ("row", "col"):
        yield from _number_traits(key, value / _TILES_PER_MARK)
    else:
        yield from _number_traits(key, value)


def _custom_argument_traits(key: str, value: Any) -> Traits:
    """Yield the traits of an argument of a user's predicate. A number may be of any size and either sign."""
    if isinstance(value, str):
        yield f"{key} {value}", _NAME_WEIGHT
    else:
        signed_log = math.copysign(2 * math.log1p(abs(value)), value)
        yield from _number_traits(key, signed_log)


def _number_traits(scale: str, position: float) -> Traits:
    """Yield the six marks of a scale around a position, weighted by a bell curve, so that near numbers share traits."""
    mark_below = math.floor(position)
    marks = range(mark_below - 2, mark_below + 4)
    heights = [math.exp(-0.5 * (mark - position) ** 2) for mark in marks]
    norm = math.hypot(*heights)
    for mark, height in zip(marks, heights, strict=True):
        yield f"{scale} near {mark}", _NUMBER_WEIGHT * height / norm


@functools.cache
def _known_traits() -> tuple[str, ...]:
    """Return the traits that `read_traits` looks for, in order: those that the built-in kinds of task have."""
    traits = {f"task {label}" for label in (*SIGNATURES, *COMPOSITES)}
    traits |= {f"predicate {name}" for name in SIGNATURES}
    for signature in SIGNATURES.values():
        for key, allowed in signature.items():
            if isinstance(allowed, tuple):
                traits |= {trait for value in allowed for trait, _ in _argument_traits(key, value)}
    for scale in ("amount", "level", "space", "row", "col"):
        traits |= {f"{scale} near {mark}" for mark in range(-2, 22)}
    return tuple(sorted(traits))


@functools.lru_cache(4)
def _directions_and_pseudoinverse(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the known traits' directions, [traits, width], and their pseudoinverse, [width, traits]."""
    directions = np.stack([_RMS * _direction(trait, width) for trait in _known_traits()])
    return directions, np.linalg.solve(directions @ directions.T, directions).T


def read_traits(vectors: np.ndarray) -> dict[str, np.ndarray]:
    """Return the weight of each known trait in each of some vectors, by least squares.

    All weights are 0 for a vector that another encoder made, or that is narrower than MIN_READABLE_WIDTH.

    Args:
        vectors: Task vectors, [tasks, width].

    Returns:
        An array [tasks] for each trait, such as `{"item Arrow": [0.52, 0.0, ...], ...}`.
    """
    num_vectors, width = vectors.shape
    weights = np.zeros((num_vectors, len(_known_traits())))
    if width >= MIN_READABLE_WIDTH:
        vectors = vectors.astype(float)
        directions, pseudoinverse = _directions_and_pseudoinverse(width)
        weights = vectors @ pseudoinverse
        explained = np.square(weights @ directions).sum(1)
        is_ours = explained > _MIN_EXPLAINED * np.square(vectors).sum(1)
        weights *= is_ours[:, None]
    return dict(zip(_known_traits(), weights.T, strict=True))
