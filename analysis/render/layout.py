"""Fitting a table into a width, for paper and for the terminal.

A table that is too wide gives way in this order: its headings wrap, its intervals go below their figures, its names
wrap, and its last columns are left out. The names and the result always stay.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from analysis.figures.labels import wrapped
from analysis.tables.table import Cell, Column, Table
from analysis.wording.phrases import listed

Measure = Callable[[str], float]  # The width of a line of text.
Lines = list[str]  # The lines of one cell.

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_UNWRAPPED = 10_000
# A line of a name has at most this many characters. Columns are left out before the names get narrower than the last.
_NAME_LENGTHS = (_UNWRAPPED, 48, 36, 28, 22, 16)
_LAST_RESORT_NAME_LENGTHS = (12, 8, 4, 2, 1)
_MAX_WORD_IN_HEADING = 14


class _Style(NamedTuple):
    wraps_headings: bool
    stacks_intervals: bool
    name_length: int


class Layout(NamedTuple):
    """A table whose cells are broken into lines.

    Attributes:
        table: The table, with only the columns that fit, and with a note that names the others.
    """

    table: Table
    headings: list[Lines]
    rows: list[list[Lines]]


def on_one_line(text: str) -> str:
    """Return text without line breaks, and without the control characters that a terminal would obey."""
    return " ".join(_CONTROL_CHARACTER.sub(" ", text).split())


def fit(table: Table, max_width: float, measure: Measure, gap: float) -> Layout:
    """Return the plainest layout of a table that is at most `max_width` wide, with `gap` between its columns."""
    table = table.tidied()
    num_essential = next((index for index, column in enumerate(table.columns, 1) if not column.is_text), 1)

    def num_that_fit(style: _Style) -> int:
        width = -gap
        for count, column in enumerate(table.columns):
            heading, cells = _lines_of(column, style)
            width += gap + max(measure(line) for lines in (heading, *cells) for line in lines)
            if width > max_width:
                return count
        return len(table.columns)

    best_style, num_kept = _Style(False, False, _UNWRAPPED), -1
    for style in _styles():
        is_last_resort = style.name_length in _LAST_RESORT_NAME_LENGTHS
        if num_kept == len(table.columns) or (is_last_resort and num_kept >= num_essential):
            break
        count = num_that_fit(style)
        if count > num_kept:
            best_style, num_kept = style, count
    return _layout(_with_first_columns(table, max(num_kept, num_essential)), best_style)


def _styles() -> Iterator[_Style]:
    """Yield the ways to lay a table out, from the plainest and widest to the narrowest."""
    yield _Style(wraps_headings=False, stacks_intervals=False, name_length=_UNWRAPPED)
    yield _Style(wraps_headings=True, stacks_intervals=False, name_length=_UNWRAPPED)
    for name_length in (*_NAME_LENGTHS, *_LAST_RESORT_NAME_LENGTHS):
        yield _Style(wraps_headings=True, stacks_intervals=True, name_length=name_length)


def _with_first_columns(table: Table, count: int) -> Table:
    left_out = [column.heading for column in table.columns[count:]]
    notes = [f"Not shown: {listed(left_out)}."] if left_out else []
    return replace(table, columns=table.columns[:count], notes=[*table.notes, *notes])


def _layout(table: Table, style: _Style) -> Layout:
    headings, columns = zip(*(_lines_of(column, style) for column in table.columns), strict=True)
    return Layout(table, list(headings), [list(row) for row in zip(*columns, strict=True)])


def _lines_of(column: Column, style: _Style) -> tuple[Lines, list[Lines]]:
    """Return the lines of a column's heading, and those of each of its cells."""

    def lines_of_cell(cell: Cell) -> Lines:
        if column.is_text:
            return wrapped(on_one_line(cell.text), style.name_length)
        if cell.interval and style.stacks_intervals:
            return [on_one_line(cell.text), cell.interval]
        return [on_one_line(str(cell))]

    cells = [lines_of_cell(cell) for cell in column.cells]
    heading = on_one_line(column.heading)
    if not style.wraps_headings:
        return [heading], cells
    longest_word = min(max(map(len, heading.split()), default=1), _MAX_WORD_IN_HEADING)
    longest_line = max((len(line) for lines in cells for line in lines), default=0)
    return wrapped(heading, max(longest_word, longest_line)), cells
