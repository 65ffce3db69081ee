"""Yardsticks: fixed, scripted players to measure policies against. They take seats as a policy does."""

from typing import Any, NamedTuple, get_args

import numpy as np

from agent_zoo.settings import YardstickName
from nmmo_sim.frame import Frame
from nmmo_sim.scripted.drivers import Driver, forager, random_legal
from nmmo_sim.scripted.tactician import tactician
from nmmo_sim.tensor_frame import TensorFrame

YARDSTICKS = get_args(YardstickName)

_OWN_DRIVERS: dict[str, Driver] = {"random": random_legal, "forager": forager, "tactician": tactician}
_NMMO_PREFIX = "nmmo-"


def _driver(name: str) -> Driver:
    """Return the function that chooses a yardstick's actions."""
    if name.startswith(_NMMO_PREFIX):
        # Imported here because nmmo's own bots need nmmo installed.
        from nmmo_sim.reference.bots import Bots

        return Bots(name.removeprefix(_NMMO_PREFIX))
    return _OWN_DRIVERS[name]


class YardstickDecision(NamedTuple):
    """What a yardstick chose: the part of an actor's `Decision` that the worlds need."""

    actions: np.ndarray  # [agents, heads]


class Yardstick:
    """A scripted player, with the same methods as an `Actor` for playing and saving."""

    def __init__(self, name: str, seed: int) -> None:
        self._drive = _driver(name)
        self._rng = np.random.default_rng(seed)

    def act(self, frame: Frame | TensorFrame) -> YardstickDecision:
        if isinstance(frame, TensorFrame):
            frame = frame.numpy()
        return YardstickDecision(self._drive(frame, self._rng))

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
