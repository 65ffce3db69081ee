"""From a game and its settings to the records of an episode's rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_sim.game import MAP_SIDE, Material
from nmmo_sim.games.definition import NMMO_GAMES, Winners
from nmmo_sim.games.rule_book import DAMAGE_FORMULAS
from nmmo_sim.games.setups import Setup
from nmmo_sim.native.episodes.spawning import RECONS
from nmmo_sim.native.state import layout
from nmmo_sim.tasks.definition import REWARD_TO
from nmmo_sim.worlds import WorldConfig

EPISODE = np.dtype([("rules", layout.EPISODE_RULES), ("game", layout.GAME)])
_CROPS = ("ORE", "TREE", "CRYSTAL", "HERB", "FISH")


def _rule_values(values: Mapping[str, Any]) -> tuple[Any, ...]:
    onset, thresholds = values["DEATH_FOG_ONSET"], values["PROGRESSION_EXP_THRESHOLD"]
    stored = {
        "DEATH_FOG_ONSET": layout.NO_FOG if onset is None else onset,
        "COMBAT_DAMAGE_FORMULA": DAMAGE_FORMULAS.index(values["COMBAT_DAMAGE_FORMULA"]),
        "PROGRESSION_EXP_THRESHOLD": np.resize(thresholds, layout.EPISODE_RULES["PROGRESSION_EXP_THRESHOLD"].shape),
    }
    return tuple(stored.get(name, values[name]) for name in layout.EPISODE_RULES.names or ())


def episode_record(rules: WorldConfig, place: int, setup: Setup, level: int, drawn: Mapping[str, Any]) -> np.ndarray:
    """`place` is the setup's in the mix."""
    values, game = {**setup.rules, **drawn} | ({"MAP_CENTER": level} if setup.grows else {}), setup.game
    record = np.zeros((), EPISODE)
    record["rules"] = _rule_values(values)
    resilient = values["RESOURCE_RESILIENT_POPULATION"] * (values["RESOURCE_DAMAGE_REDUCTION"] > 0)
    facts = {name: getattr(game, name) for name in layout.GAME_TRAITS} | {
        "setup": place,
        "number": NMMO_GAMES.index(game.nmmo_class),
        "level": level,
        "systems": sum(1 << system for system in setup.systems),
        "border": (MAP_SIDE - values["MAP_CENTER"]) // 2,
        "fog_speed": np.float16(values["DEATH_FOG_SPEED"]),
        "num_resilient": round(resilient * values["PLAYER_N"]),
        "team_size": setup.team_size,
        "num_teams": setup.num_teams,
        "task": rules.tasks.index(game.task) if game.task else layout.NONE,
        "for_teams": REWARD_TO.index(game.reward_to),
        "fewest_living": rules.early_stop if game.winners == Winners.NONE else game.recons * RECONS * setup.num_teams,
    }
    for name, value in facts.items():
        record["game"][name] = value
    record["game"]["regrowth"][Material.SCRUB] = values["RESOURCE_FOILAGE_RESPAWN"]
    for crop in _CROPS * values["PROFESSION_SYSTEM_ENABLED"]:
        record["game"]["regrowth"][Material[crop] - 1] = values[f"PROFESSION_{crop}_RESPAWN"]
    # nmmo lists a team in the order of a Python set, so 32 can come before 25.
    record["game"]["heard_order"][: values["PLAYER_N"]] = [agent - 1 for team in setup.teams for agent in set(team)]
    return record
