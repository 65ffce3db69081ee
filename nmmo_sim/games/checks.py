"""Finding the settings that cannot be played, or that would have no effect.

Each function yields a message for every problem that it finds, and the message says how to put it right. A setting or
a rule that would have no effect is called idle.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any

from nmmo_sim.game import System
from nmmo_sim.games.definition import Game, Npcs, Spawn, Teams, Winners
from nmmo_sim.games.rule_book import RULES, Range
from nmmo_sim.games.setups import REQUIRED_SYSTEMS, GameSettings, Setup, config_rules

_RECONS_PER_TEAM = 4
_MAX_SOLDIERS_PER_TEAM = 32  # More would not fit among the native engine's NPCs.
_MIN_MAP_SIZE = 32
_MAP_SIDES = 4


def setting_problems(env: GameSettings, setups: Sequence[Setup]) -> Iterator[str]:
    """Yield what is wrong with some settings, whatever the engine."""
    yield from _mix_problems(setups)
    yield from _level_problems(env, setups)
    for setup in setups:
        yield from _team_problems(env, setup)
        yield from _spawn_problems(env, setup)
        yield from _wave_problems(setup)
        yield from _system_problems(env, setup.game)
        yield from _map_problems(env, setup)
        yield from _combat_and_skill_problems(setup)
    yield from _idle_team_size(env, setups)
    yield from _idle_switches(env, setups)
    yield from _idle_rules(env, setups)


def _mix_problems(setups: Sequence[Setup]) -> Iterator[str]:
    """Yield a problem if two games have one class and different goals, since a game's task is named for its class."""
    for first, second in combinations([setup.game for setup in setups], 2):
        if first.nmmo_class == second.nmmo_class and first.task and second.task and first.task != second.task:
            yield (
                f"{first.name} and {second.name} have different goals under one nmmo_class, {first.nmmo_class}. "
                "Play them apart, or give one a class of its own."
            )


def _level_problems(env: GameSettings, setups: Sequence[Setup]) -> Iterator[str]:
    """Yield what is wrong with a difficulty that is given as a number."""
    level = env.difficulty
    if not isinstance(level, int):
        return
    with_levels = [setup for setup in setups if setup.game.difficulty]
    if len(with_levels) != 1:
        yield (
            f"env.difficulty is {level}, but {env.game} has {len(with_levels)} games with levels. "
            "Use adaptive or fixed."
        )
        return

    [setup] = with_levels
    is_map_size = level % 2 == 0 and _MIN_MAP_SIZE <= level <= env.map_size
    if setup.grows and not is_map_size:
        yield (
            "env.difficulty is the size of the race's map, and should be an even number "
            f"from {_MIN_MAP_SIZE} to {env.map_size}."
        )
    elif setup.game.spawn == Spawn.TEAMS_ON_RING and level > _MAX_SOLDIERS_PER_TEAM:
        yield f"env.difficulty is the number of soldiers for each team, and can be {_MAX_SOLDIERS_PER_TEAM} at most."


def _team_problems(env: GameSettings, setup: Setup) -> Iterator[str]:
    """Yield a problem if the agents do not make up the game's teams."""
    game = setup.game
    if game.teams == Teams.EIGHT:
        min_team_size = 1 + _RECONS_PER_TEAM if game.recons else 1
        min_agents = 8 * min_team_size
        if env.num_agents < min_agents:
            yield (
                f"{game.name} has eight teams, and needs env.num_agents of {min_agents} or more, not {env.num_agents}."
            )
    elif game.teams == Teams.OF_CHOSEN_SIZE:
        min_teams = 2 if game.winners in (Winners.LAST_TEAM, Winners.HOLDERS) else 1
        if env.num_agents % setup.team_size != 0 or setup.num_teams < min_teams:
            yield (
                f"{game.name} needs {min_teams} or more whole teams, which {env.num_agents} agents in teams of "
                f"{setup.team_size} do not make. Change env.team_size or env.num_agents."
            )


def _spawn_problems(env: GameSettings, setup: Setup) -> Iterator[str]:
    """Yield a problem if the edge of the map is too short for those who start on it."""
    game = setup.game
    size = setup.level if setup.grows else setup.rules["MAP_CENTER"]
    if game.spawn == Spawn.EDGE:
        has_room = env.num_agents <= _MAP_SIDES * size
        who = f"{env.num_agents} agents"
    elif game.spawn == Spawn.TEAMS_ON_EDGE:
        teams_per_side = math.ceil(setup.num_teams / _MAP_SIDES)
        has_room = _MAP_SIDES * teams_per_side < size
        who = f"{setup.num_teams} teams"
    else:
        return
    if not has_room:
        fix = "env.difficulty" if setup.grows else "MAP_CENTER with --rule"
        yield f"In {game.name}, the edge of a map of size {size} has no room for {who}. Have fewer, or raise {fix}."


def _wave_problems(setup: Setup) -> Iterator[str]:
    """Yield a problem if no kind of NPC spawns at a danger of 0, for nmmo would then try for ever to send a wave."""
    lowest_danger = min(setup.rules[f"NPC_SPAWN_{kind}"] for kind in ("PASSIVE", "NEUTRAL", "AGGRESSIVE"))
    if setup.game.npcs == Npcs.WAVES and lowest_danger > 0:
        yield f"{setup.game.name} could not spawn its first wave, whose danger is 0. Leave NPC_SPAWN_PASSIVE at 0."


