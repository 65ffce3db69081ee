"""Waves of NPCs come to the centre, and later to the quadrants, where only the recons see them."""

from nmmo_sim.game import System
from nmmo_sim.games.definition import WHOLE_EPISODE, Difficulty, Game, Npcs, Score, Spawn, Teams, Winners, minigame
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    "radio_raid",
    "Eight teams hunt NPCs, told by their recons where they are",
    "RadioRaid",
    Winners.FIRST_DONE,
    Score.SPEED_AND_LIVES,
    goal=Predicate("DefeatEntity", {"agent_type": "npc", "level": 0, "num_agent": 5}),
    difficulty=Difficulty("kills", 5, 5, 2, lambda rules: 30_000, "_goal_num_npc"),
    teams=Teams.EIGHT,
    spawn=Spawn.TEAMS_ON_EDGE,
    npcs=Npcs.WAVES,
    recons=True,
    needs_messages=True,
    **minigame(
        System.COMBAT,
        System.NPC,
        System.COMMUNICATION,
        MAP_CENTER=48,
        COMBAT_SPAWN_IMMUNITY=WHOLE_EPISODE,
        NPC_DEFAULT_REFILL_DEAD_NPCS=False,
        NPC_SPAWN_NEUTRAL=0.3,
        NPC_SPAWN_AGGRESSIVE=0.8,
        TERRAIN_WATER=0.1,
        TERRAIN_FOILAGE=0.95,
        TERRAIN_SCATTER_EXTRA_RESOURCES=False,
        TERRAIN_RESET_TO_GRASS=False,
        DEATH_FOG_ONSET=None,
        PLAYER_HEALTH_INCREMENT=1,
    ),
)
