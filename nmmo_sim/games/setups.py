"""The `Setup`: a game with a user's settings applied, which is what both engines play.

A rule's value comes from the last of these layers that has one:

1. nmmo's defaults
2. the `env` settings
3. the game's own rules
4. a variant's changes
5. what the user chose: a rule, or an `env` setting that differs from its default
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from nmmo_sim.game import MAX_LEVEL, System
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.games.definition import MAP_SIZE_LEVEL, WHOLE_EPISODE, Draw, Game, Npcs, Teams
from nmmo_sim.games.rule_book import RULES, SETTING_OF_RULE, level_thresholds
from nmmo_sim.tasks.definition import Task

DEFAULT_TEAM_SIZE = 8

# The systems without which a system cannot be on.
REQUIRED_SYSTEMS = {
    System.RESOURCE: (System.TERRAIN,),
    System.NPC: (System.COMBAT,),
    System.EQUIPMENT: (System.ITEM,),
    System.PROFESSION: (System.TERRAIN, System.ITEM),
    System.EXCHANGE: (System.ITEM,),
}


class GameSettings(Protocol):
    """What this folder reads of `EnvSettings`, which documents each and which uses this folder to validate itself.

    The settings that `SETTING_OF_RULE` names are read as well, by name.
    """

    @property
    def game(self) -> str: ...
    @property
    def mix(self) -> list[tuple[Game, float]]: ...
    @property
    def team_size(self) -> int | None: ...
    @property
    def difficulty(self) -> str | int: ...
    @property
    def rules(self) -> dict[str, Any]: ...
    @property
    def num_agents(self) -> int: ...
    @property
    def max_episode_length(self) -> int: ...
    @property
    def map_size(self) -> int: ...


@dataclass(frozen=True)
class Setup:
    """A game with a user's settings applied.

    Attributes:
        game: The game.
        weight: How often it is drawn, relative to the other games of the mix.
        systems: The systems that are on.
        changes: The rules that the nmmo engine sets after nmmo's class has set its own.
        rules: The value of every rule, before an episode's draws and level.
        draws: The rules that are drawn for each episode.
        team_size: The agents in a team, which is 1 in a game without teams.
        num_teams: How many teams there are.
        level: The first episode's level of difficulty, or 0 if the game has no levels.
        adaptive: Whether the level rises after wins.
    """

    game: Game
    weight: float
    systems: frozenset[System]
    changes: Mapping[str, Any]
    rules: Mapping[str, Any]
    draws: Mapping[str, Draw]
    team_size: int
    num_teams: int
    level: int
    adaptive: bool

    @property
    def teams(self) -> list[range]:
        """The ids of each team's members. The last team also takes any agents that are left over."""
        leaders = [1 + team * self.team_size for team in range(self.num_teams)]
        past_last_id = self.rules["PLAYER_N"] + 1
        return [range(first, end) for first, end in pairwise([*leaders, past_last_id])]

    @property
    def grows(self) -> bool:
        """Whether the game's level is the size of its map."""
        return self.game.difficulty is not None and self.game.difficulty.of == MAP_SIZE_LEVEL

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        """Return one episode's values of the rules that are drawn."""
        return {name: draw.draw(rng) for name, draw in self.draws.items()}

    def next_level(self, level: int) -> int:
        """Return the level that follows another, up to the game's highest."""
        difficulty = self.game.difficulty
        assert difficulty is not None
        return min(level + difficulty.step, difficulty.last(self.rules))

    def reads(self, name: str) -> bool:
        """Return whether a rule has any effect in this game, which it does if the game has all that it `needs`."""
        has = {system.name: system in self.systems for system in System}
        has |= {
            "fog": self.rules["DEATH_FOG_ONSET"] is not None or "DEATH_FOG_ONSET" in self.draws,
            "fresh maps": self.rules["MAP_RESET_FROM_FRACTAL"],
            "flat damage": System.PROGRESSION not in self.systems,
            "scattered NPCs": self.game.npcs == Npcs.SCATTERED,
            "danger": self.game.npcs != Npcs.SOLDIERS,
        }
        return all(has[need] for need in RULES[name].needs)


def _settings_as_rules(env: GameSettings) -> dict[str, Any]:
    """Return the values of the settings that are also rules, under the rules' names."""
    return {name: getattr(env, setting) for name, setting in SETTING_OF_RULE.items()}


