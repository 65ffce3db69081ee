"""One parameter of a sweep: W&B's distributions, and drawing from them with Optuna."""

import math
from statistics import NormalDist
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from nmmo_sim.settings import Count, Number, Section

# q_ rounds to a multiple of `q`. log_uniform takes the bounds' logarithms, and log_uniform_values the bounds.
Distribution = Literal[
    "categorical",
    "constant",
    "uniform",
    "int_uniform",
    "q_uniform",
    "log_uniform",
    "q_log_uniform",
    "log_uniform_values",
    "q_log_uniform_values",
    "normal",
    "q_normal",
    "log_normal",
    "q_log_normal",
]
_MOST_LOGARITHM = 100
_TAIL = 1e-6  # of a normal distribution, left out at each end so that draws are finite


class Parameter(Section):
    values: list[Any] | None = Field(None, min_length=1)
    value: Any = None
    distribution: Distribution | None = None
    min: Count | Number | None = None
    max: Count | Number | None = None
    q: Count | Number = Field(1, gt=0)
    mu: Number = 0
    sigma: Number = Field(1, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        kind = self.distribution or ""
        if self.choices or kind in ("categorical", "constant"):
            if not self.choices or kind not in ("", "categorical", "constant"):
                raise ValueError("give `values` or a `value`, or else a distribution of numbers.")
            used = {"values" if self.values else "value"}
        elif kind.endswith("normal"):
            used = {"mu", "sigma"}
        elif self.min is None or self.max is None or not self.min < self.max:
            raise ValueError("give `values`, a `value`, or a `min` below a `max`.")
        else:
            used = {"min", "max"}
        if unused := self.model_fields_set - used - {"distribution", "q" if kind.startswith("q_") else ""}:
            raise ValueError(f"`{min(unused)}` has no effect here. Remove it, or name a distribution that takes it.")
        if kind.endswith("log_uniform_values") and (self.min or 0) <= 0:
            raise ValueError(f"{kind} needs a `min` above 0.")
        if kind.endswith("log_uniform") and max(abs(self.min or 0), abs(self.max or 0)) > _MOST_LOGARITHM:
            raise ValueError(f"{kind} takes logarithms. Use {kind}_values.")
        if kind.endswith("log_normal") and abs(self.mu) + self.sigma > _MOST_LOGARITHM:
            raise ValueError(f"{kind} takes the `mu` and `sigma` of the logarithm.")
        return self

    @property
    def choices(self) -> list[Any] | None:
        return self.values or ([self.value] if "value" in self.model_fields_set else None)

    def spelled_out(self, is_count: bool) -> "Parameter":
        """With the distribution that suits the setting.

        W&B does not know the setting: it would draw only 0 or 1 from `min: 0, max: 1`, and fractions for a count.
        """
        if self.choices:
            return self
        kind = self.distribution or "uniform"
        if kind == "int_uniform" or (is_count and kind == "uniform"):
            low = math.ceil(self.min or 0)
            high = max(math.floor(self.max or 0), low)
            return Parameter(distribution="int_uniform", min=low, max=high) if low < high else Parameter(value=low)
        if is_count and not kind.startswith("q_"):
            return self.model_copy(update={"distribution": f"q_{kind}", "q": 1})
        return self.model_copy(update={"distribution": kind})

    def suggest(self, trial: Any, name: str) -> Any:
        """A draw by an Optuna trial, from a parameter that is spelled out."""
        if self.choices:  # by index, since a choice can be a list
            return self.choices[trial.suggest_categorical(name, list(range(len(self.choices))))]
        kind, low, high = str(self.distribution), self.min or 0, self.max or 0
        if kind == "int_uniform":
            return trial.suggest_int(name, low, high)
        if kind.endswith("normal"):
            drawn = NormalDist(self.mu, self.sigma).inv_cdf(trial.suggest_float(name, _TAIL, 1 - _TAIL))
            drawn = math.exp(drawn) if "log" in kind else drawn
        else:
            low, high = (math.exp(low), math.exp(high)) if kind.endswith("log_uniform") else (low, high)
            # An older study has integers under a count's own name, and Optuna refuses to mix the two.
            name = f"{name}, unrounded" if kind.startswith("q_log") else name
            drawn = trial.suggest_float(name, low, high, log="log" in kind)
        return round(drawn / self.q) * self.q if kind.startswith("q_") else drawn
