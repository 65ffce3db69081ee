"""Each team draws one of the curriculum's tasks that have `reward_to: team`, and its members share the progress.

As in nmmo, the winners are agents and not teams: the last alive, the last to die, or all who reach the horizon.
"""

from nmmo_sim.games.definition import Game, Spawn, Teams, Winners

GAME = Game(
    name="team_tasks",
    summary="Each team draws a task",
    nmmo_class="TeamTraining",
    winners=Winners.SURVIVORS,
    teams=Teams.OF_CHOSEN_SIZE,
    spawn=Spawn.TEAMS_ON_EDGE,
)
