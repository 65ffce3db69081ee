"""What one run of a study is asked to train."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from nmmo_common.errors import UserError
from nmmo_lab.config.origin import TrainingOptions
from nmmo_lab.config.request import TrainingRequest, training_request
from nmmo_lab.config.settings import Layer, with_rules_in_env
from nmmo_lab.experiments.setting_names import with_values
from nmmo_sim.games import LOADED_GAMES, LoadedGame, own_games_in
from nmmo_sim.own_games.loading import is_passed_object, with_objects_named
from nmmo_sim.settings import parse_game


@dataclass(frozen=True)
class RunSpec:
    """The arguments of one run, as `nmmo_lab.train` takes them, before they are resolved into settings.

    Attributes:
        options: The agent, the run's name, and all else that is not a setting.
        sections: The settings that were given directly.
        passed_games: The games among those that were passed as objects. They travel to a worker with the spec.
    """

    options: TrainingOptions
    sections: Layer
    passed_games: list[LoadedGame] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        env = self.sections.get("env", {})
        mix = with_objects_named(env.get("game", ""))
        if "game" in env:
            object.__setattr__(self, "sections", {**self.sections, "env": {**env, "game": mix}})
        names = filter(is_passed_object, own_games_in(parse_game(mix)))
        object.__setattr__(self, "passed_games", [LOADED_GAMES[name] for name in names if name in LOADED_GAMES])

    def request(self) -> TrainingRequest:
        """Resolve the settings. This is done anew each time, since a run that has begun goes on with its own."""
        return training_request(self.options, self.sections)

    def with_name(self, run_name: str) -> Self:
        return replace(self, options=replace(self.options, exp_name=run_name))

    def with_agent(self, varied_agent: str | None) -> Self:
        """Return the spec for one of the agents that a study varies, or this one if it varies none."""
        if not varied_agent:
            return self
        if self.options.agent:
            raise UserError("agent is both varied and given one value. Remove one.")
        return replace(self, options=replace(self.options, agent=varied_agent))

    def with_settings(self, values: Mapping[str, Any]) -> Self:
        """Return the spec with some settings changed, which are given by their full names."""
        return replace(self, sections=with_rules_in_env(with_values(self.sections, values)))
