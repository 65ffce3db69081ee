"""The sections of the HTML report. Each function yields its parts in order."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from analysis.figures import result_figures, study_figures
from analysis.figures.learning_curves import learning_curves
from analysis.figures.style import Shades
from analysis.render import html_markup as html
from analysis.render.figure_files import NamedFigure
from analysis.results.comparisons import Comparison
from analysis.results.repeats import EvaluationRepeat
from analysis.results.runs import RunCurves
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from analysis.tables import study_tables, task_tables, win_tables
from analysis.tables.lost_points import lost_points_table
from analysis.tables.table import Table
from analysis.wording import findings
from analysis.wording.subjects import subject_of
from nmmo_sim.commentary.words import counted
from reinforcement_learning.history.wording import describe_edit

_MAX_UNFOLDED_ROWS = 10


class Opening(NamedTuple):
    """The start of a section about results. Its finding goes to the top of the page."""

    title: str
    mode: str
    finding: str


class Folded(NamedTuple):
    """A figure that stays hidden until its summary is clicked."""

    summary: str
    figure: NamedFigure


Part = str | Opening | NamedFigure | Folded  # A string is HTML.


def task_scores_section(standings: Standings, control: Standings | None, folder: str, shades: Shades) -> Iterator[Part]:
    """Yield the section on a group of results that are scored by tasks.

    Args:
        standings: The results.
        control: The same with wrong tasks, if that was evaluated too.
        folder: Their folder's name, or nothing if the report has only one folder.
        shades: The policies' colours.
    """
    name = f"{folder} {standings.mode}".strip()
    board = standings.leaderboard()
    pairs = standings.head_to_head()
    yield from _opening(standings, folder, findings.about_scores(standings, board, pairs))

    yield _titled(task_tables.leaderboard_table(standings, board), shades, may_fold=False)
    yield NamedFigure(f"{name} leaderboard", partial(result_figures.leaderboard, standings, board, shades))
    yield html.warnings(standings.warnings())
    if control:
        yield _titled(task_tables.wrong_tasks_table(standings, board, control.leaderboard()), shades)
    yield _titled(task_tables.pairs_table(standings, pairs), shades)

    categories = standings.by_category()
    yield _titled(task_tables.categories_table(standings, categories), shades, may_fold=False)
    yield NamedFigure(
        f"{name} categories",
        partial(result_figures.categories, categories, shades),
        "These are the table's figures. Black lines are their 95% intervals.",
    )

    yield html.tag("h3", "Survival")
    yield NamedFigure(f"{name} survival", partial(result_figures.survival, standings, shades))
    yield from _causes_of_death(standings, name)

    heat_map = NamedFigure(
        f"{name} tasks",
        partial(result_figures.heat_map, standings),
        "A level is the least that counts. A grey cell was never drawn: it is unknown, not 0.",
    )
    yield Folded(f"Progress on each task ({counted(len(standings.tasks), 'task')})", heat_map)
    progress = {policy: standings.samples[policy].means_or_nan for policy in standings.policies}
    yield _lost_points(standings, progress, standings.repeats)


def win_rates_section(standings: WinStandings, folder: str, shades: Shades) -> Iterator[Part]:
    """Yield the section on a group of results from a game that is played to win."""
    name = f"{folder} {standings.mode}".strip()
    board = standings.leaderboard()
    yield from _opening(standings, folder, findings.about_wins(standings, board))

    yield _titled(win_tables.leaderboard_table(standings, board), shades, may_fold=False)
    if standings.has_episodes:
        yield NamedFigure(f"{name} win rates", partial(result_figures.win_rates, board, shades))
    yield html.warnings(standings.warnings())
    if standings.has_episodes:
        yield _titled(win_tables.pairs_table(standings, standings.head_to_head()), shades)
        yield _titled(win_tables.endings_table(standings))
        # There is no survival curve, since a win ends the episode, which it would show as everyone's death.
        yield from _causes_of_death(standings, name)


def seed_groups_section(comparison: Comparison, shades: Shades) -> Iterator[Part]:
    """Yield the section that compares settings over their training seeds. It must have at least one group."""
    groups = comparison.groups
    repeats = comparison.results.repeats
    name = f"groups {comparison.mode}"
    subject = subject_of(comparison.results)
    scores = comparison.table()
    pairs = comparison.pairs()
    yield Opening(f"Groups of seeds: {subject.title}", subject.mode, findings.about_groups(comparison, pairs))
    yield html.note(f"{subject.setting} {_describe_programs(repeats)}".strip())

    yield _titled(study_tables.groups_table(comparison, scores), shades, may_fold=False)
    yield NamedFigure(f"{name} scores", partial(study_figures.aggregates, groups, scores, shades))
    yield html.warnings(comparison.warnings() + comparison.notes_on_pairs())
    yield _titled(study_tables.pairs_table(comparison, pairs), shades)

    if any(group.can_rank_tasks for group in groups):
        yield html.tag("h3", "Performance profiles")
        yield NamedFigure(
            f"{name} profiles",
            partial(study_figures.performance_profiles, groups, shades),
            "For each level of progress, the share of all pairs of a run and a task that are above it. Higher is "
            "better. A band is the 95% interval over training seeds.",
        )

    yield from _score_curves(comparison, name, shades)
    if not comparison.results.is_contest:
        progress = {group.name: group.progress.mean(axis=0) for group in groups}
        yield _lost_points(comparison.standings, progress, repeats)


def learning_curves_section(lines: dict[str, list[RunCurves]], shades: Shades) -> Iterator[Part]:
    """Yield the learning curves of some runs, and a table that says which line each run is part of."""
    yield html.tag("h2", "Learning curves")
    yield NamedFigure(
        "learning curves",
        partial(learning_curves, lines, shades),
        "Runs that differ only in their seed share a line: their mean, with their range shaded. "
        "Where one of them has ended, the others go on as thin lines.",
    )
    yield html.folded("The runs of each line", html.table(study_tables.runs_table(lines)))


def histories_section(runs: Sequence[RunCurves]) -> Iterator[Part]:
    """Yield a table of what each stretch of each run was trained with. It is folded away if no run ever changed."""
    histories = study_tables.histories_table(runs)
    has_changes = len(histories.rows) > len(runs)
    yield html.tag("h2", histories.title)
    yield html.table(histories) if has_changes else html.folded("No run has recorded a change", html.table(histories))
    edits = [edit for run in runs for edit in run.history.harmless_edits]
    yield html.warnings([f"Runs count as alike although {describe_edit(edit)}" for edit in edits])


def _opening(standings: Standings | WinStandings, folder: str, finding: str) -> Iterator[Part]:
    subject = subject_of(standings.group)
    yield Opening(f"{folder}: {subject.title}" if folder else subject.title, subject.mode, finding)
    yield html.note(f"{subject.setting} {_describe_programs(standings.repeats)}".strip())


def _describe_programs(repeats: Sequence[EvaluationRepeat]) -> str:
    """Return a sentence that names the engine and the release that played, or nothing if they are not recorded."""
    engines, releases = (
        " and ".join(dict.fromkeys(str(repeat.facts[fact]) for repeat in repeats if fact in repeat.facts))
        for fact in ("engine", "nmmo_lab")
    )
    return f"It was played on the {engines} engine, by nmmo-lab {releases}." if engines and releases else ""


def _titled(table: Table, shades: Shades | None = None, may_fold: bool = True) -> str:
    """Return a table under its title, folded away if it is long, or nothing if it has no rows."""
    if not table.rows:
        return ""
    if may_fold and len(table.rows) > _MAX_UNFOLDED_ROWS:
        return html.folded(f"{table.title} ({len(table.rows)} rows)", html.table(table, shades))
    return html.tag("h3", table.title) + html.table(table, shades)


def _causes_of_death(standings: Standings | WinStandings, name: str) -> Iterator[Part]:
    yield html.tag("h3", "Causes of death")
    if standings.has_episodes:
        yield NamedFigure(f"{name} causes of death", partial(result_figures.causes_of_death, standings))
    else:
        yield html.note("These need the Parquet file that `nmmo-lab evaluate` writes beside each result file.")


def _score_curves(comparison: Comparison, name: str, shades: Shades) -> Iterator[Part]:
    is_contest = comparison.results.is_contest
    measure = "win rate" if is_contest else "score"
    yield html.tag("h3", f"{measure.capitalize()} against steps and time")
    has_curves = any(len(run.steps) > 1 for group in comparison.groups for run in group.runs)
    if not has_curves:
        yield html.note("These need several policy files of each run: evaluate with --checkpoints 5.")
        return

    by_steps, by_time = (
        partial(study_figures.score_curves, comparison.groups, shades, by_time, is_contest) for by_time in (False, True)
    )
    yield NamedFigure(
        f"{name} {measure} by steps",
        by_steps,
        "A thin line is one run. A large dot is a group's mean where all of its runs were scored, and the bar through "
        "it is the 95% interval over training seeds. Nothing was measured between the dots.",
    )
    caution = "The same, with each dot at its runs' mean time. Times compare only on equal shares of a machine."
    yield NamedFigure(f"{name} {measure} by time", by_time, caution)


def _lost_points(standings: Standings, progress: Mapping[str, np.ndarray], repeats: list[EvaluationRepeat]) -> str:
    return _titled(lost_points_table(standings.tasks, standings.weights, progress, repeats))
