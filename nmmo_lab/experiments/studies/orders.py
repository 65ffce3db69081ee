"""What one run of a study is asked to train: options and settings, as `nmmo_lab.train` takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from nmmo_common.errors import UserError
from nmmo_lab.config.origin import TrainingOptions
from nmmo_lab.config.request import TrainingRequest, training_request
from nmmo_lab.config.settings import Layer, with_rules_in_env


@dataclass(frozen=True)
class RunSpec:
    options: TrainingOptions  # all that is no setting
    sections: Layer

    def request(self) -> TrainingRequest:
        """It is made anew each time, since a run that has begun goes on with its stored settings."""
        return training_request(self.options, self.sections)

    def with_options(self, **options: Any) -> "RunSpec":
        return replace(self, options=replace(self.options, **options))

    def with_agent(self, varied: str | None) -> "RunSpec":
        if varied and self.options.agent:
            raise UserError("agent is both varied and given one value. Remove one.")
        return self.with_options(agent=varied) if varied else self

    def with_settings(self, values: Mapping[str, Any]) -> "RunSpec":
        """`values` are by "section.key"."""
        sections = {name: dict(section) for name, section in self.sections.items()}
        for name, value in values.items():
            section, _, key = name.partition(".")
            sections.setdefault(section, {})[key] = value
        return replace(self, sections=with_rules_in_env(sections))
