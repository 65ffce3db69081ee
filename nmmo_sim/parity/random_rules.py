"""Scenarios whose game and rules are drawn at random, from all that the native engine takes."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from nmmo_sim.games import GAMES
from nmmo_sim.games.rule_book import DAMAGE_FORMULAS, RULES, Rule
from nmmo_sim.parity.scenarios import Scenario, scenario
from nmmo_sim.settings import EnvSettings

# A number is usually drawn from 0 to twice its default. For these, that would leave no game or no room for resources.
_RANGES: dict[str, tuple[float, float]] = {
    "DEATH_FOG_ONSET": (0, 30),
    "NPC_N": (0, 300),
    "NPC_SPAWN_PASSIVE": (0, 0.4),
    "PROGRESSION_LEVEL_MAX": (3, 15),
    "PROGRESSION_COMBAT_XP_SCALE": (0, 300),
    "PROGRESSION_AMMUNITION_XP_SCALE": (0, 300),
    "TERRAIN_FREQUENCY": (-4, -2),
    "TERRAIN_WATER": (0.25, 0.4),
    "TERRAIN_GRASS": (0.6, 0.8),
    "TERRAIN_FOILAGE": (0.8, 1),
}
# These are also settings, which a scenario either fixes or draws by itself.
_NOT_DRAWN = {"PLAYER_N", "HORIZON", "MAP_CENTER", "MAP_N", "MAP_FORCE_GENERATION", "TASK_EMBED_DIM"}

_CHANGE_PROB = 0.4
_DRASTIC_CHANGE_PROB = 0.08  # for a rule that takes away much of the game
_MIN_AGENTS_WITH_RECONS = 48


def _can_vary_natively(rule: Rule) -> bool:
    if rule.frame:
        return False
    return rule.native is None or rule.native[0] < rule.native[1]


_DRAWN_RULES = [name for name, rule in RULES.items() if name not in _NOT_DRAWN and _can_vary_natively(rule)]


def random_scenario(seed: int, max_agents: int = 64, ticks: int = 200) -> Scenario:
    """Return two episodes of a random game. Each rule may be changed, unless the settings would then be refused."""
    rng = np.random.default_rng(seed)
    plain_games = [name for name in GAMES if ":" not in name]
    # The two that draw tasks come up more often. They have every system.
    game = GAMES[str(rng.choice(plain_games + ["tasks", "team_tasks"] * 4))]
    map_size = 2 * int(rng.integers(16, 73))
    driver = str(rng.choice(["rowdy", "outlaw"]))
    env: dict[str, Any] = {
        "game": game.name,
        "num_maps": 2,
        "max_episode_length": ticks,
        "num_agents": max(max_agents, _MIN_AGENTS_WITH_RECONS) if game.recons else max_agents,
        "map_size": map_size,
        "rules": {},
    }

    # These make the map about as thick with resources as the usual one.
    resources = {"PROGRESSION_SPAWN_CLUSTERS": map_size**2 // 300, "PROGRESSION_SPAWN_UNIFORMS": map_size // 8}
    has_professions = not game.fixed_systems
    for name in rng.permutation(_DRAWN_RULES).tolist():
        if name in resources or rng.random() > _change_prob(name):
            continue
        if name == "TERRAIN_RESET_TO_GRASS" and has_professions:
            continue  # There would be no water to put the fish in.
        env = _with_rules_if_playable(env, {name: _random_value(name, rng)})
    env = _with_rules_if_playable(env, resources)
    return scenario(seed, driver, episodes=2, **env)


def _change_prob(name: str) -> float:
    is_drastic = "_SYSTEM_" in name or name in ("IMMORTAL", "TERRAIN_RESET_TO_GRASS")
    return _DRASTIC_CHANGE_PROB if is_drastic else _CHANGE_PROB


def _random_value(name: str, rng: np.random.Generator) -> Any:
    """Return a value for a rule: a random number, or the other choice where there are only two."""
    rule = RULES[name]
    if isinstance(rule.default, bool):
        return not rule.default
    if isinstance(rule.default, str):
        return DAMAGE_FORMULAS[-1]
    if isinstance(rule.default, list):
        increments = rng.integers(0, 40, len(rule.default) - 1)
        return np.cumsum([0, *increments]).tolist()

    if name in _RANGES:
        low, high = _RANGES[name]
    else:
        low, high = rule.allowed
        high = min(high, 2 * max(rule.default, 2))
    if isinstance(rule.default, float):
        return float(rng.uniform(low, high))
    return int(rng.integers(int(low), int(high) + 1))


def _with_rules_if_playable(env: dict[str, Any], rules: dict[str, Any]) -> dict[str, Any]:
    """Return `env` settings with more rules, or as they were if they would then be refused."""
    changed = env | {"rules": env["rules"] | rules}
    try:
        EnvSettings(**changed)
    except ValidationError:
        return env
    return changed
