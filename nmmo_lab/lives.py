"""Results as one DataFrame with a row for each life, and the way back from it to the result files.

A score also needs the tasks' weights, and a record of what was played. Those stay in the files, which each row names.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from analysis.groups import Group, group_repeats
from analysis.repeats import Repeat, read_repeats
from evaluation.episode_files import read_episodes
from evaluation.results import episodes_path
from nmmo_common.errors import UserError

_ORDER = ("policy", "episode", "seat")
_SCORED = (*_ORDER, "seed", "task", "progress", "lifespan")
_FIRST = ("policy", "mode", "seed", "episode", "map", "seat", "task", "category", "progress", "lifespan")


def _read(file: Path) -> pl.DataFrame:
    episodes = read_episodes(episodes_path(file))
    categories = {task: category for task, (category, _) in episodes.weights.items()}
    rows = episodes.rows.with_columns(
        mode=pl.lit(episodes.facts["mode"]),
        category=pl.col("task").replace_strict(categories, return_dtype=pl.String),
        file=pl.lit(str(file.resolve())),
    )
    return rows.select(*_FIRST, pl.exclude(_FIRST))


def read_lives(files: Iterable[Path]) -> pl.DataFrame:
    """`files` are the JSON files, each with its Parquet file beside it."""
    return pl.concat(map(_read, files))


def _repeat_of(file: Path, lives: pl.DataFrame) -> Repeat:
    if not (file.is_file() and episodes_path(file).is_file()):
        raise UserError(f"These lives are from {file}, which is gone or lacks its Parquet file. Evaluate again.")
    is_kept = pl.col("policy").is_in(policies := lives["policy"].unique().to_list())
    stored = read_episodes(episodes_path(file)).rows.filter(is_kept)
    if not lives.select(_SCORED).sort(_ORDER).equals(stored.select(_SCORED).sort(_ORDER)):
        raise UserError(
            f"These lives are not those in {file}. A score needs each of a policy's lives once, so select only "
            "whole policies or seeds. If a later evaluation replaced that file, give each its own `output`."
        )
    [repeat] = [repeat for repeat in read_repeats(file.parent, file.name) if repeat.path == file]
    rows = None if repeat.rows is None else repeat.rows.filter(pl.col("policy").cast(pl.String).is_in(policies))
    return replace(repeat, rows=rows, results={name: own for name, own in repeat.results.items() if name in policies})


def groups_of(lives: pl.DataFrame) -> list[Group]:
    """The results that `lives` holds, sorted into those that can be ranked together."""
    if missing := [name for name in (*_SCORED, "file") if name not in lives.columns]:
        raise UserError(f"The lives lack the columns {', '.join(missing)}. Give what nmmo_lab.evaluate returned.")
    if lives.is_empty():
        raise UserError("The DataFrame holds no lives. Check the filter that made it.")
    repeats = [_repeat_of(Path(file), own) for (file,), own in lives.group_by("file", maintain_order=True)]
    groups = group_repeats(sorted(repeats, key=lambda repeat: (repeat.mode, repeat.seed)))
    for group in groups:
        played = Counter((policy, repeat.seed) for repeat in group.repeats for policy in repeat.results)
        if twice := next((pair for pair, count in played.items() if count > 1), None):
            raise UserError(
                f"Two evaluations hold {twice[0]} with seed {twice[1]}, so its episodes would count twice. "
                "Leave it out of one, or evaluate with another seed."
            )
    return groups
