"""What a reward wrapper remembers, in a form that loads without running code."""

import logging
from collections import Counter, defaultdict, deque
from typing import Any

import numpy as np
import torch

from agent_zoo.rewards import RewardWrapper

log = logging.getLogger(__name__)

_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter)}
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (int, float, bool, list, set, dict, Counter)}


def _encode(value: Any) -> tuple[Any, ...]:
    """A tag, and then plain data. Raises TypeError for what has no such form."""
    kind = type(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        raw = torch.tensor(np.frombuffer(value.tobytes(), np.uint8))
        return "array", raw, np.lib.format.dtype_to_descr(value.dtype), value.shape if kind is np.ndarray else None
    if value is None or kind in (bool, int, float, str, torch.Tensor):
        return "plain", value
    if kind is np.random.Generator and isinstance(value.bit_generator, np.random.PCG64):
        return "generator", value.bit_generator.state
    if kind in _COLLECTIONS.values() or kind is deque:
        return kind.__name__, [_encode(part) for part in value], value.maxlen if kind is deque else None
    if kind in _MAPPINGS.values() or (kind is defaultdict and value.default_factory in _FACTORIES.values()):
        factory = value.default_factory.__name__ if kind is defaultdict else None
        return kind.__name__, [_encode(pair) for pair in value.items()], factory
    raise TypeError(f"a {kind.__name__}")


def _decode(stored: tuple[Any, ...]) -> Any:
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
        case ("deque", parts, longest):
            return deque(map(_decode, parts), longest)
        case ("defaultdict", pairs, factory):
            return defaultdict(_FACTORIES[factory], map(_decode, pairs))
        case (name, pairs, _) if name in _MAPPINGS:
            return _MAPPINGS[name](dict(map(_decode, pairs)))
    return _COLLECTIONS[stored[0]](map(_decode, stored[1]))


_warned: set[str] = set()


def wrapper_state(wrapper: RewardWrapper) -> dict[str, Any]:
    encoded = {}
    for name, value in wrapper.state_dict().items():
        try:
            encoded[name] = _encode(value)
        except TypeError as error:
            if (full_name := f"{type(wrapper).__name__}.{name}") not in _warned:
                _warned.add(full_name)
                log.warning(
                    "%s holds %s, which cannot be saved. If it changes in play, a continued run will differ: "
                    "give the wrapper a state_dict and a load_state_dict that use numbers and arrays.",
                    full_name,
                    error,
                )
    return encoded


def load_wrapper_state(wrapper: RewardWrapper, stored: dict[str, Any] | None) -> None:
    if stored:
        wrapper.load_state_dict({name: _decode(value) for name, value in stored.items()})
