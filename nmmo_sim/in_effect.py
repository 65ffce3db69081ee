"""The `env` settings that are in effect, after each game's own have won.

All of this is read from the `Setup`s, which are what an engine is given.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from nmmo_sim.game import System
from nmmo_sim.games import read_mix
from nmmo_sim.games.meta import PACKS
from nmmo_sim.games.rule_book import RULES, SETTING_OF_RULE
from nmmo_sim.games.setups import Setup
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings

log = logging.getLogger(__name__)

DRAWN = "drawn"  # the value of a rule that the game draws anew for each episode
GAME_HASH = "hash.env.game"  # the name of the fact that tells one version of the user's own games from another
_DEFAULT_MAP_SIZE = RULES["MAP_CENTER"].default
_MAPS_RULE = "TERRAIN_FLIP_SEED"


def settings_in_effect(env: EnvSettings, evaluation_maps: bool = False) -> dict[str, Any]:
    """Return what is played, under flat names and as values that JSON can hold. Settings that play alike give the same.

    A setting has the value that the game plays with, and is left out if the game does not read it. A rule is there only
    if it is read, and differs from what the game would have by itself. Where the games of a mix differ, the value is a
    dict by game. `NON_RULE_SETTINGS` are left out. A game of the user's own is known by its name and by `GAME_HASH`.

    A game with a map size of its own cuts its map from terrain that is made for `env.map_size`, and terrain for a small
    size has far more water and stone. Where the size that is played does not tell that, "env.terrain_size" does.

    Args:
        env: The settings as the user gave them.
        evaluation_maps: Whether the evaluation's maps are played, unless a rule says otherwise.

    Example:
        ```python
        played = settings_in_effect(EnvSettings(game="king_of_the_hill", num_npcs=64))
        played["env.map_size"]  # 40
        "env.num_npcs" in played  # False
        ```
    """
    setups = sorted(env.setups, key=lambda setup: setup.game.name)
    played = {setup.game.name: _played_values(setup) | _terrain_size(env, setup) for setup in setups}
    defaults = EnvSettings().model_dump()
    usual = {game: _played_values(env.model_copy(update=defaults | {"game": game}).setups[0]) for game in played}

    facts: dict[str, Any] = {"env.game": _mix_as_text({setup.game.name: setup.weight for setup in setups})}
    digest = digest_of_own_games(env)
    if digest:
        facts[GAME_HASH] = digest
    for name in ("env.team_size", "env.difficulty", *map(_flat_name, RULES), "env.terrain_size"):
        by_game = {game: values[name] for game, values in played.items() if name in values}
        is_usual = all(value == usual[game].get(name, _default_of(name)) for game, value in by_game.items())
        if not by_game or (is_usual and name.startswith("env.rules.")):
            continue
        first, *others = by_game.values()
        facts[name] = first if all(other == first for other in others) else by_game

    # This rule's default is not the game's: an evaluation turns it on, and training does not.
    facts.pop(_flat_name(_MAPS_RULE), None)
    if env.rules.get(_MAPS_RULE, evaluation_maps) != evaluation_maps:
        facts[_flat_name(_MAPS_RULE)] = not evaluation_maps
    return facts


def digest_of_own_games(env: EnvSettings) -> str:
    """Return the hashes of the user's own games that are played, in the order of their names, or "" if none is."""
    played = {game.name for game, _ in env.mix}
    digests = {own.game.name: own.digest for own in env.own_games.values() if own.game.name in played}
    return "+".join(digests[name] for name in sorted(digests))


def settings_without_effect(env: EnvSettings) -> dict[str, str]:
    """Return the settings whose value no game of the mix plays with, each with the reason as part of a sentence.

    It includes those at their defaults, so a caller should speak only of those that the user gave.

    Example:
        ```python
        settings_without_effect(EnvSettings(game="king_of_the_hill"))["env.num_npcs"]  # "it needs the NPC system"
        ```
    """
    reasons_by_game = [_reasons_without_effect(env, setup) for setup in env.setups]
    return {
        name: " or ".join(dict.fromkeys(reasons[name] for reasons in reasons_by_game))
        for name in reasons_by_game[0]
        if all(name in reasons for reasons in reasons_by_game)
    }


