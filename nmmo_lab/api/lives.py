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

_KEY_COLUMNS = ("policy", "episode", "seat")  # These identify a life within one result file.
_SCORED_COLUMNS = (*_KEY_COLUMNS, "seed", "task", "progress", "lifespan")
_LEADING_COLUMNS = (
    "policy",
    "run",
    "mode",
    "game",
    "seed",
    "episode",
    "map",
    "seat",
    "task",
    "category",
    "progress",
    "lifespan",
)


def read_lives(requests: Sequence[EvaluationRequest]) -> pl.DataFrame:
    """Return a row for each life of some evaluations that have ended."""
    uses_of_name = Counter(request.folder.resolve().name for request in requests)
    tables = []
    for request in requests:
        if not request.keep_results:
            tables += [_lives_in(file, run=None) for file in request.result_files]
            continue
        name = request.folder.resolve().name
        run = name if uses_of_name[name] == 1 else str(request.folder)
        # A run's result file may be an earlier one, with more of its policies than were asked for.
        is_asked_for = pl.col("policy").is_in([_policy_prefix(run) + policy for policy in request.policies or ()])
        tables += [_lives_in(file, run).filter(is_asked_for) for file in request.result_files]
    return pl.concat(tables)


def _policy_prefix(run: str | None) -> str:
    """Return what goes before the names of a run's policies, since every run names its policy files alike."""
    return f"{run}/" if run else ""


def _lives_in(file: Path, run: str | None) -> pl.DataFrame:
    """Return the lives of one result file, with columns that say where they came from."""
    episodes = read_episodes(episodes_path(file))
    categories = {task: None if episodes.is_contest else category for task, (category, _) in episodes.weights.items()}
    lives = episodes.rows.with_columns(
        policy=pl.lit(_policy_prefix(run)) + pl.col("policy"),
        run=pl.lit(run, pl.String),
        mode=pl.lit(episodes.facts.get("mode"), pl.String),
        game=pl.lit(episodes.facts.get("game", DEFAULT_GAME)),
        category=pl.col("task").replace_strict(categories, return_dtype=pl.String),
        file=pl.lit(str(file.resolve())),
    )
    return lives.select(*_LEADING_COLUMNS, pl.exclude(_LEADING_COLUMNS))


def groups_of(lives: pl.DataFrame) -> list[ResultGroup]:
    """Return the results that `lives` holds, sorted into groups whose policies can be ranked together."""
    missing = [name for name in (*_SCORED_COLUMNS, "run", "file") if name not in lives.columns]
    if missing:
        raise UserError(f"The lives lack the columns {', '.join(missing)}. Give what nmmo_lab.evaluate returned.")
    if lives.is_empty():
        raise UserError("The DataFrame holds no lives. Check the filter that made it.")

    lives_by_file = lives.group_by("file", maintain_order=True)
    repeats = [_repeat_of(Path(file), lives_of_file) for (file,), lives_of_file in lives_by_file]
    groups = group_repeats(sorted(repeats, key=lambda repeat: (repeat.mode, repeat.seed)))
    for group in groups:
        _require_distinct_seeds(group)
    return groups


def _repeat_of(file: Path, lives: pl.DataFrame) -> EvaluationRepeat:
    """Return what a result file holds about the policies in `lives`, which must be all of their lives in that file."""
    if not (file.is_file() and episodes_path(file).is_file()):
        raise UserError(f"These lives are from {file}, which is gone or lacks its Parquet file. Evaluate again.")
    run = lives["run"][0]
    policies = lives["policy"].unique().to_list()
    stored_lives = _lives_in(file, run).filter(pl.col("policy").is_in(policies))
    if not _scored_part(lives).equals(_scored_part(stored_lives)):
        raise UserError(
            f"These lives are not those in {file}. A score needs each of a policy's lives once, so select only "
            "whole policies or seeds. If a later evaluation replaced that file, give each its own `output`."
        )
    [repeat] = [repeat for repeat in read_repeats(file.parent, file.name) if repeat.path == file]
    new_names = {policy.removeprefix(_policy_prefix(run)): policy for policy in policies}
    return _select_policies(repeat, new_names)


def _scored_part(lives: pl.DataFrame) -> pl.DataFrame:
    return lives.select(_SCORED_COLUMNS).sort(_KEY_COLUMNS)


def _select_policies(repeat: EvaluationRepeat, new_names: Mapping[str, str]) -> EvaluationRepeat:
    """Return a repeat with only the policies that are keys of `new_names`, each under its new name."""

    def select(table: pl.DataFrame | None) -> pl.DataFrame | None:
        if table is None:
            return None
        policy = pl.col("policy").cast(pl.String)
        return table.filter(policy.is_in(list(new_names))).with_columns(policy.replace(new_names))

    # In PvP the other policies were the opponents, so they stay in the record of what was played.
    keeps_others = repeat.provenance.mode != "pve"
    hashes = {
        new_names.get(name, name): policy_hash
        for name, policy_hash in repeat.provenance.policies.items()
        if name in new_names or keeps_others
    }
    code = repeat.provenance.agent_code
    agent_code = code and {new_names.get(name, name): code_hash for name, code_hash in code.items()}
    return replace(
        repeat,
        results={new_names[name]: results for name, results in repeat.results.items() if name in new_names},
        provenance=repeat.provenance.model_copy(update={"policies": hashes, "agent_code": agent_code}),
        rows=select(repeat.rows),
        deaths=select(repeat.deaths),
        outcomes=select(repeat.outcomes),
    )


def _require_distinct_seeds(group: ResultGroup) -> None:
    times_played = Counter((policy, repeat.seed) for repeat in group.repeats for policy in repeat.results)
    for (policy, seed), count in times_played.items():
        if count > 1:
            raise UserError(
                f"Two evaluations hold {policy} with seed {seed}, so its episodes would count twice. "
                "Leave it out of one, or evaluate with another seed."
            )
