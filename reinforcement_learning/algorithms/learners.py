"""The list of built-in learners, and finding the spec of whatever `--learner` names."""

import importlib
import inspect
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict

from nmmo_common.errors import UserError, suggest
from nmmo_common.imports import import_name
from nmmo_sim.settings import Section
from reinforcement_learning.algorithms.imitation.settings import ImitationSettings
from reinforcement_learning.algorithms.spec import LearnerContext, LearnerSpec

if TYPE_CHECKING:
    from reinforcement_learning.learner import Learner

# Each of these modules has a `SPEC`. A new built-in learner needs a line here, and no other code outside its module.
# If it has settings, the repository's config.yaml must be made again, with `nmmo-lab config`.
LEARNER_MODULES = [
    "reinforcement_learning.algorithms.ppo",
    "reinforcement_learning.algorithms.mappo",
    "reinforcement_learning.algorithms.vdn",
    "reinforcement_learning.algorithms.qmix",
    "reinforcement_learning.algorithms.imitation",
]
DEFAULT_LEARNER = "ppo"

_LEARNER_METHODS = ("update", "state_dict", "load_state_dict", "rank_state_dict", "load_rank_state_dict")


class UncheckedLearnerSettings(Section):
    """The settings that a learner of your own declares in its class `Settings`. They have the flags --learner.KEY."""

    model_config = ConfigDict(extra="allow")


def builtin_learners() -> dict[str, LearnerSpec]:
    """Return the specs of the built-in learners, by name."""
    specs = [importlib.import_module(module).SPEC for module in LEARNER_MODULES]
    return {spec.name: spec for spec in specs}


def learner_sections() -> dict[str, type[Section]]:
    """Return the config sections of the learners that have settings of their own, by the learner's name."""
    return {name: spec.settings for name, spec in builtin_learners().items() if spec.settings}


def is_custom_learner(name: str) -> bool:
    """Return whether `name` names a class of the user's own, as `MODULE:NAME` or `FILE.py:NAME`."""
    return ":" in name


def find_learner(name: str) -> LearnerSpec:
    """Return a learner's spec without importing any code of the user's, so that `name` may come from a config file.

    The spec of a user's learner cannot yet say whether it needs teams or has settings. To train, use `import_learner`.
    """
    if is_custom_learner(name):
        return LearnerSpec(
            name=name,
            build=lambda context: import_learner(name).build(context),
            losses=None,
            supports_auxiliary_losses=True,  # Whether to add them is up to its author.
        )
    specs = builtin_learners()
    if name not in specs:
        raise UserError(f"There is no learner {name!r}. {suggest(name, specs)} Your own is MODULE:NAME.")
    return specs[name]


def import_learner(name: str) -> LearnerSpec:
    """Return a learner's whole spec. This imports a user's learner, so the caller must know that they asked for it."""
    spec = find_learner(name)
    if not is_custom_learner(name):
        return spec

    learner_class = import_name(name)
    needs_teams = bool(getattr(learner_class, "uses_teams", False))
    settings = _declared_settings(name, learner_class)
    _check_learner_class(name, learner_class, needs_teams, has_settings=settings is not None)

    def build(context: LearnerContext) -> "Learner":
        teams = [context.teams] if needs_teams else []
        own = {"own_settings": context.own_settings} if settings else {}
        return learner_class(context.actor, context.settings, context.seed, context.ranks, *teams, **own)

    return replace(spec, build=build, needs_teams=needs_teams, settings=settings)


def _declared_settings(name: str, learner_class: Any) -> type[Section] | None:
    """Return the `Settings` of a user's class whose constructor takes `own_settings`, or else None."""
    settings = getattr(learner_class, "Settings", None)
    if settings is None or "own_settings" not in inspect.signature(learner_class).parameters:
        return None
    if not (isinstance(settings, type) and issubclass(settings, Section)):
        raise UserError(f"The Settings of {name} should be a class that extends nmmo_sim.settings.Section.")
    for key, field in settings.model_fields.items():
        if field.is_required():
            raise UserError(f"The setting {key} of {name} has no default. Give it one, as in `{key}: float = 0.5`.")
    return settings


def _check_learner_class(name: str, learner_class: Any, needs_teams: bool, has_settings: bool) -> None:
    """Refuse a user's class that lacks a learner's methods, or that does not take a learner's arguments."""
    missing = [method for method in _LEARNER_METHODS if not callable(getattr(learner_class, method, None))]
    if missing:
        raise UserError(f"{name} is not a learner: it should be a class with the methods {', '.join(missing)}.")

    arguments = ["actor", "settings", "seed", "ranks"]
    if needs_teams:
        arguments.append("teams")
    keywords = {"own_settings": None} if has_settings else {}
    try:
        inspect.signature(learner_class).bind(*arguments, **keywords)
    except TypeError:
        raise UserError(
            f"{name} is not a learner: it should take the arguments {', '.join(arguments)}, "
            "and then own_settings if it has a class Settings."
        ) from None


def check_imitation_settings(learner: LearnerSpec, imitation: ImitationSettings, sampler: str) -> None:
    """Refuse `imitation` settings that the learner lacks but needs, or that would have no effect in this run."""
    has_source = bool(imitation.teacher or imitation.recording)
    if learner.needs_imitation_source and not has_source:
        raise UserError(f"The learner {learner.name} needs --imitation.teacher POLICY or --imitation.recording FILE.")

    given = list(imitation.model_dump(exclude_defaults=True))
    for key in given:
        if key not in learner.imitation_settings:
            takers = sorted(name for name, spec in builtin_learners().items() if key in spec.imitation_settings)
            raise UserError(
                f"imitation.{key} is for --learner {' or '.join(takers)}, not for {learner.name}. "
                "Leave one of them out."
            )

    if given and not has_source:
        default = ImitationSettings.model_fields[given[0]].default or "~"
        raise UserError(f"imitation.{given[0]} needs imitation.teacher. Name one, or put it back to {default}.")
    if imitation.recording and sampler != "weight":
        raise UserError(f"The sampler {sampler} cannot choose the tasks of a recording. Leave the sampler out.")
