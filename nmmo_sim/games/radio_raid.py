"""Eight teams hunt NPCs, guided by their recons' messages.

Waves of NPCs come to the centre, and later to the quadrants. Four members of each team are recons, which stand one in
each quadrant and can only watch and send tokens. Agents cannot hurt each other. The first team to kill enough NPCs
wins, and the level is how many kills that takes.
"""

from nmmo_sim.game import System
from nmmo_sim.games.definition import (
    MINIGAME_RULES,
    WHOLE_EPISODE,
    Difficulty,
    Game,
    Npcs,
    Score,
    Spawn,
    Teams,
    Winners,
)
from nmmo_sim.tasks.definition import Predicate

GAME = Game(
    name="radio_raid",
    summary="Eight teams hunt NPCs, told by their recons where they are",
    nmmo_class="RadioRaid",
    winners=Winners.FIRST_DONE,
    score=Score.SPEED_AND_LIVES,
    # The level takes the place of `num_agent`, which is the number of kills.
    goal=Predicate("DefeatEntity", {"agent_type": "npc", "level": 0, "num_agent": 5}),
    difficulty=Difficulty(
        of="kills",
        first=5,
        step=5,
        wins=2,
        last=lambda rules: 30_000,  # in effect, no limit
        attribute="_goal_num_npc",
    ),
    teams=Teams.EIGHT,
    spawn=Spawn.TEAMS_ON_EDGE,
    npcs=Npcs.WAVES,
    recons=True,
    needs_messages=True,
    systems=frozenset({System.TERRAIN, System.COMBAT, System.NPC, System.COMMUNICATION}),
    fixed_systems=True,
    rules={
        **MINIGAME_RULES,
        "MAP_CENTER": 48,
        "COMBAT_SPAWN_IMMUNITY": WHOLE_EPISODE,  # This is what keeps agents from hurting each other.
        "NPC_DEFAULT_REFILL_DEAD_NPCS": False,
        "NPC_SPAWN_NEUTRAL": 0.3,
        "NPC_SPAWN_AGGRESSIVE": 0.8,
        "TERRAIN_WATER": 0.1,
        "TERRAIN_FOILAGE": 0.95,
        "TERRAIN_SCATTER_EXTRA_RESOURCES": False,
        "TERRAIN_RESET_TO_GRASS": False,
        "DEATH_FOG_ONSET": None,
        "PLAYER_HEALTH_INCREMENT": 1,
    },
)
