"""Settings by their full names, such as `train.gamma`, instead of nested by section."""

from collections.abc import Mapping
from typing import Any

from pydantic.fields import FieldInfo

from agent_zoo.registry import Agent
from nmmo_lab.config.settings import RULES_SECTION, Layer, sections_of
from nmmo_sim.settings import Section


def rule_setting(rule: str) -> str:
    """Return the full name under which a game's rule is varied, as in `rules.NPC_LEVEL_MAX`."""
    return f"{RULES_SECTION}.{rule}"


def fields_by_name(agent: Agent, own_learner: type[Section] | None = None) -> dict[str, FieldInfo]:
    """Return the declaration of each of an agent's settings and of those in `own_learner`, by its full name."""
    return {
        f"{section_name}.{key}": field
        for section_name, section in sections_of(agent, own_learner).items()
        for key, field in section.model_fields.items()
    }


def values_by_name(layer: Layer) -> dict[str, Any]:
    """Return each value of a layer, by its full name."""
    return {f"{section}.{key}": value for section, values in layer.items() for key, value in values.items()}


def with_values(layer: Layer, values: Mapping[str, Any]) -> Layer:
    """Return a copy of a layer in which some settings, given by their full names, have these values."""
    changed = {section: dict(section_values) for section, section_values in layer.items()}
    for name, value in values.items():
        section, _, key = name.partition(".")
        changed.setdefault(section, {})[key] = value
    return changed
