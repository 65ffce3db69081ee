"""The tables of games that are played to win, as text."""

from typing import Any

import polars as pl

from analysis.render.text_tables import TextTable, chance_text

WIN_TERMS = {
    "win rate": "The share of all episodes that it won, with a 95% interval over episodes. Where several teams win "
    "together, they share one win.",
    "by chance": "Its win rate if all teams were equally good: its share of the teams, in the episodes with a winner.",
    "undecided": "Episodes that ended with no winner. They count as not won.",
    "Elo": "Meta MMO's rating, from 1000. In each episode, policies are ranked by their agents' mean progress, with 16 "
    "added for each winner. It follows the last episodes most.",
    "rating": "A skill rating (Plackett-Luce) from the same ranks, ± its standard deviation. It starts at 25, and "
    "compares only within this table.",
    "lifespan, length": "Mean ticks that an agent lived, and that an episode lasted. A win ends every life.",
    "level": "The mean level of difficulty.",
}


def percent_with_interval(row: dict[str, Any], name: str) -> str:
    value, low, high = (row[f"{name}{part}"] for part in ("", "_low", "_high"))
    return f"{value:.1%}" + ("" if low is None else f" ({100 * low:.1f} to {100 * high:.1f})")


def wins_text(board: pl.DataFrame) -> TextTable:
    """Without the columns that no row has a figure for."""
    columns = {
        "episodes": ("episodes", "{episodes}"),
        "undecided": ("undecided", "{undecided}"),
        "win_rate": ("win rate", ""),
        "chance": ("by chance", "{chance:.1%}"),
        "elo": ("Elo", "{elo:.1f}"),
        "rating": ("rating", "{rating:.1f} ± {rating_sigma:.1f}"),
        "lifespan": ("lifespan", "{lifespan:.0f}"),
        "episode_length": ("length", "{episode_length:.0f}"),
        "level": ("level", "{level:.4g}"),
    }
    shown = [name for name in columns if board[name].is_not_null().any()]

    def cell(row: dict[str, Any], name: str) -> str:
        if row[name] is None:
            return "-"
        return percent_with_interval(row, name) if name == "win_rate" else columns[name][1].format(**row)

    rows = [[row["policy_name"], row["mode"], *(cell(row, name) for name in shown)] for row in board.to_dicts()]
    return ["policy", "mode", *(columns[name][0] for name in shown)], rows


def wins_note(board: pl.DataFrame) -> str:
    sentences = [f"Each policy played against {name}." for name in board["opponent"].drop_nulls().unique()]
    if board["win_rate"].is_not_null().any():
        sentences.append("95% intervals over episodes. An undecided episode counts as not won.")
    if board["elo"].is_not_null().any():
        sentences.append("Elo is Meta MMO's, and depends on the order of the episodes.")
    return " ".join(sentences)


def win_pairs_text(pairs: pl.DataFrame) -> TextTable:
    return ["policy", "against", "mode", "episodes", "wins", "confidence that it is better"], [
        [first, second, mode, str(episodes), f"{round(ours, 1):g} to {round(theirs, 1):g}", chance_text(better)]
        for first, second, mode, episodes, ours, theirs, better in pairs.iter_rows()
    ]
