"""Reading and writing config files.

Every value in a file counts, unless the file says `listing: true`: then a value that only repeats a default is taken
as not written. chosen.py applies that rule.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from agent_zoo.registry import BUILTIN_AGENTS, PUBLISHED_AGENTS, Agent, agent_names, find_agent
from nmmo_common.errors import UserError, suggest
from nmmo_common.yaml_files import read_yaml, to_yaml
from nmmo_lab.config.settings import (
    DEBUG,
    DEFAULT_SWEEP,
    RULES_SECTION,
    Layer,
    Settings,
    entries,
    merged,
    sections_of,
    with_rules_in_env,
    without,
    without_effect,
)
from nmmo_sim.settings import parse_count
from reinforcement_learning.populations.settings import is_shared
from reinforcement_learning.runs.run_files import POPULATION_NAME

CONFIG_FILE = "config.yaml"
CONFIG_VERSION = 3  # Version 2 added the key `listing`, and version 3 the key `populations`.
_LISTING_VERSION = 2
# A run's own file keeps version 1, so that release 0.1 can read it. `_is_older_listing` still takes it for a listing.
RUN_CONFIG_VERSION = 1
MAX_KILOBYTES = 256
EVALUATION = "evaluation"  # This section's `env` is for the commands that play policies.
POPULATIONS = "populations"
MAX_POPULATIONS = 32

_PLAIN_AGENT = Agent(network="")  # It changes nothing, so its sections hold the defaults.
_SECTION_NAMES = [*sections_of(_PLAIN_AGENT), RULES_SECTION]
# An agent cannot have one of these names, because its section would be taken for something else.
RESERVED_NAMES = (*_SECTION_NAMES, "version", "listing", "agent", "parent", "debug", "sweep", EVALUATION, POPULATIONS)

_MIN_TRAIN_SETTINGS_OF_OLDER_LISTING = 20

# The keys whose values are names, such as a folder called 1.10: two of the file's and a sweep's own, and settings.
_TEXT_KEYS = {"agent", "name"} | {
    key
    for section in sections_of(_PLAIN_AGENT).values()
    for key, declared in section.model_fields.items()
    if declared.annotation in (str, str | None)
}

_HEADER = f"""\
# Written by `nmmo-lab config`. Training reads it from the working folder, or from --config.
# An agent's section overrides the general ones, then `debug` does (with --debug), then flags do.
version: {_LISTING_VERSION}

