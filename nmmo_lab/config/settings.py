"""All the settings of a training run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from agent_zoo.registry import Agent
from agent_zoo.settings import PolicySettings, RecurrentSettings, Shape, WrapperSettings
from curriculum_generation.settings import SamplerName, SyllabusSettings
from nmmo_common.errors import UserError
from nmmo_sim.games.definition import Winners
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.settings import Engine, EnvSettings, Number, Section, Vectorization, merge_env_layers
from reinforcement_learning.algorithms.imitation.settings import NOT_FOR_IMITATION, ImitationSettings
from reinforcement_learning.algorithms.learners import OWN_SETTINGS, UNUSED_TRAIN_SETTINGS, require_known_learner
from reinforcement_learning.algorithms.team_settings import MappoSettings, QmixSettings, VdnSettings
from reinforcement_learning.settings import TrainSettings, pool_roles

Layer = Mapping[str, Mapping[str, Any]]  # {section: {key: value}}

RULES_SECTION = "rules"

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
    """The agent's values for that hardware. Unset: published for the published agents, and otherwise the device's."""
    learner: str = "ppo"
    """The algorithm: ppo, mappo, vdn, qmix, imitate, or your own as MODULE:NAME."""
    curriculum: str = "training"
    """A task set, such as training, training_balanced or tutorial, or a task file."""
    sampler: SamplerName = "weight"
    """How agents draw their tasks. The last three are Syllabus's; staged trains on task progress alone."""
    engine: Engine = "native"
    """The compiled engine, or the real nmmo package."""
    vectorization: Vectorization | None = None
    """Worlds in this process, in workers or on the GPU, with the same results. Unset, the quickest is taken."""
    worker_timeout: Number = Field(300, gt=0)
    """Seconds without an answer after which a worker is replaced."""


class WandbSettings(Section):
    """Where in Weights & Biases a run goes, if that is set up."""

    project: str | None = None
    """Unset, it is nmmo-lab."""
    entity: str | None = None
    """A team. Unset, it is your default."""
    group: str | None = None
    """A name for runs that belong together."""


def sections_of(agent: Agent) -> dict[str, type[Section]]:
    return {
        "run": RunSettings,
        "train": TrainSettings,
        "env": EnvSettings,
        "policy": agent.policy_settings,
        "recurrent": RecurrentSettings,
        "reward_wrapper": agent.reward_wrapper.Settings,
        **OWN_SETTINGS,
        "syllabus": SyllabusSettings,
        "imitation": ImitationSettings,
        "wandb": WandbSettings,
    }


def with_rules_in_env(layer: Layer) -> Layer:
    """The section `rules` is another way to write env.rules."""
    folded = {name: values for name, values in layer.items() if name != RULES_SECTION}
    if rules := layer.get(RULES_SECTION):
        env = layer.get("env", {})
        folded["env"] = {**env, "rules": merge_env_layers({"rules": env.get("rules")}, {"rules": rules})["rules"]}
    return folded


def without_effect(section: type[Section]) -> set[str]:
    return _WITHOUT_EFFECT.get(section, set())


@dataclass(frozen=True)
class Settings:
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
    mappo: MappoSettings
    vdn: VdnSettings
    qmix: QmixSettings

    def checked(self) -> Self:
        """Refuses sections that cannot train together. Playing needs none of this."""
        require_known_learner(self.run.learner)
        for name, value, other, expected in (
            ("policy.task_size", self.policy.task_size, "env.task_size", self.env.task_size),
            ("recurrent.input_size", self.recurrent.input_size, "policy.input_size", self.policy.input_size),
        ):
            if value not in (None, expected):
                raise UserError(
                    f"{name} is {value}, but {other} is {expected}. Make them equal, or unset {name} with ~."
                )
        agents, early_stop = self.env.num_agents, self.reward_wrapper.early_stop_agent_num
        if early_stop >= agents and self.stops_early:
            raise UserError(
                f"reward_wrapper.early_stop_agent_num is {early_stop} and env.num_agents is {agents}, "
                f"so every episode would stop at once. Make it {agents - 1} or less."
            )
        for setup in self.env.setups:
            pool_roles(self.train.pool_kernel, setup)
        if self.run.sampler != "weight" and len(drawn_task_kinds(self.env.setups)) != 1:
            raise UserError(
                f"The sampler {self.run.sampler} needs games that draw tasks of one kind, for agents or for teams, "
                f"and env.game is {self.env.game}. Leave the sampler out."
            )
        self.agent.require_can_play(self.env)
        self._check_imitation()
        return self

    def _check_imitation(self) -> None:
        self.imitation.require_fitting(self.run.learner, self.run.sampler)
        layers = [{"train": TrainSettings().model_dump()}, self.agent.overrides, *self.agent.presets.values()]
        for key in NOT_FOR_IMITATION if self.run.learner == "imitate" else ():
            if getattr(self.train, key) not in [layer.get("train", {}).get(key) for layer in layers]:
                raise UserError(f"train.{key} is for the policy gradient, and imitate has none. Leave it out.")

    @property
    def stops_early(self) -> bool:
        """Whether reward_wrapper.early_stop_agent_num has an effect. A game with winners is played to its end."""
        return any(setup.game.winners == Winners.NONE for setup in self.env.setups)

    @property
    def shape(self) -> Shape:
        return Shape.of(self.policy, self.recurrent, self.env.task_size)

    @property
    def of_learner(self) -> Section | None:
        return getattr(self, self.run.learner) if self.run.learner in OWN_SETTINGS else None

    def unused_by_learner(self, section: str) -> set[str]:
        if section in OWN_SETTINGS and section != self.run.learner:
            return set(OWN_SETTINGS[section].model_fields)
        return UNUSED_TRAIN_SETTINGS.get(self.run.learner, set()) if section == "train" else set()

    def as_layer(self) -> dict[str, dict[str, Any]]:
        """Every setting that has an effect."""
        dumps = {
            name: getattr(self, name).model_dump(
                mode="json", exclude=without_effect(section) | self.unused_by_learner(name)
            )
            for name, section in sections_of(self.agent).items()
        }
        return {name: values for name, values in dumps.items() if values}
