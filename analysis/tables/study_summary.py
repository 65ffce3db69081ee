"""Summarizing runs: a row for each group of seeds, on disk and in the terminal."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from analysis.render.text_tables import TextTable, write_text_tables
from analysis.render.tsv import write_tsv
from analysis.results.comparisons import compare_runs
from analysis.results.repeats import find_result_files
from analysis.tables.summary import show_table, with_interval
from analysis.tables.win_tables import percent_with_interval
from evaluation.run_folders import runs_to_compare
from evaluation.settings import OPPONENT
from nmmo_common.errors import UserError

log = logging.getLogger(__name__)

INTERVALS_NOTE = (
    "In brackets are 95% intervals over training seeds. Too few seeds give none, nor do seeds that all agree."
)


def _has(table: pl.DataFrame, column: str) -> bool:
    return column in table.columns and table[column].is_not_null().any()


def _percent(row: dict[str, Any], name: str) -> str:
    return "-" if row[name] is None else percent_with_interval(row, name)


def groups_text(table: pl.DataFrame) -> TextTable:
    columns = {"score": "score", "iqm": "IQM"} if _has(table, "score") else {}
    if _has(table, "wrong_tasks_score"):
        columns |= {"wrong_tasks_score": "with wrong tasks", "wrong_tasks_drop": "drop"}
    if _has(table, "win_rate"):
        columns["win_rate"] = f"win rate against {OPPONENT}"

    def cells(row: dict[str, Any]) -> list[str]:
        row |= {"wrong_tasks_score_unknown": row.get("score_unknown")}
        figures = [_percent(row, name) if name == "win_rate" else with_interval(row, name) for name in columns]
        return [row["group"], row["mode"], str(row["seeds"]), *figures, f"{row['steps']:,}", f"{row['minutes']:.1f}"]

    return ["group", "mode", "seeds", *columns.values(), "steps", "minutes"], [*map(cells, table.to_dicts())]


def _improvement(row: dict[str, Any], name: str) -> str:
    value, low, high = (row[f"{name}{part}"] for part in ("", "_low", "_high"))
    if value is None:
        return "-"
    return f"{value:.2f} " + ("(too few seeds)" if low is None else f"({low:.2f} to {high:.2f})")


def comparisons_text(pairs: pl.DataFrame) -> TextTable:
    every = [
        ("difference", "lead in score", with_interval),
        ("improvement", "probability of improvement", _improvement),
        ("win_rate_lead", "lead in win rate", _percent),
    ]
    columns = [column for column in every if column[0] in pairs.columns]
    return ["group", "against", "mode", *(heading for _, heading, _ in columns)], [
        [row["group"], row["against"], row["mode"], *(text(row, name) for name, _, text in columns)]
        for row in pairs.to_dicts()
    ]


def runs_to_summarize(folders: Sequence[Path], prefix: str = "eval_") -> list[Path]:
    """None if the one folder has results of its own, which `summarize` is for."""
    return [] if len(folders) == 1 and find_result_files(folders[0], prefix) else runs_to_compare(folders)


def summarize_runs(runs: Sequence[Path], folder: Path, prefix: str = "eval_", show: bool = True) -> pl.DataFrame:
    """Writes the tables into `folder`, prints them if it is to `show` them, and returns that of groups.tsv."""
    comparisons, warnings = compare_runs(runs, prefix)
    # For reading, a control is a column of the results that it belongs to.
    controls = [own.control.mode for own in comparisons if own.control]
    warnings = [*(warning for own in comparisons if own.mode not in controls for warning in own.warnings()), *warnings]
    if not any(own.groups for own in comparisons):
        problem = f"No finished run has pve results named {prefix}*.json."
        raise UserError(" ".join([problem, *warnings, "Evaluate first, or give their prefix with -p."]))
    # Task scores and win rates have columns of their own.
    groups = pl.concat([own.table() for own in comparisons], how="diagonal")
    pairs = pl.concat([own.pairs() for own in comparisons], how="diagonal")
    write_tsv(folder / "groups.tsv", groups)
    write_tsv(folder / "group_pairs.tsv", pairs)
    write_tsv(folder / "group_runs.tsv", pl.concat([own.checkpoints() for own in comparisons], how="diagonal"))

    own_rows = ~pl.col("mode").is_in(controls)
    for name, table, names in (
        ("groups", groups_text(groups.filter(own_rows)), 2),
        ("group_pairs", comparisons_text(pairs.filter(own_rows)), 3),
    ):
        write_text_tables(folder, name, table, names)
        if show and table[1]:
            show_table(table, names, INTERVALS_NOTE * (name == "groups"))
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
    log.info("The tables are in %s.", folder / "group*")
    return groups
