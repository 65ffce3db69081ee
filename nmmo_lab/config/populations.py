"""Who a run's populations are, and which part of a config file each of them reads.

Each population's settings are resolved as a single policy's are, from the same file and flags. The shared settings then
take the values of the first population.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from agent_zoo.registry import Agent, agent_named_in_file, agent_names, find_agent
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.chosen import edited_layers, typed_value
from nmmo_lab.config.files import ConfigFile, population_names
from nmmo_lab.config.settings import Layer, Settings, entries, merged, without, without_effect
from nmmo_sim.settings import EnvSettings
from reinforcement_learning.populations.settings import is_shared
from reinforcement_learning.settings import pool_roles


class Member(NamedTuple):
    """One population of a run."""

    agent: Agent
    word: str  # what the user called it: a population of the config file, or else its agent
    is_agents_source: bool  # whether that is where the user said that the agent's code is


def find_members(words: Sequence[str], file: ConfigFile | None, stored: ConfigFile | None) -> dict[str, Member]:
    """Return a run's populations by name, from the words of --populations or else from the files. There may be none.

    Args:
        words: Each is an agent's name, folder or import path, or the name of a population in one of the files.
        file: The config file that the run's settings come from.
        stored: The run's own config file, if it has begun.
    """
    files = [config for config in (file, stored) if config and config.populations]
    if not words:
        return {name: _member_in_file(name, files[0]) for name in files[0].populations} if files else {}

    members = [_member_of_word(word, files) for word in words]
    stems = [member.agent.name if member.is_agents_source else member.word for member in members]
    return dict(zip(population_names(stems, "--populations"), members, strict=True))


def _member_of_word(word: str, files: Sequence[ConfigFile]) -> Member:
    for file in files:
        if word in file.populations and file.populations[word].agent not in (None, word):
            return _member_in_file(word, file)
    if not word:
        raise UserError("--populations has an empty name. List agents with commas between, as in adept,adept,swift.")
    return Member(find_agent(word), word, is_agents_source=True)


def _member_in_file(name: str, file: ConfigFile) -> Member:
    agent = file.populations[name].agent
    if agent is None:
        raise UserError(
            f"{file.path}: the population {name} names no agent. Give it a line `agent:`, or pass --populations."
        )
    if agent not in agent_names():  # A file must not be able to have code imported.
        raise UserError(
            f"{file.path}: the agent of the population {name}, {agent!r}, is not under agent_zoo/. Put it there, or "
            f"give its folder or import path in --populations. {suggest(agent, agent_names())}"
        )
    return Member(agent_named_in_file(agent), name, is_agents_source=False)


def file_of_member(file: ConfigFile, name: str, members: dict[str, Member]) -> ConfigFile:
    """Return a config file as one population reads it. Its `populations` are only those that the run does not use."""
    member = members[name]
    used = {*members, *(other.word for other in members.values())}
    unused = {population: entry for population, entry in file.populations.items() if population not in used}
    entry = file.populations.get(name) or file.populations.get(member.word)
    if entry and entry.agent not in (None, member.agent.name):
        raise UserError(
            f"{file.path}: the population {name} has the agent {entry.agent}, and --populations gives it "
            f"{member.agent.name}. Change one of them."
        )
    return replace(file, populations=unused, for_population=entry.settings if entry else {})


def stored_file_of_member(stored: ConfigFile, name: str) -> ConfigFile:
    """Return a run's own config file as it would be if one of its populations had trained alone."""
    entry = stored.populations[name]
    general = dict(merged([stored.general, entry.settings]))
    return replace(stored, agent=entry.agent, is_listing=True, general=general, populations={})


def require_same_members(members: dict[str, Member], stored: ConfigFile) -> None:
    """Refuse to continue a run with other populations than it has."""
    wanted = [(name, member.agent.name) for name, member in members.items()]
    had = [(name, entry.agent) for name, entry in stored.populations.items()]
    if wanted != had:
        theirs = f"the populations {_listed(had)}" if had else stored.agent
        ours = f"the populations {_listed(wanted)}" if len(wanted) > 1 else "a single policy"
        raise UserError(f"{stored.path.parent} is a run of {theirs}, not of {ours}. Choose another -n.")


def _listed(populations: Sequence[tuple[str, str | None]]) -> str:
    return ", ".join(name if name.startswith(str(agent)) else f"{name} ({agent})" for name, agent in populations)


def shared_layer(settings: Settings) -> Layer:
    """Return the shared values of those sections that have a population's own settings too."""
    layer = {}
    for name in ("run", "train", "reward_wrapper"):
        section = settings.section(name)
        layer[name] = section.model_dump(mode="json", exclude=without_effect(type(section)))
    return without(layer, lambda section, key, _: not is_shared(section, key))


def as_population(settings: Settings, name: str, first: Settings, num_populations: int) -> Settings:
    """Return one population's settings with its name, and with the sections that it shares with the first."""
    settings = replace(settings, population=name, env=first.env, syllabus=first.syllabus, wandb=first.wandb)

    imitation = settings.imitation
    if imitation.teacher and imitation.fade_steps is None and "fade_steps" in settings.learner.imitation_settings:
        # A learner counts only its own steps, and the teacher is to be gone by the middle of the run.
        fade_steps = max(1, settings.train.total_timesteps // (2 * num_populations))
        settings = replace(settings, imitation=imitation.model_copy(update={"fade_steps": fade_steps}))
    return settings


def require_shared_values_agree(settings: Settings, file: ConfigFile | None, flags: Layer) -> None:
    """Refuse a file whose section for a population's agent has another shared value than the run, flags aside."""
    _, for_agent = edited_layers(settings.agent, file) if file else ({}, {})
    unlike = _unlike_shared_values(settings, without(for_agent, lambda section, key, _: key in flags.get(section, {})))
    if file and unlike:
        raise UserError(
            f"{file.path}: the section {settings.agent.name} has {', '.join(unlike)}, which all the populations must "
            "share. Move that to the top level of the file."
        )


def notes_on_shared_values(settings: Settings, first: str, written: dict[str, object]) -> list[str]:
    """Return a sentence on those of an agent's own values that its population does not get, since they are shared."""
    unchosen = without(settings.agent.overrides, lambda section, key, _: f"{section}.{key}" in written)
    unlike = _unlike_shared_values(settings, unchosen) if settings.run.preset != "gpu" else []
    return [f"It shares the values of {first} in place of its agent's {', '.join(unlike)}."] if unlike else []


def _unlike_shared_values(settings: Settings, layer: Layer) -> list[str]:
    """Return each shared setting, with its value, for which a layer has something else than the settings do."""
    return [
        f"{section}.{key} {value}"
        for section, key, value in entries(layer)
        if is_shared(section, key)
        and key not in without_effect(type(settings.section(section)))
        and typed_value(settings.agent, section, key, value) != getattr(settings.section(section), key, None)
    ]


def require_team_for_each(num_populations: int, env: EnvSettings, pool_kernel: Sequence[int]) -> None:
    """Refuse more populations than one of the games has teams for learners."""
    for setup in env.setups:
        roles = pool_roles(pool_kernel, setup)
        num_teams = sum(roles[team[0] - 1] == 0 for team in setup.teams)
        if num_teams < num_populations:
            beside_pool = " beside the pool's" if any(roles) else ""
            raise UserError(
                f"Each of the {num_populations} populations needs a team, and {setup.game.name} has {num_teams}"
                f"{beside_pool}. Have fewer populations, or more teams."
            )
