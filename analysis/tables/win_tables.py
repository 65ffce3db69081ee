"""The tables of games that are played to win. Each is made from a DataFrame that `WinStandings` returns."""

from collections import Counter

import polars as pl

from analysis.statistics.wins import WinStandings
from analysis.tables import cells
from analysis.tables.cells import cells_of
from analysis.tables.table import Cell, Column, Table, text_column
from analysis.tables.task_tables import confidence_column, seats_column
from analysis.wording.subjects import subject_of


def leaderboard_table(standings: WinStandings, board: pl.DataFrame) -> Table:
    columns = [
        text_column("policy", board["policy_name"]),
        Column(
            "win rate",
            cells_of(board, "win_rate", cells.percent),
            "The share of all episodes that it won. Teams that win together share one win.",
        ),
        Column("by chance", cells_of(board, "chance", ".1%"), "Its win rate if all teams were equally good."),
        *seats_column(standings.group.seats, board),
        Column("episodes", cells_of(board, "episodes", "d"), phrase="{} episodes"),
        Column(
            "undecided",
            cells_of(board, "undecided", "d"),
            "Episodes with no winner, which count as not won.",
            phrase="{} undecided episodes",
        ),
        Column(
            "Elo",
            cells_of(board, "elo", ".1f"),
            "The rating of Meta MMO, which starts at 1000 and follows the last episodes most.",
        ),
        Column("rating", cells_of(board, "rating", cells.rating), cells.RATING_MEANING),
        Column("lifespan", cells_of(board, "lifespan", ".0f"), "Mean ticks lived. A win ends every life."),
        Column("length", cells_of(board, "episode_length", ".0f"), "Mean ticks in an episode."),
        Column("level", cells_of(board, "level", ".4g"), "The mean level of difficulty.", phrase="a level of {}"),
    ]
    notes = ["In brackets are 95% intervals over episodes."] if standings.has_episodes else []
    if board["chance"].drop_nulls().round(6).n_unique() > 1:
        notes.append("The rows are in order of the wins for each team that was held.")
    return Table("Win rates", columns, subject_of(standings.group), notes)


def pairs_table(standings: WinStandings, pairs: pl.DataFrame) -> Table:
    wins = pairs["wins", "opponent_wins"].iter_rows()
    columns = [
        text_column("policy", pairs["policy_name"]),
        text_column("against", pairs["opponent"]),
        Column("wins", [Cell(f"{round(ours, 1):g} to {round(theirs, 1):g}") for ours, theirs in wins]),
        confidence_column(pairs, "it truly wins more for each team that it holds"),
        Column("episodes", cells_of(pairs, "episodes", "d"), phrase="{} episodes"),
    ]
    return Table("Head to head", columns, subject_of(standings.group))


def endings_table(standings: WinStandings) -> Table:
    """Return how many episodes ended in each way, with the commonest first."""
    endings: Counter[str] = Counter()
    for repeat in standings.repeats:
        if repeat.words:
            endings.update(repeat.words.endings)
    commonest = endings.most_common()
    columns = [
        text_column("ending", [ending for ending, _ in commonest]),
        Column("episodes", [Cell(f"{count:,}") for _, count in commonest]),
    ]
    notes = ["These are the episodes of all the policies together."] if standings.is_pve else []
    return Table("How the episodes ended", columns, subject_of(standings.group), notes)
