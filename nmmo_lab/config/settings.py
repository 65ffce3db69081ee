"""All the settings of a training run, and the layers of raw values from which they are made.

Each package declares its own sections as pydantic models. The docstrings of their fields become the flags' help and
the comments in config.yaml.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from agent_zoo.registry import Agent
from agent_zoo.settings import PolicySettings, RecurrentSettings, Shape, WrapperSettings
from curriculum_generation.settings import SAMPLER_NAMES, SamplerName, SyllabusSettings, is_custom_sampler
from nmmo_common.errors import UserError
from nmmo_sim.games.definition import Winners
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.settings import Engine, EnvSettings, Number, Section, Vectorization, merge_env_layers
from reinforcement_learning.algorithms.imitation.settings import ImitationSettings
from reinforcement_learning.algorithms.learners import (
    DEFAULT_LEARNER,
    UncheckedLearnerSettings,
    builtin_learners,
    check_imitation_settings,
    find_learner,
    learner_sections,
)
from reinforcement_learning.algorithms.spec import OWN_LEARNER_SECTION, LearnerSpec
from reinforcement_learning.settings import TrainSettings, pool_roles

# The values that one source gives, as {section: {key: value}}. They have not been validated.
Layer = Mapping[str, Mapping[str, Any]]

RULES_SECTION = "rules"

# What --debug changes, beneath the `debug` section of a config file.
DEBUG: Layer = {
    "train": {
        "num_envs": 1,
        "batch_size": 1024,
        "total_timesteps": 10_000,
        "pool_kernel": [0, 1],
        "checkpoint_interval": 3,
    }
}

# Upstream's files and commands have these, so they are accepted.
_WITHOUT_EFFECT: dict[type[Section], set[str]] = {
    TrainSettings: {"envs_per_batch", "env_pool"},
    EnvSettings: {"maps_path"},
}

# The sweep of a config file that has no `sweep` section.
DEFAULT_SWEEP = {
    "method": "random",
    "metric": {"goal": "maximize", "name": "return"},
    "parameters": {
        "train": {
            "parameters": {
                "learning_rate": {"distribution": "log_uniform_values", "min": 1e-4, "max": 1e-2},
                "bptt_horizon": {"values": [8, 16, 32]},
            }
        }
    },
}


class RunSettings(Section):
    """What is played, and where. Their flags have no prefix."""

    preset: Literal["cpu", "gpu", "published"] | None = None
    """The agent's values for one kind of hardware. Unset, it follows the device, except for the published agents."""
    learner: str = Field(
        DEFAULT_LEARNER, description=f"The algorithm: {', '.join(builtin_learners())}, or your own as MODULE:NAME."
    )
    curriculum: str = "training"
    """A task set, such as training, training_balanced or tutorial, or a task file."""
    sampler: SamplerName = Field(
        "weight",
        description=f"How agents draw their tasks: {', '.join(SAMPLER_NAMES)}, or your own as MODULE:NAME. "
        "The sampler staged trains on task progress alone.",
    )
    engine: Engine = "native"
    """The compiled engine, or the real nmmo package."""
    vectorization: Vectorization | None = None
    """Where the worlds run, which does not change the results. If it is not set, the quickest way is taken."""
    worker_timeout: Number = Field(300, gt=0)
    """Seconds without an answer after which a worker is replaced."""


class WandbSettings(Section):
    """Where in Weights & Biases a run goes, if that is set up."""

    project: str | None = None
    """The W&B project. If it is not set, it is nmmo-lab."""
    entity: str | None = None
    """The W&B team. If it is not set, it is your default one."""
    group: str | None = None
    """A name for runs that belong together."""


def sections_of(agent: Agent, own_learner: type[Section] | None = None) -> dict[str, type[Section]]:
    """Return the class of each section, by its name in a config file. Two of them are the agent's own.

    `own_learner` is the class of the section `learner`. Without it, that section takes any key and checks nothing.
    """
    return {
        "run": RunSettings,
        "train": TrainSettings,
        "env": EnvSettings,
        "policy": agent.policy_settings,
        "recurrent": RecurrentSettings,
        "reward_wrapper": agent.reward_wrapper.Settings,
        **learner_sections(),
        OWN_LEARNER_SECTION: own_learner or UncheckedLearnerSettings,
        "syllabus": SyllabusSettings,
        "imitation": ImitationSettings,
        "wandb": WandbSettings,
    }


def without_effect(section: type[Section]) -> set[str]:
    """Return the keys of a section that are accepted for upstream's sake, and ignored."""
    return _WITHOUT_EFFECT.get(section, set())


def entries(layer: Layer) -> Iterator[tuple[str, str, Any]]:
    """Yield each (section, key, value) of a layer."""
    for section, values in layer.items():
        for key, value in values.items():
            yield section, key, value


def without(layer: Layer, is_unwanted: Callable[[str, str, Any], bool]) -> Layer:
    """Return a layer without the entries for which `is_unwanted(section, key, value)` is true."""
    return {
        section: {key: value for key, value in values.items() if not is_unwanted(section, key, value)}
        for section, values in layer.items()
    }


def merged(layers: Iterable[Layer]) -> dict[str, dict[str, Any]]:
    """Return the layers as one, in which a later value wins. A section that none of them has reads as empty."""
    result: dict[str, dict[str, Any]] = defaultdict(dict)
    for layer in layers:
        for section, values in layer.items():
            if section == "env":  # Its rules are merged one by one, and some of them are settings too.
                result[section] = merge_env_layers(result[section], values)
            else:
                result[section].update(values)
    return result


