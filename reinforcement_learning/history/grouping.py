"""Sorting trainings into groups of those that are alike, and naming each group by what sets it apart."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from nmmo_common.likeness import ABSENT, UNKNOWN, Facts
from reinforcement_learning.history.facts import HASH, NAMING_SETTINGS, RULE, compare_trainings
from reinforcement_learning.history.setting_effects import LATER_SETTINGS, POPULATION

# To lack one of these is a value too: the usual rule or terrain, no parent, or no time limit that ended the run.
_OPTIONAL = (RULE, "env.terrain_size", "parent", "train.max_minutes")
# A name leaves out a fact that differs only along with the one that it follows.
_FOLLOWS = {"recurrent.hidden_size": "policy.hidden_size", "imitation.fade_steps": "train.total_timesteps"}


def group_alike(all_facts: Sequence[Facts]) -> list[list[int]]:
    """Return the indices in each group of trainings that are alike, with the groups in the order of their first.

    One of which little is known may be like several groups. It then joins none, since it could belong to any.
    """
    # Each distinct set of facts is known by its first index, and is compared once.
    with_same_facts = defaultdict(list)
    for index, facts in enumerate(all_facts):
        with_same_facts[_as_text(facts)].append(index)
    twins_of = {indices[0]: indices for indices in with_same_facts.values()}

    # Only those that agree on all the decisive facts are compared at all, which keeps the time linear.
    indecisive = _indecisive_names(all_facts)
    candidates: dict[str, list[list[int]]] = defaultdict(list)
    for index in sorted(twins_of, key=lambda index: list(all_facts[index].values()).count(UNKNOWN)):
        facts = all_facts[index]
        groups = candidates[_as_text({name: facts[name] for name in facts.keys() - indecisive})]
        alike = [group for group in groups if all(compare_trainings(facts, all_facts[other]).alike for other in group)]
        if len(alike) == 1:
            alike[0].append(index)
        else:
            groups.append([index])

    all_groups = [group for groups in candidates.values() for group in groups]
    return sorted(sorted(twin for index in group for twin in twins_of[index]) for group in all_groups)


def _indecisive_names(all_facts: Sequence[Facts]) -> set[str]:
    """Return the facts whose values may differ between trainings that are alike: unknown ones, and files' names."""
    unknown = {name for facts in all_facts for name, value in facts.items() if value is UNKNOWN}
    hashed = {name for name in NAMING_SETTINGS for facts in all_facts if facts.get(HASH + name, UNKNOWN) is not UNKNOWN}
    return unknown | hashed


def _as_text(value: Any) -> str:
    """Return text that is equal for equal values. A whole number is the same with and without a decimal point."""
    return json.dumps(json.loads(json.dumps(value, default=str), parse_int=float), sort_keys=True)


class GroupNames:
    """Names such as "swift, gamma 0.99": the agent, and the facts in which that agent's trainings differ.

    A setting that some trainings do not read, such as another learner's, is named only if those that read it differ.

    Args:
        all_facts: All the trainings that are to be told apart.
    """

    def __init__(self, all_facts: Sequence[Facts]) -> None:
        optional = {name for facts in all_facts for name in facts if _is_optional(name)}
        self._values = defaultdict(set)
        for facts in map(_with_later_defaults, all_facts):
            for name in facts.keys() | optional:
                value = facts.get(name, ABSENT)
                if value is not UNKNOWN:
                    self._values[_among(facts, name)].add(_as_text(value))

    def of(self, facts: Facts) -> str:
        """Return the name of a group, given the facts of one of its members."""
        facts = _with_later_defaults(facts)
        parts = [str(facts["agent"])]
        if self._differs(facts, f"{HASH}agent"):
            parts.append(f"code {facts[f'{HASH}agent']}")
        for name, value in facts.items():
            if name == "agent" or name.startswith(HASH):
                continue
            # A fact about another population is left out if it only repeats one of the group's own.
            population, slash, setting = name.rpartition("/")
            if slash and self._differs(facts, setting) and facts[setting] == value and HASH + name not in facts:
                continue
            without_section = population + slash + setting.rpartition(".")[2]
            if self._differs(facts, HASH + name):
                parts.append(f"{without_section} {value} ({facts[HASH + name]})")
            elif self._differs(facts, name):
                parts.append(f"{without_section} {value}")
        return ", ".join(parts)

    def _differs(self, facts: Facts, name: str) -> bool:
        return facts.get(name, UNKNOWN) is not UNKNOWN and len(self._values[_among(facts, name)]) > 1


def _with_later_defaults(facts: Facts) -> Facts:
    """Add the settings that are no facts at their defaults, so that a name can say "pool_sampling uniform"."""
    return {**facts, **{name: value for name, value in LATER_SETTINGS.items() if name not in facts}}


def _is_optional(name: str) -> bool:
    """Return whether to lack a fact is a value too, as it is for a policy that trained alone to lack a population."""
    population, _, setting = name.rpartition("/")
    return name.startswith(_OPTIONAL) or name == POPULATION or bool(population and setting in LATER_SETTINGS)


def _among(facts: Facts, name: str) -> tuple[str, str, str]:
    """Return a key that is shared by the trainings among which a fact's values are set against each other."""
    followed = _FOLLOWS.get(name)
    if name.startswith(HASH):
        followed = name.removeprefix(HASH)
    elif name.startswith("env.") and not name.startswith((RULE, "env.game")):
        followed = "env.game"
    return str(facts["agent"]), name, str(facts.get(followed)) if followed else ""
