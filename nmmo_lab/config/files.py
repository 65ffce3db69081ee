"""Reading and writing config files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from agent_zoo.registry import BUILTIN_AGENTS, Agent, agent_names, find_agent
from nmmo_common.errors import UserError, suggest
from nmmo_common.yaml_files import read_yaml
from nmmo_lab.config.settings import (
    DEBUG,
    DEFAULT_SWEEP,
    RULES_SECTION,
    Layer,
    Settings,
    sections_of,
    with_rules_in_env,
    without_effect,
)

CONFIG_FILE = "config.yaml"
CONFIG_VERSION = 1
MAX_KILOBYTES = 256
EVALUATION = "evaluation"  # the section whose `env` is for the commands that play policies
LISTING_SIZE = 20  # `train` settings. Upstream's file has 30, and ours and every run's have more.

_PLAIN_AGENT = Agent(network="")
_SECTIONS = [*sections_of(_PLAIN_AGENT), RULES_SECTION]
# No agent's section can have these.
RESERVED_NAMES = (
    *_SECTIONS,
    "version",
    "agent",
    "parent",
    "debug",
    "sweep",
    EVALUATION,
)


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    agent: str | None  # set in a run's own file, whose values are final for that agent
    general: Layer
    named: dict[str, Layer]  # `debug`, `evaluation`, and each agent's
    sweep: Any = None  # checked only by a sweep
    parent: Any = None  # in a run's own file, the record of --init-from

    @property
    def is_listing(self) -> bool:
        """Whether it lists the settings in full, so that a value need not be there because someone chose it."""
        return len(self.general.get("train", {})) >= LISTING_SIZE


def _mapping(value: Any, path: Path, place: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise UserError(f"{path}: {place} should hold `key: value` lines, with a space after each colon.")
    return {str(key): item for key, item in (value or {}).items()}


def _layer(content: dict[str, Any], path: Path, prefix: str = "") -> Layer:
    for name in content:
        if name not in _SECTIONS:
            raise UserError(f"{path}: {prefix}{name} is not a section. {suggest(name, _SECTIONS)}")
    layer = {
        name: {key.replace("-", "_"): value for key, value in _mapping(values, path, prefix + name).items()}
        for name, values in content.items()
    }
    return with_rules_in_env(layer)


def _check_agent_section(name: str, value: Any, path: Path, known: Collection[str]) -> None:
    """A section may be for an agent that is not at hand, unless it looks like a slip."""
    choices = [*_SECTIONS, *known]
    holds_sections = isinstance(value, dict) and all(key in _SECTIONS for key in value)
    if name not in known and (not holds_sections or suggest(name, choices, otherwise="?") != "?"):
        raise UserError(f"{path}: {name} is neither a section nor an agent. {suggest(name, choices)}")


def read_config(path: Path, agent_name: str | None = None) -> ConfigFile:
    content = _mapping(read_yaml(path, "config file", MAX_KILOBYTES), path, "the file")
    if (version := content.pop("version", CONFIG_VERSION)) not in (CONFIG_VERSION, str(CONFIG_VERSION)):
        raise UserError(f"{path} has version {version}, and this nmmo-lab reads up to {CONFIG_VERSION}. Upgrade it.")
    agent, sweep, parent = (content.pop(name, None) for name in ("agent", "sweep", "parent"))
    general = _layer({name: content.pop(name) for name in _SECTIONS if name in content}, path)
    for name, value in content.items():
        _check_agent_section(name, value, path, ["debug", EVALUATION, *agent_names(), *filter(None, [agent_name])])
    named = {name: _layer(_mapping(value, path, name), path, f"{name}.") for name, value in content.items()}
    if others := [name for name in named.get(EVALUATION, {}) if name != "env"]:
        raise UserError(
            f"{path}: {EVALUATION} takes only `env` and `rules`. Move {EVALUATION}.{others[0]} to the top level."
        )
    return ConfigFile(path, None if agent is None else str(agent), general, named, sweep, parent)


def _dump(content: Any) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)


def resolved_config(settings: Settings, parent: Any = None) -> str:
    head = {"version": CONFIG_VERSION, "agent": settings.agent.name} | ({"parent": parent} if parent else {})
    return _dump(head | settings.as_layer())


def default_config() -> str:
    lines = [
        "# Written by `nmmo-lab config`. Training reads it from the working folder, or from --config.",
        "# An agent's section overrides the general ones, then `debug` does (with --debug), then flags do.",
        "# A value that only repeats a default gives way to the agent's own, and to its preset's.",
        "# `env` is for training. To evaluate on another game, add a section `evaluation` with an `env` of its own.",
        f"version: {CONFIG_VERSION}",
    ]
    for name, section in sections_of(_PLAIN_AGENT).items():
        if defaults := section().model_dump(mode="json", exclude=without_effect(section)):
            lines += ["", f"{name}:"]
        for key, value in defaults.items():
            shown = yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]
            lines += [f"  # {section.model_fields[key].description}", f"  {key}: {shown}"]
    named = {"debug": DEBUG, "sweep": DEFAULT_SWEEP} | {name: find_agent(name).overrides for name in BUILTIN_AGENTS}
    return "\n".join(lines) + "\n" + "".join(f"\n{_dump({name: layer})}" for name, layer in named.items())
