"""Resolving settings: defaults, the agent's section, `debug`, and flags, each over the last."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from agent_zoo.registry import Agent
from curriculum_generation.builtin import BUILTIN_SETS
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.files import ConfigFile
from nmmo_lab.config.presets import SIZES, default_preset, preset_layer, with_preset
from nmmo_lab.config.settings import DEBUG, Layer, RunSettings, Settings, sections_of
from nmmo_lab.config.validation import validate
from nmmo_sim.settings import Section, read_count
from reinforcement_learning.settings import TrainSettings


def _is_default(section: type[Section], key: str, value: Any) -> bool:
    if field := section.model_fields.get(key):
        with suppress(ValidationError):
            return bool(TypeAdapter(field.rebuild_annotation()).validate_python(value) == field.default)
    return False


def _general_changes(file: ConfigFile, agent: Agent) -> Layer:
    """A file that lists a default does not thereby undo an agent's own value, unless it is that agent's run."""
    if file.agent == agent.name:
        return file.general
    sections = sections_of(agent)
    return {
        name: {
            key: value
            for key, value in values.items()
            if key not in agent.overrides.get(name, {}) or not _is_default(sections[name], key, value)
        }
        for name, values in file.general.items()
    }


def _is_staged_run(file: ConfigFile) -> bool:
    """Its own file already holds what the sampler implies, or what the user chose instead."""
    return file.general.get("run", {}).get("sampler") == "staged" and "use_custom_reward" in file.general.get(
        "reward_wrapper", {}
    )


def _fitting_debug(agent: Agent) -> Layer:
    """An agent whose own minibatch is larger than the debug batch takes fewer sequences."""
    own = {**TrainSettings().model_dump(), **agent.overrides.get("train", {})}
    most = max(1, DEBUG["train"]["batch_size"] // read_count(own["bptt_horizon"]))
    return {"train": {"batch_rows": most}} if read_count(own["batch_rows"]) > most else {}


def layers_of(agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool) -> list[tuple[str, Layer]]:
    """Each with where it comes from, weakest first."""
    layers = [(f"The agent {agent.name}", agent.overrides)]
    if file:
        layers += [(str(file.path), _general_changes(file, agent)), (str(file.path), file.named.get(agent.name, {}))]
    if debug:
        layers += [
            ("", DEBUG),
            ("", _fitting_debug(agent)),
            *([(str(file.path), file.named.get("debug", {}))] if file else []),
        ]
    return [*layers, ("", flags)]


def last_value(layers: list[tuple[str, Layer]], section: str, key: str, default: Any = None) -> Any:
    return [default, *(layer[section][key] for _, layer in layers if key in layer.get(section, {}))][-1]


def _is_own(agent: Agent, section: str, key: str, value: Any) -> bool:
    own = agent.overrides.get(section, {})
    return read_count(value) == own[key] if key in own else _is_default(sections_of(agent)[section], key, value)


def _under_preset(agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool) -> list[tuple[str, Layer]]:
    """A file that only lists the agent's own value does not undo the preset's. A run's own file is final."""
    layers = layers_of(agent, file, flags, debug)
    final = file is not None and file.agent == agent.name and "preset" in file.general.get("run", {})
    preset = validate(RunSettings, "run", {"preset": last_value(layers, "run", "preset")}).preset
    if preset is None:
        chosen = any(
            not _is_own(agent, "train", key, layer["train"][key]) or layer is flags
            for _, layer in layers[1:]
            for key in SIZES
            if key in layer.get("train", {})
        )
        preset = default_preset(agent, last_value(layers, "train", "device"), chosen or debug)
    changes = preset_layer(agent, preset)
    if file and final and file.general["run"]["preset"] != preset:  # the flag changes a run's preset
        replaced = {**changes}
        for name, values in agent.presets.get(file.general["run"]["preset"], {}).items():
            replaced[name] = {**values, **changes.get(name, {})}

        def gives_way(name: str, key: str, value: Any) -> bool:
            return key in replaced.get(name, {})
    else:

        def gives_way(name: str, key: str, value: Any) -> bool:
            return not final and key in changes.get(name, {}) and _is_own(agent, name, key, value)

    layers = layers_of(with_preset(agent, preset), None, flags, debug)[:1] + [
        (
            origin,
            {name: {k: v for k, v in values.items() if not gives_way(name, k, v)} for name, values in layer.items()},
        )
        if origin
        else (origin, layer)
        for origin, layer in layers[1:]
    ]
    return [*layers[:-1], ("", {"run": {"preset": preset}}), layers[-1]]


def resolve(agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool = False) -> Settings:
    layers = _under_preset(agent, file, flags, debug)
    if last_value(layers, "run", "sampler") == "staged" and not (file and file.agent and _is_staged_run(file)):
        own_tasks = last_value(layers, "run", "curriculum", "training") not in BUILTIN_SETS
        implied: Layer = {
            "reward_wrapper": {"use_custom_reward": False},
            "run": {} if own_tasks else {"curriculum": "staged"},
        }
        layers.insert(-1, ("", implied))

    sections = sections_of(agent)
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    origins: dict[str, dict[str, str]] = defaultdict(dict)
    for origin, layer in layers:
        for name, changes in layer.items():
            if name not in sections:
                raise UserError(f"{origin}: {name} is not a section. {suggest(name, sections)}")
            values[name] |= changes
            origins[name] |= dict.fromkeys(changes, origin)

    resolved: dict[str, Any] = {}
    problems = []
    for name, section in sections.items():
        try:
            resolved[name] = validate(section, name, values[name], origins[name])
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))
    return Settings(agent, **resolved)
