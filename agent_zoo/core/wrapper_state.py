"""Saving what a reward wrapper remembers, in a form that loads without running code.

Each value becomes a tuple of a tag and plain data, which `torch.load(weights_only=True)` accepts.
"""

import logging
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from agent_zoo.rewards import RewardWrapper

log = logging.getLogger(__name__)

_PLAIN_TYPES = (bool, int, float, str, torch.Tensor)
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter)}
# What a defaultdict may fill its missing entries with.
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (int, float, bool, list, set, dict, Counter)}

_already_warned_of: set[str] = set()


def wrapper_state(wrapper: RewardWrapper) -> dict[str, Any]:
    """Return the wrapper's state, encoded. A value that cannot be encoded is left out, with one warning."""
    encoded = {}
    for name, value in wrapper.state_dict().items():
        try:
            encoded[name] = _encode(value)
        except TypeError as error:
            _warn_once(f"{type(wrapper).__name__}.{name}", error)
    return encoded


def load_wrapper_state(wrapper: RewardWrapper, stored: dict[str, Any] | None) -> None:
    """Give the wrapper what `wrapper_state` returned, if there is anything."""
    if stored:
        wrapper.load_state_dict({name: _decode(value) for name, value in stored.items()})


def _warn_once(attribute: str, error: TypeError) -> None:
    if attribute in _already_warned_of:
        return
    _already_warned_of.add(attribute)
    log.warning(
        "%s holds %s, which cannot be saved. If it changes in play, a continued run will differ: "
        "give the wrapper a state_dict and a load_state_dict that use numbers and arrays.",
        attribute,
        error,
    )


def _encode(value: Any) -> tuple[Any, ...]:
    """Return a tag followed by plain data, or raise a `TypeError` that says what has no such form."""
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        raw = torch.tensor(np.frombuffer(value.tobytes(), np.uint8))
        shape = value.shape if kind is np.ndarray else None  # None marks a scalar.
        return "array", raw, np.lib.format.dtype_to_descr(value.dtype), shape
    if value is None or kind in _PLAIN_TYPES:
        return "plain", value
    if kind is np.random.Generator and isinstance(value.bit_generator, np.random.PCG64):
        return "generator", value.bit_generator.state
    if kind is deque:
        return "deque", _encode_each(value), value.maxlen
    if kind is defaultdict and value.default_factory in _FACTORIES.values():
        return "defaultdict", _encode_each(value.items()), value.default_factory.__name__
    if kind in _MAPPINGS.values():
        return kind.__name__, _encode_each(value.items()), None
    if kind in _COLLECTIONS.values():
        return kind.__name__, _encode_each(value), None
    raise TypeError(f"a {kind.__name__}")


def _encode_each(values: Iterable[Any]) -> list[tuple[Any, ...]]:
    return [_encode(value) for value in values]


def _decode(stored: tuple[Any, ...]) -> Any:
    """Return the value that `_encode` was given."""
    match stored:
        case ("plain", value):
            return value
        case ("array", raw, description, shape):
            array = np.frombuffer(bytearray(raw.numpy()), np.lib.format.descr_to_dtype(description))
            return array[0] if shape is None else array.reshape(shape)
        case ("generator", state):
            generator = np.random.default_rng()
            generator.bit_generator.state = state
            return generator
        case ("deque", parts, max_length):
            return deque(map(_decode, parts), max_length)
        case ("defaultdict", pairs, factory):
            return defaultdict(_FACTORIES[factory], map(_decode, pairs))
        case (tag, pairs, _) if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(map(_decode, pairs)))
    tag, parts, _ = stored
    return _COLLECTIONS[tag](map(_decode, parts))
