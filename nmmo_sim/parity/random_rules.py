"""Scenarios whose game and rules are drawn at random, from all that the native engine takes."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from nmmo_sim.games import GAMES
from nmmo_sim.games.rule_book import DAMAGE_FORMULAS, RULES, Rule
from nmmo_sim.parity.scenarios import Scenario, scenario
from nmmo_sim.settings import EnvSettings

# Where the usual spread would leave no game, or no room for resources
_SPANS: dict[str, tuple[float, float]] = {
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
_SET_APART = {"PLAYER_N", "HORIZON", "MAP_CENTER", "MAP_N", "MAP_FORCE_GENERATION", "TASK_EMBED_DIM"}
_DRAWN = [
    name
    for name, rule in RULES.items()
    if name not in _SET_APART and not rule.frame and (rule.native is None or rule.native[0] < rule.native[1])
]


def _value(name: str, rule: Rule, rng: np.random.Generator) -> Any:
    if isinstance(rule.default, bool):
        return not rule.default
    if isinstance(rule.default, str):
        return DAMAGE_FORMULAS[-1]
    if isinstance(rule.default, list):
        return np.cumsum([0, *rng.integers(0, 40, len(rule.default) - 1)]).tolist()
    low, high = _SPANS.get(name) or (rule.allowed[0], min(rule.allowed[1], 2 * max(rule.default, 2)))
    return (
        float(rng.uniform(low, high)) if isinstance(rule.default, float) else int(rng.integers(int(low), int(high) + 1))
    )


def random_scenario(seed: int, most_agents: int = 64, ticks: int = 200) -> Scenario:
    """Each rule is changed with some chance, unless the game would then be refused."""
    rng = np.random.default_rng(seed)
    names = [name for name in GAMES if ":" not in name]
    game = str(rng.choice(names + ["tasks", "team_tasks"] * 4))  # these have every system
    has_professions = not GAMES[game].fixed_systems
    env: dict[str, Any] = {"game": game, "num_maps": 2, "max_episode_length": ticks, "rules": {}}
    env["num_agents"] = max(most_agents, 48) if GAMES[game].recons else most_agents
    env["map_size"] = 2 * int(rng.integers(16, 73))
    # About as thick with resources as the usual map
    crops = {
        "PROGRESSION_SPAWN_CLUSTERS": env["map_size"] ** 2 // 300,
        "PROGRESSION_SPAWN_UNIFORMS": env["map_size"] // 8,
    }
    driver = str(rng.choice(["rowdy", "outlaw"]))
    for name in rng.permutation(_DRAWN).tolist():
        chance = 0.08 if "_SYSTEM_" in name or name in ("IMMORTAL", "TERRAIN_RESET_TO_GRASS") else 0.4
        if name in crops or rng.random() > chance or (name == "TERRAIN_RESET_TO_GRASS" and has_professions):
            continue
        tried = env | {"rules": env["rules"] | {name: _value(name, RULES[name], rng)}}
        env = tried if _is_playable(tried) else env
    tried = env | {"rules": env["rules"] | crops}
    return scenario(seed, driver, episodes=2, **(tried if _is_playable(tried) else env))


def _is_playable(env: dict[str, Any]) -> bool:
    try:
        EnvSettings(**env)
    except ValidationError:
        return False
    return True
