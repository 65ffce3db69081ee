"""The curriculum's tasks with `reward_to: team`. As in nmmo, its winners are agents and not teams."""

from nmmo_sim.games.definition import Game, Spawn, Teams, Winners

GAME = Game(
    "team_tasks",
    "Each team draws a task",
    "TeamTraining",
    Winners.SURVIVORS,
    teams=Teams.OF_CHOSEN_SIZE,
    spawn=Spawn.TEAMS_ON_EDGE,
)
