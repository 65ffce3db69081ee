"""Resolving settings: defaults, the agent's values, its preset, the file, `debug` and flags, each over the last."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from agent_zoo.registry import Agent
from curriculum_generation.builtin import BUILTIN_SETS
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.files import ConfigFile
from nmmo_lab.config.presets import automatic_preset, plain_preset, preset_layer
from nmmo_lab.config.settings import DEBUG, Layer, RunSettings, Settings, sections_of, with_rules_in_env, without_effect
from nmmo_lab.config.validation import validate
from nmmo_sim.settings import merge_env_layers, parse_count
from reinforcement_learning.settings import TrainSettings


class Source(NamedTuple):
    """One layer of values."""

    values: Layer
    label: str  # ends the sentence "These values give way to ..."
    origin: str = ""  # starts the message about a bad value


class Resolution(NamedTuple):
    settings: Settings
    notes: list[str]  # which of the file's values did not reach the settings


def _entries(layer: Layer) -> Iterator[tuple[str, str, Any]]:
    return ((name, key, value) for name, values in layer.items() for key, value in values.items())


def _without(layer: Layer, unwanted: Callable[[str, str, Any], bool]) -> Layer:
    return {name: {k: v for k, v in values.items() if not unwanted(name, k, v)} for name, values in layer.items()}


def _merged(layers: Iterable[Layer]) -> dict[str, dict[str, Any]]:
    merged: dict[str, dict[str, Any]] = defaultdict(dict)
    for layer in layers:
        for name, values in layer.items():
            merged[name] = merge_env_layers(merged[name], values) if name == "env" else merged[name] | dict(values)
    return merged


def _typed(agent: Agent, section: str, key: str, value: Any) -> Any:
    """As the setting would hold it, so that "1e-4" equals 0.0001. A bad value stays, and is refused later."""
    if field := sections_of(agent)[section].model_fields.get(key):
        with suppress(ValidationError):
            return TypeAdapter(field.rebuild_annotation()).validate_python(value)
    return value


def _is_default(agent: Agent, section: str, key: str, value: Any) -> bool:
    field = sections_of(agent)[section].model_fields.get(key)
    return field is not None and bool(_typed(agent, section, key, value) == field.default)


def _listing_layers(agent: Agent, file: ConfigFile, preset: Layer) -> list[Layer]:
    """A full listing suits every agent and preset: a value that it merely repeats undoes none of theirs."""
    own = _merged([agent.overrides, preset])

    def repeats_default(section: str, key: str, value: Any) -> bool:
        if section == "recurrent" and key in ("input_size", "hidden_size"):  # upstream lists the policy's widths again
            width = file.general.get("policy", {}).get(key)
            if value == width and repeats_default("policy", key, width):
                return True
        return key in own[section] and _is_default(agent, section, key, value)

    def repeats_agent(section: str, key: str, value: Any) -> bool:
        agents = agent.overrides.get(section, {})
        if key not in preset.get(section, {}) or key not in agents:
            return False
        return bool(_typed(agent, section, key, value) == _typed(agent, section, key, agents[key]))

    return [_without(file.general, repeats_default), _without(file.named.get(agent.name, {}), repeats_agent)]


def _file_layers(agent: Agent, file: ConfigFile | None, preset: Layer, replaced: Layer) -> list[Layer]:
    """The general sections and the agent's, as far as they count. `replaced` is what a run's own file gives up."""
    if file is None:
        return [{}, {}]
    general, section = file.general, file.named.get(agent.name, {})
    if file.is_listing and file.agent == agent.name:
        general = _without(general, lambda name, key, _: key in replaced.get(name, {}))
    elif file.is_listing:
        general, section = _listing_layers(agent, file, preset)
    if file.agent not in (None, agent.name):  # its preset is that other agent's
        general = _without(general, lambda *entry: entry[:2] == ("run", "preset"))
    return [general, section]


def _debug_layer(file: ConfigFile | None, debug: bool) -> Layer:
    return file.named.get("debug", {}) if file and debug else {}


def written_values(agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool) -> dict[str, Any]:
    """What the user chose, by "section.key", without what a full listing merely repeats."""
    layers = _file_layers(agent, file, agent.presets.get("gpu", {}), {})
    if file and file.is_listing and file.agent != agent.name:
        layers[0] = _without(layers[0], lambda *entry: _is_default(agent, *entry))
    merged = _merged([*layers, _debug_layer(file, debug), with_rules_in_env(flags)])
    return {f"{name}.{key}": _typed(agent, name, key, value) for name, key, value in _entries(merged)}


def _choose_preset(agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool, default: str | None) -> str:
    written = written_values(agent, file, flags, debug)
    origin = {"preset": str(file.path)} if file and "preset" not in flags.get("run", {}) else {}
    if preset := validate(RunSettings, "run", {"preset": written.get("run.preset")}, origin).preset or default:
        return preset
    if debug or (file and file.agent):
        return plain_preset(agent)
    on_gpu = _merged([{"train": TrainSettings().model_dump()}, agent.overrides, agent.presets.get("gpu", {})])
    return automatic_preset(agent, written, parse_count(on_gpu["train"]["batch_size"]))


def _replaced_by(preset: str, agent: Agent, file: ConfigFile | None) -> Layer:
    """A run that takes another preset than it had gives up its values for the keys of both."""
    recorded = file.general.get("run", {}).get("preset") if file else None
    if preset == (recorded or plain_preset(agent)):
        return {}
    return _merged([agent.presets.get(str(recorded), {}), preset_layer(agent, preset)])


def _fitting_debug(own: Layer) -> Layer:
    """An agent whose own minibatch is larger than the debug batch takes fewer sequences."""
    train = {**TrainSettings().model_dump(), **own.get("train", {})}
    most = max(1, DEBUG["train"]["batch_size"] // parse_count(train["bptt_horizon"]))
    return _merged([DEBUG, {"train": {"batch_rows": most}} if parse_count(train["batch_rows"]) > most else {}])


def _staged_layer(values: Layer, file: ConfigFile | None) -> Layer:
    """What the staged sampler implies. A run's own file already holds that, or what the user chose instead."""
    run, stored = values.get("run", {}), file.general if file and file.agent else {}
    if run.get("sampler") != "staged" or (
        stored.get("run", {}).get("sampler") == "staged" and "use_custom_reward" in stored.get("reward_wrapper", {})
    ):
        return {}
    own_tasks = str(run.get("curriculum", "training")) not in BUILTIN_SETS
    return {"reward_wrapper": {"use_custom_reward": False}, "run": {} if own_tasks else {"curriculum": "staged"}}


