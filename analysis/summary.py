"""Summarizing a folder of results: tables on disk, and a leaderboard in the terminal."""

import logging
from pathlib import Path
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from analysis.repeats import by_mode, read_repeats
from analysis.scores import score_tables
from analysis.standings import Standings
from nmmo_common.files import write_text

log = logging.getLogger(__name__)

TextTable = tuple[list[str], list[list[str]]]  # the headings, and the rows


def _with_interval(row: dict[str, Any], name: str) -> str:
    if row[name] is None:
        return "-"
    return f"{row[name]:.2f}" + (
        "" if row[f"{name}_low"] is None else f" ({row[f'{name}_low']:.1f} to {row[f'{name}_high']:.1f})"
    )


def leaderboard_text(board: pl.DataFrame) -> TextTable:
    headings = ["policy", "mode", "seeds", "score", "on unseen tasks", "IQM", "rating", "lifespan", "coverage"]
    return headings, [
        [
            *(row["policy_name"], row["mode"], str(row["seeds"])),
            _with_interval(row, "score") + "*" * (not row["complete"]),
            *(_with_interval(row, name) for name in ("unseen_score", "iqm")),
            "-" if row["rating"] is None else f"{row['rating']:.1f} ± {row['rating_sigma']:.1f}",
            f"{row['lifespan']:.0f}",
            f"{row['tasks_with_progress']}/{row['tasks_sampled']}/{row['tasks']}",
        ]
        for row in board.iter_rows(named=True)
    ]


def leaderboard_note(board: pl.DataFrame) -> str:
    units = sorted(set(board["interval_over"]) - {"none"})
    intervals = f"95% intervals over {' or '.join(units)}." if units else "Intervals need several episodes or seeds."
    incomplete = " * Incomplete." * (not board["complete"].all())
    return f"{intervals} Coverage: tasks with any progress / sampled / in all.{incomplete}"


def _categories_text(categories: pl.DataFrame) -> TextTable:
    wide = categories.with_columns(pl.format(" {}", "category").alias("category")).pivot(
        "category", index=["policy_name", "mode"], values="progress"
    )
    rows = [
        [policy, mode, *("-" if v is None else f"{v:.1f}" for v in values)]
        for policy, mode, *values in wide.iter_rows()
    ]
    return ["policy", "mode", *(name.strip() for name in wide.columns[2:])], rows


def pairs_text(pairs: pl.DataFrame) -> TextTable:
    return ["policy", "against", "mode", "rounds", "share won", "chance of the higher true score"], [
        [
            first,
            second,
            mode,
            str(rounds),
            f"{won:.0%}",
            "-" if better is None else f"{min(max(better, 0.001), 0.999):.1%}",
        ]
        for first, second, mode, rounds, won, better in pairs.iter_rows()
    ]


def _show(content: TextTable, names: int, caption: str) -> None:
    headings, rows = content
    columns = [Column(Text(name), justify="right" if i >= names else "left") for i, name in enumerate(headings)]
    table = Table(*columns, box=box.SIMPLE_HEAD, caption=Text(caption))
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=400).print(table)  # at full width even in a narrow terminal or a pipe, so that no figure is cut


def summarize(folder: Path, prefix: str = "eval_") -> None:
    repeats = read_repeats(folder, prefix)
    modes = [Standings(own) for own in by_mode(repeats).values()]
    board, categories, pairs = (
        pl.concat(map(table, modes)) for table in (Standings.leaderboard, Standings.by_category, Standings.head_to_head)
    )
    several_seeds = len({repeat.seed for repeat in repeats}) > 1
    ours = {"leaderboard": board, "category_intervals": categories, "head_to_head": pairs}
    for name, table in (score_tables(repeats) | ours).items():
        path = folder / f"{name}.tsv"
        # An old table by seed is rewritten too, so that it cannot contradict the others.
        if several_seeds or not name.endswith("_seed") or path.exists():
            write_text(path, table.write_csv(separator="\t", float_precision=6))

    _show(leaderboard_text(board), 2, leaderboard_note(board))
    _show(_categories_text(categories), 2, "Mean task progress, in percent")
    if len(pairs):
        neighbours = pairs.group_by("mode", "policy_name", maintain_order=True).first().select(pairs.columns)
        _show(pairs_text(neighbours), 3, "Each against the next. A round is an episode, or else a seed.")
    for warning in (warning for standings in modes for warning in standings.warnings()):
        log.warning("%s", warning)
    log.info("The tables are in %s.", folder / "*.tsv")
