"""Gather the team.

Teammates start far apart, and learn where the others are from the Communication observation. The first team whose
members all stand within a square of 8 by 8 tiles wins, and the sooner it does, the more it scores. An agent that dies
comes back anywhere on the map, frozen for 30 ticks.
"""

from nmmo_sim.game import System
from nmmo_sim.games.definition import MINIGAME_RULES, Game, Revival, Score, Teams, Winners
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    name="comm_together",
    summary="Be the first team to gather within a square of 8 by 8",
    nmmo_class="CommTogether",
    winners=Winners.FIRST_DONE,
    score=Score.SPEED,
    goal=Predicate("AllMembersWithinRange", {"dist": 7}),
    teams=Teams.OF_CHOSEN_SIZE,
    revival=Revival.ANYWHERE,
    frozen_ticks=30,
    needs_messages=True,
    systems=frozenset({System.TERRAIN, System.COMBAT, System.COMMUNICATION}),
    fixed_systems=True,
    rules={
        **MINIGAME_RULES,
        "MAP_CENTER": 128,
        "TERRAIN_WATER": 0.1,
        "TERRAIN_FOILAGE": 0.9,
        "TERRAIN_RESET_TO_GRASS": False,
        "DEATH_FOG_ONSET": None,
        "PLAYER_HEALTH_INCREMENT": 10,
        "COMBAT_SPAWN_IMMUNITY": 128,
    },
)
