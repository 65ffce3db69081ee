"""Summarizing a folder of results: tables on disk, and a leaderboard in the terminal."""

import logging
import os
import stat
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from analysis.render.table_files import write_paper_tables, write_tsv
from analysis.render.terminal import print_heading, print_table
from analysis.results.groups import ResultGroup, group_repeats, notes_on_provenance
from analysis.results.repeats import DEFAULT_PREFIX, read_repeats
from analysis.statistics.scores import score_tables, table_weights
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from analysis.tables import task_tables, win_tables
from analysis.tables.table import Table
from analysis.wording import findings
from analysis.wording.subjects import subject_of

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
        log.info("The tables are in %s, and for a paper in *.tex and *.md.", folder / "*.tsv")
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
    all_standings = [Standings(group) for group in groups]
    boards = [standings.leaderboard() for standings in all_standings]
    categories = [standings.by_category() for standings in all_standings]
    pairs = [standings.head_to_head() for standings in all_standings]

    warnings = []
    for standings in all_standings:
        warnings += standings.warnings()
        if table_weights(standings.group) != standings.group.weights:
            warnings.append(
                f"Upstream's tables weight the {standings.mode} tasks by the words in their names, as upstream does. "
                "The leaderboard gives those weights to the competition's tasks alone."
            )

    leaderboard = pl.concat(boards)
    if output:
        _write_upstream_tables(groups, output)
        write_tsv(output / "leaderboard.tsv", leaderboard)
        write_tsv(output / "category_intervals.tsv", pl.concat(categories))
        write_tsv(output / "head_to_head.tsv", pl.concat(pairs))
        write_paper_tables(output / "leaderboard", map(task_tables.leaderboard_table, all_standings, boards))
        write_paper_tables(output / "category_intervals", map(task_tables.categories_table, all_standings, categories))
        write_paper_tables(output / "head_to_head", map(task_tables.pairs_table, all_standings, pairs))
    if show:
        for standings_and_figures in zip(all_standings, boards, categories, pairs, strict=True):
            _print_task_tables(*standings_and_figures)
    return _Summary(leaderboard, warnings)


def _write_upstream_tables(groups: list[ResultGroup], output: Path) -> None:
    seeds = {repeat.seed for group in groups for repeat in group.repeats}
    for name, table in score_tables(groups).items():
        path = output / f"{name}.tsv"
        # One seed needs no tables by seed. But an old one is rewritten, so that it cannot contradict the others.
        is_needless = name.endswith("_seed") and len(seeds) == 1
        if not is_needless or path.exists():
            write_tsv(path, table)


def _print_task_tables(
    standings: Standings, board: pl.DataFrame, categories: pl.DataFrame, pairs: pl.DataFrame
) -> None:
    print_heading(subject_of(standings.group), findings.about_scores(standings, board, pairs))
    print_table(task_tables.leaderboard_table(standings, board))
    print_table(task_tables.categories_table(standings, categories))
    print_table(_of_neighbours(task_tables.pairs_table(standings, _each_against_the_next(pairs))))


def _summarize_wins(groups: list[ResultGroup], output: Path | None, show: bool) -> _Summary:
    """Write and print the tables of the groups whose games are played to win."""
    all_standings = [WinStandings(group) for group in groups]
    boards = [standings.leaderboard() for standings in all_standings]
    pairs = [standings.head_to_head() for standings in all_standings]

    leaderboard = pl.concat(boards)
    if output:
        write_tsv(output / "win_rates.tsv", leaderboard)
        write_tsv(output / "win_pairs.tsv", pl.concat(pairs))
        write_paper_tables(output / "win_rates", map(win_tables.leaderboard_table, all_standings, boards))
        write_paper_tables(output / "win_pairs", map(win_tables.pairs_table, all_standings, pairs))
    if show:
        for standings_and_figures in zip(all_standings, boards, pairs, strict=True):
            _print_win_tables(*standings_and_figures)
    return _Summary(leaderboard, [warning for standings in all_standings for warning in standings.warnings()])


def _print_win_tables(standings: WinStandings, board: pl.DataFrame, pairs: pl.DataFrame) -> None:
    print_heading(subject_of(standings.group), findings.about_wins(standings, board))
    print_table(win_tables.leaderboard_table(standings, board))
    if standings.is_pve:  # Each policy has only one pair, with the opponent.
        print_table(win_tables.pairs_table(standings, pairs))
    else:
        print_table(_of_neighbours(win_tables.pairs_table(standings, _each_against_the_next(pairs))))
    print_table(win_tables.endings_table(standings))


def _of_neighbours(table: Table) -> Table:
    return replace(table, title=f"{table.title}, each against the next")


def _each_against_the_next(pairs: pl.DataFrame) -> pl.DataFrame:
    """Keep each policy's first pair, which is the one with the policy just below it on the leaderboard."""
    return pairs.unique("policy_name", keep="first", maintain_order=True)
