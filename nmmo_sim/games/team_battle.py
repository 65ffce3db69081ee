"""Teams start around the edge and fight, with all systems on.

The last team alive wins. If several teams reach the horizon, nobody wins.
"""

from nmmo_sim.games.definition import Game, Spawn, Teams, Winners
from nmmo_sim.tasks.definition import Predicate

# nmmo shows this goal as a hash of the source of its predicate, TickGE.
_GOAL_VECTOR = (
    "1.446 0.71 1.211 -1.291 0.5776 -0.6826 0.7627 0.4639 0.705 -0.009705 0.04163 -1.234 1.127 -1.059 -0.92 -1.849"
)

GAME = Game(
    name="team_battle",
    summary="Be the last team alive",
    nmmo_class="TeamBattle",
    winners=Winners.LAST_TEAM,
    goal=Predicate("TickGE", {}),
    goal_vector=tuple(float(number) for number in _GOAL_VECTOR.split()),
    teams=Teams.OF_CHOSEN_SIZE,
    spawn=Spawn.TEAMS_ON_EDGE,
)
