"""The sections of the HTML report. Each function yields its parts in order: pieces of HTML, and figures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from analysis.figures import result_figures, study_figures
from analysis.figures.learning_curves import group_into_lines, learning_curves
from analysis.render import html_markup as html
from analysis.render import report_terms as terms
from analysis.render.text_tables import TextTable
from analysis.results.comparisons import Comparison
from analysis.results.repeats import EvaluationRepeat
from analysis.results.runs import RunCurves
from analysis.results.seed_groups import SeedGroup
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from analysis.tables import study_tables, task_tables, win_tables
from analysis.tables.lost_points import MAX_ROWS, lost_points_table
from reinforcement_learning.history.wording import describe_edit, describe_stretches, version_of

_BANDS_NOTE = "A band is the 95% interval over training seeds at each point."


class NamedFigure(NamedTuple):
    """A figure, with the name that is its alternative text in the page and its file name on disk."""

    name: str
    figure: Figure


Part = str | NamedFigure  # A string is HTML.


def task_scores_section(standings: Standings, title: str, control: Standings | None) -> Iterator[Part]:
    """Yield the section on a group of results that are scored by tasks. `control` has them with wrong tasks."""
    yield from _heading(title, standings.repeats, standings.warnings())

    board = standings.leaderboard()
    board_table = html.table(task_tables.leaderboard_table(board))
    yield html.tag("h3", "Leaderboard") + board_table + html.note(task_tables.leaderboard_note(board))
    yield html.definitions(terms.LEADERBOARD_TERMS)
    yield NamedFigure(f"{title} leaderboard", result_figures.leaderboard(board))

    if control:
        control_table = html.table(task_tables.wrong_tasks_table(board, control.leaderboard()))
        yield html.tag("h3", "With wrong tasks") + control_table
        yield html.definitions({"with wrong tasks": terms.WRONG_TASKS})

    pairs = standings.head_to_head()
    if len(pairs):
        yield _head_to_head(task_tables.pairs_table(pairs), terms.PAIR_TERMS)

    yield html.tag("h3", "Categories")
    yield html.note("Lines are 95% intervals. Hatching is what tasks that were never drawn could add.")
    yield NamedFigure(f"{title} categories", result_figures.categories(standings.by_category(), standings.policies))

    yield html.tag("h3", "Survival")
    yield NamedFigure(f"{title} survival", result_figures.survival(standings))
    yield from _causes_of_death(standings, title)

    yield html.tag("h3", "Tasks")
    yield html.note('Mean progress in percent. A grey cell with "-" was never drawn: it is unknown, not 0.')
    yield NamedFigure(f"{title} tasks", result_figures.heat_map(standings))

    progress = {policy: standings.samples[policy].means_or_nan for policy in standings.policies}
    yield from _lost_points(standings, progress, standings.repeats)


def win_rates_section(standings: WinStandings, title: str) -> Iterator[Part]:
    """Yield the section on a group of results from a game that is played to win."""
    yield from _heading(title, standings.repeats, standings.warnings())

    board = standings.leaderboard()
    table = win_tables.leaderboard_table(board)
    yield html.tag("h3", "Leaderboard") + html.table(table) + html.note(win_tables.leaderboard_note(board))
    # Only the columns that are shown are explained. A term for two columns, such as "lifespan, length", has a comma.
    shown = {term: meaning for term, meaning in terms.WIN_TERMS.items() if term.split(",")[0] in table.headings}
    yield html.definitions(shown)
    if not standings.has_episodes:
        return

    yield NamedFigure(f"{title} win rates", result_figures.win_rates(board))
    pairs = standings.head_to_head()
    if len(pairs):
        yield _head_to_head(win_tables.pairs_table(pairs), terms.WIN_PAIR_TERMS)
    # There is no survival curve, since a win ends the episode, which it would show as everyone's death.
    yield from _causes_of_death(standings, title)


def seed_groups_section(comparison: Comparison) -> Iterator[Part]:
    """Yield the section that compares settings over their training seeds."""
    repeats = comparison.results.repeats
    yield from _heading(f"Groups of seeds: {comparison.mode}", repeats, comparison.warnings())
    groups = comparison.groups
    if not groups:
        return
    title = f"groups {comparison.mode}"
    is_contest = comparison.results.is_contest

    scores = comparison.table()
    yield html.table(study_tables.groups_table(scores)) + html.note(study_tables.INTERVALS_NOTE)
    if len(groups) > 1:
        yield html.table(study_tables.pairs_table(comparison.pairs()))
        yield from map(html.note, comparison.notes_on_pairs())
    meanings = dict(terms.GROUP_WIN_TERMS if is_contest else terms.GROUP_TERMS)
    if not comparison.control:
        meanings.pop("with wrong tasks", None)
    yield html.definitions(meanings)
    yield html.note("A dot is one run, and a bar is a 95% interval over training seeds.")
    yield NamedFigure(f"{title} scores", study_figures.aggregates(groups, scores))

    if any(group.can_rank_tasks for group in groups):
        yield html.tag("h3", "Performance profiles")
        yield html.note(
            "For each level of progress, the share of all pairs of a run and a task that are above it. "
            f"Higher is better. {_BANDS_NOTE}"
        )
        yield NamedFigure(f"{title} profiles", study_figures.performance_profiles(groups))

    yield from _score_curves(groups, title, measure="win rate" if is_contest else "score")
    if not is_contest:
        progress = {group.name: group.progress.mean(axis=0) for group in groups}
        yield from _lost_points(comparison.standings, progress, repeats)


def learning_curves_section(all_runs: list[RunCurves]) -> Iterator[Part]:
    """Yield the learning curves of some runs, and a table that says which line each run is part of."""
    lines = group_into_lines(all_runs)
    yield html.tag("h2", "Learning curves")
    yield html.note(
        "Runs that differ only in their seed share a line: their mean, with their range shaded. "
        "Where one of them has ended, the others go on as thin lines."
    )
    yield NamedFigure("learning curves", learning_curves(lines))

    rows = []
    for line_name, runs in lines.items():
        rows += [[run.path.name, line_name, f"{run.steps:,}", f"{run.seconds / 60:.1f}"] for run in runs]
    yield html.table(TextTable(["run", "line", "steps", "minutes"], rows))


def histories_section(runs: list[RunCurves]) -> Iterator[Part]:
    """Yield a table of what each stretch of each run was trained with. It is folded away if no run ever changed."""
    rows = []
    for run in runs:
        for stretch, words in describe_stretches(run.history):
            rows.append([run.path.name, words, f"{stretch.agent_step:,}", version_of(stretch)])
    table = html.table(TextTable(["run", "trained with", "from step", "nmmo-lab"], rows, num_name_columns=2))

    yield html.tag("h2", "Histories")
    yield html.note(
        "A row is a stretch of a run's steps. The first says what the run began with, and each later one what changed. "
        "In brackets are hashes of the tasks and of your own code."
    )
    yield table if len(rows) > len(runs) else html.folded("No run has recorded a change", table)
    for edit in dict.fromkeys(edit for run in runs for edit in run.history.harmless_edits):
        yield html.warning(f"Runs count as alike although {describe_edit(edit)}")


def _heading(title: str, repeats: list[EvaluationRepeat], warnings: list[str]) -> Iterator[Part]:
    yield html.tag("h2", title)
    yield html.note(_what_was_played(repeats))
    for sentence in warnings:
        yield html.warning(sentence)


def _what_was_played(repeats: list[EvaluationRepeat]) -> str:
    """Return a sentence that lists the seeds, the tasks, the engine and the game's settings."""
    seeds = dict.fromkeys(str(repeat.seed) for repeat in repeats)
    clauses = [f"Evaluation seeds {', '.join(seeds)}"]

    is_part_of_mix = "played" in repeats[-1].game_settings
    fact_labels = {
        "tasks": "tasks",
        "episodes": "episodes in a seed of the whole mix" if is_part_of_mix else "episodes in a seed",
        "engine": "engine",
        "nmmo_lab": "nmmo-lab",
    }
    for fact, label in fact_labels.items():
        values = dict.fromkeys(str(repeat.facts[fact]) for repeat in repeats if fact in repeat.facts)
        if values:
            clauses.append(f"{label} {', '.join(values)}")

    games = [repeat.game_settings for repeat in repeats if repeat.game_settings]
    if games:
        settings = [f"{name} {value}" for name, value in games[0].items() if value not in (None, {})]
        clauses.append(f"game: {', '.join(settings)}")
    return "; ".join(clauses) + "."