# In a listing, a value that only repeats a default is taken as not written, so each agent and preset keeps its own.
# Its `env` is for training alone. To evaluate on another game, add a section `evaluation` with an `env` of its own.
# Remove this key to make every value in the file count.
listing: true
"""


class PopulationEntry(NamedTuple):
    """What a config file says of one population."""

    agent: str | None
    settings: Layer


@dataclass(frozen=True)
class ConfigFile:
    """A config file's content. Its structure has been checked, and its values have not.

    Attributes:
        path: Where it was read.
        agent: The agent that it names, as a run's own file does. For that agent all its values count.
        is_listing: Whether it lists the settings in full, so that a value can be there without anyone choosing it.
        general: The sections at the top level, which are for every agent.
        named: The layers that apply only sometimes: `debug`, `evaluation`, and each agent's.
        sweep: The `sweep` section, which only a sweep checks.
        parent: In a run's own file, the path and the hash of the policy file that --init-from named.
        populations: The populations that it describes, by name.
        for_population: The settings of the one among them for which the file is being read.
    """

    path: Path
    agent: str | None
    is_listing: bool
    general: Layer
    named: dict[str, Layer]
    sweep: Any = None
    parent: Any = None
    populations: Mapping[str, PopulationEntry] = field(default_factory=dict)
    for_population: Layer = field(default_factory=dict)


def read_config(path: Path, agent_name: str | None = None) -> ConfigFile:
    """Read a config file. `agent_name` is that of an agent outside agent_zoo/, which may have a section too."""
    content = _as_mapping(read_yaml(path, "config file", MAX_KILOBYTES, _TEXT_KEYS), path, "the file")
    version = _checked_version(content.pop("version"), path) if "version" in content else None
    is_listing = content.pop("listing", None)
    agent = content.pop("agent", None)
    sweep = content.pop("sweep", None)
    parent = content.pop("parent", None)
    populations = _read_populations(content.pop(POPULATIONS, None), path)
    if agent is not None and populations:
        raise UserError(f"{path} has both `agent` and `{POPULATIONS}`. Remove one.")

    general = _as_layer({name: content.pop(name) for name in _SECTION_NAMES if name in content}, path)
    named = _named_layers(content, path, agent_name)

    if is_listing is None:
        is_listing = _is_older_listing(version, general, named)
    elif not isinstance(is_listing, bool):
        raise UserError(f"{path}: listing should be true or false.")
    return ConfigFile(
        path=path,
        agent=None if agent is None else str(agent),
        is_listing=is_listing,
        general=general,
        named=named,
        sweep=sweep,
        parent=parent,
        populations=populations,
    )


def population_names(stems: Sequence[str], origin: str) -> list[str]:
    """Return the names of some populations: each stem as it is, or numbered from 1 if it is repeated."""
    if len(stems) > MAX_POPULATIONS:
        raise UserError(f"{origin} has {len(stems)} populations, and the limit is {MAX_POPULATIONS}.")
    totals = Counter(stems)
    names = [f"{stem}_{stems[: end + 1].count(stem)}" if totals[stem] > 1 else stem for end, stem in enumerate(stems)]

    spellings = Counter(name.lower() for name in names)  # Some file systems ignore case.
    for name in names:
        if not re.fullmatch(POPULATION_NAME, name):
            raise UserError(f"{origin}: a population cannot be called {name!r}. Use up to 64 letters, digits, _ and -.")
        if spellings[name.lower()] > 1:
            raise UserError(f"{origin}: two populations would be called {name}. Rename one.")
    return names


def _read_populations(value: Any, path: Path) -> dict[str, PopulationEntry]:
    """Return the content of the key `populations`, which lists agents, or has a section for each population."""
    if isinstance(value, list) and all(isinstance(agent, str) for agent in value):
        names = population_names(value, str(path))
        return {name: PopulationEntry(agent, {}) for name, agent in zip(names, value, strict=True)}

    sections = _as_mapping(value, path, POPULATIONS)
    populations = {}
    for name in population_names(list(sections), str(path)):
        where = f"{POPULATIONS}.{name}"
        content = _as_mapping(sections[name], path, where)
        agent = content.pop("agent", None)
        settings = _as_layer(content, path, f"{where}.")
        shared = [f"{section}.{key}" for section, key, _ in entries(settings) if _is_shared_setting(section, key)]
        if shared:
            raise UserError(
                f"{path}: {where} has {', '.join(shared)}, which all the populations must share, since they play in "
                "the same worlds and are one run. Move that to the top level of the file."
            )
        populations[name] = PopulationEntry(None if agent is None else str(agent), settings)
    return populations


def _is_shared_setting(section: str, key: str) -> bool:
    """Return whether a key is a shared setting. One that is no setting at all is refused later, with a suggestion."""
    is_unknown = section in ("run", "train") and key not in sections_of(_PLAIN_AGENT)[section].model_fields
    return is_shared(section, key) and not is_unknown


def _checked_version(version: Any, path: Path) -> int:
    for known in range(1, CONFIG_VERSION + 1):
        if parse_count(str(version)) == known:
            return known
    raise UserError(f"{path} has version {version}, and this nmmo-lab reads up to {CONFIG_VERSION}. Upgrade it.")


def _is_older_listing(version: int | None, general: Layer, named: dict[str, Layer]) -> bool:
    """Return whether a file is a listing in a format that has no key to say so: version 1, or upstream's.

    Release 0.1 took these for listings unless they had been cut down to fewer than 20 `train` settings, and they keep
    that meaning. Upstream's file has no version, so a copy is known by what nobody writes by hand: a setting that has
    no effect here, or a section for each published agent.
    """
    sections = sections_of(_PLAIN_AGENT)
    has_ignored_setting = any(key in without_effect(sections[section]) for section, key, _ in entries(general))
    has_published_agents = all(name in named for name in PUBLISHED_AGENTS)
    is_upstreams = version is None and (has_ignored_setting or has_published_agents)
    is_whole = len(general.get("train", {})) >= _MIN_TRAIN_SETTINGS_OF_OLDER_LISTING
    return (version == 1 or is_upstreams) and is_whole


def _named_layers(content: dict[str, Any], path: Path, agent_name: str | None) -> dict[str, Layer]:
    """Return the layers of `debug`, `evaluation` and the agents, which are all that is left in `content`."""
    known_names = ["debug", EVALUATION, *agent_names()]
    if agent_name:
        known_names.append(agent_name)
    for name, value in content.items():
        if name not in known_names:
            _require_plausible_agent(name, value, path, known_names)

    named = {name: _as_layer(_as_mapping(value, path, name), path, f"{name}.") for name, value in content.items()}
    for section in named.get(EVALUATION, {}):
        if section != "env":
            raise UserError(
                f"{path}: {EVALUATION} takes only `env` and `rules`. Move {EVALUATION}.{section} to the top level."
            )
    return named


def _require_plausible_agent(name: str, value: Any, path: Path, known_names: Collection[str]) -> None:
    """Let an unknown name pass as an agent that is not at hand, unless it looks like a slip."""
    choices = [*_SECTION_NAMES, *known_names]
    holds_sections = isinstance(value, dict) and all(key in _SECTION_NAMES for key in value)
    no_suggestion = "?"
    resembles_known_name = suggest(name, choices, otherwise=no_suggestion) != no_suggestion
    if resembles_known_name or not holds_sections:
        raise UserError(f"{path}: {name} is neither a section nor an agent. {suggest(name, choices)}")


def _as_layer(content: dict[str, Any], path: Path, prefix: str = "") -> Layer:
    """Return some sections as a layer, with underscores in its keys. `prefix` says where in the file they are."""
    for name in content:
        if name not in _SECTION_NAMES:
            raise UserError(f"{path}: {prefix}{name} is not a section. {suggest(name, _SECTION_NAMES)}")
    layer = {}
    for name, section in content.items():
        values = _as_mapping(section, path, prefix + name)
        layer[name] = {key.replace("-", "_"): value for key, value in values.items()}
    return with_rules_in_env(layer)


def _as_mapping(value: Any, path: Path, what: str) -> dict[str, Any]:
    """Return a part of the file as a dict with text for keys. An empty part is allowed."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise UserError(f"{path}: {what} should hold `key: value` lines, with a space after each colon.")
    return {str(key): item for key, item in value.items()}


