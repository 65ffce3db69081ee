"""From the folders of training runs to comparisons of their settings over training seeds."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from analysis.results.comparisons import Comparison, WinComparison
from analysis.results.groups import find_control, group_repeats, notes_on_provenance
from analysis.results.repeats import DEFAULT_PREFIX, EvaluationRepeat, find_result_files, read_repeats
from analysis.results.runs import RunCurves, read_runs
from evaluation.formats.provenance import abbreviate_names
from nmmo_common.likeness import UNKNOWN
from nmmo_common.user_code.loader import UNKNOWN_CODE
from reinforcement_learning.history.edits import without_harmless_edits
from reinforcement_learning.history.facts import HASH, HASH_LENGTH

_AGENT_CODE = f"{HASH}agent"


def compare_runs(paths: Sequence[Path], prefix: str = DEFAULT_PREFIX) -> tuple[list[Comparison], list[str]]:
    """Return a comparison for each way in which the runs were evaluated in PvE, and warnings about their files."""
    runs = {run.path: run for run in read_runs(paths)}
    repeats, warnings = _usable_repeats(runs, prefix)
    groups = group_repeats(repeats)

    comparisons = {}
    for group in groups:
        comparison_class = WinComparison if group.is_contest else Comparison
        comparisons[group.name] = comparison_class(group, runs)
    for group in groups:
        control = find_control(group, groups)
        if control:
            comparisons[group.name].control = comparisons[control.name]
    return list(comparisons.values()), warnings + notes_on_provenance(repeats)


def _usable_repeats(runs: Mapping[Path, RunCurves], prefix: str) -> tuple[list[EvaluationRepeat], list[str]]:
    """Return the runs' results that can be compared, and warnings that name the others."""
    repeats = []
    for path in runs:
        if find_result_files(path, prefix):
            repeats += read_repeats(path, prefix)

    usable = []
    passed_over = defaultdict(list)
    for repeat in repeats:
        if repeat.provenance.mode != "pve":
            passed_over["they are not from pve"].append(str(repeat.path))
        elif _policy_files_changed(repeat):
            passed_over["their policy files have changed since"].append(str(repeat.path))
        else:
            usable.append(_by_agent_instead_of_policy(repeat, runs[repeat.path.parent]))

    warnings = [
        f"These results are passed over, as {reason}: {abbreviate_names(files)}."
        for reason, files in passed_over.items()
    ]
    with_other_code = [str(repeat.path) for repeat in usable if _has_other_code(repeat, runs[repeat.path.parent])]
    if with_other_code:
        warnings.append(
            "These were played with other code of the agent than the run trained with: "
            f"{abbreviate_names(with_other_code)}."
        )
    return usable, warnings


def _by_agent_instead_of_policy(repeat: EvaluationRepeat, run: RunCurves) -> EvaluationRepeat:
    """Return a run's result without its policy files, and with the code that played under the name of the agent.

    Every run has policy files of its own under the same names, which does not make the results unlike. But other code
    of one agent does, unless the edit was declared harmless.
    """
    played = set((repeat.provenance.agent_code or {}).values()) - {UNKNOWN_CODE}
    if not played:
        return repeat.with_provenance(policies={})
    agent = run.settings["agent"]
    facts = without_harmless_edits({_AGENT_CODE: min(played)[:HASH_LENGTH]}, run.history.harmless_edits)
    return repeat.with_provenance(policies={agent: ""}, agent_code={agent: facts[_AGENT_CODE]})


def _has_other_code(repeat: EvaluationRepeat, run: RunCurves) -> bool:
    """Return whether a result of `_by_agent_instead_of_policy` was played by code that its run never trained with."""
    played = (repeat.provenance.agent_code or {}).get(run.settings["agent"])
    edits = run.history.harmless_edits
    trained = [without_harmless_edits(stretch.facts, edits).get(_AGENT_CODE) for stretch in run.history.stretches]
    return played is not None and played not in trained and UNKNOWN not in trained


def _policy_files_changed(repeat: EvaluationRepeat) -> bool:
    """Return whether a policy file that played has since been replaced. One that was deleted cannot be checked."""
    for policy, recorded_hash in repeat.provenance.policies.items():
        if not recorded_hash:
            continue
        path = repeat.path.with_name(f"{policy}.pt")
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() != recorded_hash:
            return True
    return False
