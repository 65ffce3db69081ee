"""Writing tables as tab-separated files, which people open in spreadsheets."""

from pathlib import Path

import polars as pl

from nmmo_common.files import write_text

_START_OF_FORMULA = r"^(\s*[=+\-@])"


def write_tsv(path: Path, table: pl.DataFrame) -> None:
    """Write a table. Text that a spreadsheet would compute, such as a policy named =1+1, gets an apostrophe first."""
    as_text = table.with_columns(pl.col(pl.String).str.replace(_START_OF_FORMULA, "'$1"))
    write_text(path, as_text.write_csv(separator="\t", float_precision=6))
