"""Turning a game and its settings into the plain numbers that a world holds, so that all games share compiled code."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nmmo_sim.game import MAP_SIDE, Material
from nmmo_sim.games.definition import NMMO_GAMES, Winners
from nmmo_sim.games.rule_book import DAMAGE_FORMULAS
from nmmo_sim.games.setups import Setup
from nmmo_sim.native.episodes.spawning import RECONS_PER_TEAM
from nmmo_sim.native.state import layout
from nmmo_sim.tasks.definition import REWARD_TO
from nmmo_sim.worlds import WorldConfig

_EPISODE_DTYPE = np.dtype([("rules", layout.RULES_DTYPE), ("game", layout.GAME_DTYPE)])
_CROPS = (Material.ORE, Material.TREE, Material.CRYSTAL, Material.HERB, Material.FISH)


def _rules_as_numbers(rules: Mapping[str, Any]) -> tuple[Any, ...]:
    """Return the fields of a `layout.RULES_DTYPE` record, in order."""
    numbers = dict(rules)
    if rules["DEATH_FOG_ONSET"] is None:
        numbers["DEATH_FOG_ONSET"] = layout.NO_FOG
    numbers["COMBAT_DAMAGE_FORMULA"] = DAMAGE_FORMULAS.index(rules["COMBAT_DAMAGE_FORMULA"])
    thresholds_shape = layout.RULES_DTYPE["PROGRESSION_EXP_THRESHOLD"].shape
    numbers["PROGRESSION_EXP_THRESHOLD"] = np.resize(rules["PROGRESSION_EXP_THRESHOLD"], thresholds_shape)
    return tuple(numbers[name] for name in layout.RULES_DTYPE.names or ())


def _num_resilient(rules: Mapping[str, Any]) -> int:
    if rules["RESOURCE_DAMAGE_REDUCTION"] <= 0:
        return 0
    return round(rules["RESOURCE_RESILIENT_POPULATION"] * rules["PLAYER_N"])


def _fewest_living(world_config: WorldConfig, setup: Setup) -> int:
    """Return the number of living agents at or below which an episode is over."""
    if setup.game.winners == Winners.NONE:
        return world_config.early_stop
    return RECONS_PER_TEAM * setup.num_teams if setup.game.recons else 0  # Recons never die.


def _regrowth_probs(rules: Mapping[str, Any]) -> np.ndarray:
    """Return the probability that a tile grows back on a tick, by its depleted Material."""
    probs = np.zeros(len(Material))
    probs[Material.SCRUB] = rules["RESOURCE_FOILAGE_RESPAWN"]
    if rules["PROFESSION_SYSTEM_ENABLED"]:
        for crop in _CROPS:
            probs[crop - 1] = rules[f"PROFESSION_{crop.name}_RESPAWN"]
    return probs


def episode_record(
    world_config: WorldConfig, setup_index: int, setup: Setup, level: int, drawn: Mapping[str, Any]
) -> np.ndarray:
    """Return a record whose fields `rules` and `game` are a world's for one episode.

    Args:
        world_config: What the engine plays.
        setup_index: The position of `setup` in the mix of games.
        setup: The episode's game, with its settings.
        level: Its level of difficulty.
        drawn: The values of the rules that the game draws for each episode.
    """
    game = setup.game
    rules = {**setup.rules, **drawn}
    if setup.grows:
        rules["MAP_CENTER"] = level

    game_fields = {name: getattr(game, name) for name in layout.GAME_TRAITS} | {
        "fog_speed": np.float16(rules["DEATH_FOG_SPEED"]),
        "regrowth": _regrowth_probs(rules),
        "setup": setup_index,
        "number": NMMO_GAMES.index(game.nmmo_class),
        "level": level,
        "systems": sum(1 << system for system in setup.systems),
        "border": (MAP_SIDE - rules["MAP_CENTER"]) // 2,
        "num_resilient": _num_resilient(rules),
        "team_size": setup.team_size,
        "num_teams": setup.num_teams,
        "task": world_config.tasks.index(game.task) if game.task else layout.NONE,
        "for_teams": REWARD_TO.index(game.reward_to),
        "fewest_living": _fewest_living(world_config, setup),
    }
    if callable(game.winners):  # The referee decides such a game between ticks.
        game_fields["winners"] = Winners.NONE
    # nmmo lists a team's members in the order of a Python set, so 32 can come before 25.
    heard_order = [agent_id - 1 for team in setup.teams for agent_id in set(team)]

    record = np.zeros((), _EPISODE_DTYPE)
    record["rules"] = _rules_as_numbers(rules)
    for name, value in game_fields.items():
        record["game"][name] = value
    record["game"]["heard_order"][: rules["PLAYER_N"]] = heard_order
    return record
