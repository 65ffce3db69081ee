"""Refusing a game of the user's own that an engine would not play as it is written.

The built-in games are checked by playing them on both engines. A user's game gets no such check, and the native engine
trusts its numbers, so each field is checked here.
"""

import re
import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from nmmo_common.errors import UserError, suggest
from nmmo_common.imports import describe_failure
from nmmo_sim.game import MAP_SIDE, MAX_HORIZON, VISION, System
from nmmo_sim.games import GAMES
from nmmo_sim.games.definition import (
    MAP_SIZE_LEVEL,
    NMMO_GAMES,
    WHOLE_EPISODE,
    Centre,
    Difficulty,
    Draw,
    Game,
    Npcs,
    Spawn,
    Teams,
    Winners,
)
from nmmo_sim.games.rule_book import RULES, read_rules
from nmmo_sim.games.setups import REQUIRED_SYSTEMS
from nmmo_sim.tasks.definition import Predicate

_NAME = re.compile(r"[A-Za-z]\w{0,39}", re.ASCII)
_MAX_TEXT_LENGTH = 1000
_MAX_LEVEL = 30_000
_MAX_SOLDIERS_PER_TEAM = 32
_MAP_SIZES = range(32, MAP_SIDE - 2 * (VISION + 1) + 1, 2)

# These rules shape the maps or the observations, or nmmo fixes them, so they are the same in all the games of a mix.
_RULES_OF_THE_WORLD = {
    *("PLAYER_N", "HORIZON", "MAP_N", "MAP_FORCE_GENERATION", "TASK_EMBED_DIM", "PROVIDE_DEATH_FOG_OBS", "USE_CYTHON"),
    *("PLAYER_BASE_HEALTH", "RESOURCE_BASE", "PROGRESSION_LEVEL_MAX", "PROGRESSION_EXP_THRESHOLD"),
    *("TERRAIN_FLIP_SEED", "TERRAIN_FREQUENCY", "TERRAIN_FREQUENCY_OFFSET", "TERRAIN_TILES_PER_OCTAVE"),
    *("TERRAIN_LOG_INTERPOLATE_MIN", "TERRAIN_LOG_INTERPOLATE_MAX"),
    *(name for name, rule in RULES.items() if rule.frame),
}
# On the nmmo engine, these are the doing of nmmo's class and not of the `Game`.
_FIELDS_OF_NMMO_CLASS = (
    *("goal", "goal_vector", "score", "rules", "teams", "spawn", "npcs", "centre"),
    *("revival", "frozen_ticks", "kings", "recons"),
)


def checked_game(game: Any, source: str) -> Game:
    """Return a game with its rules in their own types, and with draws that check what they draw, or raise a UserError.

    Args:
        game: What the user gave as a game.
        source: What a message calls it.
    """
    if not isinstance(game, Game):
        raise UserError(f"{source} is {reprlib.repr(game)}, and should be a nmmo_sim.games.definition.Game.")
    try:
        _check_types(game)
        problem = next(_problems(game), None)
        if problem:
            raise ValueError(problem)
        for_whole_episode = {name: value for name, value in game.rules.items() if value == WHOLE_EPISODE}
        rules = _read_rules({**game.rules, **dict.fromkeys(for_whole_episode, 0)}) | for_whole_episode
        draws = dict(_checked_draw(game.name, name, draw) for name, draw in game.draws.items())
        return replace(game, rules=rules, changes=_read_rules(game.changes), draws=draws)
    except ValueError as error:
        raise UserError(f"{source}: {error}") from None


def _check_types(game: Game) -> None:
    """Raise a ValueError for the first field whose value is not of the type that `Game` gives it."""
    loose_types: dict[str, Any] = {"systems": frozenset[System] | set[System], "goal": Any, "draws": Mapping[str, Any]}
    for name, annotation in (get_type_hints(Game) | loose_types).items():
        value = getattr(game, name)
        try:
            TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(value, strict=True)
        except ValidationError:
            raise ValueError(f"`{name}` cannot be {reprlib.repr(value)}. See help(Game).") from None
    if not isinstance(game.goal, Predicate | None):
        raise ValueError("`goal` should be one Predicate, or None to have tasks drawn.")
    if not isinstance(game.difficulty, Difficulty | None):
        raise ValueError("`difficulty` should be a Difficulty, or None.")
    if not all(isinstance(draw, Draw) and callable(draw.draw) for draw in game.draws.values()):
        raise ValueError("Each of `draws` should be a Draw, with a function and a fixed value.")


