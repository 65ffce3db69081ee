"""Teammates start far apart, and learn where the others are from the Communication observation."""

from nmmo_sim.game import System
from nmmo_sim.games.definition import Game, Revival, Score, Teams, Winners, minigame
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    "comm_together",
    "Be the first team to gather within a square of 8 by 8",
    "CommTogether",
    Winners.FIRST_DONE,
    Score.SPEED,
    goal=Predicate("AllMembersWithinRange", {"dist": 7}),
    teams=Teams.OF_CHOSEN_SIZE,
    revival=Revival.ANYWHERE,
    frozen_ticks=30,
    needs_messages=True,
    **minigame(
        System.COMBAT,
        System.COMMUNICATION,
        MAP_CENTER=128,
        TERRAIN_WATER=0.1,
        TERRAIN_FOILAGE=0.9,
        TERRAIN_RESET_TO_GRASS=False,
        DEATH_FOG_ONSET=None,
        PLAYER_HEALTH_INCREMENT=10,
        COMBAT_SPAWN_IMMUNITY=128,
    ),
)
