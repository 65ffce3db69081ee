"""Resolving a run's settings from layers of values, each of which overrides those before it.

1. The sections' defaults
2. The agent's own values
3. Its preset's, with the learner's values for that preset
4. The config file's general sections
5. The file's section for the agent, and then that for the population
6. With --debug, the built-in debug values and then the file's
7. What the staged sampler implies, if that is chosen
8. Flags

So a flag beats the file, the file beats the preset, and the preset beats the agent. The exception is a listing, whose
unedited lines do not undo the agent's or the preset's values: see chosen.py.

Only one config file is read into these layers. A run that is continued uses its own, unless --config names another.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from agent_zoo.registry import Agent
from curriculum_generation.builtin import BUILTIN_SETS
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.chosen import debug_layer, edited_layers, file_layers, typed_value, written_values
from nmmo_lab.config.files import ConfigFile
from nmmo_lab.config.presets import automatic_preset, plain_preset, preset_layer, presets_of
from nmmo_lab.config.settings import (
    DEBUG,
    Layer,
    RunSettings,
    Settings,
    entries,
    merged,
    sections_of,
    with_rules_in_env,
    without,
    without_effect,
)
from nmmo_lab.config.validation import validate
from nmmo_sim.settings import parse_count
from reinforcement_learning.settings import TrainSettings


class Resolution(NamedTuple):
    """Resolved settings, and sentences that name each value which the user wrote in the file and did not get."""

    settings: Settings
    notes: list[str]


class _Source(NamedTuple):
    """A layer, and the words for it in messages."""

    values: Layer
    label: str  # This ends the sentence "These values give way to ...".
    origin: str = ""  # This starts the message about a bad value.


def resolve(
    agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool = False, default_preset: str | None = None
) -> Settings:
    """Return the settings that `resolution` gives, checked to be fit for training."""
    return resolution(agent, file, flags, debug, default_preset).settings.checked()


def resolution(
    agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool = False, default_preset: str | None = None
) -> Resolution:
    """Lay all the layers over each other, and validate each section, but not whether they can train together.

    `default_preset` takes the place of the automatic choice if the user names no preset.
    """
    flags = with_rules_in_env(flags)
    written = written_values(agent, file, flags, debug)
    preset = _choose_preset(agent, file, flags, debug, written, default_preset)
    learner = str(written.get("run.learner", RunSettings().learner))
    sources = _sources(agent, file, flags, debug, preset, learner)
    settings = _validated(agent, sources)
    notes = _notes_on_overridden_values(settings, file, flags, debug, sources) if file else []
    return Resolution(settings, notes)


def _choose_preset(
    agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool, written: dict[str, Any], default: str | None
) -> str:
    """Return the preset that a flag or the file names, or else `default`, or else one that suits the hardware.

    With --debug, or with a file that names its agent as a run's own does, the hardware is not looked at.
    """
    origins = {"preset": str(file.path)} if file and "preset" not in flags.get("run", {}) else {}
    named_preset = validate(RunSettings, "run", {"preset": written.get("run.preset")}, origins).preset
    if named_preset:
        return named_preset
    if default:
        return default
    if debug or (file and file.agent):
        return plain_preset(agent)
    return automatic_preset(agent, written)


def _sources(
    agent: Agent, file: ConfigFile | None, flags: Layer, debug: bool, preset: str, learner: str
) -> list[_Source]:
    """Return the layers above the defaults, the weakest first."""
    preset_values = preset_layer(agent, preset, learner)
    general, for_agent = file_layers(agent, file, preset_values)
    if file and file.is_listing and file.agent == agent.name:
        general = _without_former_preset(general, agent, preset)
    built_in_debug = _built_in_debug_layer(merged([agent.overrides, preset_values])) if debug else {}

    agent_label = f"{agent.name}'s"
    agent_origin = f"The agent {agent.name}"
    file_origin = str(file.path) if file else ""
    sources = [
        _Source(agent.overrides, agent_label, agent_origin),
        _Source(preset_values, f"the {preset} preset's", agent_origin),
        _Source(general, "its general ones", file_origin),
        _Source(for_agent, agent_label, file_origin),
        _Source(built_in_debug, "--debug's"),
        _Source(debug_layer(file, debug), "--debug's", file_origin),
    ]
    all_values = merged([*(source.values for source in sources), flags])
    sources.append(_Source(_staged_sampler_layer(all_values, file), "the staged sampler's"))
    # Flags get no note, so this label is used only for the preset, when the one in the file was for another agent.
    sources.append(_Source(merged([flags, {"run": {"preset": preset}}]), agent_label))
    return sources


def _without_former_preset(run_values: Layer, agent: Agent, preset: str) -> Layer:
    """Return a run's stored values, without the keys that either preset sets if the run is given another preset.

    The run's file holds the former preset's values, and a file beats a preset, so they would undo the new one's.
    """
    former_preset = run_values.get("run", {}).get("preset")
    if preset == (former_preset or plain_preset(agent)):
        return run_values
    replaced = merged([presets_of(agent).get(str(former_preset), {}), preset_layer(agent, preset)])
    return without(run_values, lambda section, key, _: key in replaced[section])


def _built_in_debug_layer(agent_values: Layer) -> Layer:
    """Return what --debug changes, with fewer sequences in a minibatch if the agent's would exceed the debug batch."""
    train = {**TrainSettings().model_dump(), **agent_values.get("train", {})}
    max_rows = max(1, DEBUG["train"]["batch_size"] // parse_count(train["bptt_horizon"]))
    if parse_count(train["batch_rows"]) <= max_rows:
        return DEBUG
    return merged([DEBUG, {"train": {"batch_rows": max_rows}}])


def _staged_sampler_layer(values: Layer, file: ConfigFile | None) -> Layer:
    """Return what the staged sampler implies: no reward shaping, and its own tasks unless the user has a task file."""
    run = values.get("run", {})
    if run.get("sampler") != "staged":
        return {}

    # The file of a run that began with this sampler already holds these values, or what the user chose instead.
    stored = file.general if file and file.agent else {}
    began_staged = stored.get("run", {}).get("sampler") == "staged"
    if began_staged and "use_custom_reward" in stored.get("reward_wrapper", {}):
        return {}

    implied: dict[str, dict[str, Any]] = {"reward_wrapper": {"use_custom_reward": False}}
    if str(run.get("curriculum", "training")) in BUILTIN_SETS:
        implied["run"] = {"curriculum": "staged"}
    return implied


def _validated(agent: Agent, sources: list[_Source]) -> Settings:
    """Merge the sources into settings, or raise one `UserError` that names the bad values of all sections."""
    sections = sections_of(agent)
    values = merged(source.values for source in sources)
    origins: dict[str, dict[str, str]] = defaultdict(dict)
    for source in sources:
        for name, keys in source.values.items():
            if name not in sections:
                raise UserError(f"{source.origin}: {name} is not a section. {suggest(name, sections)}")
            origins[name] |= dict.fromkeys(keys, source.origin)

    validated = {}
    problems = []
    for name, section in sections.items():
        try:
            validated[name] = validate(section, name, values[name], origins[name])
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))
    return Settings.of_sections(agent, validated)


