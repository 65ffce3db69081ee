"""Tables of text for a paper, a README or the terminal. Whatever a cell holds, it stays text."""

import re
from pathlib import Path
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nmmo_common.files import write_text

_LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        # At the start of a row, these two would be read as part of the \\ that ends the row before.
        "[": "{[}",
        "*": "{*}",
    }
)
_MINUS_SIGN = re.compile(r"(?<![^ (])-(?=\d)")  # A hyphen before a digit, at the start or after a space or bracket.
_MARKDOWN_SPECIAL = re.compile(r"([\\`*_\[\]<>|&~$])")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
# Tables are printed at their full width even in a narrow terminal or a pipe, so that no figure is cut.
_CONSOLE_WIDTH = 400


class TextTable(NamedTuple):
    """A table whose cells are ready to print."""

    headings: list[str]
    rows: list[list[str]]
    num_name_columns: int = 1  # So many columns come first and are set left. The others hold figures, set right.

    @property
    def num_figure_columns(self) -> int:
        return len(self.headings) - self.num_name_columns


def as_latex(table: TextTable) -> str:
    """Return the table as a LaTeX tabular, which needs the package booktabs."""
    alignment = "l" * table.num_name_columns + "r" * table.num_figure_columns
    lines = [
        r"\begin{tabular}{" + alignment + "}",
        r"\toprule",
        _latex_row(table.headings),
        r"\midrule",
        *(_latex_row(row) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: list[str]) -> str:
    escaped = [_on_one_line(cell).translate(_LATEX_ESCAPES) for cell in cells]
    return " & ".join(_MINUS_SIGN.sub("$-$", cell) for cell in escaped) + r" \\"


def as_markdown(table: TextTable) -> str:
    """Return the table in GitHub's Markdown."""
    alignment = "|" + "---|" * table.num_name_columns + "---:|" * table.num_figure_columns
    lines = [_markdown_row(table.headings), alignment, *(_markdown_row(row) for row in table.rows)]
    return "\n".join(lines) + "\n"


def _markdown_row(cells: list[str]) -> str:
    escaped = [_MARKDOWN_SPECIAL.sub(r"\\\1", _on_one_line(cell)) for cell in cells]
    return f"| {' | '.join(escaped)} |"


def _on_one_line(text: str) -> str:
    return " ".join(_CONTROL_CHARACTER.sub(" ", text).split())


def write_text_tables(folder: Path, name: str, table: TextTable) -> None:
    """Write the table as both `name`.tex and `name`.md."""
    write_text(folder / f"{name}.tex", as_latex(table))
    write_text(folder / f"{name}.md", as_markdown(table))


def print_table(table: TextTable, caption: str) -> None:
    """Print the table in the terminal."""
    # Every string is wrapped in Text, since rich would read square brackets in a plain one as markup.
    columns = [
        Column(Text(heading), justify="left" if index < table.num_name_columns else "right")
        for index, heading in enumerate(table.headings)
    ]
    rich_table = Table(*columns, box=box.SIMPLE_HEAD, caption=Text(caption))
    for row in table.rows:
        rich_table.add_row(*(Text(cell) for cell in row))
    Console(width=_CONSOLE_WIDTH).print(rich_table)
