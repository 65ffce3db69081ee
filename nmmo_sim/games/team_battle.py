"""Teams that reach the horizon together do not win."""

from nmmo_sim.games.definition import Game, Spawn, Teams, Winners
from nmmo_sim.tasks.definition import Predicate

# nmmo's hash of the source of TickGE
_HASH = "1.446 0.71 1.211 -1.291 0.5776 -0.6826 0.7627 0.4639 0.705 -0.009705 0.04163 -1.234 1.127 -1.059 -0.92 -1.849"

GAME = Game(
    "team_battle",
    "Be the last team alive",
    "TeamBattle",
    Winners.LAST_TEAM,
    goal=Predicate("TickGE", {}),
    goal_vector=tuple(map(float, _HASH.split())),
    teams=Teams.OF_CHOSEN_SIZE,
    spawn=Spawn.TEAMS_ON_EDGE,
)
