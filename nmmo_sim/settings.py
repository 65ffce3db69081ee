"""The `env` settings, and the types that every section of settings is built from."""

from collections.abc import Mapping
from decimal import Decimal, DecimalException
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.games.checks import problems
from nmmo_sim.games.rule_book import RULES, SETTING_OF_RULE, read_rules
from nmmo_sim.games.setups import Setup, setups_of

Engine = Literal["native", "nmmo"]
HostVectorization = Literal["serial", "multiprocessing", "ray"]
Vectorization = Literal[HostVectorization, "cuda"]
NON_RULE_SETTINGS = {"maps_path", "map_force_generation", "task_size"}  # `env` settings that do not change play


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def parse_count(value: Any) -> Any:
    """People write counts as 1e7 or 10_000_000, which YAML and flags deliver as text."""
    if isinstance(value, str):
        try:
            number = Decimal(value.strip())
            if abs(number) < 2**63 and number == number.to_integral_value():
                return int(number)
        except DecimalException:
            pass
    return _refuse_boolean(value)


Count = Annotated[int, BeforeValidator(parse_count)]
Number = Annotated[float, BeforeValidator(_refuse_boolean)]


class Section(BaseModel):
    """A group of typed settings. Each field's docstring is its help."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


def _like_rule(name: str, **more: Any) -> Any:
    return Field(RULES[name].default, ge=RULES[name].allowed[0], le=RULES[name].allowed[1], **more)


def _read_game(value: Any) -> Any:
    """A file may have a list of names, or names with weights."""
    if isinstance(value, Mapping):
        value = [f"{name}={weight}" for name, weight in value.items()]
    return "".join((",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)).split())


def _read_difficulty(value: Any) -> Any:
    value = parse_count(value)
    if value not in ("adaptive", "fixed") and not (isinstance(value, int) and 1 <= value <= 10_000):
        raise ValueError("should be adaptive, fixed, or a level from 1 to 10000")
    return value


class EnvSettings(Section):
    """The game."""

    game: Annotated[str, BeforeValidator(_read_game)] = DEFAULT_GAME
    """A game, or a mix with weights such as team_battle=3,sandwich. `nmmo-lab games` lists them."""
    team_size: Count | None = Field(None, ge=1)
    """Agents in a team, in games that let it be chosen. Unset, it is 8."""
    difficulty: Annotated[str | int, BeforeValidator(_read_difficulty)] = "adaptive"
    """In games with levels: adaptive rises after wins, fixed does not, and a number is the level."""
    rules: dict[str, Any] = {}
    """Values by the names of nmmo's Config, which win over a game's own. `nmmo-lab rules` lists them."""
    num_agents: Count = _like_rule("PLAYER_N")
    """Agents in a world. More than 128 need the nmmo engine."""
    num_npcs: Count = _like_rule("NPC_N")
    """Non-player characters in a world. The dead are replaced."""
    max_episode_length: Count = _like_rule("HORIZON")
    """Ticks after which an episode is cut off."""
    map_size: Count = _like_rule("MAP_CENTER", multiple_of=2)
    """Side of the playable square, in tiles."""
    num_maps: Count = _like_rule("MAP_N")
    """Maps to draw from. Each is made when first used."""
    maps_path: str = "maps/train/"
    """No effect: maps are kept in the user's cache folder, or in $NMMO_LAB_CACHE."""
    map_force_generation: bool = False
    """Make each map again instead of reading it from the cache."""
    death_fog_tick: Count | None = _like_rule("DEATH_FOG_ONSET")
    """Tick from which a deadly fog closes in from the edges."""
    task_size: Count = _like_rule("TASK_EMBED_DIM")
    """Width of the vector that tells an agent its task."""
    spawn_immunity: Count = _like_rule("COMBAT_SPAWN_IMMUNITY")
    """Ticks for which agents cannot attack each other."""
    resilient_population: Number = _like_rule("RESOURCE_RESILIENT_POPULATION")
    """Share of agents that take half damage from hunger and thirst."""

    @model_validator(mode="before")
    @classmethod
    def _read_rules(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A rule that is also a setting, such as PLAYER_N, sets both."""
        if not isinstance(given := values.get("rules") or {}, Mapping):
            raise ValueError("The rules should be `NAME: value` pairs, with a space after each colon.")
        rules = read_rules(given)
        return (
            {SETTING_OF_RULE[name]: rules[name] for name in rules.keys() & SETTING_OF_RULE} | values | {"rules": rules}
        )

    @model_validator(mode="after")
    def _check_games(self) -> Self:
        for name in self.rules.keys() & SETTING_OF_RULE:
            if (value := getattr(self, setting := SETTING_OF_RULE[name])) != self.rules[name]:
                raise ValueError(f"env.{setting} is {value} and the rule {name} is {self.rules[name]}. Give only one.")
        if problem := next(problems(self, self.setups), None):
            raise ValueError(problem)
        return self

    @property
    def setups(self) -> list[Setup]:
        return setups_of(self)

    @property
    def seats(self) -> int:
        """In each world, used or not."""
        return max(self.num_agents, MAX_AGENTS)


def merge_env_layers(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Two layers of unchecked `env` values as one. Rules merge by name, and a rule and its setting are one value."""
    old, new = (layer.get("rules") or {} for layer in (lower, upper))
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):  # which validation refuses
        return {**lower, **upper, "rules": new if isinstance(old, Mapping) else old}
    old, new = ({str(name).strip().upper(): value for name, value in each.items()} for each in (old, new))
    rules = {name: value for name, value in old.items() if SETTING_OF_RULE.get(name) not in upper} | new
    kept = {key: value for key, value in lower.items() if key != "rules" and key not in map(SETTING_OF_RULE.get, new)}
    return kept | dict(upper) | ({"rules": rules} if rules else {})
