"""The `env` settings, and the types that every section of settings is built from."""

import functools
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal, DecimalException
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from nmmo_common.errors import UserError
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.games import DEFAULT_GAME, LOADED_GAMES, LoadedGame, own_games_in, read_mix
from nmmo_sim.games.checks import setting_problems
from nmmo_sim.games.definition import Game
from nmmo_sim.games.rule_book import RULES, SETTING_OF_RULE, read_rules, standard_rule_name
from nmmo_sim.games.setups import Setup, setups_of

Engine = Literal["native", "nmmo"]
HostVectorization = Literal["serial", "multiprocessing", "ray"]
Vectorization = Literal[HostVectorization, "cuda"]
NON_RULE_SETTINGS = {"maps_path", "map_force_generation", "task_size"}  # the `env` settings that do not change play

_MAX_DIFFICULTY = 10_000


def _refuse_boolean(value: Any) -> Any:
    """Raise a ValueError for True and False, which pydantic would take for 1 and 0."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def parse_count(value: Any) -> Any:
    """Return the integer that text such as 1e7 or 10_000_000 stands for. Other values are left for pydantic to judge.

    People write counts in these ways, and YAML and flags deliver them as text.
    """
    if isinstance(value, str):
        with suppress(DecimalException):
            number = Decimal(value.strip())
            if abs(number) < 2**63 and number == number.to_integral_value():
                return int(number)
    return _refuse_boolean(value)


Count = Annotated[int, BeforeValidator(parse_count)]
"""The type of a setting that is a whole number. It also takes text such as 1e7, and refuses booleans."""

Number = Annotated[float, BeforeValidator(_refuse_boolean)]
"""The type of a setting that is any finite number. It refuses booleans."""


# A subclass without a docstring shows this one in --help, so the example is a comment:
#
#     class MySettings(Section):
#         """The settings of my learner."""
#
#         epochs: Count = 3
#         """Passes over each rollout."""
class Section(BaseModel):
    """A group of typed settings. Each field's docstring is its help."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


def _field_for_rule(name: str, **constraints: Any) -> Any:
    """Return a pydantic field with the default and the range of a rule."""
    rule = RULES[name]
    low, high = rule.allowed
    return Field(rule.default, ge=low, le=high, **constraints)


def parse_game(value: Any) -> str:
    """Return a game or a mix as text with no space around its entries. It may be a list, or a dict of weights."""
    if isinstance(value, Mapping):
        value = [f"{name}={weight}" for name, weight in value.items()]
    if isinstance(value, list | tuple):
        value = ",".join(str(entry) for entry in value)
    return re.sub(r"\s*([,=])\s*", r"\1", str(value).strip())


def untrusted_game_error(name: str) -> UserError:
    """Return the error for a game of the user's own that only a file names."""
    source = name.rpartition(":")[0]
    words = [f"--allow-import={source}"] if source.startswith("-") else ["--allow-import", source]
    return UserError(f"The game {name} is code. If you trust that, pass {shlex.join(words)}")


def _parse_difficulty(value: Any) -> Any:
    value = parse_count(value)
    is_level = isinstance(value, int) and 1 <= value <= _MAX_DIFFICULTY
    if not is_level and value not in ("adaptive", "fixed"):
        raise ValueError(f"should be adaptive, fixed, or a level from 1 to {_MAX_DIFFICULTY}")
    return value


