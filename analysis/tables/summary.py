"""Summarizing a folder of results: tables on disk, and a leaderboard in the terminal."""

import logging
import os
import stat
from pathlib import Path
from typing import NamedTuple

import polars as pl

from analysis.render.text_tables import print_table, write_text_tables
from analysis.render.tsv import write_tsv
from analysis.results.groups import ResultGroup, group_repeats, notes_on_provenance
from analysis.results.repeats import DEFAULT_PREFIX, read_repeats
from analysis.statistics.scores import score_tables, table_weights
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from analysis.tables import task_tables, win_tables

log = logging.getLogger(__name__)


class _Summary(NamedTuple):
    leaderboard: pl.DataFrame
    warnings: list[str]


def summarize(folder: Path, prefix: str = DEFAULT_PREFIX, show: bool = True) -> pl.DataFrame:
    """Write the tables of a folder's results into that folder, and return the leaderboard.

    Args:
        folder: Where the result files are. If it is read-only, no tables are written.
        prefix: How the names of the result files begin.
        show: Whether to print the main tables too.
    """
    repeats = read_repeats(folder, prefix)
    groups = group_repeats(repeats)
    task_groups = [group for group in groups if not group.is_contest]
    contest_groups = [group for group in groups if group.is_contest]
    output = folder if is_writable(folder) else None

    summaries = []
    if task_groups:
        summaries.append(_summarize_tasks(task_groups, output, show))
    if contest_groups:
        summaries.append(_summarize_wins(contest_groups, output, show))

    warnings = [warning for summary in summaries for warning in summary.warnings]
    for warning in warnings + notes_on_provenance(repeats):
        log.warning("%s", warning)
    if output:
        log.info("The tables are in %s.", folder / "*.tsv")
    else:
        log.warning("The tables cannot be written to %s. To keep them, copy the results to a folder of yours.", folder)
    # Task scores and win rates have different columns, and a diagonal concatenation keeps both.
    return pl.concat([summary.leaderboard for summary in summaries], how="diagonal")


def standings_of(group: ResultGroup) -> Standings | WinStandings:
    """Rank a group's policies by whichever its game is scored by: wins, or tasks."""
    return WinStandings(group) if group.is_contest else Standings(group)


def is_writable(folder: Path) -> bool:
    """Return whether tables may be written into a folder."""
    # os.access says yes to root, so the mode is checked too: root should also heed a folder that is marked read-only.
    has_write_bit = folder.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    return os.access(folder, os.W_OK) and bool(has_write_bit)


def _summarize_tasks(groups: list[ResultGroup], output: Path | None, show: bool) -> _Summary:
    """Write and print the tables of the groups that are scored by tasks."""
    boards = []
    categories = []
    pairs = []
    warnings = []
    for group in groups:
        standings = Standings(group)
        boards.append(standings.leaderboard())
        categories.append(standings.by_category())
        pairs.append(standings.head_to_head())
        warnings += standings.warnings()
        if table_weights(group) != group.weights:
            warnings.append(
                f"Upstream's tables weight the {group.name} tasks by the words in their names, as upstream does. "
                "The leaderboard gives those weights to the competition's tasks alone."
            )

    leaderboard = pl.concat(boards)
    if output:
        _write_upstream_tables(groups, output)
        write_tsv(output / "leaderboard.tsv", leaderboard)
        write_tsv(output / "category_intervals.tsv", pl.concat(categories))
        write_tsv(output / "head_to_head.tsv", pl.concat(pairs))
        write_text_tables(output, "leaderboard", task_tables.leaderboard_table(leaderboard))
    if show:
        for tables in zip(boards, categories, pairs, strict=True):
            _print_task_tables(*tables)
    return _Summary(leaderboard, warnings)


def _write_upstream_tables(groups: list[ResultGroup], output: Path) -> None:
    seeds = {repeat.seed for group in groups for repeat in group.repeats}
    for name, table in score_tables(groups).items():
        path = output / f"{name}.tsv"
        # One seed needs no tables by seed. But an old one is rewritten, so that it cannot contradict the others.
        is_needless = name.endswith("_seed") and len(seeds) == 1
        if not is_needless or path.exists():
            write_tsv(path, table)


def _print_task_tables(board: pl.DataFrame, categories: pl.DataFrame, pairs: pl.DataFrame) -> None:
    print_table(task_tables.leaderboard_table(board), task_tables.leaderboard_note(board))

    caption = "Mean task progress, in percent."
    if any(categories["unknown"]):
        caption += " ?: some tasks not sampled. -: none sampled."
    print_table(task_tables.categories_table(categories), caption)

    neighbours = _each_against_the_next(pairs)
    if len(neighbours):
        caption = "Each against the next. A round is an episode, or else a seed."
        if neighbours["chance_better"].has_nulls():
            caption += " -: too few data."
        print_table(task_tables.pairs_table(neighbours), caption)


def _summarize_wins(groups: list[ResultGroup], output: Path | None, show: bool) -> _Summary:
    """Write and print the tables of the groups whose games are played to win."""
    boards = []
    pairs = []
    warnings = []
    for group in groups:
        standings = WinStandings(group)
        boards.append(standings.leaderboard())
        pairs.append(standings.head_to_head())
        warnings += standings.warnings()

    leaderboard = pl.concat(boards)
    if output:
        write_tsv(output / "win_rates.tsv", leaderboard)
        write_tsv(output / "win_pairs.tsv", pl.concat(pairs))
        write_text_tables(output, "win_rates", win_tables.leaderboard_table(leaderboard))
    if show:
        for tables in zip(boards, pairs, strict=True):
            _print_win_tables(*tables)
    return _Summary(leaderboard, warnings)


def _print_win_tables(board: pl.DataFrame, pairs: pl.DataFrame) -> None:
    print_table(win_tables.leaderboard_table(board), win_tables.leaderboard_note(board))
    neighbours = _each_against_the_next(pairs)
    if len(neighbours):
        print_table(win_tables.pairs_table(neighbours), "Each against the next.")


def _each_against_the_next(pairs: pl.DataFrame) -> pl.DataFrame:
    """Keep each policy's first pair, which is the one with the policy just below it on the leaderboard."""
    return pairs.unique("policy_name", keep="first", maintain_order=True)
