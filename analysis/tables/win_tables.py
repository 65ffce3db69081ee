"""The tables of games that are played to win, as text. Each is made from a DataFrame that `WinStandings` returns."""

import polars as pl

from analysis.render.text_tables import TextTable
from analysis.tables.cells import MISSING, Row, confidence_cell, percent_cell, rating_cell

_HEADINGS = {
    "episodes": "episodes",
    "undecided": "undecided",
    "win_rate": "win rate",
    "chance": "by chance",
    "elo": "Elo",
    "rating": "rating",
    "lifespan": "lifespan",
    "episode_length": "length",
    "level": "level",
}
_NUMBER_FORMATS = {
    "episodes": "d",
    "undecided": "d",
    "chance": ".1%",
    "elo": ".1f",
    "lifespan": ".0f",
    "episode_length": ".0f",
    "level": ".4g",
}


def leaderboard_table(board: pl.DataFrame) -> TextTable:
    """Return the leaderboard, without the columns for which no row has a figure."""
    columns = [column for column in _HEADINGS if board[column].is_not_null().any()]
    headings = ["policy", "mode", *(_HEADINGS[column] for column in columns)]
    rows = []
    for row in board.to_dicts():
        figures = [_cell(row, column) for column in columns]
        rows.append([row["policy_name"], row["mode"], *figures])
    return TextTable(headings, rows, num_name_columns=2)


def _cell(row: Row, column: str) -> str:
    if row[column] is None:
        return MISSING
    if column == "win_rate":
        return percent_cell(row, column)
    if column == "rating":
        return rating_cell(row)
    return format(row[column], _NUMBER_FORMATS[column])


def leaderboard_note(board: pl.DataFrame) -> str:
    """Return the caption that names the opponent, and explains the intervals and Elo where they are shown."""
    sentences = [f"Each policy played against {name}." for name in board["opponent"].drop_nulls().unique()]
    if board["win_rate"].is_not_null().any():
        sentences.append("95% intervals over episodes. An undecided episode counts as not won.")
    if board["elo"].is_not_null().any():
        sentences.append("Elo is Meta MMO's, and depends on the order of the episodes.")
    return " ".join(sentences)


def pairs_table(pairs: pl.DataFrame) -> TextTable:
    headings = ["policy", "against", "mode", "episodes", "wins", "confidence that it is better"]
    rows = []
    for policy, opponent, mode, episodes, wins, opponent_wins, confidence in pairs.iter_rows():
        tally = f"{round(wins, 1):g} to {round(opponent_wins, 1):g}"
        rows.append([policy, opponent, mode, str(episodes), tally, confidence_cell(confidence)])
    return TextTable(headings, rows, num_name_columns=3)
