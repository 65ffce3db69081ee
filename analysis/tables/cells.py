"""Formatting one figure, with its interval, as the text of a table's cell."""

import math
from typing import Any

Row = dict[str, Any]  # One row of a DataFrame, by column.

MISSING = "-"
MIN_CONFIDENCE_SHOWN = 0.9


def points_cell(row: Row, column: str) -> str:
    """Return a score as "41.20 + 5.6? (38.0 to 49.9)": its value, any unknown points, and any interval."""
    if row[column] is None:
        return MISSING
    text = f"{row[column]:.2f}"
    unknown = row.get(f"{column}_unknown")
    if unknown:
        text += f" + {unknown:.1f}?"
    low, high = _interval(row, column)
    if low is not None:
        text += f" ({low:.1f} to {high:.1f})"
    return text


def percent_cell(row: Row, column: str) -> str:
    """Return a fraction as "80.0% (55.2 to 100.0)", with its interval if it has one."""
    if row[column] is None:
        return MISSING
    text = f"{row[column]:.1%}"
    low, high = _interval(row, column)
    if low is not None:
        text += f" ({100 * low:.1f} to {100 * high:.1f})"
    return text


def probability_cell(row: Row, column: str) -> str:
    """Return a probability of improvement as "0.83 (0.61 to 0.94)"."""
    if row[column] is None:
        return MISSING
    low, high = _interval(row, column)
    interval = "too few seeds" if low is None else f"{low:.2f} to {high:.2f}"
    return f"{row[column]:.2f} ({interval})"


def rating_cell(row: Row) -> str:
    """Return a rating as "27.1 ± 0.8", with its standard deviation."""
    if row["rating"] is None:
        return MISSING
    return f"{row['rating']:.1f} ± {row['rating_sigma']:.1f}"


def confidence_cell(confidence: float | None) -> str:
    """Return a confidence in percent. It is rounded down, so that 98.96% does not read as 99%, and is never 100%."""
    if confidence is None:
        return MISSING
    if confidence < MIN_CONFIDENCE_SHOWN:
        return "too close to call"
    per_mille = min(math.floor(1000 * confidence), 999)
    return f"{per_mille / 10:.1f}%"


def _interval(row: Row, column: str) -> tuple[Any, Any]:
    return row.get(f"{column}_low"), row.get(f"{column}_high")
