"""What an agent is, and how one is found by name, folder or import path."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import agent_zoo
from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import PolicySettings
from nmmo_common.errors import UserError, suggest
from nmmo_common.imports import add_to_import_path
from nmmo_common.user_code.loader import hash_of_modules, load_module, name_for_path, one_version_of_code
from nmmo_sim.settings import EnvSettings

if TYPE_CHECKING:
    from agent_zoo.core.inputs.observer import Observer
    from agent_zoo.core.inputs.store import ObservationStore
    from agent_zoo.network import Model

Overrides = Mapping[str, Mapping[str, Any]]  # {section: {key: value}}

DEFAULT_AGENT = "neurips23_start_kit"
PUBLISHED_AGENTS = (DEFAULT_AGENT, "takeru", "yaofeng", "hybrid")
BUILTIN_AGENTS = (*PUBLISHED_AGENTS, "swift", "adept")
ZOO_FOLDER = "agent_zoo"
CORE_FOLDER = "core"
PUBLISHED_PRESETS: Mapping[str, Overrides] = {
    "published": {},
    "gpu": {"train": {"num_envs": 256, "batch_size": 262_144, "batch_rows": 2048, "bf16": True}},
}

_DEFAULT_PARTS = {
    "observer": "agent_zoo.core.inputs.observer:Observer",
    "observation_store": "agent_zoo.core.inputs.store:FrameStore",
}
_SETS_NO_AGENT = (
    "is not an agent: it should set AGENT. `nmmo-lab new-agent NAME` writes an example. To port one in upstream's "
    "style, wrap its Policy with puffer_network, as examples/puffer_agent does (docs/guide/integrations.md#pufferlib)."
)


@dataclass(frozen=True)
class Agent:
    """The parts and default settings of an agent. An agent's package sets `AGENT` to one of these.

    The parts that need torch are named as "module:Class", and are imported only when they are needed. A module that
    begins with a dot is in the agent's own package.

    Attributes:
        network: A subclass of `Model`.
        reward_wrapper: The class of its reward shaping and action filter.
        overrides: Its defaults for any settings, as `{section: {key: value}}`.
        policy_settings: The class of its `policy` section, which may add settings for the network.
        name: Its name, which is filled in when it is found.
        package: The package that defines it, which is filled in too.
        presets: Further overrides by name, for `--preset`.
        uses_messages: It reads the Communication observation, without which some games make no sense. A network that
            sets `sends_tokens` does not need this.
        observer: What turns a frame into the network's input. Unset, it is that of the agent whose network this
            one uses or extends, or else the observer that makes a `Batch`.
        observation_store: What keeps those inputs for the learner. Unset, it is found in the same way.
        code: A hash of the user's own code in it, which is filled in when it is found. A built-in agent has None.

    Example:
        ```python
        AGENT = Agent(".network:Scout", Rewards, overrides={"train": {"update_epochs": 1}})
        ```
    """

    network: str
    reward_wrapper: type[RewardWrapper] = RewardWrapper
    overrides: Overrides = field(default_factory=dict)
    policy_settings: type[PolicySettings] = PolicySettings
    name: str = ""
    package: str = ""
    presets: Mapping[str, Overrides] = field(default_factory=dict)
    uses_messages: bool = False
    observer: str = ""
    observation_store: str = ""
    code: str | None = None

    def require_can_play(self, env: EnvSettings) -> None:
        """Raise a `UserError` if one of the games needs messages and this agent has none."""
        for setup in env.setups:
            if setup.game.needs_messages and not self.uses_messages and not self.network_class().sends_tokens:
                raise UserError(
                    f"{self.name} cannot play {setup.game.name}: the game turns on what teammates tell each other, "
                    "and this agent neither reads nor sends messages. Use adept or the yardstick tactician, or set "
                    "sends_tokens = True on a network of your own."
                )

    def network_class(self) -> "type[Model]":
        return self._import_class("network", self.network)

    def observer_class(self, network_class: type) -> "type[Observer]":
        return self._part_class("observer", network_class)

    def store_class(self, network_class: type) -> "type[ObservationStore]":
        return self._part_class("observation_store", network_class)

    def _part_class(self, part: str, network_class: type) -> Any:
        """Import the part that this agent names, or else the one that goes with its network."""
        for agent in (self, *_agents_of_base_classes(network_class)):
            source = getattr(agent, part)
            if source:
                return agent._import_class(part, source)
        return self._import_class(part, _DEFAULT_PARTS[part])

    def _import_class(self, part: str, source: str) -> Any:
        module, _, class_name = source.partition(":")
        try:
            return getattr(importlib.import_module(module, self.package), class_name)
        except (ImportError, AttributeError) as error:
            raise UserError(f"The {part} {source!r} of the agent {self.name} cannot be loaded: {error}") from error


def _agents_of_base_classes(network_class: type) -> Iterator[Agent]:
    """Yield the agents whose network is this class or one that it extends, nearest first.

    A class's agent is looked for in the package that defines the class, which has been imported already.
    """
    for base in network_class.__mro__:
        package = getattr(sys.modules.get(base.__module__), "__package__", None) or ""
        agent = getattr(sys.modules.get(package), "AGENT", None)
        if isinstance(agent, Agent) and agent.network.endswith(f":{base.__name__}"):
            yield replace(agent, name=package.rpartition(".")[2], package=package)


def agent_names() -> list[str]:
    """Return the names of the installed agents, and of those under agent_zoo/ in the working folder."""
    return sorted(_agent_folders())


def find_agent(source: str) -> Agent:
    """Import the agent that a user asked for, by name, folder or import path, as its code is on disk."""
    with one_version_of_code():
        module, name = _import_agent_module(source)
        agent = getattr(module, "AGENT", None)
        if not isinstance(agent, Agent):
            raise UserError(f"{source!r} {_SETS_NO_AGENT}")
        agent = replace(agent, name=name, package=module.__package__ or "")
        return replace(agent, code=hash_of_modules(module.__name__, *_modules_named_by(agent)))


def _modules_named_by(agent: Agent) -> Iterator[str]:
    """Yield the modules that an agent names as text, and that are imported only when they are needed."""
    kernel_module = getattr(agent.reward_wrapper, "kernel_module", "")
    for part in (agent.network, agent.observer, agent.observation_store, kernel_module):
        module = part.partition(":")[0]
        if module and (agent.package or not module.startswith(".")):
            yield importlib.util.resolve_name(module, agent.package)


def agent_named_in_file(name: str, sources: Sequence[str] = ()) -> Agent:
    """Return the agent that a stored file names.

    A file must not be able to run code, so the name is looked up only among the user's `sources` and in the zoo.
    """
    for source in sources:
        agent = find_agent(source)
        if agent.name == name:
            return agent
    if name not in _agent_folders():
        raise UserError(
            f"The code of its agent, {name!r}, cannot be found. Put it under {ZOO_FOLDER}/, "
            f"or pass its folder or import path with -a. {suggest(name, agent_names())}"
        )
    return find_agent(name)


def _agent_folders() -> dict[str, Path]:
    """Return the folder of each agent by name. An installed agent wins over one in the working folder."""
    folders = {}
    for zoo in (Path(ZOO_FOLDER), Path(__file__).parent):
        for init_file in sorted(zoo.glob("*/__init__.py")):
            folders[init_file.parent.name] = init_file.parent
    # core/ is shared code. The working folder may be another checkout, which has a core/ of its own.
    folders.pop(CORE_FOLDER, None)
    return folders


def _import_agent_module(source: str) -> tuple[ModuleType, str]:
    """Import what should set `AGENT`, and return it with the agent's name."""
    folder = _agent_folders().get(source, Path(source))
    if source not in BUILTIN_AGENTS:
        _make_other_agents_importable(folder)
    init_file = folder / "__init__.py"
    if init_file.is_file():
        try:
            return _import_folder(folder), folder.resolve().name
        except ImportError as error:
            if b"AGENT" in init_file.read_bytes():
                raise  # It is meant to be an agent, and the traceback shows what is wrong with it.
            raise UserError(f"{source!r} cannot be imported ({error}), and {_SETS_NO_AGENT}") from None

    module = _import_by_path(source)
    if module is None:
        raise UserError(f"There is no agent {source!r}. {suggest(source, agent_names())}")
    return module, source.rpartition(".")[2]


