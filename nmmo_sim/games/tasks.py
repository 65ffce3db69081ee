"""The competition's game. It goes on while anyone lives, so it names no winners."""

from nmmo_sim.game import System
from nmmo_sim.games.definition import Game, Score, Winners

GAME = Game(
    "tasks",
    "Each agent draws a task of its own",
    "AgentTraining",
    Winners.NONE,
    Score.ZERO,
    systems=frozenset(System) - {System.COMMUNICATION},
)