def config_rules(env: GameSettings) -> dict[str, Any]:
    """Return the value of every rule, before any game has set its own. Maps are made from these."""
    rules = {name: rule.default for name, rule in RULES.items()}
    rules |= _settings_as_rules(env)
    rules["PROVIDE_DEATH_FOG_OBS"] = any(game.name != DEFAULT_GAME for game, _ in env.mix)
    rules["PROGRESSION_EXP_THRESHOLD"] = level_thresholds(env.rules.get("PROGRESSION_LEVEL_MAX", MAX_LEVEL))
    return rules | env.rules


def _is_default(name: str, value: Any) -> bool:
    # Agents and evaluations set this one to 0 by themselves, so a 0 is not the user's choice either.
    if name == "RESOURCE_RESILIENT_POPULATION" and value == 0:
        return True
    return value == RULES[name].default


def chosen_rules(env: GameSettings) -> dict[str, Any]:
    """Return the rules that the user chose, which win over a game's own."""
    changed = {name: value for name, value in _settings_as_rules(env).items() if not _is_default(name, value)}
    return changed | env.rules


def _systems_that_are_on(game: Game, rules: Mapping[str, Any]) -> frozenset[System]:
    """Return a game's systems after the user's switches. A system goes off with any that it requires."""
    if game.fixed_systems:
        return game.systems
    switched_on = {system for system in System if rules.get(system.switch, system in game.systems)}
    return frozenset(system for system in switched_on if switched_on.issuperset(REQUIRED_SYSTEMS.get(system, ())))


def _team_size_and_count(game: Game, env: GameSettings) -> tuple[int, int]:
    if game.teams == Teams.NONE:
        return 1, env.num_agents
    if game.teams == Teams.EIGHT:
        return env.num_agents // 8, 8
    size = env.team_size or DEFAULT_TEAM_SIZE
    return size, env.num_agents // size


def _first_level(game: Game, env: GameSettings) -> int:
    if game.difficulty is None:
        return 0
    if isinstance(env.difficulty, int):
        return env.difficulty
    level = game.difficulty.first
    if env.difficulty == "fixed" and game.difficulty.fixed:
        level = game.difficulty.fixed
    if game.difficulty.of == MAP_SIZE_LEVEL:
        return min(level, env.map_size)
    return level


def _make_setup(game: Game, weight: float, env: GameSettings) -> Setup:
    chosen = chosen_rules(env)
    systems = _systems_that_are_on(game, env.rules)
    changes = dict(game.changes)

    # A rule that the user chose is not drawn, and with a fixed difficulty none is.
    draws = {name: draw for name, draw in game.draws.items() if name not in chosen}
    if env.difficulty == "fixed":
        changes |= {name: draw.fixed for name, draw in draws.items()}
        draws = {}

    # The user's choices are already in `config_rules`, so only those that the game would override are set again.
    changes |= {name: value for name, value in chosen.items() if name in game.rules or name in game.changes}
    changes |= {system.switch: system in systems for system in System}

    game_rules = {
        name: env.max_episode_length if value == WHOLE_EPISODE else value for name, value in game.rules.items()
    }
    team_size, num_teams = _team_size_and_count(game, env)
    return Setup(
        game=game,
        weight=weight,
        systems=systems,
        changes=changes,
        rules=config_rules(env) | game_rules | changes,
        draws=draws,
        team_size=team_size,
        num_teams=num_teams,
        level=_first_level(game, env),
        adaptive=game.difficulty is not None and env.difficulty == "adaptive",
    )


def setups_of(env: GameSettings) -> list[Setup]:
    """Return a setup for each game of the mix that the settings name."""
    return [_make_setup(game, weight, env) for game, weight in env.mix]


def drawn_task_kinds(setups: Sequence[Setup]) -> set[str]:
    """Return whom these games draw tasks for: "agent", "team", both or neither."""
    return {setup.game.reward_to for setup in setups if setup.game.goal is None}


def with_game_tasks(setups: Sequence[Setup], tasks: Sequence[Task]) -> list[Task]:
    """Return a curriculum's tasks followed by these games' own, each once. Frames number tasks by this list."""
    game_tasks = {}
    for setup in setups:
        task = setup.game.task
        if task is not None:
            game_tasks[task.label] = task
    curriculum_tasks = [task for task in tasks if not task.is_game_task]
    return curriculum_tasks + list(game_tasks.values())
