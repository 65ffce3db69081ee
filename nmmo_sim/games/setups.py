"""A game with a user's settings applied, which is what both engines play.

Rules are layered: nmmo's defaults, the `env` settings, the game's own, a variant's, and then what the user chose.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nmmo_sim.game import System
from nmmo_sim.games import DEFAULT_GAME, read_mix
from nmmo_sim.games.definition import WHOLE_EPISODE, Draw, Game, Npcs, Teams
from nmmo_sim.games.rule_book import RULES, SETTING_OF_RULE, level_thresholds
from nmmo_sim.tasks.definition import Task

if TYPE_CHECKING:
    from nmmo_sim.settings import EnvSettings

USUAL_TEAM_SIZE = 8
FOUNDATIONS = {
    System.RESOURCE: (System.TERRAIN,),
    System.NPC: (System.COMBAT,),
    System.EQUIPMENT: (System.ITEM,),
    System.PROFESSION: (System.TERRAIN, System.ITEM),
    System.EXCHANGE: (System.ITEM,),
}


@dataclass(frozen=True)
class Setup:
    game: Game
    weight: float
    systems: frozenset[System]
    changes: Mapping[str, Any]  # the rules that are set after nmmo's class has set its own
    rules: Mapping[str, Any]  # every rule, before an episode's draws and level
    draws: Mapping[str, Draw]
    team_size: int  # 1 without teams
    num_teams: int
    level: int  # the first episode's; 0 if the game has no difficulty
    adaptive: bool

    @property
    def teams(self) -> list[range]:
        """Their members' ids."""
        firsts = [1 + team * self.team_size for team in range(self.num_teams)] + [self.rules["PLAYER_N"] + 1]
        return list(map(range, firsts, firsts[1:]))

    @property
    def grows(self) -> bool:
        """Its level is the size of its map."""
        return self.game.difficulty is not None and self.game.difficulty.of == "map size"

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        return {name: draw.draw(rng) for name, draw in self.draws.items()}

    def next_level(self, level: int) -> int:
        assert self.game.difficulty
        return min(level + self.game.difficulty.step, self.game.difficulty.last(self.rules))

    def reads(self, name: str) -> bool:
        """Whether a rule has any effect in this game."""
        features = {
            "fog": self.rules["DEATH_FOG_ONSET"] is not None or "DEATH_FOG_ONSET" in self.draws,
            "fresh maps": self.rules["MAP_RESET_FROM_FRACTAL"],
            "flat damage": System.PROGRESSION not in self.systems,
            "scattered NPCs": self.game.npcs == Npcs.SCATTERED,
            "danger": self.game.npcs != Npcs.SOLDIERS,
        } | {system.name: system in self.systems for system in System}
        return all(features[need] for need in RULES[name].needs)


def config_rules(env: "EnvSettings") -> dict[str, Any]:
    """Every rule, before any game has set its own. Maps are made from these."""
    rules = {name: rule.default for name, rule in RULES.items()}
    rules |= {name: getattr(env, setting) for name, setting in SETTING_OF_RULE.items()}
    rules["PROVIDE_DEATH_FOG_OBS"] = any(game.name != DEFAULT_GAME for game, _ in read_mix(env.game))
    rules["PROGRESSION_EXP_THRESHOLD"] = level_thresholds(env.rules.get("PROGRESSION_LEVEL_MAX", 10))
    return rules | env.rules


def chosen_rules(env: "EnvSettings") -> dict[str, Any]:
    """Those that win over a game's own. Agents and evaluation have no resilient agents without being asked."""
    usual = {name: [RULES[name].default] for name in SETTING_OF_RULE}
    usual["RESOURCE_RESILIENT_POPULATION"].append(0)
    settings = {name: getattr(env, setting) for name, setting in SETTING_OF_RULE.items()}
    return {name: value for name, value in settings.items() if value not in usual[name]} | env.rules


def _systems(game: Game, switches: Mapping[str, Any]) -> frozenset[System]:
    """A system goes off with what it is built on."""
    if game.fixed_systems:
        return game.systems
    on = {system for system in System if switches.get(system.switch, system in game.systems)}
    return frozenset(system for system in on if on.issuperset(FOUNDATIONS.get(system, ())))


def _teams(game: Game, env: "EnvSettings") -> tuple[int, int]:
    """Their size and their number."""
    if game.teams == Teams.EIGHT:
        return env.num_agents // 8, 8
    size = (env.team_size or USUAL_TEAM_SIZE) if game.teams else 1
    return size, env.num_agents // size


def _first_level(game: Game, env: "EnvSettings") -> int:
    if game.difficulty is None:
        return 0
    if isinstance(env.difficulty, int):
        return env.difficulty
    level = (env.difficulty == "fixed" and game.difficulty.fixed) or game.difficulty.first
    return min(level, env.map_size) if game.difficulty.of == "map size" else level


def _setup(game: Game, weight: float, env: "EnvSettings") -> Setup:
    chosen, systems = chosen_rules(env), _systems(game, env.rules)
    draws = {name: draw for name, draw in game.draws.items() if name not in chosen}
    fixed = {name: draws.pop(name).fixed for name in list(draws) if env.difficulty == "fixed"}
    changes = {**game.changes, **fixed, **{name: chosen[name] for name in chosen.keys() & {*game.rules, *game.changes}}}
    changes |= {system.switch: system in systems for system in System}
    own = {name: env.max_episode_length if value == WHOLE_EPISODE else value for name, value in game.rules.items()}
    rules, adaptive = config_rules(env) | own | changes, bool(game.difficulty) and env.difficulty == "adaptive"
    return Setup(game, weight, systems, changes, rules, draws, *_teams(game, env), _first_level(game, env), adaptive)


def setups_of(env: "EnvSettings") -> list[Setup]:
    return [_setup(game, weight, env) for game, weight in read_mix(env.game)]


def drawn_task_kinds(setups: Sequence[Setup]) -> set[str]:
    """Whom the tasks that these games draw from a curriculum are for: agent, team, both or neither."""
    return {setup.game.reward_to for setup in setups if setup.game.goal is None}


def with_game_tasks(setups: Sequence[Setup], tasks: Sequence[Task]) -> list[Task]:
    """A curriculum's tasks, and then the games' own. Frames number tasks by this list."""
    own = {task.label: task for setup in setups if (task := setup.game.task)}
    return [task for task in tasks if task.shown_as is None] + list(own.values())
