"""A flag for every setting, --SECTION.KEY VALUE, made from the sections' pydantic models.

A setting's value is stored under "section.key", and only if its flag was given. It stays text until its section
validates it, so a flag and a config file are read alike.
"""

import argparse
from collections import defaultdict
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from agent_zoo.registry import Agent
from nmmo_lab.config.flags import flag_name, is_optional, none_if_unset
from nmmo_lab.config.own_games import with_given_games_loaded
from nmmo_lab.config.settings import Layer, sections_of
from nmmo_lab.config.validation import validate
from nmmo_sim.in_effect import warn_of_settings_without_effect
from nmmo_sim.settings import EnvSettings, Section

_SHORT_FLAGS = {("run", "curriculum"): ["-c"], ("env", "game"): ["--game"]}
_GAME_KEYS = ("game", "team_size", "difficulty", "rules")


def add_setting_flags(parser: argparse.ArgumentParser, agent: Agent, own_learner: type[Section] | None = None) -> None:
    """Add a group of flags for each section of an agent's settings. The help shows the agent's own defaults."""
    for name, section in sections_of(agent, own_learner).items():
        # An agent's subclass of a section may have no docstring of its own.
        description = next(base.__doc__ for base in section.__mro__ if base.__doc__)
        group = parser.add_argument_group(name, description)
        overrides = agent.overrides.get(name, {})
        for key, field in section.model_fields.items():
            add_flag(
                group, name, key, field, shown_default=overrides.get(key, field.get_default(call_default_factory=True))
            )


def add_game_flags(parser: argparse.ArgumentParser) -> None:
    """Add the few `env` flags that choose a game, for a command that takes no other settings."""
    group = parser.add_argument_group("game")
    for key in _GAME_KEYS:
        field = EnvSettings.model_fields[key]
        add_flag(group, "env", key, field, shown_default=field.default)


def add_flag(group: argparse._ArgumentGroup, section: str, key: str, field: FieldInfo, shown_default: Any) -> None:
    """Add the flag of one setting. A boolean also gets a hidden flag that turns it off, as in --train.no-anneal-lr."""
    flag = flag_name(section, key)
    help_text = f"{field.description or ''} [{_default_text(shown_default)}]"
    help_text = help_text.replace("%", "%%")  # argparse reads a help text as a format string.
    storage: dict[str, Any] = {"dest": f"{section}.{key}", "default": argparse.SUPPRESS}

    if (section, key) == ("env", "rules"):
        group.add_argument("--rule", action=_AddRule, metavar="NAME=VALUE", help=field.description, **storage)
    elif field.annotation is bool:
        group.add_argument(flag, nargs="?", const=True, metavar="BOOL", help=help_text, **storage)
        group.add_argument(flag_name(section, f"no_{key}"), action="store_false", help=argparse.SUPPRESS, **storage)
    else:
        short_flags = _SHORT_FLAGS.get((section, key), [])
        read = none_if_unset if is_optional(field) else str
        group.add_argument(*short_flags, flag, type=read, metavar=_metavar(field), help=help_text, **storage)


def given_settings(args: argparse.Namespace) -> Layer:
    """Return the settings whose flags were given, by section and key, and load any own game that they name."""
    layer: dict[str, dict[str, Any]] = defaultdict(dict)
    for dest, value in vars(args).items():
        if "." in dest:
            section, key = dest.split(".", 1)
            layer[section][key] = value
    return with_given_games_loaded(layer)


def given_env(args: argparse.Namespace) -> EnvSettings:
    """Return the default `env` settings, with the changes that flags make, and warn of any that has no effect."""
    given = given_settings(args).get("env", {})
    env = validate(EnvSettings, "env", given)
    warn_of_settings_without_effect(env, given)
    return env


class _AddRule(argparse.Action):
    """The action of --rule NAME=VALUE, which adds an entry to the dict env.rules each time it is given."""

    def __call__(self, parser: Any, args: argparse.Namespace, text: Any, flag: str | None = None) -> None:
        if "=" not in text:
            raise argparse.ArgumentError(self, f"{text!r} should be NAME=VALUE, as in RESOURCE_DEPLETION_RATE=3")
        name, value = text.split("=", 1)
        earlier_rules = getattr(args, self.dest, {})
        setattr(args, self.dest, earlier_rules | {name: value})


def _default_text(default: Any) -> str:
    if default is None:
        return "unset"
    if isinstance(default, tuple):
        return ",".join(map(str, default))
    return str(default)


def _metavar(field: FieldInfo) -> str:
    """Return a setting's choices, as in adam|muon, or else VALUE."""
    for annotation in (field.annotation, *get_args(field.annotation)):
        if get_origin(annotation) is Literal:
            return "|".join(get_args(annotation))
    return "VALUE"