class EnvSettings(Section):
    """The game that is played, and the worlds that it is played in."""

    game: Annotated[str, BeforeValidator(parse_game)] = DEFAULT_GAME
    """A game from `nmmo-lab games`, your own as FILE.py:NAME, or a mix with weights such as team_battle=3,sandwich."""
    team_size: Count | None = Field(None, ge=1)
    """Agents in a team, in the games that let you choose. If it is not set, a team has 8."""
    difficulty: Annotated[str | int, BeforeValidator(_parse_difficulty)] = "adaptive"
    """The level, in games that have levels: a number, adaptive to raise it after wins, or fixed to keep it."""
    rules: dict[str, Any] = {}
    """Constants to change, by their names in nmmo's Config. They win over a game's own. `nmmo-lab rules` lists them."""
    num_agents: Count = _field_for_rule("PLAYER_N")
    """Agents in a world. More than 128 need the nmmo engine."""
    num_npcs: Count = _field_for_rule("NPC_N")
    """Non-player characters in a world. Those that die are replaced."""
    max_episode_length: Count = _field_for_rule("HORIZON")
    """Ticks after which an episode is cut off."""
    map_size: Count = _field_for_rule("MAP_CENTER", multiple_of=2)
    """Side of the playable square, in tiles."""
    num_maps: Count = _field_for_rule("MAP_N")
    """Maps from which each episode draws one. A map is made when it is first used."""
    maps_path: str = "maps/train/"
    """No effect: maps are kept in the user's cache folder, or in $NMMO_LAB_CACHE."""
    map_force_generation: bool = False
    """Make each map again instead of reading it from the cache."""
    death_fog_tick: Count | None = _field_for_rule("DEATH_FOG_ONSET")
    """Tick from which a deadly fog closes in from the edges."""
    task_size: Count = _field_for_rule("TASK_EMBED_DIM")
    """Width of the vector that tells an agent its task."""
    spawn_immunity: Count = _field_for_rule("COMBAT_SPAWN_IMMUNITY")
    """Ticks at the start of an episode in which agents cannot attack each other."""
    resilient_population: Number = _field_for_rule("RESOURCE_RESILIENT_POPULATION")
    """Fraction of the agents that take half damage from hunger and thirst."""

    @model_validator(mode="before")
    @classmethod
    def _read_rules(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Parse the rules. One that is also a setting, such as PLAYER_N, sets that too unless it is given."""
        given = values.get("rules") or {}
        if not isinstance(given, Mapping):
            raise ValueError("The rules should be `NAME: value` pairs, with a space after each colon.")
        rules = read_rules(given)
        implied_settings = {SETTING_OF_RULE[name]: rules[name] for name in rules.keys() & SETTING_OF_RULE}
        return implied_settings | values | {"rules": rules}

    @model_validator(mode="after")
    def _check_games(self) -> Self:
        """Refuse settings that contradict a rule, cannot be played, or would have no effect."""
        for name in self.rules.keys() & SETTING_OF_RULE:
            setting = SETTING_OF_RULE[name]
            value = getattr(self, setting)
            if value != self.rules[name]:
                raise ValueError(f"env.{setting} is {value} and the rule {name} is {self.rules[name]}. Give only one.")
        if self.unloaded_games:
            return self  # Such settings can be read, as a stored file's are, and `mix` refuses to have them played.
        problem = next(setting_problems(self, self.setups), None)
        if problem:
            raise ValueError(problem)
        return self

    @functools.cached_property
    def own_games(self) -> dict[str, LoadedGame]:
        """The user's own games by FILE.py:NAME, as loaded when the settings were made. Copies and pickles keep them."""
        return {name: LOADED_GAMES[name] for name in own_games_in(self.game) if name in LOADED_GAMES}

    @property
    def unloaded_games(self) -> list[str]:
        """The user's own games that the settings name, and that have not been loaded."""
        loaded = self.own_games
        return [name for name in own_games_in(self.game) if name not in loaded]

    @property
    def mix(self) -> list[tuple[Game, float]]:
        """Each game of the mix, with its weight."""
        if self.unloaded_games:
            raise untrusted_game_error(self.unloaded_games[0])
        by_source = {name: loaded.game for name, loaded in self.own_games.items()}
        # A copy that plays only some of the games calls them by their own names.
        by_name = {game.name: game for game in by_source.values()}
        return read_mix(self.game, by_source | by_name)

    @property
    def setups(self) -> list[Setup]:
        """Each game of the mix, with these settings applied."""
        return setups_of(self)

    @property
    def seats(self) -> int:
        """How many seats each world has, whether or not agents fill them."""
        return max(self.num_agents, MAX_AGENTS)


def _with_standard_names(rules: Mapping[Any, Any]) -> dict[str, Any]:
    return {standard_rule_name(name): value for name, value in rules.items()}


def merge_env_layers(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Return two layers of unvalidated `env` values as one, in which the upper layer wins.

    Rules merge by name. A rule and its setting, such as PLAYER_N and `num_agents`, count as one value, so either in
    the upper layer replaces both in the lower.
    """
    lower_rules = lower.get("rules") or {}
    upper_rules = upper.get("rules") or {}
    for given in (lower_rules, upper_rules):
        if not isinstance(given, Mapping):
            return {**lower, **upper, "rules": given}  # It is passed on for validation to refuse.
    lower_rules = _with_standard_names(lower_rules)
    upper_rules = _with_standard_names(upper_rules)

    replaced_settings = {SETTING_OF_RULE.get(name) for name in upper_rules}
    merged = {key: value for key, value in lower.items() if key != "rules" and key not in replaced_settings}
    merged.update(upper)

    rules = {name: value for name, value in lower_rules.items() if SETTING_OF_RULE.get(name) not in upper}
    rules.update(upper_rules)
    if rules:
        merged["rules"] = rules
    return merged
