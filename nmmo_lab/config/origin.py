"""What a run starts from: its options, and the agent and the config files that they lead to."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from agent_zoo.registry import DEFAULT_AGENT, Agent, agent_named_in_file, find_agent
from nmmo_common.errors import UserError
from nmmo_lab.config.chosen import written_values
from nmmo_lab.config.files import CONFIG_FILE, ConfigFile, read_config
from nmmo_lab.config.populations import file_of_member, find_members, require_same_members, stored_file_of_member
from reinforcement_learning.history.edits import HarmlessEdit
from reinforcement_learning.settings import TrainSettings


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """All that a user says about a run besides its settings. The fields are named after the flags of `train`.

    Attributes:
        agent: An agent's name, folder or import path. Unset, it is the run's, the config file's or the default one.
        populations: In place of `agent`, those that learn in the same worlds: agents, or a config file's populations.
        exp_name: The run's name. A run that exists is continued.
        config: A config file. Unset, it is the run's own, or else config.yaml in the working folder if there is one.
        debug: Whether the `debug` settings apply.
        init_from: A policy file from which to take the first weights.
        no_track: Whether to keep out of Weights & Biases, even if that is set up.
        callback: What follows the run: objects, or classes named as MODULE:NAME.
        allow_import: The modules and .py files that a task file or a config file may have imported.
        harmless_edit: The user's reason why an edit of the run's tasks or code cannot change what it learns.
        declared_edits: The edits that have been declared harmless for the run's study or sweep.
        is_trial: Whether the run is a sweep's trial, which the sweep's command continues, and not its own name.
        sibling_config: The config file of an earlier run of the same study or sweep, whose precision this run takes.
    """

    agent: str | None = None
    populations: Sequence[str] = ()
    exp_name: str | None = None
    config: Path | None = None
    debug: bool = False
    init_from: Path | None = None
    no_track: bool = False
    callback: Sequence[Any] = ()
    allow_import: Sequence[str] = ()
    harmless_edit: str | None = None
    declared_edits: Sequence[HarmlessEdit] = ()
    is_trial: bool = False
    sibling_config: Path | None = None

    @property
    def agent_sources(self) -> list[str]:
        """Where the user said that agents' code is, and so where a policy file may have it imported from."""
        return [self.agent] if self.agent else []


class RunOrigin(NamedTuple):
    """What a run's settings start from."""

    agent: Agent
    file: ConfigFile | None  # The config file that was named, or else the working folder's.
    stored: ConfigFile | None  # The named run's own config file, if that run has begun.
    agents_source: str | None = None  # Where --populations said that the agent's code is.


def find_origin(options: TrainingOptions, data_dir: object = None) -> RunOrigin:
    """Return what `find_origins` does for the one policy, or for the first population."""
    return next(iter(find_origins(options, data_dir).values()))


def find_origins(options: TrainingOptions, data_dir: object = None) -> dict[str, RunOrigin]:
    """Return the agent and the config files of each population, by name. A single policy counts as one population.

    `data_dir` is the flag train.data_dir.
    """
    name = options.exp_name
    if name is not None and (name in ("", ".", "..") or Path(name).name != name):
        raise UserError(f"The run's name, {name!r}, should be a plain name; choose its folder with --train.data-dir")

    named_agent = find_agent(options.agent) if options.agent else None
    file = _general_config(options, named_agent)
    if named_agent and options.populations:
        raise UserError("-a and --populations both say who trains. Leave out -a.")
    agent = named_agent or _first_agent(options.populations, file)
    stored = _stored_config(options, data_dir, file, agent)

    # A run that continues has its own populations, or none, unless --config or --populations says otherwise.
    reads_file = options.config or options.populations or not stored
    members = {} if named_agent else find_members(options.populations, file if reads_file else None, stored)
    if stored and (stored.populations or len(members) > 1):
        require_same_members(members, stored)
    if not members:
        return {agent.name: _origin_of_policy(agent, bool(named_agent), file, stored)}

    origins = {}
    for population, member in members.items():
        own_file = file_of_member(file, population, members) if file and (options.config or not stored) else file
        own_stored = stored_file_of_member(stored, population) if stored and stored.populations else stored
        origin = _origin_of_policy(member.agent, True, own_file, own_stored)
        origins[population] = origin._replace(agents_source=member.word if member.is_agents_source else None)
    return origins


def _origin_of_policy(agent: Agent, is_named: bool, file: ConfigFile | None, stored: ConfigFile | None) -> RunOrigin:
    """Return the origin of one policy. A run that has begun keeps its agent, and refuses another that `is_named`."""
    if stored is None:
        return RunOrigin(agent, file, stored=None)

    run_folder = stored.path.parent
    if stored.agent is None:
        raise UserError(f"{run_folder} is not a run: its {CONFIG_FILE} names no agent. Choose another -n.")
    if not is_named:
        agent = _agent_of(stored)
    if agent.name != stored.agent:
        raise UserError(f"{run_folder} is a run of {stored.agent}, not of {agent.name}. Choose another -n.")
    return RunOrigin(agent, file, stored)


def _general_config(options: TrainingOptions, named_agent: Agent | None) -> ConfigFile | None:
    path = options.config or Path(CONFIG_FILE)
    if not options.config and not path.is_file():
        return None
    return read_config(path, named_agent.name if named_agent else None)


def _first_agent(populations: Sequence[str], file: ConfigFile | None) -> Agent:
    """Return the agent of the one policy or of the first population, as far as that is known without the run's file."""
    with suppress(UserError):  # A name may be one that only the run's own file explains.
        for member in find_members(populations, file, stored=None).values():
            return member.agent
    return _agent_of(None if populations else file)


def _agent_of(file: ConfigFile | None) -> Agent:
    """Return the agent that a file names, or else the default one."""
    if not (file and file.agent):
        return find_agent(DEFAULT_AGENT)
    try:
        return agent_named_in_file(file.agent)
    except UserError as error:
        raise UserError(f"{file.path}: {error}") from None


def _stored_config(
    options: TrainingOptions, data_dir: object, file: ConfigFile | None, agent: Agent
) -> ConfigFile | None:
    """Return the named run's own config file, if it has one. The run is looked for before its settings are resolved."""
    if not options.exp_name:
        return None
    flags = {"train": {"data_dir": data_dir}} if data_dir else {}
    written = written_values(agent, file, flags, options.debug)
    default_data_dir = agent.overrides.get("train", {}).get("data_dir", TrainSettings().data_dir)
    runs_folder = Path(str(written.get("train.data_dir", default_data_dir)))
    path = (runs_folder / options.exp_name / CONFIG_FILE).expanduser()
    return read_config(path) if path.is_file() else None
