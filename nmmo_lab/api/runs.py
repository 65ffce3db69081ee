"""A training run, as the Python API returns it."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from reinforcement_learning.runs.run_files import METRICS_FILE, model_files, read_lines


@dataclass(frozen=True, eq=False)
class Run:
    """A training run as it was when `train` returned. `evaluate`, `summarize` and `report` all take one.

    Attributes:
        path: The run's folder.
        policy: Its latest policy file.
        finished: False if `train.max_minutes` stopped it before its last step.
        metrics: A row for each update, including the updates of earlier calls.

    Example:
        ```python
        run = nmmo_lab.train("swift", debug=True)
        print(run.metrics.select("agent_step", "return"))
        ```
    """

    path: Path
    policy: Path
    finished: bool
    metrics: pl.DataFrame = field(repr=False)


def read_run(path: Path, finished: bool) -> Run:
    """Return the run in a folder."""
    lines = list(read_lines(path / METRICS_FILE))
    # Some columns first appear when the first life ends, so every line is read for the schema.
    metrics = pl.DataFrame(lines, infer_schema_length=None)
    metrics = metrics.with_columns(pl.col(pl.Null).cast(pl.Float64))
    return Run(path, policy=model_files(path)[-1], finished=finished, metrics=metrics)
