"""Reading the config's `sweep` section, which is in W&B's format, into a search space."""

import itertools
import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import Field
from pydantic.fields import FieldInfo

from agent_zoo.registry import Agent
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.validation import validate
from nmmo_lab.experiments.setting_names import fields_by_name, rule_setting
from nmmo_lab.experiments.sweeps.parameters import Parameter
from nmmo_sim.games.rule_book import RULES
from nmmo_sim.settings import Count, Section

log = logging.getLogger(__name__)

DEFAULT_NUM_TRIALS = 20
_UPSTREAM_METRIC_NAMES = {"episodic_return": "return", "episodic_length": "length"}
_LOSS_SUFFIXES = ("_loss", "losses/total", "losses/td_error")


class Metric(Section):
    """The figure by which trials are judged, and whether more or less of it is better."""

    name: str = "return"
    goal: Literal["maximize", "minimize"] = "maximize"


class _SweepSection(Section):
    """The keys that the `sweep` section may have. `program` is there for W&B's own files, and is not used."""

    method: Literal["random", "grid", "bayes"] = "random"
    name: str = "sweep"
    description: str | None = None
    project: str | None = None
    entity: str | None = None
    metric: dict[str, Any] = Field(default_factory=dict)
    parameters: dict[str, Any] = Field(min_length=1)
    run_cap: Count | None = Field(None, ge=1)
    program: str | None = None


@dataclass(frozen=True)
class SearchSpace:
    """What a sweep searches, and how.

    Attributes:
        method: "random", "grid" or "bayes".
        parameters: Each varied setting's parameter as it was written, by the setting's full name.
        integer_settings: The varied settings that take only whole numbers.
        run_cap: The number of trials, if the section gives one.
        wandb: The section's `project` and `entity`, as far as it gives them.
    """

    method: str
    name: str
    metric: Metric
    parameters: dict[str, Parameter]
    integer_settings: set[str]
    run_cap: int | None
    description: str | None = None
    wandb: dict[str, str] = field(default_factory=dict)

    @property
    def num_trials(self) -> int:
        """How many trials the sweep has, unless the command says. Without a `run_cap`, a grid is played whole."""
        if self.run_cap:
            return self.run_cap
        return self.num_grid_points if self.method == "grid" else DEFAULT_NUM_TRIALS

    @property
    def num_grid_points(self) -> int:
        return math.prod(self._numbers_of_choices())

    def grid_points(self) -> Iterator[dict[str, int]]:
        """Yield each point of the grid, as the index of each setting's choice."""
        for indices in itertools.product(*map(range, self._numbers_of_choices())):
            yield dict(zip(self.parameters, indices, strict=True))

    def explicit_parameters(self) -> dict[str, Parameter]:
        """Return the parameters with their distributions named. Both Optuna and W&B draw from these."""
        return {
            name: parameter.made_explicit(is_integer=name in self.integer_settings)
            for name, parameter in self.parameters.items()
        }

    def draw(self, trial: Any) -> dict[str, Any]:
        """Return the value that an Optuna trial draws for each varied setting."""
        return {name: parameter.draw(trial, name) for name, parameter in self.explicit_parameters().items()}

    def _numbers_of_choices(self) -> list[int]:
        return [len(parameter.choices or ()) for parameter in self.parameters.values()]


def read_space(content: Any, agent: Agent, origin: str, own_learner: type[Section] | None = None) -> SearchSpace:
    """Return the search space that a `sweep` section describes, or raise a `UserError`.

    Args:
        content: The section, as it was read from YAML.
        agent: The agent, whose settings are those that can be varied.
        origin: Where the section came from. Each error's message begins with it.
        own_learner: The settings of a learner of the user's own, which can be varied too.
    """
    setting_types = _types_of_settings(fields_by_name(agent, own_learner))
    try:
        if not isinstance(content, dict):
            raise UserError("sweep should hold `key: value` lines.")
        section = validate(_SweepSection, "sweep", content)
        metric = _read_metric(section.metric)
        parameters = _read_parameters(section, setting_types)
    except UserError as error:
        raise UserError(f"{origin}: {error}") from None
    return SearchSpace(
        method=section.method,
        name=section.name,
        metric=metric,
        parameters=parameters,
        integer_settings={name for name in parameters if _is_integer_type(setting_types[name])},
        run_cap=section.run_cap,
        description=section.description,
        wandb=section.model_dump(include={"project", "entity"}, exclude_none=True),
    )


def _types_of_settings(fields: Mapping[str, FieldInfo]) -> dict[str, Any]:
    """Return the type of each setting, by its full name. Each rule is a setting of its own, in place of `env.rules`."""
    types = {name: declared.annotation for name, declared in fields.items() if name != "env.rules"}
    for name, rule in RULES.items():
        types[rule_setting(name)] = int if rule.default is None else type(rule.default)
    return types


def _is_integer_type(annotation: Any) -> bool:
    """Return whether a type is `int`, or is built on it as `int | None` is."""
    return annotation is int or any(_is_integer_type(part) for part in get_args(annotation))


def _read_metric(content: dict[str, Any]) -> Metric:
    """Return the metric under our name for it, and always with a goal, since W&B would minimize even a return."""
    written = validate(Metric, "sweep.metric", content)
    name = _UPSTREAM_METRIC_NAMES.get(written.name, written.name)
    goal = written.goal
    if "goal" not in content:
        goal = "minimize" if name.endswith(_LOSS_SUFFIXES) else "maximize"
        log.info("sweep.metric has no goal, so this sweep will %s %s.", goal, name)
    return Metric(name=name, goal=goal)


def _read_parameters(section: _SweepSection, setting_types: Mapping[str, Any]) -> dict[str, Parameter]:
    parameters = {}
    for written_name, content in _flattened(section.parameters):
        name = written_name.replace("-", "_")
        if name not in setting_types or name == "train.data_dir":
            hint = suggest(name, setting_types)
            raise UserError(f"sweep.parameters has {name}, which is not a setting to vary. {hint}")
        try:
            parameters[name] = validate(Parameter, name, content if isinstance(content, dict) else {})
        except UserError as error:
            raise UserError(f"sweep.parameters, {name}: {error}") from None
        if section.method == "grid" and not parameters[name].choices:
            raise UserError(f"A grid needs `values` for {name}. List some, or use the method random.")
    return parameters


def _flattened(parameters: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each parameter by its full name. W&B's format may nest them, as in `train: {parameters: {gamma: ...}}`."""
    for key, content in parameters.items():
        nested = content.get("parameters") if isinstance(content, dict) else None
        if isinstance(nested, dict):
            for nested_key, nested_content in nested.items():
                yield f"{key}.{nested_key}", nested_content
        else:
            yield key, content
