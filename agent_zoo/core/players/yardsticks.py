"""Yardsticks: fixed, scripted players to measure policies against. They take seats as a policy does."""

from typing import Any, NamedTuple

import numpy as np

from nmmo_sim.frame import Frame
from nmmo_sim.scripted.players import Forager, Random, ScriptedPlayer, Tactician
from nmmo_sim.tensor_frame import TensorFrame

_PLAYER_CLASSES = {"random": Random, "forager": Forager, "tactician": Tactician}
_NMMO_PREFIX = "nmmo-"


def _builtin_player(name: str, seed: int) -> ScriptedPlayer:
    if name.startswith(_NMMO_PREFIX):
        # Imported here because nmmo's own bots need nmmo installed.
        from nmmo_sim.reference.bots import Bots

        return Bots(name.removeprefix(_NMMO_PREFIX), seed)
    return _PLAYER_CLASSES[name](seed)


class YardstickDecision(NamedTuple):
    """What a yardstick chose: the part of an actor's `Decision` that the worlds need."""

    actions: np.ndarray  # [agents, heads]


class Yardstick:
    """A scripted player in its seats, with the same methods as an `Actor` for playing and saving.

    This class seats a built-in player. Its subclass `OwnPlayer` seats one that the user wrote.
    """

    def __init__(self, name: str, seed: int) -> None:
        self._player = _builtin_player(name, seed)

    def act(self, frame: Frame | TensorFrame) -> YardstickDecision:
        if isinstance(frame, TensorFrame):
            frame = frame.numpy()
        return YardstickDecision(self._choose_actions(frame))

    def _choose_actions(self, frame: Frame) -> np.ndarray:
        return self._player.act_frame(frame)

    def reseed(self, seed: int) -> None:
        self._player.rng = np.random.default_rng(seed)

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._player.rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._player.rng.bit_generator.state = state["rng"]
