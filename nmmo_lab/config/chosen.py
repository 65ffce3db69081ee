"""Which values of a config file the user chose, and which a listing merely repeats.

A listing has a line for every setting, so that one file suits every agent and preset. A line that nobody edited must
not undo their values. In a general section such a line repeats the default, and in an agent's section the agent's own.
"""

from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError

from agent_zoo.registry import Agent
from nmmo_lab.config.files import ConfigFile
from nmmo_lab.config.settings import Layer, entries, merged, sections_of, with_rules_in_env, without


def typed_value(agent: Agent, section: str, key: str, value: Any) -> Any:
    """Return a value as its setting would hold it, so that "1e-4" equals 0.0001. A bad one is left as it is."""
    field = sections_of(agent)[section].model_fields.get(key)
    if field:
        with suppress(ValidationError):
            return TypeAdapter(field.rebuild_annotation()).validate_python(value)
    return value


def _has_unchosen_values(agent: Agent, file: ConfigFile) -> bool:
    """Return whether a file is a listing that does not name this agent. In one that does, every value counts."""
    return file.is_listing and file.agent != agent.name


def _repeats_default(agent: Agent, section: str, key: str, value: Any) -> bool:
    field = sections_of(agent)[section].model_fields.get(key)
    return field is not None and bool(typed_value(agent, section, key, value) == field.default)


def _repeats_agent(agent: Agent, section: str, key: str, value: Any) -> bool:
    overrides = agent.overrides.get(section, {})
    if key not in overrides:
        return False
    return bool(typed_value(agent, section, key, value) == typed_value(agent, section, key, overrides[key]))


def _repeats_policy_width(file: ConfigFile, section: str, key: str, value: Any) -> bool:
    """Return whether an entry is one of the policy's widths, which upstream's file lists again under `recurrent`."""
    is_width = section == "recurrent" and key in ("input_size", "hidden_size")
    return is_width and bool(value == file.general.get("policy", {}).get(key))


def file_layers(agent: Agent, file: ConfigFile | None, preset_values: Layer) -> tuple[Layer, Layer]:
    """Return the values that count from a file's general sections, and from those for the agent and population.

    A listing loses the values that it merely repeats, wherever they would undo the agent's or the preset's.
    """
    if file is None:
        return {}, {}
    general = file.general
    for_agent = file.named.get(agent.name, {})

    if _has_unchosen_values(agent, file):
        built_in = merged([agent.overrides, preset_values])

        def undoes_built_in(section: str, key: str, value: Any) -> bool:
            if _repeats_policy_width(file, section, key, value) and undoes_built_in("policy", key, value):
                return True
            return key in built_in[section] and _repeats_default(agent, section, key, value)

        def undoes_preset(section: str, key: str, value: Any) -> bool:
            return key in preset_values.get(section, {}) and _repeats_agent(agent, section, key, value)

        general = without(general, undoes_built_in)
        for_agent = without(for_agent, undoes_preset)

    if file.agent not in (None, agent.name):  # The preset that it names is the other agent's.
        general = without(general, lambda section, key, _: (section, key) == ("run", "preset"))
    return general, dict(merged([for_agent, file.for_population]))


def debug_layer(file: ConfigFile | None, debug: bool) -> Layer:
    """Return a file's `debug` section if --debug was given, and otherwise an empty layer."""
    return file.named.get("debug", {}) if file and debug else {}


def edited_layers(agent: Agent, file: ConfigFile) -> tuple[Layer, Layer]:
    """Return a file's general sections and its section for the agent, without a listing's unedited lines."""
    general = file.general
    for_agent = file.named.get(agent.name, {})
    if not _has_unchosen_values(agent, file):
        return general, for_agent

    def is_unedited(section: str, key: str, value: Any) -> bool:
        if _repeats_policy_width(file, section, key, value) and _repeats_default(agent, "policy", key, value):
            return True
        return _repeats_default(agent, section, key, value)

    return without(general, is_unedited), without(for_agent, partial(_repeats_agent, agent))


def written_values(agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool) -> dict[str, Any]:
    """Return what the user chose in the file and by flags, by "section.key", without a listing's repeated defaults."""
    # The preset is not known yet, since these values decide it. An unedited batch size in a listing's section for the
    # agent would pass for the user's choice and rule the gpu preset out, so the file is read as under that preset.
    general, for_agent = file_layers(agent, file, agent.presets.get("gpu", {}))
    if file and _has_unchosen_values(agent, file):
        general = without(general, partial(_repeats_default, agent))
    values = merged([general, for_agent, debug_layer(file, debug), with_rules_in_env(flags)])
    return {f"{section}.{key}": typed_value(agent, section, key, value) for section, key, value in entries(values)}