def _notes_on_overridden_values(
    settings: Settings, file: ConfigFile, flags: Layer, debug: bool, sources: list[_Source]
) -> list[str]:
    """Return a sentence for each source that took the place of values which the user wrote in the file.

    Flags get none, because they do so in plain sight.
    """
    agent = settings.agent
    winner_of = {(section, key): source.label for source in sources for section, key, _ in entries(source.values)}
    lost_to: dict[str, list[str]] = defaultdict(list)
    for layer in (*edited_layers(agent, file), debug_layer(file, debug)):
        for section, key, value in entries(layer):
            if key in flags.get(section, {}) or not _was_overridden(settings, section, key, value):
                continue
            winner = winner_of.get((section, key), f"{agent.name}'s")
            entry = f"{section}.{key} {value}"
            if entry not in lost_to[winner]:
                lost_to[winner].append(entry)
    return [f"These values of {file.path} give way to {winner}: {', '.join(lost)}." for winner, lost in lost_to.items()]


def _was_overridden(settings: Settings, section: str, key: str, value: Any) -> bool:
    """Return whether the settings hold something other than a value of the file."""
    if key in without_effect(sections_of(settings.agent)[section]):
        return False
    if (section, key) == ("env", "rules"):  # Each layer adds to the rules, so the result differs from any one.
        return False
    if (section, key, value) == ("run", "preset", None):  # This asks for the automatic choice.
        return False
    resolved = getattr(settings.section(section), key)
    # YAML reads a folder called 2024 as a number, and its setting holds it as text.
    return resolved not in (typed_value(settings.agent, section, key, value), str(value))
