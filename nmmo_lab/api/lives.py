"""Results as one DataFrame with a row for each life, and the way back from it to the result files.

A score also needs the tasks' weights, and a record of what was played. Those stay in the files, which each row names.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from analysis.results.groups import ResultGroup, group_repeats
from analysis.results.repeats import EvaluationRepeat, read_repeats
from evaluation.formats.episode_files import read_episodes
from evaluation.formats.result_files import episodes_path
from evaluation.request import EvaluationRequest
from nmmo_common.errors import UserError
from nmmo_sim.games import DEFAULT_GAME

_ORDER = ("policy", "episode", "seat")
_SCORED = (*_ORDER, "seed", "task", "progress", "lifespan")
_FIRST = ("policy", "run", "mode", "game", "seed", "episode", "map", "seat", "task", "category", "progress", "lifespan")


def _read(file: Path, run: str | None) -> pl.DataFrame:
    """Every run names its policy files alike, so the name of the `run` goes before each."""
    episodes = read_episodes(episodes_path(file))
    categories = {task: None if episodes.is_contest else category for task, (category, _) in episodes.weights.items()}
    rows = episodes.rows.with_columns(
        policy=pl.lit(f"{run}/" if run else "") + pl.col("policy"),
        run=pl.lit(run, pl.String),
        mode=pl.lit(episodes.facts.get("mode"), pl.String),
        game=pl.lit(episodes.facts.get("game", DEFAULT_GAME)),
        category=pl.col("task").replace_strict(categories, return_dtype=pl.String),
        file=pl.lit(str(file.resolve())),
    )
    return rows.select(*_FIRST, pl.exclude(_FIRST))


def read_lives(requests: Sequence[EvaluationRequest]) -> pl.DataFrame:
    """Of evaluations that have ended."""
    names, parts = Counter(request.folder.resolve().name for request in requests), []
    for request in requests:
        if request.keep_results:  # a run's file may be an earlier one, with more of its policies than were asked for
            name = request.folder.resolve().name
            run = name if names[name] == 1 else str(request.folder)
            asked = pl.col("policy").is_in([f"{run}/{policy}" for policy in request.policies or ()])
            parts += [_read(file, run).filter(asked) for file in request.result_files]
        else:
            parts += [_read(file, None) for file in request.result_files]
    return pl.concat(parts)


def _selected(repeat: EvaluationRepeat, names: Mapping[str, str]) -> EvaluationRepeat:
    """With only some of its policies, under new `names`."""

    def of(table: pl.DataFrame | None) -> pl.DataFrame | None:
        policy = pl.col("policy").cast(pl.String)
        return None if table is None else table.filter(policy.is_in(list(names))).with_columns(policy.replace(names))

    # In PvP the others were the pool, which is part of what was played.
    kept = [name for name in repeat.provenance.policies if name in names or repeat.provenance.mode != "pve"]
    hashes = {names.get(name, name): repeat.provenance.policies[name] for name in kept}
    return replace(
        repeat,
        results={names[name]: own for name, own in repeat.results.items() if name in names},
        provenance=repeat.provenance.model_copy(update={"policies": hashes}),
        rows=of(repeat.rows),
        deaths=of(repeat.deaths),
        outcomes=of(repeat.outcomes),
    )


def _repeat_of(file: Path, lives: pl.DataFrame) -> EvaluationRepeat:
    if not (file.is_file() and episodes_path(file).is_file()):
        raise UserError(f"These lives are from {file}, which is gone or lacks its Parquet file. Evaluate again.")
    run, policies = lives["run"][0], lives["policy"].unique().to_list()
    stored = _read(file, run).filter(pl.col("policy").is_in(policies))
    if not lives.select(_SCORED).sort(_ORDER).equals(stored.select(_SCORED).sort(_ORDER)):
        raise UserError(
            f"These lives are not those in {file}. A score needs each of a policy's lives once, so select only "
            "whole policies or seeds. If a later evaluation replaced that file, give each its own `output`."
        )
    [repeat] = [repeat for repeat in read_repeats(file.parent, file.name) if repeat.path == file]
    return _selected(repeat, {policy.removeprefix(f"{run}/" if run else ""): policy for policy in policies})


def groups_of(lives: pl.DataFrame) -> list[ResultGroup]:
    """The results that `lives` holds, sorted into those that can be ranked together."""
    if missing := [name for name in (*_SCORED, "run", "file") if name not in lives.columns]:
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