def warn_of_settings_without_effect(env: EnvSettings, given: Collection[str]) -> None:
    """Log a warning for each setting that has no effect, among the keys of `env` that the user has `given`."""
    for name, reason in settings_without_effect(env).items():
        if name.removeprefix("env.") in given:
            log.warning("%s has no effect in %s, since %s.", name, env.game, reason)


def _flat_name(rule: str) -> str:
    return f"env.{SETTING_OF_RULE[rule]}" if rule in SETTING_OF_RULE else f"env.rules.{rule}"


def _default_of(name: str) -> Any:
    rule = RULES.get(name.removeprefix("env.rules."))
    return rule and rule.default


def _played_values(setup: Setup) -> dict[str, Any]:
    """Return every value that one game reads, by its flat name."""
    values = {
        _flat_name(rule): DRAWN if rule in setup.draws else value
        for rule, value in setup.rules.items()
        if setup.reads(rule) and SETTING_OF_RULE.get(rule) not in NON_RULE_SETTINGS
    }
    if setup.game.teams:
        values["env.team_size"] = setup.team_size
    difficulty = setup.game.difficulty
    if difficulty:
        highest_level = difficulty.last(setup.rules) if setup.adaptive else setup.level
        values["env.difficulty"] = setup.level if highest_level == setup.level else "adaptive"
        if setup.grows:
            values["env.map_size"] = highest_level
    return values


def _terrain_size(env: EnvSettings, setup: Setup) -> dict[str, int]:
    """Return the size that a game's terrain is made for, unless it is the default or follows from what is played."""
    played = _played_values(setup)
    own_size = {**setup.game.rules, **setup.game.changes}.get("MAP_CENTER")
    is_sized_by_level = setup.grows and played["env.difficulty"] != "adaptive"
    follows = played["env.map_size"] == env.map_size != own_size and not is_sized_by_level
    return {} if follows or env.map_size == _DEFAULT_MAP_SIZE else {"env.terrain_size": env.map_size}


def _mix_as_text(weights: Mapping[str, float]) -> str:
    """Return one spelling for all the ways to write a mix: a pack's name, or the games with their shares."""
    if len(set(weights.values())) > 1:
        total = sum(weights.values())
        return ",".join(f"{game}={weight / total:.6g}" for game, weight in weights.items())
    packs = [pack for pack in PACKS if {game.name for game, _ in read_mix(pack)} == weights.keys()]
    return packs[0] if packs else ",".join(weights)


def _reasons_without_effect(env: EnvSettings, setup: Setup) -> dict[str, str]:
    """Return the settings whose value one game does not play with, each with the reason."""
    reasons = {}
    for rule, setting in SETTING_OF_RULE.items():
        name = f"env.{setting}"
        given = getattr(env, setting)
        insist = f"(--rule {rule}={given} would win over that)"
        if not setup.reads(rule):
            reasons[name] = f"it needs {_needs_in_words(RULES[rule].needs)}"
        elif rule in setup.draws:
            reasons[name] = f"the game draws it for each episode {insist}"
        elif setup.rules[rule] != given:
            reasons[name] = f"the game sets it to {setup.rules[rule]} {insist}"
    if setup.grows and not setup.adaptive and setup.level != env.map_size == _DEFAULT_MAP_SIZE:
        reasons["env.map_size"] = f"the size of the map is the level, {setup.level} (--env.difficulty changes that)"

    at_other_difficulty = env.model_copy(update={"difficulty": "adaptive" if env.difficulty == "fixed" else "fixed"})
    [other_setup] = [other for other in at_other_difficulty.setups if other.game.name == setup.game.name]
    if not setup.game.difficulty and _played_values(other_setup) == _played_values(setup):
        reasons["env.difficulty"] = "the game has no levels"
    return reasons


def _needs_in_words(needs: Sequence[str]) -> str:
    return " and ".join(f"the {need} system" if need in System.__members__ else need for need in needs)
