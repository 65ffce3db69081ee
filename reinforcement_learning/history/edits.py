"""Edits of tasks or code that the user has declared harmless, so that runs from before and after count as alike."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from nmmo_common.likeness import Facts


class HarmlessEdit(BaseModel):
    """The user's word that two values of a fact, such as two hashes of a learner's code, train alike."""

    model_config = ConfigDict(frozen=True)

    fact: str
    was: str
    now: str
    reason: str


def without_harmless_edits(facts: Facts, edits: Sequence[HarmlessEdit]) -> dict[str, Any]:
    """Return the facts with one value standing for all those that a chain of harmless edits joins."""
    result = dict(facts)
    for name in {edit.fact for edit in edits} & facts.keys():
        if isinstance(facts[name], str):
            result[name] = min(_joined_values(facts[name], [edit for edit in edits if edit.fact == name]))
    return result


def _joined_values(value: str, edits: Sequence[HarmlessEdit]) -> set[str]:
    joined = {value}
    while True:
        further = {end for edit in edits if joined & {edit.was, edit.now} for end in (edit.was, edit.now)} - joined
        if not further:
            return joined
        joined |= further