def _make_other_agents_importable(folder: Path) -> None:
    """Let the user's agent in a folder import what is beside it, and what is in the working folder or in its zoo.

    The user's folders called agent_zoo become further parts of our package, whose own modules come first.
    """
    working_zoo = Path(ZOO_FOLDER).resolve()
    zoos = [working_zoo] if working_zoo.is_dir() else []
    add_to_import_path(Path())
    if folder.is_dir():
        parent = folder.resolve().parent
        if parent.name == ZOO_FOLDER:
            zoos.append(parent)
        else:
            add_to_import_path(parent)
    installed, *earlier = agent_zoo.__path__
    own_zoos = [str(zoo) for zoo in zoos if zoo != Path(installed).resolve()]
    agent_zoo.__path__[:] = dict.fromkeys([installed, *own_zoos, *earlier])


def _import_folder(folder: Path) -> ModuleType:
    """Import a folder as a package: as `agent_zoo.NAME` if its name finds it, or else by a name that no other has."""
    folder = folder.resolve()
    by_name = _agent_folders().get(folder.name)
    is_free_name = folder.name.isidentifier() and not Path(__file__).with_name(f"{folder.name}.py").exists()
    if by_name and by_name.resolve() == folder and is_free_name:
        return load_module(f"{__package__}.{folder.name}")
    return load_module(name_for_path("_agent", folder / "__init__.py"))


def _import_by_path(import_path: str) -> ModuleType | None:
    """Import a module, or return None if there is no such module."""
    if not all(part.isidentifier() for part in import_path.split(".")):
        return None
    try:
        return load_module(import_path)
    except ModuleNotFoundError as error:
        if f"{import_path}.".startswith(f"{error.name}."):
            return None
        raise  # The agent is there, and something that it imports is not.