def _system_problems(env: GameSettings, game: Game) -> Iterator[str]:
    """Yield a problem for each system that a game needs and a rule switches off."""
    if game.fixed_systems:
        needed = game.systems
    elif game.winners == Winners.LAST_TEAM:
        needed = frozenset({System.COMBAT})
    else:
        return
    for system in needed:
        if env.rules.get(system.switch) is False:
            yield f"{game.name} needs {system.switch}. Leave it on, or choose another game."


def _map_problems(env: GameSettings, setup: Setup) -> Iterator[str]:
    """Yield what is wrong with the size of the map, and with the heights that divide its materials."""
    rules = setup.rules
    size = max(rules["MAP_CENTER"], env.map_size)
    max_size = rules["MAP_SIZE"] - 2 * (rules["PLAYER_VISION_RADIUS"] + 1)
    if size > max_size:
        yield f"env.map_size (MAP_CENTER) is {size}, and can be {max_size} at most, so that no view leaves the map."
    if not rules["TERRAIN_WATER"] < rules["TERRAIN_GRASS"] <= rules["TERRAIN_FOILAGE"]:
        heights = ", ".join(f"{name} {rules[name]}" for name in ("TERRAIN_WATER", "TERRAIN_GRASS", "TERRAIN_FOILAGE"))
        yield f"In {setup.game.name} the heights are {heights}. Make each higher than the last."


def _combat_and_skill_problems(setup: Setup) -> Iterator[str]:
    """Yield the contradictions among the rules for the reach of attacks, and among those for levels."""
    rules = setup.rules
    reaches = {rules[f"COMBAT_{style}_REACH"] for style in ("MELEE", "RANGE", "MAGE")}
    if len(reaches) > 1 and rules["COMBAT_ALLOW_FLEXIBLE_STYLE"]:
        yield "The three styles differ in reach. Make them equal, or set COMBAT_ALLOW_FLEXIBLE_STYLE to false."

    thresholds = rules["PROGRESSION_EXP_THRESHOLD"]
    levels = rules["PROGRESSION_LEVEL_MAX"]
    if len(thresholds) != levels or any(low > high for low, high in pairwise(thresholds)):
        yield f"PROGRESSION_EXP_THRESHOLD should have {levels} rising numbers, as PROGRESSION_LEVEL_MAX is {levels}."

    for low, high in (("PROGRESSION_BASE_LEVEL", "PROGRESSION_LEVEL_MAX"), ("NPC_LEVEL_MIN", "NPC_LEVEL_MAX")):
        if rules[low] > rules[high]:
            yield f"{low} is {rules[low]}, and should not be above {high}, which is {rules[high]}."


def _idle_team_size(env: GameSettings, setups: Sequence[Setup]) -> Iterator[str]:
    """Yield a problem if a size of teams is given, and no game has teams of that size."""
    sizes = {setup.team_size for setup in setups if setup.game.teams}
    if env.team_size and env.team_size not in sizes:
        reason = "always has eight teams" if sizes else "has no teams"
        yield f"env.team_size is {env.team_size}, but {env.game} {reason}. Leave it out, or choose another game."


def _idle_switches(env: GameSettings, setups: Sequence[Setup]) -> Iterator[str]:
    """Yield a problem for each system that a rule switches on, and that is off in every game all the same."""
    for system in System:
        if not env.rules.get(system.switch) or any(system in setup.systems for setup in setups):
            continue
        if all(setup.game.fixed_systems for setup in setups):
            yield f"{system.switch} is on, but {env.game} chooses its own systems."
        else:
            required = " and ".join(other.switch for other in REQUIRED_SYSTEMS.get(system, ()))
            yield f"{system.switch} is on, but {env.game} then needs {required}."


def _idle_rules(env: GameSettings, setups: Sequence[Setup]) -> Iterator[str]:
    """Yield a problem for each rule that is given, and that no game reads."""
    for name in env.rules:
        if any(setup.reads(name) for setup in setups):
            continue
        needs = ", ".join(f"the {need} system" if need in System.__members__ else need for need in RULES[name].needs)
        yield f"The rule {name} has no effect in {env.game} with these rules, since it needs {needs}. Leave it out."


def _is_outside(value: Any, limits: Range) -> bool:
    low, high = limits
    return not low <= value <= high


def _describe_limits(limits: Range, value_type: type) -> str:
    low, high = (value_type(limit) for limit in limits)
    return f"only {low}" if low == high else f"{low} to {high}"


def engine_problems(env: GameSettings, native: bool) -> Iterator[str]:
    """Yield a problem for each rule whose value frames cannot hold or, if `native`, the native engine cannot play."""
    for name, value in config_rules(env).items():
        rule = RULES[name]
        subject = f"env.{rule.setting} ({name})" if rule.setting else name
        if rule.frame and _is_outside(value, rule.frame):
            yield (
                f"{subject} is {value}, and frames hold {_describe_limits(rule.frame, type(value))}. "
                "nmmo_lab.nmmo_env(rules=...) is the real nmmo.Env, which takes it."
            )
        elif native and rule.native and _is_outside(value, rule.native):
            yield (
                f"{subject} is {value}, and the native engine takes {_describe_limits(rule.native, type(value))}. "
                "Pass --engine nmmo."
            )