def resolved_config(settings: Settings, parent: Any = None) -> str:
    """Return the text of a run's own config file, which gives the same settings when it is read."""
    content = {"version": RUN_CONFIG_VERSION, "agent": settings.agent.name}
    if parent:
        content["parent"] = parent
    return to_yaml(content | settings.as_layer())


def populations_layout(all_settings: Mapping[str, Settings]) -> dict[str, Any]:
    """Return the shared sections of some populations, and under `populations` the agent and the rest of each."""
    layers = {name: settings.as_layer() for name, settings in all_settings.items()}
    shared = merged(without(layer, lambda section, key, _: not is_shared(section, key)) for layer in layers.values())
    populations = {}
    for name, layer in layers.items():
        own = without(layer, lambda section, key, _: is_shared(section, key))
        populations[name] = {"agent": all_settings[name].agent.name, **_without_empty_sections(own)}
    return {**_without_empty_sections(shared), POPULATIONS: populations}


def _without_empty_sections(layer: Layer) -> Layer:
    return {section: values for section, values in layer.items() if values}


def resolved_populations_config(all_settings: Mapping[str, Settings], parent: Any = None) -> str:
    """Return the text of the own config file of a run of several populations."""
    content: dict[str, Any] = {"version": CONFIG_VERSION}
    if parent:
        content["parent"] = parent
    return to_yaml(content | populations_layout(all_settings))


def default_config() -> str:
    """Return the text that `nmmo-lab config` prints: every default under its description, and each agent's values."""
    blocks = [_HEADER]
    for name, section in sections_of(_PLAIN_AGENT).items():
        defaults = section().model_dump(mode="json", exclude=without_effect(section))
        if not defaults:
            continue
        block = f"{name}:\n"
        for key, value in defaults.items():
            block += f"  # {section.model_fields[key].description}\n"
            block += f"  {key}: {_to_inline_yaml(value)}\n"
        blocks.append(block)

    blocks.append(to_yaml({"debug": DEBUG}))
    blocks.append(to_yaml({"sweep": DEFAULT_SWEEP}))
    blocks += [to_yaml({name: find_agent(name).overrides}) for name in BUILTIN_AGENTS]
    return "\n".join(blocks)


def _to_inline_yaml(value: Any) -> str:
    # PyYAML ends a lone scalar with a line of dots, so the value is dumped inside a list whose brackets are dropped.
    return yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]
