"""The tables of results that are scored by tasks. Each is made from a DataFrame that `Standings` returns."""

import polars as pl

from analysis.statistics.standings import Standings
from analysis.tables import cells
from analysis.tables.cells import cells_of
from analysis.tables.table import MISSING, Cell, Column, Table, text_column
from analysis.wording.phrases import MIN_CONFIDENCE_SHOWN
from analysis.wording.subjects import subject_of

WRONG_TASKS_MEANING = (
    "The score when each agent is shown another task's vector. A policy that scores as much makes no use of its task."
)


def leaderboard_table(standings: Standings, board: pl.DataFrame) -> Table:
    coverage = board["tasks_with_progress", "tasks_sampled", "tasks"].iter_rows()
    columns = [
        text_column("policy", board["policy_name"]),
        Column("score", cells_of(board, "score", cells.points), "The weighted sum of the tasks' mean progress."),
        *_ranking_column(standings, board),
        *seats_column(standings.group.seats, board),
        Column(
            "on unseen tasks",
            cells_of(board, "unseen_score", cells.points),
            "The score on the tasks that are not in the built-in training set, scaled to 100.",
        ),
        Column(
            "IQM",
            cells_of(board, "iqm", cells.points),
            "The interquartile mean, which is the mean progress in percent on the middle half of the tasks.",
        ),
        Column("rating", cells_of(board, "rating", cells.rating), cells.RATING_MEANING),
        Column("seeds", cells_of(board, "seeds", "d"), phrase="{} evaluation seeds"),
        Column("lifespan", cells_of(board, "lifespan", ".0f"), "Mean ticks lived."),
        Column(
            "coverage",
            [Cell("/".join(map(str, counts))) for counts in coverage],
            "Tasks with any progress / drawn / in all.",
        ),
    ]
    return Table("Scores", columns, subject_of(standings.group), _notes_on_scores(board))


def seats_column(seats: dict[str, int], board: pl.DataFrame) -> list[Column]:
    """Return a column of the seats that each policy held, or no column unless they were chosen."""
    if not seats:
        return []
    held = [Cell(str(seats[policy])) if policy in seats else MISSING for policy in board["policy_name"]]
    return [Column("seats", held, "The agents that it played in each episode. Its figures hold for that share alone.")]


def _ranking_column(standings: Standings, board: pl.DataFrame) -> list[Column]:
    """Return a column of what the rows are ranked by, or no column if that is the score itself."""
    if board["complete"].all():
        return []
    scaled = [standings.score_on_drawn_tasks(policy) for policy in board["policy_name"]]
    meaning = "The score if it did as well on the tasks that it never drew. The rows are in this order."
    return [Column("on drawn tasks", [MISSING if score is None else Cell(f"{score:.2f}") for score in scaled], meaning)]


def _notes_on_scores(*boards: pl.DataFrame) -> list[str]:
    notes = []
    units = sorted({unit for board in boards for unit in board["interval_over"]} - {"none"})
    if units:
        notes.append(f"In brackets are 95% intervals over {' or '.join(units)}.")
    if not all(board["complete"].all() for board in boards):
        notes.append(cells.UNKNOWN_POINTS_NOTE)
    return notes


def categories_table(standings: Standings, categories: pl.DataFrame) -> Table:
    """Return a table with a row for each policy and a column for each category."""
    columns = [text_column("policy", standings.policies)]
    for rows in categories.partition_by("category"):
        # A category that was never drawn keeps its column, which an empty one would lose.
        progress = [
            Cell("?") if cell == MISSING else cell for cell in cells_of(rows, "progress", cells.category_progress)
        ]
        columns.append(Column(rows["category"][0], progress))

    notes = ["Figures are mean task progress, in percent."]
    if categories["progress_low"].is_not_null().any():
        notes.append("In brackets are 95% intervals.")
    if any(categories["unknown"]):
        notes.append(
            "A question mark says that some tasks were never drawn. The mean leaves them out, and the interval allows "
            "for them."
        )
    return Table("Categories", columns, subject_of(standings.group), notes)


def pairs_table(standings: Standings, pairs: pl.DataFrame) -> Table:
    rounds = "episodes" if standings.has_episodes else "seeds"
    columns = [
        text_column("policy", pairs["policy_name"]),
        text_column("against", pairs["opponent"]),
        confidence_column(pairs, "its true score is the higher"),
        Column(
            "ahead in",
            cells_of(pairs, "win_rate", ".0%"),
            "The share of their episodes or seeds in which it scored more. A tie counts half.",
        ),
        Column(rounds, cells_of(pairs, "rounds", "d"), phrase=f"{{}} {rounds}"),
    ]
    if standings.is_pve:
        note = "In PvE the policies never meet. Each played alone, from the same starts."
        return Table("Pairs of policies", columns, subject_of(standings.group), [note])
    return Table("Head to head", columns, subject_of(standings.group))


def confidence_column(pairs: pl.DataFrame, claim: str) -> Column:
    meaning = (
        f"That {claim}. One pair of equal policies in 100 reaches 99%. "
        f"Under {MIN_CONFIDENCE_SHOWN:.0%}, the pair is too close to call."
    )
    # This is the table's result, so it stays even if no pair has one.
    sureness = cells_of(pairs, "chance_better", cells.confidence)
    return Column("confidence", [Cell("too few data") if cell == MISSING else cell for cell in sureness], meaning)


def wrong_tasks_table(standings: Standings, board: pl.DataFrame, control_board: pl.DataFrame) -> Table:
    """Return each policy's score beside its score in the control, where it was shown wrong tasks."""
    scores, control_scores = (
        dict(zip(rows["policy_name"], cells_of(rows, "score", cells.points), strict=True))
        for rows in (board, control_board)
    )
    policies = list(scores | control_scores)
    columns = [
        text_column("policy", policies),
        Column("score", [scores.get(policy, MISSING) for policy in policies]),
        Column("with wrong tasks", [control_scores.get(policy, MISSING) for policy in policies], WRONG_TASKS_MEANING),
    ]
    return Table("With wrong tasks", columns, subject_of(standings.group), _notes_on_scores(board, control_board))
