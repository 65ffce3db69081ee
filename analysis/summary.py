"""Summarizing a folder of results: tables on disk, and a leaderboard in the terminal."""

import logging
from pathlib import Path

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from analysis.scores import CATEGORIES, find_result_files, score_tables
from nmmo_sim.files import write_text

log = logging.getLogger(__name__)


def _leaderboard(tables: dict[str, pl.DataFrame]) -> Table:
    keys = ["policy_name", "mode"]
    repeats = tables["score_by_seed"].group_by(keys).agg(pl.col("length").mean(), seeds=pl.len())
    progress = {(p, m, c): value for m, c, p, value in tables["score_category_summary"].iter_rows()}
    figures = [Column(name, justify="right") for name in ("seeds", "score", "lifespan", *CATEGORIES)]
    board = Table("policy", "mode", *figures, box=box.SIMPLE_HEAD, caption="Categories: mean task progress, in percent")
    for row in tables["score_summary"].join(repeats, on=keys, maintain_order="left").iter_rows(named=True):
        by_category = [progress.get((row["policy_name"], row["mode"], category)) for category in CATEGORIES]
        board.add_row(
            Text(row["policy_name"]),
            Text(row["mode"]),
            str(row["seeds"]),
            f"{row['weighted_score']:.2f}",
            f"{row['length']:.0f}",
            *("-" if value is None else f"{100 * value:.1f}" for value in by_category),
        )
    return board


def _warn_of_missing_tasks(by_task_seed: pl.DataFrame) -> None:
    drawn = by_task_seed.group_by("policy_name", "mode", "seed").agg(pl.col("weight").sum())
    for policy in drawn.filter(pl.col("weight") < 100 - 1e-6)["policy_name"].unique().sort():
        log.warning("The score of %s is incomplete: in some repeat it drew no sample of some held-out task.", policy)


def summarize(folder: Path, prefix: str = "eval_") -> None:
    files = find_result_files(folder, prefix)
    tables = score_tables(files)
    several_seeds = len({seed for _, seed in files}) > 1
    for name, table in tables.items():
        path = folder / f"{name}.tsv"
        # An old table by seed is rewritten too, so that it cannot contradict the others.
        if several_seeds or not name.endswith("_seed") or path.exists():
            write_text(path, table.write_csv(separator="\t", float_precision=6))
    # At full width even in a narrow terminal or a pipe, so that no figure is cut.
    Console(width=200).print(_leaderboard(tables))
    _warn_of_missing_tasks(tables["score_by_task_seed"])
    log.info("The tables are in %s.", folder / "score_*.tsv")
