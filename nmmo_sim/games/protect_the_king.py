"""A team's king is its first member."""

from nmmo_sim.games.definition import Game, Spawn, Teams, Winners
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    "protect_the_king",
    "A team battle in which a team dies with its king",
    "ProtectTheKing",
    Winners.LAST_TEAM,
    goal=Predicate("ProtectLeader", {"target_protect": "my_team_leader", "target_destroy": "all_foe_leaders"}),
    teams=Teams.OF_CHOSEN_SIZE,
    spawn=Spawn.TEAMS_ON_EDGE,
    kings=True,
)
