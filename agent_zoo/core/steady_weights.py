"""Reusing what depends on a network's weights alone, such as their bfloat16 copies, while a rollout is played."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

Derived = TypeVar("Derived")

# By the `id` of each steady weight: what has been derived from it, by the function that did so.
_derived: dict[int, dict[Callable[..., Any], Any]] = {}


@contextmanager
def steady_weights(network: nn.Module, *tables: Tensor) -> Iterator[None]:
    """Promise that neither a network's weights nor some tables that it reads will change within the block."""
    weights = [weight for weight in (*network.parameters(), *tables) if id(weight) not in _derived]
    _derived.update({id(weight): {} for weight in weights})
    try:
        yield
    finally:
        for weight in weights:
            del _derived[id(weight)]


def is_steady(weight: Tensor) -> bool:
    return id(weight) in _derived


def derived_from(weight: Tensor, derive: Callable[[Tensor], Derived]) -> Derived:
    """Return `derive(weight)`. For a steady weight whose gradient is not wanted, that is worked out only once."""
    known = _derived.get(id(weight))
    if known is None or torch.is_grad_enabled():
        return derive(weight)
    if derive not in known:
        known[derive] = derive(weight)
    return known[derive]
