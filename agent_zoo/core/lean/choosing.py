"""Which networks have a lean one, and the check that the two agree."""

import functools
from contextlib import suppress

import torch
from torch import Tensor

from agent_zoo.batch import PolicyInput
from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.inputs.observer import Observer
from agent_zoo.core.lean.base import LeanNetwork
from agent_zoo.network import ModelOutput
from nmmo_common.errors import UserError
from nmmo_common.imports import import_name

_DEFAULT_OBSERVER = "agent_zoo.core.inputs.observer:Observer"
# By the very classes of the network and its observer. A subclass or a copy of either may compute something else, so it
# plays as it is written. yaofeng has none, since its work is in convolutions with nothing to fold.
LEAN_NETWORKS = {
    ("agent_zoo.swift.network:Swift", "agent_zoo.swift.observer:SwiftObserver"): "agent_zoo.swift.lean:LeanSwift",
    ("agent_zoo.adept.network:Adept", "agent_zoo.adept.observer:AdeptObserver"): "agent_zoo.adept.lean:LeanAdept",
    ("agent_zoo.takeru.network:Takeru", _DEFAULT_OBSERVER): "agent_zoo.takeru.lean:LeanTakeru",
    ("agent_zoo.neurips23_start_kit.network:StartKit", _DEFAULT_OBSERVER): (
        "agent_zoo.neurips23_start_kit.lean:LeanStartKit"
    ),
}

_TICKS_BETWEEN_CHECKS = 256
# This is a share of the largest output. Rounding stays a hundred times below it.
_TOLERANCE = 1e-3


def _class_name(instance: object) -> str:
    return f"{type(instance).__module__}:{type(instance).__qualname__}"


def lean_network_of(observer: Observer) -> "CheckedLeanNetwork | None":
    """Return the lean network that can stand in for an observer's network with its present tasks, if there is one."""
    name = LEAN_NETWORKS.get((_class_name(observer.network), _class_name(observer)))
    return CheckedLeanNetwork(name, observer) if name else None


class CheckedLeanNetwork:
    """A lean network that is compared with the real one on its first tick, and now and then afterwards.

    A researcher may edit a built-in network in place. Its lean one must not then go on playing the old design. If
    they differ on the first tick, the real one plays. If that shows only later, play stops.
    """

    def __init__(self, name: str, observer: Observer) -> None:
        self._name = name
        self._network = observer.network
        self._task_table = observer.task_table
        self._ticks = 0
        self._is_edited = False

    @functools.cached_property
    def _lean(self) -> LeanNetwork:
        return import_name(self._name)(self._network, self._task_table)

    @torch.no_grad()
    def __call__(self, batch: PolicyInput, tasks: Tensor, state: Tensor) -> ModelOutput:
        """Return what `LeanNetwork` does."""
        tick = self._ticks
        self._ticks += 1
        if self._is_edited:
            return self._network(batch, state)
        if tick % _TICKS_BETWEEN_CHECKS:
            return self._lean(batch, tasks, state)

        expected = self._network(batch, state)
        with suppress(AttributeError, RuntimeError, TypeError, ValueError):  # The layers may not be those it knows.
            output = self._lean(batch, tasks, state)
            if all(map(_agree, _tensors_of(output), _tensors_of(expected))):
                return output
        if tick > 0:  # It has played ticks that were not checked.
            raise self._refusal()
        self._is_edited = True
        return expected

    def _refusal(self) -> UserError:
        return UserError(
            f"{self._name}, which plays fixed weights quickly, does not compute what {_class_name(self._network)} "
            "does. If you have edited that network, remove its entry from LEAN_NETWORKS in "
            "agent_zoo/core/lean/choosing.py."
        )


def _tensors_of(output: ModelOutput) -> list[Tensor]:
    return [*output.choices, output.value, output.state]


def _agree(actual: Tensor, expected: Tensor) -> bool:
    """Return whether two outputs differ only by rounding."""
    if actual.shape != expected.shape:
        return False
    sizes = expected[expected > ILLEGAL / 2].abs()
    scale = max(1.0, float(sizes.max())) if len(sizes) else 1.0
    return torch.allclose(actual, expected, rtol=0, atol=_TOLERANCE * scale, equal_nan=True)
