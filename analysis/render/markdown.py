"""A table in GitHub's Markdown. Whatever a cell holds, it stays text."""

import re
from collections.abc import Iterable

from analysis.render.layout import on_one_line
from analysis.tables.table import Table

_SPECIAL = re.compile(r"([\\`*_\[\]<>|&~$])")


def as_markdown(table: Table) -> str:
    """Return the table, followed by its caption."""
    table = table.tidied()
    alignment = "|" + "".join("---|" if column.is_text else "---:|" for column in table.columns)
    lines = [_row(_escaped(column.heading) for column in table.columns), alignment]
    for index, row in enumerate(table.rows):
        if index in table.sections:
            lines.append(_row([f"**{_escaped(table.sections[index])}**", *[""] * (len(row) - 1)]))
        lines.append(_row(_escaped(str(cell)) for cell in row))
    return "\n".join([*lines, "", _escaped(table.caption()), ""])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\1", on_one_line(text))
