"""A training run, as the Python API returns it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from nmmo_common.errors import UserError
from reinforcement_learning.runs.run_files import METRICS_FILE, model_files, population_folders, read_lines


@dataclass(frozen=True, eq=False)
class Run:
    """A training run as it was when `train` returned. `evaluate`, `summarize` and `report` all take one.

    Attributes:
        path: The run's folder.
        policy: Its latest policy file.
        finished: False if `train.max_minutes` stopped it before its last step.
        metrics: A row for each update, including the updates of earlier calls.
        populations: If it has several, each as a run of its own, by name. It then has no `policy` itself.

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
    populations: "Mapping[str, Run]" = field(default_factory=dict, repr=False)


class _RunOfPopulations(Run):
    """A run of several populations, whose policy files are theirs."""

    def __init__(self, path: Path, finished: bool, metrics: pl.DataFrame, populations: Mapping[str, Run]) -> None:
        vars(self).update(path=path, finished=finished, metrics=metrics, populations=populations)

    @property
    def policy(self) -> Path:
        example = next(iter(self.populations))
        raise UserError(f"{self.path} has several populations. Take one, as in run.populations[{example!r}].")

    def __repr__(self) -> str:
        return f"Run(path={self.path!r}, populations={list(self.populations)}, finished={self.finished})"


def read_run(path: Path, finished: bool) -> Run:
    """Return the run in a folder."""
    lines = list(read_lines(path / METRICS_FILE))
    # Some columns first appear when the first life ends, so every line is read for the schema.
    metrics = pl.DataFrame(lines, infer_schema_length=None)
    metrics = metrics.with_columns(pl.col(pl.Null).cast(pl.Float64))
    populations = {folder.name: read_run(folder, finished) for folder in population_folders(path)}
    if populations:
        return _RunOfPopulations(path, finished, metrics, populations)
    return Run(path, policy=model_files(path)[-1], finished=finished, metrics=metrics)
