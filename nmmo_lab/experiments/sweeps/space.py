"""The `sweep` section, which is in W&B's format."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import Field

from agent_zoo.registry import Agent
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.settings import RULES_SECTION, sections_of
from nmmo_lab.config.validation import validate
from nmmo_lab.experiments.sweeps.parameters import Parameter
from nmmo_sim.games.rule_book import RULES
from nmmo_sim.settings import Count, Section

log = logging.getLogger(__name__)

DEFAULT_TRIALS = 20  # but a grid is played whole
_UPSTREAM_NAMES = {"episodic_return": "return", "episodic_length": "length"}


class Metric(Section):
    name: str = "return"
    goal: Literal["maximize", "minimize"] = "maximize"


class _Sweep(Section):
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
    method: str
    name: str
    metric: Metric
    parameters: dict[str, Parameter]  # by section.key, as written
    counts: set[str]  # those that are whole numbers
    run_cap: int | None
    description: str | None = None
    wandb: dict[str, str] = field(default_factory=dict)  # its project and entity, if given

    @property
    def grid_points(self) -> int:
        return math.prod(len(parameter.choices or ()) for parameter in self.parameters.values())

    @property
    def trials(self) -> int:
        return self.run_cap or (self.grid_points if self.method == "grid" else DEFAULT_TRIALS)

    def spelled_out(self) -> dict[str, Parameter]:
        """Both our own draws and W&B's are from these."""
        return {name: parameter.spelled_out(name in self.counts) for name, parameter in self.parameters.items()}

    def draw(self, trial: Any) -> dict[str, Any]:
        return {name: parameter.suggest(trial, name) for name, parameter in self.spelled_out().items()}


def _is_count(annotation: Any) -> bool:
    return annotation is int or any(map(_is_count, get_args(annotation)))


def _read_metric(content: dict[str, Any]) -> Metric:
    metric = validate(Metric, "sweep.metric", content)
    name, goal = _UPSTREAM_NAMES.get(metric.name, metric.name), metric.goal
    if "goal" not in content:  # W&B is always told, since it would minimize even a return
        goal = "minimize" if name.endswith(("_loss", "losses/total", "losses/td_error")) else "maximize"
        log.info("sweep.metric has no goal, so this sweep will %s %s.", goal, name)
    return Metric(name=name, goal=goal)


def _flattened(parameters: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, content in parameters.items():
        if isinstance(content, dict) and isinstance(content.get("parameters"), dict) and not prefix:
            yield from _flattened(content["parameters"], f"{key}.")
        else:
            yield f"{prefix}{key}".replace("-", "_"), content


def read_space(content: Any, agent: Agent, origin: str) -> SearchSpace:
    settings = {f"{name}.{key}": info for name, s in sections_of(agent).items() for key, info in s.model_fields.items()}
    types = {name: info.annotation for name, info in settings.items() if name != "env.rules"}
    types |= {
        f"{RULES_SECTION}.{name}": int if rule.default is None else type(rule.default) for name, rule in RULES.items()
    }
    try:
        if not isinstance(content, dict):
            raise UserError("sweep should hold `key: value` lines.")
        sweep, parameters = validate(_Sweep, "sweep", content), {}
        metric = _read_metric(sweep.metric)
        for name, values in _flattened(sweep.parameters):
            if name not in types or name == "train.data_dir":
                raise UserError(f"sweep.parameters has {name}, which is not a setting to vary. {suggest(name, types)}")
            try:
                parameters[name] = validate(Parameter, name, values if isinstance(values, dict) else {})
            except UserError as error:
                raise UserError(f"sweep.parameters, {name}: {error}") from None
            if sweep.method == "grid" and not parameters[name].choices:
                raise UserError(f"A grid needs `values` for {name}. List some, or use the method random.")
    except UserError as error:
        raise UserError(f"{origin}: {error}") from None
    counts = {name for name in parameters if _is_count(types[name])}
    place = sweep.model_dump(include={"project", "entity"}, exclude_none=True)
    return SearchSpace(sweep.method, sweep.name, metric, parameters, counts, sweep.run_cap, sweep.description, place)
