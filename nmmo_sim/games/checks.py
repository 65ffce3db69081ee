"""Settings that no engine can play, or that would have no effect, are refused with the way out."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from nmmo_sim.game import System
from nmmo_sim.games.definition import Spawn, Teams, Winners
from nmmo_sim.games.rule_book import RULES, SETTING_OF_RULE
from nmmo_sim.games.setups import FOUNDATIONS, Setup, chosen_rules, config_rules

if TYPE_CHECKING:
    from nmmo_sim.settings import EnvSettings

_RECONS = 4
_MOST_SOLDIERS = 32  # for each team, so that they fit the native engine's NPCs


def _team_problems(env: "EnvSettings", setup: Setup) -> Iterator[str]:
    game, agents = setup.game, env.num_agents
    if game.teams == Teams.EIGHT and agents < (least := 8 * (1 + _RECONS * game.recons)):
        yield f"{game.name} has eight teams, and needs env.num_agents of {least} or more, not {agents}."
    if game.teams == Teams.OF_CHOSEN_SIZE:
        least = 2 if game.winners in (Winners.LAST_TEAM, Winners.HOLDERS) else 1
        if agents % setup.team_size or setup.num_teams < least:
            yield (
                f"{game.name} needs {least} or more whole teams, which {agents} agents in teams of {setup.team_size} "
                "do not make. Change env.team_size or env.num_agents."
            )
    size = setup.level if setup.grows else setup.rules["MAP_CENTER"]
    on_edge = {Spawn.EDGE: agents <= 4 * size, Spawn.TEAMS_ON_EDGE: 4 * -(-setup.num_teams // 4) < size}
    if not on_edge.get(game.spawn, True):
        who = f"{agents} agents" if game.spawn == Spawn.EDGE else f"{setup.num_teams} teams"
        fix = "env.difficulty" if setup.grows else "MAP_CENTER with --rule"
        yield f"In {game.name}, the edge of a map of size {size} has no room for {who}. Have fewer, or raise {fix}."


def _rule_problems(env: "EnvSettings", setup: Setup) -> Iterator[str]:
    game, rules = setup.game, setup.rules
    needed = game.systems if game.fixed_systems else {System.COMBAT} if game.winners == Winners.LAST_TEAM else set()
    for system in needed:
        if env.rules.get(system.switch) is False:
            yield f"{game.name} needs {system.switch}. Leave it on, or choose another game."
    largest = rules["MAP_SIZE"] - 2 * (rules["PLAYER_VISION_RADIUS"] + 1)
    if (size := max(rules["MAP_CENTER"], env.map_size)) > largest:
        yield f"env.map_size (MAP_CENTER) is {size}, and can be {largest} at most, so that no view leaves the map."
    if rules["TERRAIN_WATER"] >= rules["TERRAIN_GRASS"] or rules["TERRAIN_GRASS"] > rules["TERRAIN_FOILAGE"]:
        heights = ", ".join(f"{name} {rules[name]}" for name in ("TERRAIN_WATER", "TERRAIN_GRASS", "TERRAIN_FOILAGE"))
        yield f"In {game.name} the heights are {heights}. Make each higher than the last."
    reaches = {rules[f"COMBAT_{style}_REACH"] for style in ("MELEE", "RANGE", "MAGE")}
    if len(reaches) > 1 and rules["COMBAT_ALLOW_FLEXIBLE_STYLE"]:
        yield "The three styles differ in reach. Make them equal, or set COMBAT_ALLOW_FLEXIBLE_STYLE to false."
    thresholds, levels = rules["PROGRESSION_EXP_THRESHOLD"], rules["PROGRESSION_LEVEL_MAX"]
    if len(thresholds) != levels or any(low > high for low, high in pairwise(thresholds)):
        yield f"PROGRESSION_EXP_THRESHOLD should have {levels} rising numbers, as PROGRESSION_LEVEL_MAX is {levels}."
    for low, high in (("PROGRESSION_BASE_LEVEL", "PROGRESSION_LEVEL_MAX"), ("NPC_LEVEL_MIN", "NPC_LEVEL_MAX")):
        if rules[low] > rules[high]:
            yield f"{low} is {rules[low]}, and should not be above {high}, which is {rules[high]}."


def _level_problems(env: "EnvSettings", setups: Sequence[Setup]) -> Iterator[str]:
    if not isinstance(level := env.difficulty, int):
        return
    if len(graded := [setup for setup in setups if setup.game.difficulty]) != 1:
        yield f"env.difficulty is {level}, but {env.game} has {len(graded)} games with levels. Use adaptive or fixed."
    elif graded[0].grows and (level % 2 or not 32 <= level <= env.map_size):
        yield f"env.difficulty is the size of the race's map, and should be an even number from 32 to {env.map_size}."
    elif graded[0].game.spawn == Spawn.TEAMS_ON_RING and level > _MOST_SOLDIERS:
        yield f"env.difficulty is the number of soldiers for each team, and can be {_MOST_SOLDIERS} at most."


def _idle_problems(env: "EnvSettings", setups: Sequence[Setup]) -> Iterator[str]:
    if env.team_size and not any(setup.game.teams and setup.team_size == env.team_size for setup in setups):
        has = "always has eight teams" if any(setup.game.teams for setup in setups) else "has no teams"
        yield f"env.team_size is {env.team_size}, but {env.game} {has}. Leave it out, or choose another game."
    for system in System:
        if env.rules.get(system.switch) and not any(system in setup.systems for setup in setups):
            under = " and ".join(base.switch for base in FOUNDATIONS.get(system, ()))
            reason = "chooses its own systems" if all(s.game.fixed_systems for s in setups) else f"then needs {under}"
            yield f"{system.switch} is on, but {env.game} {reason}."
    for name in env.rules:
        if not any(setup.reads(name) for setup in setups):
            needs = ", ".join(
                f"the {need} system" if need in System.__members__ else need for need in RULES[name].needs
            )
            yield f"The rule {name} has no effect in {env.game} with these rules, since it needs {needs}. Leave it out."


def problems(env: "EnvSettings", setups: Sequence[Setup]) -> Iterator[str]:
    yield from _level_problems(env, setups)
    for setup in setups:
        yield from _team_problems(env, setup)
        yield from _rule_problems(env, setup)
    yield from _idle_problems(env, setups)


def idle_settings(env: "EnvSettings", setups: Sequence[Setup]) -> list[str]:
    """`env` settings that were changed, for a system that none of the games has."""
    changed = [name for name, value in chosen_rules(env).items() if name in SETTING_OF_RULE and value]
    return [f"env.{SETTING_OF_RULE[name]}" for name in changed if not any(setup.reads(name) for setup in setups)]


def engine_problems(env: "EnvSettings", native: bool) -> Iterator[str]:
    """What frames cannot hold, and what the native engine cannot play."""
    for name, value in config_rules(env).items():
        rule, called = RULES[name], f"env.{SETTING_OF_RULE[name]} ({name})" if name in SETTING_OF_RULE else name
        for who, limits, way_out in (
            ("frames hold", rule.frame, "nmmo_lab.nmmo_env(rules=...) is the real nmmo.Env, which takes it"),
            ("the native engine takes", rule.native if native else None, "Pass --engine nmmo"),
        ):
            if limits and not limits[0] <= value <= limits[1]:
                low, high = map(type(value), limits)
                span = f"only {low}" if low == high else f"{low} to {high}"
                yield f"{called} is {value}, and {who} {span}. {way_out}."
                break
