"""Saving what a reward wrapper remembers, in a form that loads without running code."""

import logging
from typing import Any

from agent_zoo.core.stored_values import decode, encode
from agent_zoo.rewards import RewardWrapper

log = logging.getLogger(__name__)

_already_warned_of: set[str] = set()


def wrapper_state(wrapper: RewardWrapper) -> dict[str, Any]:
    """Return the wrapper's state, encoded. A value that cannot be encoded is left out, with one warning."""
    encoded = {}
    for name, value in wrapper.state_dict().items():
        try:
            encoded[name] = encode(value)
        except TypeError as error:
            _warn_once(f"{type(wrapper).__name__}.{name}", error)
    return encoded


def load_wrapper_state(wrapper: RewardWrapper, stored: dict[str, Any] | None) -> None:
    """Give the wrapper what `wrapper_state` returned, if there is anything."""
    if stored:
        wrapper.load_state_dict({name: decode(value) for name, value in stored.items()})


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
