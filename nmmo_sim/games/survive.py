"""nmmo's default game."""

from nmmo_sim.games.definition import Game, Winners
from nmmo_sim.tasks.definition import Predicate

GAME = Game("survive", "Outlive the others", "DefaultGame", Winners.SURVIVORS, goal=Predicate("TickGE", {}))
