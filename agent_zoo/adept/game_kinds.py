"""The kinds of game that adept treats alike. Each game is named by its class in nmmo."""

from nmmo_sim.games.definition import NMMO_GAMES

# These are won by the last team alive, and need not have a fog to bring the teams together.
BATTLES = ("TeamBattle", "ProtectTheKing")
# These have a goal of their own, where the others draw a task for each agent or team.
CONTESTS = tuple(game for game in NMMO_GAMES if game not in ("AgentTraining", "TeamTraining"))
