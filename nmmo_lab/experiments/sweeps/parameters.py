"""One parameter of a sweep: its distribution, in W&B's format, and drawing from that with Optuna."""

import math
from statistics import NormalDist
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from nmmo_sim.settings import Count, Number, Section

# These are W&B's names. One that begins with q_ rounds its draws to a multiple of `q`. The bounds of log_uniform are
# logarithms, and those of log_uniform_values are the values themselves.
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
_CHOICE_DISTRIBUTIONS = ("categorical", "constant")
_MAX_LOGARITHM = 100  # A larger one was surely meant as a value.
_NORMAL_TAIL = 1e-6  # This much probability is left out at each end of a normal distribution, so that draws are finite.


class Parameter(Section):
    """How a sweep chooses one setting: from a list of `values`, as one `value`, or from a distribution of numbers."""

    values: list[Any] | None = Field(None, min_length=1)
    value: Any = None
    distribution: Distribution | None = None
    min: Count | Number | None = None
    max: Count | Number | None = None
    q: Count | Number = Field(1, gt=0)
    mu: Number = 0
    sigma: Number = Field(1, gt=0)

    @property
    def choices(self) -> list[Any] | None:
        """The values to choose from, or None for a distribution of numbers."""
        if self.values:
            return self.values
        return [self.value] if "value" in self.model_fields_set else None

    @property
    def _bounds(self) -> tuple[Any, Any]:
        """`min` and `max`, with 0 for one that is not given."""
        return self.min or 0, self.max or 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        distribution = self.distribution or ""
        unused = self.model_fields_set - self._fields_in_use(distribution)
        if unused:
            raise ValueError(f"`{min(unused)}` has no effect here. Remove it, or name a distribution that takes it.")

        low, high = self._bounds
        if distribution.endswith("log_uniform_values") and low <= 0:
            raise ValueError(f"{distribution} needs a `min` above 0.")
        if distribution.endswith("log_uniform") and max(abs(low), abs(high)) > _MAX_LOGARITHM:
            raise ValueError(f"{distribution} takes logarithms. Use {distribution}_values.")
        if distribution.endswith("log_normal") and abs(self.mu) + self.sigma > _MAX_LOGARITHM:
            raise ValueError(f"{distribution} takes the `mu` and `sigma` of the logarithm.")
        return self

    def _fields_in_use(self, distribution: str) -> set[str]:
        """Return the fields that this kind of parameter reads, or raise ValueError if those that it needs are wrong."""
        fields = {"distribution", "q"} if distribution.startswith("q_") else {"distribution"}
        if self.choices or distribution in _CHOICE_DISTRIBUTIONS:
            if not self.choices or distribution not in ("", *_CHOICE_DISTRIBUTIONS):
                raise ValueError("give `values` or a `value`, or else a distribution of numbers.")
            return fields | {"values" if self.values else "value"}
        if distribution.endswith("normal"):
            return fields | {"mu", "sigma"}
        if self.min is None or self.max is None or not self.min < self.max:
            raise ValueError("give `values`, a `value`, or a `min` below a `max`.")
        return fields | {"min", "max"}

    def made_explicit(self, is_integer: bool) -> "Parameter":
        """Return the parameter with its distribution named, and giving whole numbers if the setting takes only those.

        W&B does not know the setting's type. It would draw only 0 or 1 from `min: 0, max: 1`, and would draw
        fractions for a count.
        """
        if self.choices:
            return self
        distribution = self.distribution or "uniform"
        if distribution == "int_uniform" or (is_integer and distribution == "uniform"):
            low, high = self._bounds
            first = math.ceil(low)
            last = math.floor(high)
            if last <= first:
                return Parameter(value=first)
            return Parameter(distribution="int_uniform", min=first, max=last)
        if is_integer and not distribution.startswith("q_"):
            return self.model_copy(update={"distribution": f"q_{distribution}", "q": 1})
        return self.model_copy(update={"distribution": distribution})

    def draw(self, trial: Any, name: str) -> Any:
        """Return the value that an Optuna trial draws for the setting `name`. The parameter must be explicit."""
        if self.choices:
            # Optuna draws an index, since a choice can be a list, which it does not take.
            index = trial.suggest_categorical(name, list(range(len(self.choices))))
            return self.choices[index]

        distribution = str(self.distribution)
        if distribution == "int_uniform":
            return trial.suggest_int(name, *self._bounds)
        if distribution.endswith("normal"):
            number = self._draw_normal(trial, name, distribution)
        else:
            number = self._draw_uniform(trial, name, distribution)
        if distribution.startswith("q_"):
            return round(number / self.q) * self.q
        return number

    def _draw_normal(self, trial: Any, name: str, distribution: str) -> float:
        """Draw by inverse transform sampling, since Optuna has no normal distribution."""
        quantile = trial.suggest_float(name, _NORMAL_TAIL, 1 - _NORMAL_TAIL)
        number = NormalDist(self.mu, self.sigma).inv_cdf(quantile)
        return math.exp(number) if "log" in distribution else number

    def _draw_uniform(self, trial: Any, name: str, distribution: str) -> float:
        low, high = self._bounds
        if distribution.endswith("log_uniform"):
            low, high = math.exp(low), math.exp(high)
        if distribution.startswith("q_log"):
            # A sweep of an earlier release has integers under the setting's own name, and Optuna refuses to mix those
            # with floats.
            name = f"{name}, unrounded"
        return trial.suggest_float(name, low, high, log="log" in distribution)
