"""The level is the number of soldiers that march out at each team. Eight times as many march in from the edge."""

from nmmo_sim.game import System
from nmmo_sim.games import team_battle
from nmmo_sim.games.definition import Difficulty, Game, Npcs, Score, Spawn, Teams, Winners, minigame

GAME = Game(
    "sandwich",
    "Eight teams between two armies of NPCs; be the last, from tick 500",
    "Sandwich",
    Winners.LAST_TEAM,
    Score.SPEED,
    goal=team_battle.GAME.goal,
    goal_vector=team_battle.GAME.goal_vector,
    difficulty=Difficulty("soldiers", 2, 2, 2, lambda rules: rules["PLAYER_N"] // 8, "_inner_npc_num"),
    teams=Teams.EIGHT,
    spawn=Spawn.TEAMS_ON_RING,
    npcs=Npcs.SOLDIERS,
    earliest_win=500,
    **minigame(
        System.COMBAT,
        System.NPC,
        System.COMMUNICATION,
        MAP_CENTER=80,
        NPC_DEFAULT_REFILL_DEAD_NPCS=False,
        TERRAIN_WATER=0.1,
        TERRAIN_FOILAGE=0.9,
        TERRAIN_SCATTER_EXTRA_RESOURCES=False,
        TERRAIN_RESET_TO_GRASS=False,
        DEATH_FOG_ONSET=1,
        DEATH_FOG_SPEED=1 / 10,
        DEATH_FOG_FINAL_SIZE=5,
        PLAYER_HEALTH_INCREMENT=1,
    ),
)
