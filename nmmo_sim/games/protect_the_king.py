"""A team battle in which a whole team dies when its king does.

A team's king is its first member. The last team alive wins, and nobody wins if several reach the horizon.
"""

from nmmo_sim.games.definition import Game, Spawn, Teams, Winners
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    name="protect_the_king",
    summary="A team battle in which a team dies with its king",
    nmmo_class="ProtectTheKing",
    winners=Winners.LAST_TEAM,
    goal=Predicate("ProtectLeader", {"target_protect": "my_team_leader", "target_destroy": "all_foe_leaders"}),
    teams=Teams.OF_CHOSEN_SIZE,
    spawn=Spawn.TEAMS_ON_EDGE,
    kings=True,
)
