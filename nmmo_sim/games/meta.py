"""The variants and packs of Meta MMO (Choe and Suárez, 2024, arXiv 2406.05071).

A variant is one of the other games with some rules changed, and some drawn anew for each episode. It is won as that
game is, except that `mt_only` ends with its last survivor. A pack is a name for an even mix of variants.

The names are Meta MMO's: sv is survival, tb team battle, pk protect the king, mt multi-task, rc race to the centre, kh
king of the hill, and sw sandwich.
"""

from dataclasses import replace
from typing import Any

from nmmo_sim.game import System
from nmmo_sim.games import king_of_the_hill, protect_the_king, race_to_center, sandwich, survive, tasks, team_battle
from nmmo_sim.games.definition import Draw, Game, Winners

_MINI_SYSTEMS = frozenset({System.TERRAIN, System.RESOURCE, System.COMBAT, System.NPC, System.COMMUNICATION})
_FULL_SYSTEMS = frozenset(System)
_SUMMARY_OF_SYSTEMS = {_MINI_SYSTEMS: "with five systems", _FULL_SYSTEMS: "with all ten systems"}
_CHANGES_IN_EVERY_VARIANT = {"RESOURCE_RESILIENT_POPULATION": 0.0, "NPC_LEVEL_MULTIPLIER": 0.5}


def _random_integer(low: int, high: int, fixed: int) -> Draw:
    """Return a draw from `low` up to, but not including, `high`."""
    return Draw(lambda rng: int(rng.integers(low, high)), fixed)


def _random_fog_speed(low: int, high: int, fixed: int) -> Draw:
    """Return a draw of the fog's speed. The arguments are the ticks that it takes to advance by one tile."""
    return Draw(lambda rng: 1 / int(rng.integers(low, high)), 1 / fixed)


_RANDOM_NUM_NPCS = {"NPC_N": _random_integer(64, 256, fixed=128)}


def _variant(
    game: Game, name: str, changes: dict[str, Any] | None = None, fixed_level: int | None = None, **fields: Any
) -> Game:
    """Return a variant of a game.

    Args:
        game: The game that it varies.
        name: Meta MMO's name for it.
        changes: The rules that it changes, beside those that every variant changes.
        fixed_level: Its level when `env.difficulty` is fixed.
        **fields: Other fields of `Game` that it replaces.
    """
    summary = f"Meta MMO's {game.name}"
    if "systems" in fields:
        summary += f", {_SUMMARY_OF_SYSTEMS[fields['systems']]}"
    return replace(
        game,
        name=f"meta:{name}",
        summary=summary,
        changes=_CHANGES_IN_EVERY_VARIANT | (changes or {}),
        difficulty=game.difficulty._replace(fixed=fixed_level) if game.difficulty else None,
        **fields,
    )


def _variant_with_fog(game: Game, name: str, systems: frozenset[System]) -> Game:
    """Return a variant that is played on open ground, with a fog whose onset and speed are drawn."""
    return _variant(
        game,
        name,
        changes={"TERRAIN_WATER": 0.1, "TERRAIN_FOILAGE": 0.9, "DEATH_FOG_FINAL_SIZE": 4},
        draws={
            "DEATH_FOG_ONSET": _random_integer(32, 256, fixed=128),
            "DEATH_FOG_SPEED": _random_fog_speed(7, 12, fixed=8),
            **_RANDOM_NUM_NPCS,
        },
        systems=systems,
    )


VARIANTS = (
    _variant_with_fog(survive.GAME, "sv_only", _FULL_SYSTEMS),
    _variant_with_fog(survive.GAME, "sv_only_mini", _MINI_SYSTEMS),
    _variant_with_fog(team_battle.GAME, "tb_only", _FULL_SYSTEMS),
    _variant_with_fog(team_battle.GAME, "tb_only_mini", _MINI_SYSTEMS),
    _variant_with_fog(protect_the_king.GAME, "pk_only", _MINI_SYSTEMS),
    _variant_with_fog(protect_the_king.GAME, "pk_only_full", _FULL_SYSTEMS),
    _variant(tasks.GAME, "mt_only", draws=_RANDOM_NUM_NPCS, systems=_FULL_SYSTEMS, winners=Winners.SURVIVORS),
    _variant(race_to_center.GAME, "rc_only", fixed_level=128),
    _variant(
        king_of_the_hill.GAME,
        "kh_only",
        changes={"MAP_CENTER": 60, "RESOURCE_DEPLETION_RATE": 3, "RESOURCE_RESILIENT_POPULATION": 1.0},
        fixed_level=200,
        draws={
            "DEATH_FOG_ONSET": _random_integer(1, 128, fixed=32),
            "DEATH_FOG_SPEED": _random_fog_speed(8, 20, fixed=16),
        },
    ),
    _variant(
        sandwich.GAME,
        "sw_only",
        fixed_level=16,
        draws={
            "TERRAIN_RESET_TO_GRASS": Draw(lambda rng: bool(rng.random() < 0.2), fixed=True),
            "DEATH_FOG_SPEED": _random_fog_speed(8, 17, fixed=16),
        },
    ),
)
PACKS = {
    "meta:full_gen": ("meta:sv_only", "meta:tb_only", "meta:mt_only"),
    "meta:mini_gen": ("meta:tb_only_mini", "meta:pk_only", "meta:rc_only", "meta:kh_only", "meta:sw_only"),
}
