"""Each agent draws a task of its own from the curriculum. This is the game of the NeurIPS 2023 competition.

Nobody wins: the episode goes on while anyone lives, and each agent is scored by its progress on its task.
"""

from nmmo_sim.game import System
from nmmo_sim.games.definition import Game, Score, Winners

GAME = Game(
    name="tasks",
    summary="Each agent draws a task of its own",
    nmmo_class="AgentTraining",
    winners=Winners.NONE,
    score=Score.ZERO,
    systems=frozenset(System) - {System.COMMUNICATION},
)
