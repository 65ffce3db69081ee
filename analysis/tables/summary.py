"""Summarizing a folder of results: tables on disk, and a leaderboard in the terminal."""

import logging
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from analysis.render.text_tables import TextTable, chance_text, write_text_tables
from analysis.render.tsv import write_tsv
from analysis.results.groups import ResultGroup, group_repeats, unchecked
from analysis.results.repeats import read_repeats
from analysis.statistics.scores import score_tables, table_weights
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from analysis.tables.win_tables import win_pairs_text, wins_note, wins_text

log = logging.getLogger(__name__)


def with_interval(row: dict[str, Any], name: str) -> str:
    if row[name] is None:
        return "-"
    unknown, low, high = (row.get(f"{name}_{part}") for part in ("unknown", "low", "high"))
    text = f"{row[name]:.2f}" + (f" + {unknown:.1f}?" if unknown else "")
    return text if low is None else f"{text} ({low:.1f} to {high:.1f})"


def leaderboard_text(board: pl.DataFrame) -> TextTable:
    headings = ["policy", "mode", "seeds", "score", "on unseen tasks", "IQM", "rating", "lifespan", "coverage"]
    return headings, [
        [
            *(row["policy_name"], row["mode"], str(row["seeds"])),
            *(with_interval(row, name) for name in ("score", "unseen_score", "iqm")),
            "-" if row["rating"] is None else f"{row['rating']:.1f} ± {row['rating_sigma']:.1f}",
            f"{row['lifespan']:.0f}",
            f"{row['tasks_with_progress']}/{row['tasks_sampled']}/{row['tasks']}",
        ]
        for row in board.iter_rows(named=True)
    ]


def leaderboard_note(board: pl.DataFrame) -> str:
    units = sorted(set(board["interval_over"]) - {"none"})
    sentences = [f"95% intervals over {' or '.join(units)}."] * bool(units)
    sentences += ['"+ 5.6?": up to 5.6 more points are unknown.'] * (not board["complete"].all())
    return " ".join([*sentences, "Coverage: tasks with any progress / sampled / in all."])


def _categories_text(categories: pl.DataFrame) -> TextTable:
    rows: dict[tuple[str, str], list[str]] = defaultdict(list)
    for policy, mode, progress, unknown in categories["policy_name", "mode", "progress", "unknown"].iter_rows():
        rows[policy, mode].append("-" if progress is None else f"{progress:.1f}{'?' * bool(unknown)}")
    headings = ["policy", "mode", *categories["category"].unique(maintain_order=True)]
    return headings, [[*names, *cells] for names, cells in rows.items()]


def pairs_text(pairs: pl.DataFrame) -> TextTable:
    return ["policy", "against", "mode", "rounds", "share won", "confidence that it is better"], [
        [first, second, mode, str(rounds), f"{won:.0%}", chance_text(better)]
        for first, second, mode, rounds, won, better in pairs.iter_rows()
    ]


def show_table(content: TextTable, names: int, caption: str) -> None:
    headings, rows = content
    columns = [Column(Text(name), justify="right" if i >= names else "left") for i, name in enumerate(headings)]
    table = Table(*columns, box=box.SIMPLE_HEAD, caption=Text(caption))
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=400).print(table)  # at full width even in a narrow terminal or a pipe, so that no figure is cut


def _show_group(board: pl.DataFrame, categories: pl.DataFrame, pairs: pl.DataFrame) -> None:
    show_table(leaderboard_text(board), 2, leaderboard_note(board))
    missing = " ?: some tasks not sampled. -: none sampled." * any(categories["unknown"])
    show_table(_categories_text(categories), 2, f"Mean task progress, in percent.{missing}")
    if len(pairs):
        neighbours = pairs.unique("policy_name", keep="first", maintain_order=True)
        missing = " -: too few data." * neighbours["chance_better"].has_nulls()
        show_table(pairs_text(neighbours), 3, f"Each against the next. A round is an episode, or else a seed.{missing}")


def standings_of(group: ResultGroup) -> Standings | WinStandings:
    return WinStandings(group) if group.is_contest else Standings(group)


def _summarize_tasks(groups: list[ResultGroup], folder: Path | None, show: bool) -> tuple[pl.DataFrame, list[str]]:
    shown, warnings = [], []
    for standings in map(Standings, groups):
        shown.append((standings.leaderboard(), standings.by_category(), standings.head_to_head()))
        warnings += standings.warnings()
        if table_weights(standings.group) != standings.group.weights:
            warnings.append(
                f"Upstream's tables weight the {standings.mode} tasks by the words in their names, as upstream does. "
                "The leaderboard gives those weights to the competition's tasks alone."
            )
    several_seeds = len({repeat.seed for group in groups for repeat in group.repeats}) > 1
    names = ("leaderboard", "category_intervals", "head_to_head")
    ours = {name: pl.concat(tables[index] for tables in shown) for index, name in enumerate(names)}
    if folder:
        for name, table in (score_tables(groups) | ours).items():
            path = folder / f"{name}.tsv"
            # An old table by seed is rewritten too, so that it cannot contradict the others.
            if several_seeds or not name.endswith("_seed") or path.exists():
                write_tsv(path, table)
        write_text_tables(folder, "leaderboard", leaderboard_text(ours["leaderboard"]), 2)
    for tables in shown if show else ():
        _show_group(*tables)
    return ours["leaderboard"], warnings


def _summarize_wins(groups: list[ResultGroup], folder: Path | None, show: bool) -> tuple[pl.DataFrame, list[str]]:
    standings = [*map(WinStandings, groups)]
    boards, pairs = [each.leaderboard() for each in standings], [each.head_to_head() for each in standings]
    if folder:
        write_tsv(folder / "win_rates.tsv", pl.concat(boards))
        write_tsv(folder / "win_pairs.tsv", pl.concat(pairs))
        write_text_tables(folder, "win_rates", wins_text(pl.concat(boards)), 2)
    for board, own in zip(boards, pairs, strict=True) if show else ():
        show_table(wins_text(board), 2, wins_note(board))
        if len(neighbours := own.unique("policy_name", keep="first", maintain_order=True)):
            show_table(win_pairs_text(neighbours), 3, "Each against the next.")
    return pl.concat(boards), [warning for each in standings for warning in each.warnings()]


def summarize(folder: Path, prefix: str = "eval_", show: bool = True) -> pl.DataFrame:
    """Writes the tables, prints the main ones if it is to `show` them, and returns the leaderboard."""
    repeats = read_repeats(folder, prefix)
    groups = group_repeats(repeats)
    is_writable = os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222  # root, too, heeds a read-only folder
    parts = [
        summarize_kind(own, folder if is_writable else None, show)
        for summarize_kind, is_contest in ((_summarize_tasks, False), (_summarize_wins, True))
        if (own := [group for group in groups if group.is_contest == is_contest])
    ]
    for warning in [*(warning for _, warnings in parts for warning in warnings), *unchecked(repeats)]:
        log.warning("%s", warning)
    if is_writable:
        log.info("The tables are in %s.", folder / "*.tsv")
    else:
        log.warning("The tables cannot be written to %s. To keep them, copy the results to a folder of yours.", folder)
    return pl.concat([board for board, _ in parts], how="diagonal")
