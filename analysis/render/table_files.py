"""Writing tables to files: TSV for programs and spreadsheets, and LaTeX and Markdown for papers."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from analysis.render.latex import as_latex
from analysis.render.markdown import as_markdown
from analysis.tables.table import Table, stacked
from nmmo_common.files import write_text

_START_OF_FORMULA = r"^(\s*[=+\-@])"


def write_tsv(path: Path, table: pl.DataFrame) -> None:
    """Write a table. Text that a spreadsheet would compute, such as a policy named =1+1, gets an apostrophe first."""
    as_text = table.with_columns(pl.col(pl.String).str.replace(_START_OF_FORMULA, "'$1"))
    write_text(path, as_text.write_csv(separator="\t", float_precision=6))


def write_paper_tables(stem: Path, tables: Iterable[Table]) -> None:
    """Write tables of one kind as a single one, to both `stem`.tex and `stem`.md."""
    table = stacked(list(tables))
    write_text(stem.with_suffix(".tex"), as_latex(table))
    write_text(stem.with_suffix(".md"), as_markdown(table))
