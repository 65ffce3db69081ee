"""Tables for a paper or a README. Whatever a cell holds, it stays text."""

import math
import re
from pathlib import Path

from nmmo_common.files import write_text

TextTable = tuple[list[str], list[list[str]]]  # the headings, and the rows
SURE = 0.9  # a lower confidence is not printed

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",  # at the start of a row, these two would be read as part of the \\ before it
    "*": "{*}",
}


def chance_text(chance: float | None) -> str:
    if chance is None:
        return "-"
    # Rounded down, so that 98.96% does not read as 99%.
    return f"{min(math.floor(1000 * chance), 999) / 10:.1f}%" if chance >= SURE else "too close to call"


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def as_latex(table: TextTable, names: int = 1) -> str:
    """A tabular for the package booktabs. The first `names` columns are set left, and the others right."""

    def line(cells: list[str]) -> str:
        escaped = (_one_line(cell).translate(str.maketrans(_LATEX)) for cell in cells)
        return " & ".join(re.sub(r"(?<![^ (])-(?=\d)", "$-$", cell) for cell in escaped) + r" \\"

    headings, rows = table
    start = rf"\begin{{tabular}}{{{'l' * names}{'r' * (len(headings) - names)}}}"
    lines = [start, r"\toprule", line(headings), r"\midrule", *map(line, rows), r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def as_markdown(table: TextTable, names: int = 1) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(cell)) for cell in cells) + " |"

    headings, rows = table
    return "\n".join([line(headings), "|" + "---|" * names + "---:|" * (len(headings) - names), *map(line, rows), ""])


def write_text_tables(folder: Path, name: str, table: TextTable, names: int) -> None:
    write_text(folder / f"{name}.tex", as_latex(table, names))
    write_text(folder / f"{name}.md", as_markdown(table, names))
