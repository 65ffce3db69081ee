"""The built-in yardsticks, written as a user writes a player in the fast form: a class with `act_frame`."""

import numpy as np

from nmmo_sim.frame import Frame
from nmmo_sim.scripted.drivers import forager, random_legal
from nmmo_sim.scripted.tactician import tactician


class ScriptedPlayer:
    """A player that remembers nothing but the state of its generator."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def act_frame(self, frame: Frame) -> np.ndarray:
        """Return the action of each of the frame's agents, [agents, heads]."""
        raise NotImplementedError


class Random(ScriptedPlayer):
    """The yardstick `random`."""

    def act_frame(self, frame: Frame) -> np.ndarray:
        return random_legal(frame, self.rng)


class Forager(ScriptedPlayer):
    """The yardstick `forager`."""

    def act_frame(self, frame: Frame) -> np.ndarray:
        return forager(frame, self.rng)


class Tactician(ScriptedPlayer):
    """The yardstick `tactician`."""

    def act_frame(self, frame: Frame) -> np.ndarray:
        return tactician(frame, self.rng)