def with_rules_in_env(layer: Layer) -> Layer:
    """Return a layer with its section `rules`, which is another way to write env.rules, moved there."""
    result = {section: values for section, values in layer.items() if section != RULES_SECTION}
    rules = layer.get(RULES_SECTION)
    if rules:
        env = layer.get("env", {})
        all_rules = merge_env_layers({"rules": env.get("rules")}, {"rules": rules})["rules"]
        result["env"] = {**env, "rules": all_rules}
    return result


@dataclass(frozen=True)
class Settings:
    """An agent, and a validated value for every setting of its run."""

    agent: Agent
    run: RunSettings
    train: TrainSettings
    env: EnvSettings
    policy: PolicySettings
    recurrent: RecurrentSettings
    reward_wrapper: WrapperSettings
    syllabus: SyllabusSettings
    imitation: ImitationSettings
    wandb: WandbSettings
    learner_settings: Mapping[str, Section]  # The learners' own sections, by their names.
    population: str | None = None  # The name of the population that has these settings, if its run has several.

    @classmethod
    def of_sections(cls, agent: Agent, sections: Mapping[str, Any]) -> Self:
        """Return the settings that hold `sections`, which are named as in `sections_of`."""
        of_learners = {name: sections[name] for name in (*learner_sections(), OWN_LEARNER_SECTION)}
        others = {name: section for name, section in sections.items() if name not in of_learners}
        return cls(agent, learner_settings=of_learners, **others)

    def section(self, name: str) -> Section:
        """Return the section that a config file calls `name`."""
        return self.learner_settings[name] if name in self.learner_settings else getattr(self, name)

    def checked(self) -> Self:
        """Return the settings, or raise a `UserError` if their sections cannot train together.

        Playing policies needs none of these checks.
        """
        learner = self.learner  # This refuses an unknown learner.
        _require_unset_or_equal("policy.task_size", self.policy.task_size, "env.task_size", self.env.task_size)
        _require_unset_or_equal(
            "recurrent.input_size", self.recurrent.input_size, "policy.input_size", self.policy.input_size
        )
        self._check_early_stop()
        for setup in self.env.setups:
            pool_roles(self.train.pool_kernel, setup)  # This refuses a kernel that does not fit the game's teams.
        self._check_sampler()
        self.agent.require_can_play(self.env)
        check_imitation_settings(learner, self.imitation, self.run.sampler)
        self._check_refused_train_settings(learner)
        return self

    def _check_early_stop(self) -> None:
        num_agents = self.env.num_agents
        early_stop = self.reward_wrapper.early_stop_agent_num
        if early_stop >= num_agents and self.stops_early:
            raise UserError(
                f"reward_wrapper.early_stop_agent_num is {early_stop} and env.num_agents is {num_agents}, "
                f"so every episode would stop at once. Make it {num_agents - 1} or less."
            )

    def _check_sampler(self) -> None:
        if is_custom_sampler(self.run.sampler):  # It may choose only maps, which every game has.
            return
        if self.run.sampler != "weight" and len(drawn_task_kinds(self.env.setups)) != 1:
            raise UserError(
                f"The sampler {self.run.sampler} needs games that draw tasks of one kind, for agents or for teams, "
                f"and env.game is {self.env.game}. Leave the sampler out."
            )

    def _check_refused_train_settings(self, learner: LearnerSpec) -> None:
        """Refuse a setting that the learner cannot obey, unless its value is a default, the agent's or a preset's."""
        layers = [{"train": TrainSettings().model_dump()}, self.agent.overrides, *self.agent.presets.values()]
        for key in learner.refused_train_settings:
            built_in_values = [layer.get("train", {}).get(key) for layer in layers]
            if getattr(self.train, key) not in built_in_values:
                raise UserError(f"train.{key} is for the policy gradient, and {learner.name} has none. Leave it out.")

    @property
    def stops_early(self) -> bool:
        """Whether reward_wrapper.early_stop_agent_num has an effect. A game with winners is played to its end."""
        return any(setup.game.winners == Winners.NONE for setup in self.env.setups)

    @property
    def shape(self) -> Shape:
        """The sizes of the network."""
        return Shape.of(self.policy, self.recurrent, self.env.task_size)

    @property
    def learner(self) -> LearnerSpec:
        """The spec of the run's learner. Reading it imports no code of the user's."""
        return find_learner(self.run.learner)

    @property
    def own_learner_section(self) -> type[Section]:
        """The class of the section `learner`."""
        return type(self.learner_settings[OWN_LEARNER_SECTION])

    def unused_by_learner(self, section: str) -> set[str]:
        """Return the keys of a section that the run's learner does not read."""
        if section in self.learner_settings and section != self.learner.section:
            return set(self.learner_settings[section].model_dump())
        return set(self.learner.unused_train_settings) if section == "train" else set()

    def as_layer(self) -> dict[str, dict[str, Any]]:
        """Return every setting that has an effect, as a config file would hold it."""
        layer = {}
        for name, section in sections_of(self.agent).items():
            ignored = without_effect(section) | self.unused_by_learner(name)
            values = self.section(name).model_dump(mode="json", exclude=ignored)
            if values:
                layer[name] = values
        return layer

    def as_config(self) -> dict[str, Any]:
        """Return the agent's name and `as_layer`, as a run's config file holds them, and any population's name."""
        layer = self.as_layer()
        if self.population:
            layer["run"]["population"] = self.population
        return {"agent": self.agent.name, **layer}


def _require_unset_or_equal(name: str, value: int | None, other_name: str, other_value: int) -> None:
    if value not in (None, other_value):
        raise UserError(
            f"{name} is {value}, but {other_name} is {other_value}. Make them equal, or unset {name} with ~."
        )
