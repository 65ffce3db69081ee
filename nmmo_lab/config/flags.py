"""A flag for every setting: --SECTION.KEY VALUE."""

import argparse
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from agent_zoo.registry import Agent
from nmmo_lab.cli.arguments import flag_words
from nmmo_lab.config.settings import RULES_SECTION, Layer, sections_of
from nmmo_sim.settings import EnvSettings

_UNSET = ("~", "null", "none")
_SHORT_FLAGS = {("run", "curriculum"): ["-c"], ("env", "game"): ["--game"]}


class _AddRule(argparse.Action):
    def __call__(self, parser: Any, options: argparse.Namespace, text: Any, flag: str | None = None) -> None:
        name, has_value, value = text.partition("=")
        if not has_value:
            raise argparse.ArgumentError(self, f"{text!r} should be NAME=VALUE, as in RESOURCE_DEPLETION_RATE=3")
        setattr(options, self.dest, getattr(options, self.dest, {}) | {name: value})


def _metavar(annotation: Any) -> str:
    for part in (annotation, *get_args(annotation)):
        if get_origin(part) is Literal:
            return "|".join(get_args(part))
    return "VALUE"


def _optional(text: str) -> str | None:
    return None if text.strip().lower() in _UNSET else text


def read_value(field: FieldInfo, value: Any) -> Any:
    """As its flag would read it."""
    return _optional(value) if isinstance(value, str) and type(None) in get_args(field.annotation) else value


def _flag_of(section: str, key: str) -> str:
    return f"--{section}.{key}".replace("--run.", "--").replace("_", "-")


def add_flag(group: argparse._ArgumentGroup, section: str, key: str, field: FieldInfo, default: Any) -> None:
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else "unset" if default is None else default
    flag, text = _flag_of(section, key), f"{field.description or ''} [{shown}]".replace("%", "%%")
    common: dict[str, Any] = {"dest": f"{section}.{key}", "default": argparse.SUPPRESS}
    if (section, key) == ("env", "rules"):
        group.add_argument("--rule", action=_AddRule, metavar="NAME=VALUE", help=field.description, **common)
    elif field.annotation is bool:
        group.add_argument(flag, nargs="?", const=True, metavar="BOOL", help=text, **common)
        group.add_argument(_flag_of(section, f"no_{key}"), action="store_false", help=argparse.SUPPRESS, **common)
    else:
        names = [*_SHORT_FLAGS.get((section, key), ()), flag]
        read = _optional if type(None) in get_args(field.annotation) else str
        group.add_argument(*names, type=read, metavar=_metavar(field.annotation), help=text, **common)


def add_game_flags(parser: argparse.ArgumentParser) -> None:
    """For commands that take a game and no other settings. `given_settings` has them under env."""
    group = parser.add_argument_group("game")
    for key in ("game", "team_size", "difficulty", "rules"):
        add_flag(group, "env", key, EnvSettings.model_fields[key], EnvSettings.model_fields[key].default)


def add_setting_flags(parser: argparse.ArgumentParser, agent: Agent) -> None:
    for name, section in sections_of(agent).items():
        documented = next(base for base in section.__mro__ if base.__doc__)
        group = parser.add_argument_group(name, documented.__doc__)
        for key, field in section.model_fields.items():
            add_flag(group, name, key, field, agent.overrides.get(name, {}).get(key, field.default))


def as_flags(values: Mapping[str, Any]) -> list[str]:
    """The words of a command line that gives these values, which are by "section.key"."""

    def text(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else "~" if value is None else str(value)

    def words(section: str, key: str, value: Any) -> list[str]:
        if (section, key) == ("env", "rules"):
            return [word for rule in value.items() for word in words(RULES_SECTION, *rule)]
        if section == RULES_SECTION:
            return ["--rule", f"{key}={text(value)}"]
        return flag_words(_flag_of(section, key), text(value))

    return [word for name, value in values.items() for word in words(*name.partition(".")[::2], value)]


def given_settings(options: argparse.Namespace) -> Layer:
    layer: dict[str, dict[str, Any]] = defaultdict(dict)
    for dest, value in vars(options).items():
        section, dot, key = dest.partition(".")
        if dot:
            layer[section][key] = value
    return layer
