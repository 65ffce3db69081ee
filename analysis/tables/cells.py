"""Formatting one figure, with its interval, as a table's cell. Every share is shown in percent."""

from collections.abc import Callable
from typing import Any

import polars as pl

from analysis.tables.table import MISSING, Cell
from analysis.wording.phrases import confidence_in_words

Row = dict[str, Any]  # One row of a DataFrame, by column.

UNKNOWN_POINTS_NOTE = "In a cell like 40.00 + 5.6?, up to 5.6 more points are unknown, for tasks that were never drawn."
RATING_MEANING = (
    "A Plackett-Luce skill rating from the order in each episode or seed, ± its standard deviation. It starts at 25."
)


def cells_of(rows: pl.DataFrame, column: str, style: str | Callable[[Row, str], Cell]) -> list[Cell]:
    """Return the cells of a DataFrame's column. `style` is a format such as ".1f", or one of the functions below."""

    def cell(row: Row) -> Cell:
        if row[column] is None:
            return MISSING
        return Cell(format(row[column], style)) if isinstance(style, str) else style(row, column)

    return [cell(row) for row in rows.to_dicts()]


def points(row: Row, column: str) -> Cell:
    """Return a score as "41.20 + 5.6? (38.0 to 49.9)": its value, any unknown points, and any interval."""
    text = f"{row[column]:.2f}"
    unknown = row.get(f"{column}_unknown")
    if unknown:
        text += f" + {unknown:.1f}?"
    return Cell(text, _interval(row, column))


def percent(row: Row, column: str) -> Cell:
    """Return a fraction as "80.0% (55.2 to 100.0)", with its interval if it has one."""
    return Cell(f"{row[column]:.1%}", _interval(row, column, scale=100))


def percentage_points(row: Row, column: str) -> Cell:
    """Return a difference of two fractions as "12.5 (-3.0 to 28.0)"."""
    return Cell(f"{100 * row[column]:.1f}", _interval(row, column, scale=100))


def category_progress(row: Row, column: str) -> Cell:
    """Return a percentage as "12.5? (8.0 to 61.0)", with a question mark if it leaves out undrawn tasks."""
    return Cell(f"{row[column]:.1f}{'?' if row['unknown'] else ''}", _interval(row, column))


def rating(row: Row, column: str) -> Cell:
    """Return a rating as "27.1 ± 0.8", with its standard deviation."""
    return Cell(f"{row[column]:.1f}", f"± {row[f'{column}_sigma']:.1f}")


def confidence(row: Row, column: str) -> Cell:
    return Cell(confidence_in_words(row[column]))


def _interval(row: Row, column: str, scale: float = 1) -> str:
    low = row.get(f"{column}_low")
    if low is None:
        return ""
    return f"({scale * low:.1f} to {scale * row[f'{column}_high']:.1f})"
