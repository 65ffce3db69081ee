"""Fixed players to measure policies against. They take a seat as a policy does."""

from typing import Any, NamedTuple, get_args

import numpy as np

from agent_zoo.settings import YardstickName
from nmmo_sim.frame import Frame
from nmmo_sim.scripted.drivers import Driver, forager, random_legal
from nmmo_sim.scripted.tactician import tactician
from nmmo_sim.tensor_frame import TensorFrame

YARDSTICKS = get_args(YardstickName)


def _driver(name: str) -> Driver:
    if name.startswith("nmmo-"):
        from nmmo_sim.reference.bots import Bots

        return Bots(name.removeprefix("nmmo-"))
    return {"random": random_legal, "forager": forager, "tactician": tactician}[name]


class Move(NamedTuple):
    actions: np.ndarray


class Yardstick:
    def __init__(self, name: str, seed: int) -> None:
        self._drive, self._rng = _driver(name), np.random.default_rng(seed)

    def act(self, frame: Frame | TensorFrame) -> Move:
        return Move(self._drive(frame.numpy() if isinstance(frame, TensorFrame) else frame, self._rng))

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
