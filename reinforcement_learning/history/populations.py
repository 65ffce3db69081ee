"""The facts of a run of several populations, and the history of each of them.

The run's facts name a population's own by that population, as in "swift/train.gamma" and "hash.swift/agent". What a
population learns depends on those that it meets. So its history has its own facts under their usual names, and keeps
those of the others too.
"""

from collections.abc import Mapping
from typing import Any

from nmmo_common.likeness import Facts
from reinforcement_learning.history.facts import HASH
from reinforcement_learning.history.record import History
from reinforcement_learning.history.setting_effects import POPULATION
from reinforcement_learning.populations.settings import is_shared


def facts_of_run(facts_by_population: Mapping[str, Facts]) -> dict[str, Any]:
    """Return the facts of a run from those of each of its populations."""
    agents = "+".join(facts["agent"] for facts in facts_by_population.values())
    joined = {"agent": agents, "run.populations": "+".join(facts_by_population)}
    corrections = set()
    for population, facts in facts_by_population.items():
        for name, value in facts.items():
            if name == "corrections":
                corrections.update(value.split("+"))
            elif name != POPULATION:
                joined[_name_in_run(name, population)] = value
    return joined | ({"corrections": "+".join(sorted(corrections))} if corrections else {})


def history_of_population(history: History, population: str) -> History:
    """Return one population's history from its run's. Its steps, like its `train.total_timesteps`, are the run's."""

    def own_name(name: str) -> str:
        prefix = HASH if name.startswith(HASH) else ""
        return prefix + name.removeprefix(prefix).removeprefix(f"{population}/")

    def own_facts(facts: Facts) -> dict[str, Any]:
        renamed = {own_name(name): value for name, value in facts.items() if name != "agent"}
        return {"agent": renamed["agent"], POPULATION: population, **renamed}

    stretches = [stretch.model_copy(update={"facts": own_facts(stretch.facts)}) for stretch in history.stretches]
    edits = [edit.model_copy(update={"fact": own_name(edit.fact)}) for edit in history.harmless_edits]
    return history.model_copy(update={"stretches": stretches, "harmless_edits": edits})


def _name_in_run(name: str, population: str) -> str:
    prefix = HASH if name.startswith(HASH) else ""
    setting = name.removeprefix(prefix)
    section, _, key = setting.partition(".")
    return name if is_shared(section, key) else f"{prefix}{population}/{setting}"
