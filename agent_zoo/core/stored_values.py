"""What a user's object remembers, in a form that loads without running code.

Each value becomes a tuple of a tag and plain data, which `torch.load(weights_only=True)` accepts.
"""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from nmmo_sim.game import Direction, Item, Material, NpcType, Skill

Encoded = tuple[Any, ...]

_PLAIN_TYPES = (bool, int, float, str, torch.Tensor)
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter)}
# What a defaultdict may fill its missing entries with.
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (int, float, bool, str, list, set, dict, Counter)}
_ENUMS: dict[str, Any] = {kind.__name__: kind for kind in (Direction, Item, Material, NpcType, Skill)}
MUTABLE_TYPES = (list, set, dict, deque, SimpleNamespace, np.ndarray, np.random.Generator, random.Random)


def encode(value: Any, shared: dict[int, int] | None = None) -> Encoded:
    """Return a tag followed by plain data, or raise a `TypeError` that says what has no such form.

    Args:
        value: What to encode.
        shared: A dict that begins empty and is passed to each call for one object's values. With it, a list or the
            like that is held in two places is still one list once it is decoded.
    """
    try:
        return _encode_once(value, shared)
    except RecursionError:
        raise TypeError("a value that contains itself") from None


def _encode_once(value: Any, shared: dict[int, int] | None) -> Encoded:
    if shared is None or not isinstance(value, MUTABLE_TYPES):
        return _encode(value, shared)
    if id(value) in shared:
        return "same", shared[id(value)]
    encoded = _encode(value, shared)
    shared[id(value)] = len(shared)
    return encoded


def _encode(value: Any, shared: dict[int, int] | None) -> Encoded:
    def each(values: Iterable[Any]) -> list[Encoded]:
        return [_encode_once(part, shared) for part in values]

    kind = type(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        raw = torch.tensor(np.frombuffer(value.tobytes(), np.uint8))
        shape = value.shape if kind is np.ndarray else None  # None marks a scalar.
        return "array", raw, np.lib.format.dtype_to_descr(value.dtype), shape
    if value is None or kind in _PLAIN_TYPES:
        return "plain", value
    if kind in _ENUMS.values():
        return "enum", kind.__name__, value.value
    if kind is np.random.Generator and isinstance(value.bit_generator, np.random.PCG64):
        return "generator", value.bit_generator.state
    if kind is random.Random:
        return "random", value.getstate()
    if kind is SimpleNamespace:
        return "namespace", each(vars(value).items())
    if kind is deque:
        return "deque", each(value), value.maxlen
    if kind is defaultdict and value.default_factory in _FACTORIES.values():
        return "defaultdict", each(value.items()), value.default_factory.__name__
    if kind in _MAPPINGS.values():
        return kind.__name__, each(value.items()), None
    if kind in _COLLECTIONS.values():
        return kind.__name__, each(value), None
    raise TypeError(f"a {kind.__name__}")


def decode(stored: Encoded, shared: list[Any] | None = None) -> Any:
    """Return the value that `encode` was given. If that had a `shared`, pass a list here that begins empty."""
    if shared is None:
        shared = []
    if stored[0] == "same":
        return shared[stored[1]]
    value = _decode(stored, shared)
    if isinstance(value, MUTABLE_TYPES):
        shared.append(value)
    return value


def _decode(stored: Encoded, shared: list[Any]) -> Any:
    def each(parts: Iterable[Encoded]) -> list[Any]:
        return [decode(part, shared) for part in parts]

    match stored:
        case ("plain", value):
            return value
        case ("array", raw, description, shape):
            array = np.frombuffer(bytearray(raw.numpy()), np.lib.format.descr_to_dtype(description))
            return array[0] if shape is None else array.reshape(shape)
        case ("enum", name, number):
            return _ENUMS[name](number)
        case ("generator", state):
            generator = np.random.default_rng()
            generator.bit_generator.state = state
            return generator
        case ("random", state):
            python_generator = random.Random()
            python_generator.setstate(state)
            return python_generator
        case ("namespace", pairs):
            return SimpleNamespace(**dict(each(pairs)))
        case ("deque", parts, max_length):
            return deque(each(parts), max_length)
        case ("defaultdict", pairs, factory):
            return defaultdict(_FACTORIES[factory], each(pairs))
        case (tag, pairs, _) if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(each(pairs)))
    tag, parts, _ = stored
    return _COLLECTIONS[tag](each(parts))
