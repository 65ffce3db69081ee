"""Summarizing training runs: a row for each group of seeds, on disk and in the terminal."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from analysis.render.table_files import write_paper_tables, write_tsv
from analysis.render.terminal import print_heading, print_table
from analysis.results.repeats import DEFAULT_PREFIX, find_result_files
from analysis.results.runs import read_runs
from analysis.results.study import compare_runs
from analysis.tables import study_tables
from analysis.tables.summary import is_writable
from analysis.wording import findings
from analysis.wording.subjects import subject_of
from evaluation.run_folders import runs_to_compare
from nmmo_common.errors import UserError

log = logging.getLogger(__name__)


def runs_to_summarize(folders: Sequence[Path], prefix: str = DEFAULT_PREFIX) -> list[Path]:
    """Return the runs in the folders, or none for a single folder with results of its own, which `summarize` is for."""
    if len(folders) == 1 and find_result_files(folders[0], prefix):
        return []
    return runs_to_compare(folders)


def summarize_runs(
    runs: Sequence[Path], folder: Path, prefix: str = DEFAULT_PREFIX, show: bool = True, all_pairs: bool = False
) -> pl.DataFrame:
    """Compare runs over their training seeds, write the tables, and return the rows of groups.tsv.

    Args:
        runs: The runs' folders.
        folder: Where the tables go. If it is read-only, no tables are written.
        prefix: How the names of the result files begin.
        show: Whether to print the main tables too.
        all_pairs: Whether to compare every pair of groups, however many there are.
    """
    comparisons, file_warnings = compare_runs(runs, prefix)

    # In all that people read, a control is a column of the results that it belongs to, and has no rows of its own.
    controls = [comparison.control for comparison in comparisons]
    shown = [comparison for comparison in comparisons if comparison not in controls]
    warnings = []
    for comparison in shown:
        warnings += comparison.warnings()
        if not all_pairs:
            warnings += comparison.notes_on_pairs()
    warnings += file_warnings
    if not any(comparison.groups for comparison in comparisons):
        problem = f"No finished run has pve results named {prefix}*.json."
        advice = (
            f"Evaluate first, with `{findings.command_to_evaluate(read_runs(runs))}`, or give their prefix with -p."
        )
        raise UserError(" ".join([problem, *warnings, advice]))

    scores = {comparison: comparison.table() for comparison in comparisons}
    pairs = {comparison: comparison.pairs(all_pairs) for comparison in comparisons}
    shown = [comparison for comparison in shown if comparison.groups] or comparisons
    group_tables = [study_tables.groups_table(comparison, scores[comparison]) for comparison in shown]
    pair_tables = [study_tables.pairs_table(comparison, pairs[comparison]) for comparison in shown]

    # Task scores and win rates have different columns, and a diagonal concatenation keeps both.
    groups = pl.concat(scores.values(), how="diagonal")
    can_write = is_writable(folder)
    if can_write:
        checkpoints = [comparison.checkpoints() for comparison in comparisons]
        write_tsv(folder / "groups.tsv", groups)
        write_tsv(folder / "group_pairs.tsv", pl.concat(pairs.values(), how="diagonal"))
        write_tsv(folder / "group_runs.tsv", pl.concat(checkpoints, how="diagonal"))
        write_paper_tables(folder / "groups", group_tables)
        write_paper_tables(folder / "group_pairs", pair_tables)
    if show:
        for comparison, group_table, pair_table in zip(shown, group_tables, pair_tables, strict=True):
            if comparison.groups:
                print_heading(subject_of(comparison.results), findings.about_groups(comparison, pairs[comparison]))
                print_table(group_table)
                print_table(pair_table)

    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
    if can_write:
        log.info("The tables are in %s.", folder / "group*")
    else:
        log.warning("The tables cannot be written to %s. To keep them, copy the runs to a folder of yours.", folder)
    return groups
