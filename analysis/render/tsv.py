"""Tables on disk, which people open in spreadsheets."""

from pathlib import Path

import polars as pl

from nmmo_common.files import write_text


def write_tsv(path: Path, table: pl.DataFrame) -> None:
    """Text that a spreadsheet would compute, such as a policy named =1+1, gets an apostrophe before it."""
    as_text = table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@])", "'$1"))
    write_text(path, as_text.write_csv(separator="\t", float_precision=6))
