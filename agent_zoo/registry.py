"""What an agent is, and how one is found by name, folder or import path."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from agent_zoo.rewards import RewardWrapper
from agent_zoo.settings import PolicySettings
from nmmo_common.errors import UserError, suggest
from nmmo_sim.settings import EnvSettings

if TYPE_CHECKING:
    from agent_zoo.core.inputs.observer import Observer
    from agent_zoo.core.inputs.store import ObservationStore
    from agent_zoo.network import Model

DEFAULT_AGENT = "neurips23_start_kit"
PUBLISHED_AGENTS = (DEFAULT_AGENT, "takeru", "yaofeng", "hybrid")
BUILTIN_AGENTS = (*PUBLISHED_AGENTS, "swift", "adept")
ZOO_FOLDER = "agent_zoo"
CORE_FOLDER = "core"
PUBLISHED_PRESETS: Mapping[str, Mapping[str, Mapping[str, Any]]] = {
    "published": {},
    "gpu": {"train": {"num_envs": 256, "batch_size": 262_144, "batch_rows": 2048, "bf16": True}},
}
_DEFAULT_PARTS = {
    "observer": "agent_zoo.core.inputs.observer:Observer",
    "observation_store": "agent_zoo.core.inputs.store:FrameStore",
}
_SETS_NO_AGENT = (
    "is not an agent: it should set AGENT. `nmmo-lab new-agent NAME` writes an example. To port one in upstream's "
    "style, wrap its Policy with puffer_network, as examples/puffer_agent does (docs/integrations.md#pufferlib)."
)


@dataclass(frozen=True)
class Agent:
    """An agent's package sets `AGENT` to one of these."""

    network: str  # "module:Class", imported when needed; a leading dot is the agent's own package
    reward_wrapper: type[RewardWrapper] = RewardWrapper
    overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # {section: {key: value}}
    policy_settings: type[PolicySettings] = PolicySettings
    name: str = ""  # these two are filled in when it is found
    package: str = ""
    presets: Mapping[str, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict)  # by name: more overrides
    uses_messages: bool = False  # it reads the Communication observation, without which some games make no sense
    observer: str = ""  # "module:Class". Unset, it is that of the agent whose network this one's extends.
    observation_store: str = ""  # likewise

    def require_can_play(self, env: EnvSettings) -> None:
        for game in (setup.game for setup in env.setups):
            if game.needs_messages and not self.uses_messages:
                raise UserError(
                    f"{self.name} cannot play {game.name}: the game turns on what teammates tell each other, and "
                    "this agent neither reads nor sends messages. Use adept, or the yardstick tactician."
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
            if getattr(agent, part):
                return agent._import_class(part, getattr(agent, part))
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


def _named_agents() -> dict[str, Path]:
    """The installed agents, and those under agent_zoo/ in the working folder."""
    zoos = (Path(ZOO_FOLDER), Path(__file__).parent)
    folders = [file.parent for zoo in zoos for file in sorted(zoo.glob("*/__init__.py"))]
    # core/ is shared code. The working folder may be another checkout, which has a core/ of its own.
    return {folder.name: folder for folder in folders if folder.name != CORE_FOLDER}


def agent_names() -> list[str]:
    return sorted(_named_agents())


def _import_folder(folder: Path) -> ModuleType:
    folder = folder.resolve()
    if folder.parent == Path(__file__).parent.resolve():
        return importlib.import_module(f"{__package__}.{folder.name}")
    name = f"_agent_{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, folder / "__init__.py")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _import_path(source: str) -> ModuleType | None:
    if not all(part.isidentifier() for part in source.split(".")):
        return None
    try:
        return importlib.import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise  # the agent is there, and something that it imports is not
        return None


def find_agent(source: str) -> Agent:
    """Import the agent that a user asked for, by name, folder or import path."""
    folder = _named_agents().get(source, Path(source))
    if (folder / "__init__.py").is_file():
        try:
            module, name = _import_folder(folder), folder.resolve().name
        except ImportError as error:
            if b"AGENT" in (folder / "__init__.py").read_bytes():
                raise
            raise UserError(f"{source!r} cannot be imported ({error}), and {_SETS_NO_AGENT}") from None
    elif imported := _import_path(source):
        module, name = imported, source.rpartition(".")[2]
    else:
        raise UserError(f"There is no agent {source!r}. {suggest(source, agent_names())}")
    if not isinstance(agent := getattr(module, "AGENT", None), Agent):
        raise UserError(f"{source!r} {_SETS_NO_AGENT}")
    return replace(agent, name=name, package=module.__package__ or "")


def agent_named_in_file(name: str, sources: Sequence[str] = ()) -> Agent:
    """A data file may only name an agent: code is imported from the zoo or from the user's `sources` alone."""
    for agent in map(find_agent, sources):
        if agent.name == name:
            return agent
    if name not in _named_agents():
        raise UserError(
            f"The code of its agent, {name!r}, cannot be found. Put it under {ZOO_FOLDER}/, "
            f"or pass its folder or import path with -a. {suggest(name, agent_names())}"
        )
    return find_agent(name)
