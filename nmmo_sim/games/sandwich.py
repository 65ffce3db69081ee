"""Eight teams are caught between two armies of NPCs, as the fog closes in.

The teams start on a ring, halfway to the middle. The level is the number of soldiers that march out from the middle at
each team, and eight times as many march in from the edge. The last team alive wins, but not before tick 500.
"""

from nmmo_sim.game import System
from nmmo_sim.games import team_battle
from nmmo_sim.games.definition import MINIGAME_RULES, Difficulty, Game, Npcs, Score, Spawn, Teams, Winners

GAME = Game(
    name="sandwich",
    summary="Eight teams between two armies of NPCs; be the last, from tick 500",
    nmmo_class="Sandwich",
    winners=Winners.LAST_TEAM,
    score=Score.SPEED,
    goal=team_battle.GAME.goal,
    goal_vector=team_battle.GAME.goal_vector,
    difficulty=Difficulty(
        of="soldiers",
        first=2,
        step=2,
        wins=2,
        last=lambda rules: rules["PLAYER_N"] // 8,  # as many as a team has members
        attribute="_inner_npc_num",
    ),
    teams=Teams.EIGHT,
    spawn=Spawn.TEAMS_ON_RING,
    npcs=Npcs.SOLDIERS,
    earliest_win=500,
    systems=frozenset({System.TERRAIN, System.COMBAT, System.NPC, System.COMMUNICATION}),
    fixed_systems=True,
    rules={
        **MINIGAME_RULES,
        "MAP_CENTER": 80,
        "NPC_DEFAULT_REFILL_DEAD_NPCS": False,
        "TERRAIN_WATER": 0.1,
        "TERRAIN_FOILAGE": 0.9,
        "TERRAIN_SCATTER_EXTRA_RESOURCES": False,
        "TERRAIN_RESET_TO_GRASS": False,
        "DEATH_FOG_ONSET": 1,
        "DEATH_FOG_SPEED": 1 / 10,
        "DEATH_FOG_FINAL_SIZE": 5,
        "PLAYER_HEALTH_INCREMENT": 1,
    },
)
