"""A training run, as the Python API returns it."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from reinforcement_learning.runs.run_files import METRICS_FILE, model_files, read_lines


@dataclass(frozen=True, eq=False)
class Run:
    """A run as it was when `train` returned."""

    path: Path  # its folder
    policy: Path  # its latest policy file
    finished: bool  # False if train.max_minutes stopped it before its last step
    metrics: pl.DataFrame = field(repr=False)  # a row for each update, with those of earlier calls


def read_run(path: Path, finished: bool) -> Run:
    # Some columns first appear when the first life ends, so every line is read for the schema.
    metrics = pl.DataFrame(list(read_lines(path / METRICS_FILE)), infer_schema_length=None)
    return Run(path, model_files(path)[-1], finished, metrics.with_columns(pl.col(pl.Null).cast(pl.Float64)))
