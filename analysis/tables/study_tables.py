"""The tables of training runs. Those of groups of seeds are made from a DataFrame that `Comparison` returns."""

from collections.abc import Mapping, Sequence

import polars as pl

from analysis.results.comparisons import Comparison
from analysis.results.runs import RunCurves
from analysis.tables import cells
from analysis.tables.cells import cells_of
from analysis.tables.table import MISSING, Cell, Column, Table, text_column
from analysis.tables.task_tables import WRONG_TASKS_MEANING
from analysis.wording.phrases import rounded_count
from analysis.wording.subjects import subject_of
from reinforcement_learning.history.wording import describe_stretches, version_of

_UNKNOWN = Cell("unknown")
_LEAD_MEANING = "If its interval includes 0, the seeds do not show which is better."


def groups_table(comparison: Comparison, groups: pl.DataFrame) -> Table:
    is_contest = comparison.results.is_contest
    results = _win_rate_columns(groups) if is_contest else _score_columns(groups)
    columns = [
        text_column("group", groups["group"], "Runs that differ only in their seed."),
        *results,
        Column("seeds", cells_of(groups, "seeds", "d"), phrase="{} training seeds"),
        Column("steps", [Cell(rounded_count(steps)) for steps in groups["steps"]], phrase="{} agent steps"),
        Column("minutes", cells_of(groups, "minutes", ".1f"), "The mean time of training."),
    ]
    notes = _notes_on_intervals(results)
    if not is_contest and any(groups["score_unknown"]):
        notes.append(cells.UNKNOWN_POINTS_NOTE)
        notes.append("The rows are in order of the share of the known points that were won.")
    return Table("Win rates" if is_contest else "Scores", columns, subject_of(comparison.results), notes)


def _win_rate_columns(groups: pl.DataFrame) -> list[Column]:
    meaning = "The mean over the runs of the share of episodes won. An undecided episode counts as not won."
    return [Column("win rate", cells_of(groups, "win_rate", cells.percent), meaning)]


def _score_columns(groups: pl.DataFrame) -> list[Column]:
    # A control is shown only if it drew the same tasks, so it has the same unknown points.
    groups = groups.with_columns(wrong_tasks_score_unknown="score_unknown")
    return [
        Column(
            "score",
            cells_of(groups, "score", cells.points),
            "The weighted sum of the tasks' mean progress, averaged over the runs.",
        ),
        Column(
            "IQM",
            cells_of(groups, "iqm", cells.points),
            "The interquartile mean of the progress in percent, over all pairs of a run and a task.",
        ),
        Column("with wrong tasks", cells_of(groups, "wrong_tasks_score", cells.points), WRONG_TASKS_MEANING),
        Column("drop", cells_of(groups, "wrong_tasks_drop", cells.points), "The points that a run loses by that."),
    ]


def pairs_table(comparison: Comparison, pairs: pl.DataFrame) -> Table:
    columns = [text_column("group", pairs["group"]), text_column("against", pairs["against"])]
    if comparison.results.is_contest:
        leads = cells_of(pairs, "win_rate_lead", cells.percentage_points)
        columns.append(Column("lead in win rate", leads, f"In percentage points. {_LEAD_MEANING}"))
    else:
        # This is the table's result, so it stays even if tasks that were never drawn leave every lead unknown.
        leads = [_UNKNOWN if cell == MISSING else cell for cell in cells_of(pairs, "difference", cells.points)]
        columns.append(Column("lead in score", leads, f"In points. {_LEAD_MEANING}"))
        columns.append(
            Column(
                "probability of improvement",
                cells_of(pairs, "improvement", cells.percent),
                "The chance that a run of the first group gets further than one of the second, on a task picked at "
                "random. A tie counts half, so 50% means no difference.",
            )
        )
    return Table("Pairs of groups", columns, subject_of(comparison.results), _notes_on_intervals(columns))


def _notes_on_intervals(columns: Sequence[Column]) -> list[str]:
    """Return sentences on the intervals that the figures have, and on those that they lack."""
    estimates = [column for column in columns if not column.is_text]
    has_interval = {
        bool(cell.interval) for column in estimates for cell in column.cells if cell not in (MISSING, _UNKNOWN)
    }
    notes = []
    if True in has_interval:
        notes.append("In brackets are 95% intervals over training seeds.")
    if False in has_interval:
        notes.append("Too few seeds give no interval, and nor do seeds that all agree.")
    return notes


def runs_table(lines: Mapping[str, Sequence[RunCurves]]) -> Table:
    """Return a row for each run, which says what line of the learning curves it is part of."""
    runs = [run for members in lines.values() for run in members]
    columns = [
        text_column("run", [run.path.name for run in runs]),
        text_column("line", [name for name, members in lines.items() for _ in members]),
        Column("steps", [Cell(f"{run.steps:,}") for run in runs]),
        Column("minutes", [Cell(f"{run.seconds / 60:.1f}") for run in runs]),
    ]
    return Table("Runs", columns)


def histories_table(runs: Sequence[RunCurves]) -> Table:
    """Return a row for each stretch of each run, which says what it was trained with."""
    stretches = [(run, stretch, words) for run in runs for stretch, words in describe_stretches(run.history)]
    columns = [
        text_column("run", [run.path.name for run, _, _ in stretches]),
        text_column("trained with", [words for _, _, words in stretches]),
        Column("from step", [Cell(f"{stretch.agent_step:,}") for _, stretch, _ in stretches]),
        Column("nmmo-lab", [Cell(version_of(stretch)) for _, stretch, _ in stretches]),
    ]
    note = (
        "A row is a stretch of a run's steps. The first says what the run began with, and each later one what changed. "
        "In brackets are hashes of the tasks and of your own code."
    )
    return Table("Histories", columns, notes=[note])
