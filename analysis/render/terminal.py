"""Findings and tables in the terminal.

Every string is wrapped in rich's Text, since rich would read square brackets in a plain one as markup.
"""

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from analysis.render.layout import fit, on_one_line
from analysis.tables.table import Table
from analysis.wording.subjects import Subject

_PIPE_WIDTH = 10_000  # In a pipe or a file, nothing wraps and no column is left out.
_GAP = 2


def print_heading(subject: Subject, finding: str) -> None:
    """Print what was played and what was found, above its tables."""
    console = _console()
    title = subject.title if subject.title.lower() == subject.mode.lower() else f"{subject.title} [{subject.mode}]"
    console.print(Text(on_one_line(title), style="bold underline"))
    console.print(Text(on_one_line(finding), style="bold"))
    if subject.setting:
        console.print(Text(on_one_line(subject.setting), style="dim"))
    console.print()


def print_table(table: Table) -> None:
    """Print a table that fits the terminal, with the notes that explain it. One without rows prints nothing."""
    if not table.rows:
        return
    console = _console()
    layout = fit(table, console.width, cell_len, _GAP)
    table = layout.table

    columns = [
        rich.table.Column(Text("\n".join(heading)), justify="left" if column.is_text else "right", no_wrap=True)
        for column, heading in zip(table.columns, layout.headings, strict=True)
    ]
    # The box puts one space between two columns, and the padding adds the rest of the gap.
    grid = rich.table.Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, _GAP - 1, 0, 0))
    for row in layout.rows:
        grid.add_row(*(Text("\n".join(lines)) for lines in row))

    console.print(Text(table.title, style="bold"))
    console.print(grid)
    explanations = [" ".join(table.notes), *(f"{term}: {meaning}" for term, meaning in table.meanings.items())]
    for text in filter(None, explanations):
        console.print(Text(on_one_line(text), style="dim"))
    console.print()


def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=_PIPE_WIDTH)