def _problems(game: Game) -> Iterator[str]:
    if game.name in GAMES:
        yield f"Its `name` is {game.name}, which is that of a built-in game. Give it one of its own."
    if not _NAME.fullmatch(game.name):
        yield f"Its `name` is {game.name!r:.60}, and should be up to 40 letters, digits and underscores."
    if game.nmmo_class not in NMMO_GAMES:
        yield f"There is no `nmmo_class` {game.nmmo_class!r}. {suggest(game.nmmo_class, NMMO_GAMES)}"
    if max(len(game.summary), len(game.how_won)) > _MAX_TEXT_LENGTH:
        yield f"`summary` and `how_won` can have up to {_MAX_TEXT_LENGTH:,} characters."
    for name in ("frozen_ticks", "earliest_win"):
        if not 0 <= getattr(game, name) <= MAX_HORIZON:
            yield f"`{name}` should be from 0 to {MAX_HORIZON:,}."
    for system in game.systems:
        for required in REQUIRED_SYSTEMS.get(system, ()):
            if required not in game.systems:
                yield f"`systems` has {system.name}, which needs {required.name} too."

    if game.teams != Teams.EIGHT and (game.recons or game.spawn == Spawn.TEAMS_ON_RING):
        yield "Recons and Spawn.TEAMS_ON_RING need teams=Teams.EIGHT."
    if game.npcs == Npcs.SOLDIERS and not (game.spawn == Spawn.TEAMS_ON_RING and game.difficulty):
        yield "Npcs.SOLDIERS needs spawn=Spawn.TEAMS_ON_RING, and a `difficulty`, which is their number."
    if game.winners == Winners.HOLDERS and game.centre != Centre.HILL:
        yield "Winners.HOLDERS needs centre=Centre.HILL."
    if game.difficulty:
        yield from _level_problems(game, game.difficulty)


def _level_problems(game: Game, difficulty: Difficulty) -> Iterator[str]:
    try:
        last = difficulty.last({name: rule.default for name, rule in RULES.items()})
    except Exception as error:
        yield f"The `last` of its difficulty raised {describe_failure(error)}."
        return
    levels = range(1, (_MAX_SOLDIERS_PER_TEAM if game.npcs == Npcs.SOLDIERS else _MAX_LEVEL) + 1)
    if difficulty.of == MAP_SIZE_LEVEL:
        levels = _MAP_SIZES
    given = (difficulty.first, difficulty.fixed or difficulty.first, last)
    if any(level not in levels for level in given) or difficulty.step < 0 or difficulty.step % levels.step:
        yield f"Its levels should be from {levels[0]} to {levels[-1]:,}, and rise in steps of {levels.step} or more."


def _read_rules(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return rules as `read_rules` does, or raise a ValueError if a game cannot set one of them to its value."""
    rules = read_rules(given)
    for name, value in rules.items():
        native = RULES[name].native
        if name in _RULES_OF_THE_WORLD:
            raise ValueError(f"A game cannot set {name}, which is the same for every game of a mix. Use --rule for it.")
        if name.endswith("_SYSTEM_ENABLED"):
            raise ValueError(f"A game does not set {name}. Its `systems` say which are on.")
        if native and not native[0] <= value <= native[1]:
            raise ValueError(f"The rule {name} is {value}, and a game can set it from {native[0]} to {native[1]}.")
        if name == "MAP_CENTER" and value not in _MAP_SIZES:
            raise ValueError(f"MAP_CENTER is {value}, and should be even, from {_MAP_SIZES[0]} to {_MAP_SIZES[-1]}.")
    return rules


def _checked_draw(game_name: str, given_name: str, draw: Draw) -> tuple[str, Draw]:
    """Return a rule's name, and a draw of it that raises a UserError for a value that the rule cannot have."""
    [(name, fixed)] = _read_rules({given_name: draw.fixed}).items()
    if name == "MAP_CENTER":
        raise ValueError("MAP_CENTER cannot be drawn. Play a mix of games that each have one size.")
    draw_value: Callable[[np.random.Generator], Any] = draw.draw

    def draw_and_check(rng: np.random.Generator) -> Any:
        try:
            value = draw_value(rng)
        except Exception as error:
            raise UserError(f"In the game {game_name}, the draw of {name} raised {describe_failure(error)}.") from error
        try:
            return _read_rules({name: value})[name]
        except ValueError as error:
            raise UserError(f"The game {game_name} drew a value that cannot be played. {error}") from None

    return name, Draw(draw_and_check, fixed)


def require_nmmo_can_play(game: Game) -> None:
    """Raise a UserError if nmmo's class for one of the user's games would play something other than that game."""
    differences = min(
        (_differences(game, builtin) for builtin in GAMES.values() if builtin.nmmo_class == game.nmmo_class),
        key=len,
    )
    if differences:
        raise UserError(
            f"The real nmmo cannot play {game.name}, which differs from nmmo's {game.nmmo_class} in "
            f"{', '.join(f'`{name}`' for name in differences)}. Play it on the native engine."
        )


def _differences(game: Game, builtin: Game) -> list[str]:
    """Return the fields in which a game differs from a built-in one, and that the nmmo engine would pass over."""
    fields = list(_FIELDS_OF_NMMO_CLASS)
    if not callable(game.winners):
        fields += ["winners", "earliest_win"]
    if builtin.fixed_systems:
        fields.append("systems")
    names = [name for name in fields if getattr(game, name) != getattr(builtin, name)]

    # Without levels, nmmo's class keeps its first, which is also the number in these goals.
    if game.difficulty is None and builtin.goal and builtin.goal.name in ("SeizeCenter", "DefeatEntity"):
        return names
    # The first level is set from outside, but nmmo's class raises it.
    rises = [each.difficulty and each.difficulty._replace(first=0, fixed=None) for each in (game, builtin)]
    return names if rises[0] == rises[1] else [*names, "difficulty"]