def _head_to_head(table: TextTable, meanings: dict[str, str]) -> str:
    return html.folded("Head to head", html.table(table) + html.definitions(meanings))


def _causes_of_death(standings: Standings | WinStandings, title: str) -> Iterator[Part]:
    yield html.tag("h3", "Causes of death")
    if standings.has_episodes:
        yield NamedFigure(f"{title} causes of death", result_figures.causes_of_death(standings))
    else:
        yield html.note("These need the Parquet file that `nmmo-lab evaluate` writes beside each result file.")


def _score_curves(groups: list[SeedGroup], title: str, measure: str) -> Iterator[Part]:
    yield html.tag("h3", f"{measure.capitalize()} against steps and time")
    has_curves = any(len(run.steps) > 1 for group in groups for run in group.runs)
    if not has_curves:
        yield html.note("These need several policy files of each run: evaluate with --checkpoints 5.")
        return

    yield html.note(
        "A thin line is one run, and a thick one the mean of a group, where all of its runs were scored. "
        f"{_BANDS_NOTE} Times compare only if the runs had the same share of a machine."
    )
    yield NamedFigure(f"{title} {measure} by steps", study_figures.score_curves(groups, by_time=False, measure=measure))
    yield NamedFigure(f"{title} {measure} by time", study_figures.score_curves(groups, by_time=True, measure=measure))


def _lost_points(
    standings: Standings, progress: dict[str, np.ndarray], repeats: list[EvaluationRepeat]
) -> Iterator[Part]:
    yield html.tag("h3", "Points lost on each task") + html.definitions(terms.LOST_POINTS_TERMS)
    if any(repeat.impossible is None for repeat in repeats):
        yield html.note("Some of these results do not record which tasks their maps make impossible.")
    if len(standings.tasks) > MAX_ROWS:
        yield html.note(f"These are the {MAX_ROWS} greatest losses, of {len(standings.tasks)} tasks.")
    yield html.table(lost_points_table(standings.tasks, standings.weights, progress, repeats))
