"""A flag for every setting: --SECTION.KEY VALUE."""

import argparse
from collections import defaultdict
from typing import Any, Literal, get_args, get_origin

from agent_zoo.registry import Agent
from nmmo_lab.config.settings import Layer, sections_of

_UNSET = ("~", "null", "none")


def _metavar(annotation: Any) -> str:
    for part in (annotation, *get_args(annotation)):
        if get_origin(part) is Literal:
            return "|".join(get_args(part))
    return "VALUE"


def _optional(text: str) -> str | None:
    return None if text.strip().lower() in _UNSET else text


def add_setting_flags(parser: argparse.ArgumentParser, agent: Agent) -> None:
    for name, section in sections_of(agent).items():
        documented = next(base for base in section.__mro__ if base.__doc__)
        group = parser.add_argument_group(name, documented.__doc__)
        prefix = "--" if name == "run" else f"--{name}.".replace("_", "-")
        for key, field in section.model_fields.items():
            word, default = key.replace("_", "-"), agent.overrides.get(name, {}).get(key, field.default)
            shown = (
                ",".join(map(str, default)) if isinstance(default, tuple) else "unset" if default is None else default
            )
            text = f"{field.description or ''} [{shown}]".replace("%", "%%")
            common: dict[str, Any] = {"dest": f"{name}.{key}", "default": argparse.SUPPRESS}
            if field.annotation is bool:
                group.add_argument(prefix + word, nargs="?", const=True, metavar="BOOL", help=text, **common)
                group.add_argument(f"{prefix}no-{word}", action="store_false", help=argparse.SUPPRESS, **common)
            else:
                names = ["-c"] * (key == "curriculum") + [prefix + word]
                read = _optional if type(None) in get_args(field.annotation) else str
                group.add_argument(*names, type=read, metavar=_metavar(field.annotation), help=text, **common)


def given_settings(options: argparse.Namespace) -> Layer:
    layer: dict[str, dict[str, Any]] = defaultdict(dict)
    for dest, value in vars(options).items():
        section, dot, key = dest.partition(".")
        if dot:
            layer[section][key] = value
    return layer
