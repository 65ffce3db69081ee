"""The `sweep` section, which is in W&B's format."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from agent_zoo.registry import Agent
from nmmo_common.errors import UserError, suggest
from nmmo_lab.config.settings import sections_of
from nmmo_lab.config.validation import validate
from nmmo_sim.settings import Count, Number, Section

_UPSTREAM_NAMES = {"episodic_return": "return", "episodic_length": "length"}


class Metric(Section):
    name: str = "return"
    goal: Literal["maximize", "minimize"] = "maximize"


class Parameter(Section):
    values: list[Any] | None = Field(None, min_length=1)
    value: Any = None
    distribution: (
        Literal["uniform", "log_uniform_values", "log_uniform", "int_uniform", "q_uniform", "categorical", "constant"]
        | None
    ) = None
    min: Count | Number | None = None
    max: Count | Number | None = None
    q: Count | Number = Field(1, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices is None and (self.min is None or self.max is None or not self.min < self.max):
            raise ValueError("give `values`, a `value`, or a `min` below a `max`.")
        if self.distribution == "log_uniform_values" and (self.min or 0) <= 0:
            raise ValueError("log_uniform_values needs a `min` above 0.")
        if self.distribution == "log_uniform" and max(abs(self.min or 0), abs(self.max or 0)) > 100:
            raise ValueError("log_uniform takes logarithms. Use log_uniform_values.")
        return self

    @property
    def choices(self) -> list[Any] | None:
        return self.values or ([self.value] if "value" in self.model_fields_set else None)

    def suggest(self, trial: Any, name: str, whole: bool) -> Any:
        """`whole` says that the setting is a count."""
        if self.choices:  # by index, since a choice can be a list
            return self.choices[trial.suggest_categorical(name, list(range(len(self.choices))))]
        low, high, kind = float(self.min or 0), float(self.max or 0), self.distribution
        if kind == "log_uniform":
            low, high = math.exp(low), math.exp(high)
        logarithmic = kind in ("log_uniform", "log_uniform_values")
        if kind == "int_uniform" or (whole and kind != "q_uniform"):
            return trial.suggest_int(name, math.ceil(low), max(math.floor(high), math.ceil(low)), log=logarithmic)
        drawn = trial.suggest_float(name, low, high, log=logarithmic)
        return round(drawn / self.q) * self.q if kind == "q_uniform" else drawn


class _Sweep(Section):
    method: Literal["random", "grid", "bayes"] = "random"
    name: str = "sweep"
    metric: dict[str, Any] = Field(default_factory=dict)
    parameters: dict[str, Any] = Field(min_length=1)
    run_cap: Count = Field(20, ge=1)
    program: str | None = None


@dataclass(frozen=True)
class Space:
    method: str
    name: str
    metric: Metric
    parameters: dict[str, Parameter]  # by section.key
    counts: set[str]  # those that are whole numbers
    trials: int

    def draw(self, trial: Any) -> dict[str, Any]:
        return {
            name: parameter.suggest(trial, name, name in self.counts) for name, parameter in self.parameters.items()
        }


def _flattened(parameters: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, content in parameters.items():
        if isinstance(content, dict) and isinstance(content.get("parameters"), dict) and not prefix:
            yield from _flattened(content["parameters"], f"{key}.")
        else:
            yield f"{prefix}{key}".replace("-", "_"), content


def read_space(content: Any, agent: Agent, origin: str) -> Space:
    settings = {
        f"{name}.{key}": field for name, s in sections_of(agent).items() for key, field in s.model_fields.items()
    }
    try:
        if not isinstance(content, dict):
            raise UserError("sweep should hold `key: value` lines.")
        sweep, parameters = validate(_Sweep, "sweep", content), {}
        metric = validate(Metric, "sweep.metric", sweep.metric)
        for name, values in _flattened(sweep.parameters):
            if name not in settings or name == "train.data_dir":
                raise UserError(
                    f"sweep.parameters has {name}, which is not a setting to vary. {suggest(name, settings)}"
                )
            try:
                parameters[name] = validate(Parameter, name, values if isinstance(values, dict) else {})
            except UserError as error:
                raise UserError(f"sweep.parameters, {name}: {error}") from None
            if sweep.method == "grid" and not parameters[name].choices:
                raise UserError(f"A grid needs `values` for {name}. List some, or use the method random.")
    except UserError as error:
        raise UserError(f"{origin}: {error}") from None
    metric = metric.model_copy(update={"name": _UPSTREAM_NAMES.get(metric.name, metric.name)})
    counts = {name for name in parameters if "int" in str(settings[name].annotation)}
    return Space(sweep.method, sweep.name, metric, parameters, counts, sweep.run_cap)
