"""The tables of groups of training seeds, as text. Each is made from a DataFrame that `Comparison` returns."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from analysis.render.text_tables import TextTable
from analysis.tables.cells import Row, percent_cell, points_cell, probability_cell
from evaluation.settings import OPPONENT

INTERVALS_NOTE = (
    "In brackets are 95% intervals over training seeds. Too few seeds give none, nor do seeds that all agree."
)


class _Column(NamedTuple):
    name: str  # This is its name in the DataFrame.
    heading: str
    cell: Callable[[Row, str], str]


_PAIR_COLUMNS = (
    _Column("difference", "lead in score", points_cell),
    _Column("improvement", "probability of improvement", probability_cell),
    _Column("win_rate_lead", "lead in win rate", percent_cell),
)


def groups_table(groups: pl.DataFrame) -> TextTable:
    """Return a row for each group, with only the kinds of figure that some group has."""
    columns = []
    if _has_values(groups, "score"):
        columns.append(_Column("score", "score", points_cell))
        columns.append(_Column("iqm", "IQM", points_cell))
    if _has_values(groups, "wrong_tasks_score"):
        # A control is shown only if it drew the same tasks, so it has the same unknown points.
        groups = groups.with_columns(wrong_tasks_score_unknown="score_unknown")
        columns.append(_Column("wrong_tasks_score", "with wrong tasks", points_cell))
        columns.append(_Column("wrong_tasks_drop", "drop", points_cell))
    if _has_values(groups, "win_rate"):
        columns.append(_Column("win_rate", f"win rate against {OPPONENT}", percent_cell))

    headings = ["group", "mode", "seeds", *(column.heading for column in columns), "steps", "minutes"]
    rows = []
    for row in groups.to_dicts():
        figures = [column.cell(row, column.name) for column in columns]
        budget = [f"{row['steps']:,}", f"{row['minutes']:.1f}"]
        rows.append([row["group"], row["mode"], str(row["seeds"]), *figures, *budget])
    return TextTable(headings, rows, num_name_columns=2)


def pairs_table(pairs: pl.DataFrame) -> TextTable:
    columns = [column for column in _PAIR_COLUMNS if column.name in pairs.columns]
    headings = ["group", "against", "mode", *(column.heading for column in columns)]
    rows = []
    for row in pairs.to_dicts():
        figures = [column.cell(row, column.name) for column in columns]
        rows.append([row["group"], row["against"], row["mode"], *figures])
    return TextTable(headings, rows, num_name_columns=3)


def _has_values(table: pl.DataFrame, column: str) -> bool:
    return column in table.columns and table[column].is_not_null().any()