def _sources(agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool, preset: str) -> list[Source]:
    """Weakest first."""
    changes, agents, path = preset_layer(agent, preset), f"The agent {agent.name}", str(file.path) if file else ""
    general, section = _file_layers(agent, file, changes, _replaced_by(preset, agent, file))
    sources = [
        Source(agent.overrides, f"{agent.name}'s", agents),
        Source(changes, f"the {preset} preset's", agents),
        Source(general, "its general ones", path),
        Source(section, f"{agent.name}'s", path),
        Source(_fitting_debug(_merged([agent.overrides, changes])) if debug else {}, "--debug's"),
        Source(_debug_layer(file, debug), "--debug's", path),
    ]
    staged = _staged_layer(_merged([*(source.values for source in sources), flags]), file)
    chosen = _merged([flags, {"run": {"preset": preset}}])
    return [*sources, Source(staged, "the staged sampler's"), Source(chosen, f"{agent.name}'s")]


def _validated(agent: Agent, sources: list[Source]) -> Settings:
    sections, values = sections_of(agent), _merged(source.values for source in sources)
    origins: dict[str, dict[str, str]] = defaultdict(dict)
    for source in sources:
        for name, changes in source.values.items():
            if name not in sections:
                raise UserError(f"{source.origin}: {name} is not a section. {suggest(name, sections)}")
            origins[name] |= dict.fromkeys(changes, source.origin)
    resolved: dict[str, Any] = {}
    problems = []
    for name, section in sections.items():
        try:
            resolved[name] = validate(section, name, values[name], origins[name])
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))
    return Settings.of_sections(agent, resolved)


def _overridden(settings: Settings, file: ConfigFile, flags: Layer, debug: bool, sources: list[Source]) -> list[str]:
    """A line for each layer that took the place of the file's values. A flag does so in plain sight."""
    agent, sections = settings.agent, sections_of(settings.agent)
    labels = {(name, key): source.label for source in sources for name, key, _ in _entries(source.values)}
    lost: dict[str, dict[str, None]] = defaultdict(dict)
    for layer in (file.general, file.named.get(agent.name, {}), _debug_layer(file, debug)):
        for name, key, value in _entries(layer):
            if key in flags.get(name, {}) or key in without_effect(sections[name]) or (name, key) == ("env", "rules"):
                continue
            held = getattr(settings.section(name), key)
            automatic = (name, key, value) == ("run", "preset", None)
            if not automatic and held != _typed(agent, name, key, value) and held != str(value):  # 2024 can be a folder
                lost[labels.get((name, key), f"{agent.name}'s")][f"{name}.{key} {value}"] = None
    return [f"These values of {file.path} give way to {label}: {', '.join(own)}." for label, own in lost.items()]


def resolution(
    agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool = False, default_preset: str | None = None
) -> Resolution:
    """Each section is checked, but not whether they can train together. `default_preset` replaces the automatic one."""
    flags = with_rules_in_env(flags)
    sources = _sources(agent, file, flags, debug, _choose_preset(agent, file, flags, debug, default_preset))
    settings = _validated(agent, sources)
    return Resolution(settings, _overridden(settings, file, flags, debug, sources) if file else [])


def resolve(
    agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool = False, default_preset: str | None = None
) -> Settings:
    return resolution(agent, file, flags, debug, default_preset).settings.checked()
