"""Summarizing training runs: a row for each group of seeds, on disk and in the terminal."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from analysis.render.text_tables import print_table, write_text_tables
from analysis.render.tsv import write_tsv
from analysis.results.repeats import DEFAULT_PREFIX, find_result_files
from analysis.results.study import compare_runs
from analysis.tables import study_tables
from analysis.tables.summary import is_writable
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
    control_modes = [comparison.control.mode for comparison in comparisons if comparison.control]
    warnings = []
    for comparison in comparisons:
        if comparison.mode not in control_modes:
            warnings += comparison.warnings()
            if not all_pairs:
                warnings += comparison.notes_on_pairs()
    warnings += file_warnings
    if not any(comparison.groups for comparison in comparisons):
        problem = f"No finished run has pve results named {prefix}*.json."
        raise UserError(" ".join([problem, *warnings, "Evaluate first, or give their prefix with -p."]))

    # Task scores and win rates have different columns, and a diagonal concatenation keeps both.
    groups = pl.concat([comparison.table() for comparison in comparisons], how="diagonal")
    pairs = pl.concat([comparison.pairs(all_pairs) for comparison in comparisons], how="diagonal")
    checkpoints = pl.concat([comparison.checkpoints() for comparison in comparisons], how="diagonal")

    is_not_control = ~pl.col("mode").is_in(control_modes)
    groups_table = study_tables.groups_table(groups.filter(is_not_control))
    pairs_table = study_tables.pairs_table(pairs.filter(is_not_control))
    can_write = is_writable(folder)
    if can_write:
        write_tsv(folder / "groups.tsv", groups)
        write_tsv(folder / "group_pairs.tsv", pairs)
        write_tsv(folder / "group_runs.tsv", checkpoints)
        write_text_tables(folder, "groups", groups_table)
        write_text_tables(folder, "group_pairs", pairs_table)
    if show and groups_table.rows:
        print_table(groups_table, caption=study_tables.INTERVALS_NOTE)
    if show and pairs_table.rows:
        print_table(pairs_table, caption="")

    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
    if can_write:
        log.info("The tables are in %s.", folder / "group*")
    else:
        log.warning("The tables cannot be written to %s. To keep them, copy the runs to a folder of yours.", folder)
    return groups
