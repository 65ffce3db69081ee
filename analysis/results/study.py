"""From the folders of training runs to comparisons of their settings over training seeds."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from analysis.results.comparisons import Comparison, WinComparison
from analysis.results.groups import find_control, group_repeats, notes_on_provenance
from analysis.results.repeats import DEFAULT_PREFIX, EvaluationRepeat, find_result_files, read_repeats
from analysis.results.runs import read_runs
from evaluation.formats.provenance import abbreviate_names


def compare_runs(paths: Sequence[Path], prefix: str = DEFAULT_PREFIX) -> tuple[list[Comparison], list[str]]:
    """Return a comparison for each way in which the runs were evaluated in PvE, and warnings about their files."""
    runs = {run.path: run for run in read_runs(paths)}
    repeats, warnings = _usable_repeats(paths, prefix)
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


def _usable_repeats(paths: Sequence[Path], prefix: str) -> tuple[list[EvaluationRepeat], list[str]]:
    """Return the runs' results that can be compared, and warnings that name the others."""
    repeats = []
    for path in paths:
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
            # Every run has policy files of its own under the same names, which does not make the results unlike.
            usable.append(repeat.with_provenance(policies={}))

    warnings = [
        f"These results are passed over, as {reason}: {abbreviate_names(files)}."
        for reason, files in passed_over.items()
    ]
    return usable, warnings


def _policy_files_changed(repeat: EvaluationRepeat) -> bool:
    """Return whether a policy file that played has since been replaced. One that was deleted cannot be checked."""
    for policy, recorded_hash in repeat.provenance.policies.items():
        if not recorded_hash:
            continue
        path = repeat.path.with_name(f"{policy}.pt")
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() != recorded_hash:
            return True
    return False
