"""Fixed players to measure policies against. They take a seat as a policy does."""

from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.drivers import Driver, forager, random_legal
from nmmo_sim.frame import Frame

YARDSTICKS: dict[str, Driver] = {"random": random_legal, "forager": forager}


class Move(NamedTuple):
    actions: np.ndarray


class Yardstick:
    def __init__(self, name: str, seed: int) -> None:
        self._drive, self._rng = YARDSTICKS[name], np.random.default_rng(seed)

    def act(self, frame: Frame) -> Move:
        return Move(self._drive(frame, self._rng))

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
