"""Differences and histories in words, for messages, `status` and the report."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from nmmo_common.likeness import UNKNOWN, Difference
from reinforcement_learning.history.edits import HarmlessEdit
from reinforcement_learning.history.facts import HASH, compare_trainings, is_editable
from reinforcement_learning.history.record import History, Stretch

NOT_KNOWN = "only the last settings from that time are known, and not earlier changes, nor edits of tasks or code"

_LABELS = {
    "parent": "the hash of --init-from",
    "ranks": "the number of ranks",
    "corrections": "the list of nmmo-lab's corrections",
    f"{HASH}agent": "the hash of the agent's code",
    f"{HASH}run.learner": "the hash of the learner's code",
    f"{HASH}run.sampler": "the hash of the sampler's code",
    f"{HASH}run.curriculum": "the hash of the tasks in run.curriculum",
    f"{HASH}train.eval_tasks": "the hash of the tasks in train.eval_tasks",
}


def label_of(name: str) -> str:
    """Return what a sentence calls a fact."""
    if name in _LABELS:
        return _LABELS[name]
    return f"the hash of {name.removeprefix(HASH)}" if name.startswith(HASH) else name


def describe_changes(differences: Iterable[Difference]) -> list[str]:
    """Return a phrase such as "train.gamma was 0.9, and is 0.5" for each difference from an earlier training."""
    return [f"{label_of(change.name)} was {change.ours}, and is {change.theirs}" for change in differences]


def harmless_edit_hint(differences: Sequence[Difference]) -> str:
    """Return a sentence to end a message with, if all the differences could be declared harmless."""
    if not all(is_editable(difference.name) for difference in differences):
        return ""
    return " If this cannot change what is learned, say why with --harmless-edit REASON."


def describe_edit(edit: HarmlessEdit) -> str:
    return f"{label_of(edit.fact)} went from {edit.was} to {edit.now}, which was declared harmless: {edit.reason!r}."


def describe_stretches(history: History) -> list[tuple[Stretch, str]]:
    """Return each stretch with some words: on its tasks and code if it is the first, and otherwise on what changed."""
    first = history.stretches[0]
    described = [(first, _describe_beginning(first))]
    for before, after in pairwise(history.stretches):
        changes = describe_changes(compare_trainings(before.facts, after.facts).differences)
        described.append((after, "; ".join(changes) or "no change that is known to alter the weights"))
    return described


def _describe_beginning(stretch: Stretch) -> str:
    if not stretch.nmmo_lab:
        return f"it began before runs kept a history, so {NOT_KNOWN}"
    facts = stretch.facts
    parts = []
    own_sampler = ["run.sampler"] if HASH + "run.sampler" in facts else []
    names = ["agent", "run.population", "run.populations", "run.learner", "env.game", "run.curriculum", *own_sampler]
    for name in (*names, "imitation.teacher", "imitation.specialists", "imitation.recording"):
        if facts.get(name):
            content = facts.get(HASH + name)
            suffix = "" if content is None else f" ({'not known' if content is UNKNOWN else content})"
            value = ",".join(facts[name]) if name == "imitation.specialists" else facts[name]
            parts.append(f"{name.rpartition('.')[2]} {value}{suffix}")
    return ", ".join(parts)


def version_of(stretch: Stretch) -> str:
    """Return the version of nmmo-lab that trained a stretch."""
    return stretch.nmmo_lab or str(UNKNOWN)
