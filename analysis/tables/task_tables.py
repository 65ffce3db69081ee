"""The tables of results that are scored by tasks, as text. Each is made from a DataFrame that `Standings` returns."""

from collections import defaultdict

import polars as pl

from analysis.render.text_tables import TextTable
from analysis.tables.cells import MISSING, confidence_cell, points_cell, rating_cell


def leaderboard_table(board: pl.DataFrame) -> TextTable:
    headings = ["policy", "mode", "seeds", "score", "on unseen tasks", "IQM", "rating", "lifespan", "coverage"]
    rows = [
        [
            row["policy_name"],
            row["mode"],
            str(row["seeds"]),
            points_cell(row, "score"),
            points_cell(row, "unseen_score"),
            points_cell(row, "iqm"),
            rating_cell(row),
            f"{row['lifespan']:.0f}",
            f"{row['tasks_with_progress']}/{row['tasks_sampled']}/{row['tasks']}",
        ]
        for row in board.to_dicts()
    ]
    return TextTable(headings, rows, num_name_columns=2)


def leaderboard_note(board: pl.DataFrame) -> str:
    """Return the caption that explains the notation of a leaderboard's cells."""
    sentences = []
    units = sorted(set(board["interval_over"]) - {"none"})
    if units:
        sentences.append(f"95% intervals over {' or '.join(units)}.")
    if not board["complete"].all():
        sentences.append('"+ 5.6?": up to 5.6 more points are unknown.')
    sentences.append("Coverage: tasks with any progress / sampled / in all.")
    return " ".join(sentences)


def categories_table(categories: pl.DataFrame) -> TextTable:
    """Return a table with a row for each policy and a column for each category."""
    cells_by_policy: dict[tuple[str, str], list[str]] = defaultdict(list)
    for policy, mode, progress, unknown in categories["policy_name", "mode", "progress", "unknown"].iter_rows():
        if progress is None:
            cell = MISSING
        elif unknown:
            cell = f"{progress:.1f}?"
        else:
            cell = f"{progress:.1f}"
        cells_by_policy[policy, mode].append(cell)

    headings = ["policy", "mode", *categories["category"].unique(maintain_order=True)]
    rows = [[policy, mode, *cells] for (policy, mode), cells in cells_by_policy.items()]
    return TextTable(headings, rows, num_name_columns=2)


def pairs_table(pairs: pl.DataFrame) -> TextTable:
    headings = ["policy", "against", "mode", "rounds", "share won", "confidence that it is better"]
    rows = [
        [policy, opponent, mode, str(rounds), f"{win_rate:.0%}", confidence_cell(confidence)]
        for policy, opponent, mode, rounds, win_rate, confidence in pairs.iter_rows()
    ]
    return TextTable(headings, rows, num_name_columns=3)


def wrong_tasks_table(board: pl.DataFrame, control_board: pl.DataFrame) -> TextTable:
    """Return each policy's score beside its score in the control, where it was shown wrong tasks."""
    scores = {row["policy_name"]: points_cell(row, "score") for row in board.to_dicts()}
    control_scores = {row["policy_name"]: points_cell(row, "score") for row in control_board.to_dicts()}
    policies = dict.fromkeys([*scores, *control_scores])
    rows = [[policy, scores.get(policy, MISSING), control_scores.get(policy, MISSING)] for policy in policies]
    return TextTable(["policy", "score", "with wrong tasks"], rows)
