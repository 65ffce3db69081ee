"""The variants and packs of Meta MMO (Choe and Suárez, 2024, arXiv 2406.05071)."""

from dataclasses import replace
from typing import Any

from nmmo_sim.game import System
from nmmo_sim.games import king_of_the_hill, protect_the_king, race_to_center, sandwich, survive, tasks, team_battle
from nmmo_sim.games.definition import Draw, Game, Winners

_MINI = frozenset({System.TERRAIN, System.RESOURCE, System.COMBAT, System.NPC, System.COMMUNICATION})
_FULL = frozenset(System)


def _between(low: int, high: int, fixed: int) -> Draw:
    return Draw(lambda rng: int(rng.integers(low, high)), fixed)


def _ticks_a_tile(low: int, high: int, fixed: int) -> Draw:
    return Draw(lambda rng: 1 / int(rng.integers(low, high)), 1 / fixed)


def _variant(game: Game, name: str, changes: dict[str, Any], fixed_level: int | None = None, **more: Any) -> Game:
    common = {"RESOURCE_RESILIENT_POPULATION": 0.0, "NPC_LEVEL_MULTIPLIER": 0.5}
    difficulty = game.difficulty and game.difficulty._replace(fixed=fixed_level)
    summary = f"Meta MMO's {game.name}" + {_MINI: ", with five systems", _FULL: ", with all ten systems"}.get(
        more.get("systems", frozenset()), ""
    )
    return replace(game, name=f"meta:{name}", summary=summary, changes=common | changes, difficulty=difficulty, **more)


_NPCS = {"NPC_N": _between(64, 256, 128)}


def _in_fog(game: Game, name: str, systems: frozenset[System]) -> Game:
    draws = {"DEATH_FOG_ONSET": _between(32, 256, 128), "DEATH_FOG_SPEED": _ticks_a_tile(7, 12, 8), **_NPCS}
    changes = {"TERRAIN_WATER": 0.1, "TERRAIN_FOILAGE": 0.9, "DEATH_FOG_FINAL_SIZE": 4}
    return _variant(game, name, changes, draws=draws, systems=systems)


VARIANTS = (
    _in_fog(survive.GAME, "sv_only", _FULL),
    _in_fog(survive.GAME, "sv_only_mini", _MINI),
    _in_fog(team_battle.GAME, "tb_only", _FULL),
    _in_fog(team_battle.GAME, "tb_only_mini", _MINI),
    _in_fog(protect_the_king.GAME, "pk_only", _MINI),
    _in_fog(protect_the_king.GAME, "pk_only_full", _FULL),
    _variant(tasks.GAME, "mt_only", {}, draws=_NPCS, systems=_FULL, winners=Winners.SURVIVORS),
    _variant(race_to_center.GAME, "rc_only", {}, 128),
    _variant(
        king_of_the_hill.GAME,
        "kh_only",
        {"MAP_CENTER": 60, "RESOURCE_DEPLETION_RATE": 3, "RESOURCE_RESILIENT_POPULATION": 1.0},
        200,
        draws={"DEATH_FOG_ONSET": _between(1, 128, 32), "DEATH_FOG_SPEED": _ticks_a_tile(8, 20, 16)},
    ),
    _variant(
        sandwich.GAME,
        "sw_only",
        {},
        16,
        draws={
            "TERRAIN_RESET_TO_GRASS": Draw(lambda rng: bool(rng.random() < 0.2), True),
            "DEATH_FOG_SPEED": _ticks_a_tile(8, 17, 16),
        },
    ),
)
PACKS = {
    "meta:full_gen": ("meta:sv_only", "meta:tb_only", "meta:mt_only"),
    "meta:mini_gen": ("meta:tb_only_mini", "meta:pk_only", "meta:rc_only", "meta:kh_only", "meta:sw_only"),
}
